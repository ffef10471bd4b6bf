package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/internal/migrate"
)

func migrateCommand(at *target) *cobra.Command {
	var dryRun, yes bool
	cmd := &cobra.Command{
		Use:   "migrate FOLDER",
		Short: "Bring over an OpenClaw, nanobot, PicoClaw or Hermes set-up",
		Long: "Bring over an OpenClaw, nanobot, PicoClaw or Hermes set-up. It shows its plan first, and on a terminal\n" +
			"asks before it goes on. It changes nothing in FOLDER, and overwrites nothing.",
		Example: "  gateway migrate ~/.openclaw",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			path, err := at.newConfigPath()
			if err != nil {
				return err
			}
			plan, err := migrate.New(args[0], path)
			if err != nil {
				return err
			}
			fmt.Println(printable(plan.String()))
			if dryRun || !yes && onTerminal() && !confirm("Go on?") {
				fmt.Println("Nothing was changed.")
				return nil
			}
			if err := plan.Apply(); err != nil {
				return err
			}
			if plan.ConfigPath != path {
				fmt.Printf("%s exists and was left alone. Merge the new config into it, or use the new one as it is.\n", path)
			}
			fmt.Printf("Done. Stop the other program, since a bot can serve only one, then run:\n\n  %[1]s check --live%[2]s\n  %[1]s serve%[2]s\n",
				ownName(), configFlag(plan.ConfigPath))
			return nil
		},
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only show the plan")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}

// newConfigPath is where a command writes a config.
func (t *target) newConfigPath() (string, error) {
	if t.configPath != "" {
		return t.configPath, nil
	}
	return config.DefaultPath()
}

// configFlag is what a command line needs in order to use a config.
func configFlag(path string) string {
	if usual, _ := config.DefaultPath(); path == usual {
		return ""
	}
	return " --config " + shellQuote(path)
}

func onTerminal() bool { return isTerminal(os.Stdin) && isTerminal(os.Stdout) }

func confirm(question string) bool {
	fmt.Print(question, " [y/N] ")
	var answer string
	_, _ = fmt.Scanln(&answer) // no answer is a no
	return answer == "y" || answer == "Y" || answer == "yes"
}
