// Command gateway runs Pulsegate, and talks to a running one from the terminal.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pulsegate/pulsegate/gateway/client"
)

// The exit codes, besides 0.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitUnreachable = 3 // or the gateway refuses the token, is busy or is shutting down
	exitStopped     = 4
	exitTimeout     = 124
	exitInterrupted = 130
)

var (
	errUsage   = errors.New("wrong usage")
	errStopped = errors.New("the turn was stopped")
	errTimeout = errors.New("no answer within --timeout; the turn has been told to stop")
)

// version is set for a release, with -ldflags "-X main.version=…".
var version string

func main() {
	// Whatever cobra refuses before a command begins is a mistake in its use.
	began, root := false, newRoot()
	root.PersistentPreRun = func(*cobra.Command, []string) { began = true }
	cmd, err := root.ExecuteC()
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, "gateway:", printable(err.Error()))
	code := exitCode(err)
	if !began || code == exitUsage {
		fmt.Fprintf(os.Stderr, "See %s --help.\n", cmd.CommandPath())
		code = exitUsage
	} else if hint := hint(err); hint != "" {
		fmt.Fprintln(os.Stderr, hint)
	}
	os.Exit(code)
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "gateway",
		Short:         "Pulsegate, a gateway for chat agents",
		Example:       "  gateway serve    # needs no config\n  gateway chat     # in a second terminal",
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	at := &target{}
	root.PersistentFlags().StringVarP(&at.configPath, "config", "c", "",
		"the config `file` (default $GATEWAY_CONFIG, or pulsegate/gateway.yaml in the user's config folder)")
	root.AddCommand(serveCommand(at), checkCommand(at), initCommand(at), migrateCommand(at), linkCommand(at),
		chatCommand(at), askCommand(at), sessionsCommand(at), mcpCommand(at), versionCommand())
	return root
}

// group returns a command that only holds others, and refuses a name that is none of theirs.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			fmt.Printf("pulsegate %s (%s, %s/%s)\n", buildVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(version, info.Main.Version, "(devel)")
	}
	return cmp.Or(version, "(devel)")
}

func exitCode(err error) int {
	refusal, refused := errors.AsType[*client.Error](err)
	switch {
	case errors.Is(err, errUsage):
		return exitUsage
	case errors.Is(err, errStopped):
		return exitStopped
	case errors.Is(err, errTimeout):
		return exitTimeout
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	case errors.Is(err, client.ErrUnreachable), errors.Is(err, errNoToken),
		refused && refusal.Code != "bad_request" && refusal.Code != "not_found" && refusal.Code != "too_large":
		return exitUnreachable
	}
	return exitFailed
}

func hint(err error) string {
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Code == "unauthorized" {
		return "Give this command the same --config and GATEWAY_TOKEN as the gateway."
	}
	if errors.Is(err, client.ErrUnreachable) || errors.Is(err, errNoToken) {
		return "Start the gateway with `gateway serve`, or name a running one with --config or --url."
	}
	return ""
}

// interruption ends a command's context on a signal.
type interruption struct{}

func (interruption) Error() string { return "interrupted" }
func (interruption) Unwrap() error { return context.Canceled }

// interruptible returns a context that the first signal ends, so that a command can tidy up. A second one ends the process.
func interruptible(parent context.Context) (context.Context, context.CancelFunc) {
	signalled, stop := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(parent))
	context.AfterFunc(signalled, func() { stop(); cancel(interruption{}) })
	return ctx, stop
}
