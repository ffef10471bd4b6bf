package main

import (
	_ "embed"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/pulsegate/pulsegate/gateway/config"
)

//go:embed starter.yaml
var starter string

func initCommand(at *target) *cobra.Command {
	return &cobra.Command{
		Use:   "init",
		Short: "Set up a first config",
		Long: "Set up a first config, at --config or the default place. An existing file is left alone.\n\n" +
			"On a terminal it asks a few questions, tries the answers and opens a chat. Otherwise it writes a commented file.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			path, err := at.newConfigPath()
			if err != nil {
				return err
			}
			if _, err := os.Lstat(path); err == nil {
				return fmt.Errorf("%s already exists; edit it, or name another file with --config", path)
			}
			if onTerminal() {
				return interview(cmd.Context(), path)
			}
			if err := config.Create(path, starter); err != nil {
				return err
			}
			fmt.Printf("Wrote %s. Set your model there, then run:\n\n  %[2]s check --live%[3]s\n  %[2]s serve%[3]s\n", path, ownName(), configFlag(path))
			return nil
		},
	}
}
