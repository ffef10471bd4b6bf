package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/sqlite"
)

func sessionsCommand(at *target) *cobra.Command {
	var asJSON bool
	list := onSessions(at, &cobra.Command{Use: "list", Short: "List your sessions, the last updated first", Args: cobra.NoArgs},
		func(ctx context.Context, s sessions, _ []string) error { return listSessions(ctx, s, asJSON) })
	list.Flags().BoolVar(&asJSON, "json", false, "print JSON Lines")

	var output string
	export := onSessions(at, &cobra.Command{Use: "export [KEY...]", Short: "Write some sessions, or all users' sessions and schedules, as JSON Lines"},
		func(ctx context.Context, s sessions, keys []string) error {
			return exportSessions(ctx, s, keys, output)
		})
	export.Flags().StringVarP(&output, "output", "o", "-", "the `file` to write, which appears only once it is whole")

	return group("sessions", "List, export, import, delete and back up sessions, whether or not the gateway runs", list, export,
		onSessions(at, &cobra.Command{Use: "import [FILE]", Short: "Add an export, from a file or standard input", Args: cobra.MaximumNArgs(1)}, importSessions),
		onSessions(at, &cobra.Command{Use: "delete KEY...", Short: "Stop sessions and remove them for good", Args: cobra.MinimumNArgs(1)}, deleteSessions),
		&cobra.Command{
			Use:   "backup FILE",
			Short: "Copy the database as it is at one moment",
			Args:  cobra.ExactArgs(1),
			RunE:  func(cmd *cobra.Command, args []string) error { return backUp(cmd.Context(), at, args[0]) },
		})
}

func onSessions(at *target, cmd *cobra.Command, run func(context.Context, sessions, []string) error) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := at.openSessions(cmd.Context())
		if err != nil {
			return err
		}
		defer s.Close()
		return run(cmd.Context(), s, args)
	}
	return at.remote(cmd)
}

func listSessions(ctx context.Context, s sessions, asJSON bool) error {
	lines, table := json.NewEncoder(os.Stdout), tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	if !asJSON {
		fmt.Fprintln(table, "KEY\tKIND\tAGENT\tEVENTS\tUPDATED\tSTATE\tTITLE")
	}
	for info, err := range s.Sessions(ctx) {
		state := "idle"
		if info.Running {
			state = "running"
		}
		if err == nil && asJSON {
			err = lines.Encode(info)
		} else if err == nil {
			_, err = fmt.Fprint(table, printable(fmt.Sprintf("%s\t%s\t%s\t%d\t%s\t%s\t%s\n",
				info.Key, info.Kind, info.Agent, info.Seq, info.Updated.Local().Format("2006-01-02 15:04"), state, session.Excerpt(info.Title, 50))))
		}
		if err != nil {
			return err
		}
	}
	return table.Flush()
}

func exportSessions(ctx context.Context, s sessions, keys []string, output string) error {
	if output == "-" {
		return s.Export(ctx, os.Stdout, keys...)
	}
	if info, err := os.Stat(output); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; leave out --output to write to standard output", output)
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	draft, err := os.CreateTemp(filepath.Dir(output), filepath.Base(output)+".*.partial")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := cmp.Or(s.Export(ctx, draft, keys...), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), output)
}

func importSessions(ctx context.Context, s sessions, args []string) (err error) {
	var source io.Reader = os.Stdin
	if len(args) == 0 && isTerminal(os.Stdin) {
		return fmt.Errorf("%w: name a file, or pipe one in", errUsage)
	}
	if len(args) > 0 && args[0] != "-" {
		file, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		source = file
	}
	keys, err := s.Import(ctx, source)
	if err == nil {
		fmt.Println("Sessions imported:", len(keys))
	}
	return err
}

// deleteSessions looks them all up first, so that a mistyped key deletes nothing.
func deleteSessions(ctx context.Context, s sessions, keys []string) error {
	for _, key := range keys {
		if err := (session.Key{Name: key}).Validate(); err != nil {
			return err
		}
		if _, err := s.Info(ctx, key); err != nil {
			return err
		}
	}
	for _, key := range keys {
		if err := s.Delete(ctx, key); err != nil {
			return err
		}
		fmt.Println("Deleted", printable(key))
	}
	return nil
}

func backUp(ctx context.Context, at *target, file string) error {
	cfg, err := config.LoadKeys(at.configPath, "data_dir", "cluster")
	if err != nil {
		return err
	}
	if cfg.Cluster != nil {
		return errors.New("a cluster keeps its data in PostgreSQL; use pg_dump, or `gateway sessions export`")
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	if err := sqlite.Backup(ctx, cfg.DataDir, file); err != nil {
		return err
	}
	fmt.Println("Wrote", file)
	return nil
}
