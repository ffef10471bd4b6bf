// Package shell holds the tools that run commands: exec and the background tools.
//
// Commands run in /bin/sh, by default inside a sandbox that shows them their
// workspace and the system's folders. None of their processes outlives the call
// or task that started it.
package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pulsegate/pulsegate/internal/proc"
	"github.com/pulsegate/pulsegate/internal/proc/sandbox"
	"github.com/pulsegate/pulsegate/tools"
)

const (
	noOutput      = "(no output)"
	leftoversNote = "[Processes that the command left running were ended. To keep one going, run it with background_run, without &.]"
	deniedNote    = "[If a path was denied, the cause may be the sandbox: commands can write only in the workspace, $HOME and $TMPDIR, " +
		"and read only those and the system's folders. In place of /tmp, give the program $TMPDIR by its option or setting. " +
		"There is no terminal and no /dev/shm: in place of Python's multiprocessing, use concurrent.futures.ThreadPoolExecutor or subprocess. " +
		"If nothing else will do, ask the owner to add the path to tools.exec.readable or tools.exec.writable in the config.]"
)

// Shell runs commands as its [Config] says. It is safe for concurrent use.
type Shell struct {
	config Config
	hidden []string
	guest  bool
	// These are made on first use, to keep start-up short.
	env  func() []string
	jail func() *jail
}

// New returns the owner's shell. Sandboxed commands cannot reach the hidden
// paths, which should be the config file, the data folder and every workspace
// or the folder that holds them. A command's own workspace is always open to it.
func New(config Config, hidden ...string) *Shell {
	s := &Shell{config: config, hidden: slices.DeleteFunc(slices.Concat(hidden, config.Hidden), isEmpty)}
	s.env = sync.OnceValue(func() []string {
		return append(proc.BasicEnv(), entries(config.Env)...)
	})
	s.jail = sync.OnceValue(s.newJail)
	return s
}

// Guest returns the shell of users other than the owner. Unless the mode is off,
// it runs commands in the sandbox, and refuses them where there is none. The
// config's env, readable and writable are the owner's alone.
func (s *Shell) Guest() *Shell {
	config := Config{Timeout: s.config.Timeout}
	if s.config.Mode == ModeOff {
		config.Mode = ModeOff
	}
	guest := New(config, s.hidden...)
	guest.guest = true
	return guest
}

// Check runs a heartbeat's check, and reports its output and whether it exited
// with 0. In every mode it uses the sandbox if there is one, and never asks. It
// is an error if the check times out, or names a program that cannot be run.
func (s *Shell) Check(ctx context.Context, workspace, script string) (output string, ok bool, err error) {
	_, unsupported := sandbox.Support()
	c := command{script: script, workspace: workspace, sandboxed: unsupported == nil, timeout: s.timeout(), output: tools.Call{Workspace: workspace}.NewOutput()}
	exit, err := s.run(ctx, c)
	output = c.output.String()
	const notExecutable, notFound = 126, 127 // the statuses that the shell itself gives
	if exit.Code == notExecutable || exit.Code == notFound {
		err = fmt.Errorf("%v: %.300s", exit, strings.TrimSpace(output))
	}
	return output, err == nil && exit.Code == 0, err
}

func (s *Shell) timeout() time.Duration { return cmp.Or(s.config.Timeout, defaultTimeout) }

// command is a script that is cleared to run.
type command struct {
	script    string
	workspace string
	sandboxed bool
	timeout   time.Duration // 0 for none
	expiry    func() time.Time
	output    *tools.Output
}

// admit decides how a call's script may run, and waits for an approval if it needs one.
func (s *Shell) admit(ctx context.Context, call tools.Call, script string) (command, error) {
	c := command{script: script, workspace: call.Workspace, expiry: call.Expiry, output: call.NewOutput()}
	_, unsupported := sandbox.Support()
	switch {
	case strings.TrimSpace(script) == "":
		return c, errors.New("the command is empty")
	case s.config.Mode == ModeAllow:
		return c, nil
	case s.config.Mode != ModeAsk && unsupported == nil:
		c.sandboxed = true
		return c, nil
	case s.guest:
		return c, fmt.Errorf("only the owner can run commands here, since there is no sandbox: %w", unsupported)
	}
	_, err := call.Host.Ask(ctx, tools.Question{})
	return c, err
}

// report runs a command and returns what the model should know of it.
func (s *Shell) report(ctx context.Context, c command) (string, error) {
	exit, err := s.run(ctx, c)
	if err == nil && exit.Code != 0 {
		err = errors.New(exit.String())
	}
	text := c.output.String()
	if text == "" && err == nil {
		text = noOutput
	}
	if c.sandboxed && (looksDenied(text) || exit.Code != 0 && namesTmp(c.script)) {
		text = addLine(text, deniedNote)
	}
	if exit.Leftovers {
		text = addLine(text, leftoversNote)
	}
	return text, err
}

// run returns when every process of the command is gone.
func (s *Shell) run(ctx context.Context, c command) (proc.Exit, error) {
	defer c.output.Close()
	if ctx.Err() != nil {
		return proc.Exit{}, context.Cause(ctx)
	}
	p, err := s.start(c)
	if err != nil {
		return proc.Exit{}, err
	}
	var timeout <-chan time.Time
	if c.timeout > 0 {
		timeout = time.After(c.timeout)
	}
	var cause error
	select {
	case <-p.Done():
		return p.Wait()
	case <-timeout:
		cause = fmt.Errorf("timed out after %v; the command was ended", c.timeout)
	case <-ctx.Done():
		cause = context.Cause(ctx)
	}
	p.Stop()
	if exit, err := p.Wait(); !errors.Is(err, proc.ErrStopped) {
		return exit, err // it finished first, or could not be ended
	}
	return proc.Exit{}, cause
}

func (s *Shell) start(c command) (*proc.Process, error) {
	spec := proc.Spec{
		Path: "/bin/sh", Args: shellArgs(c.script), Env: s.env(), Dir: c.workspace,
		Stdout: c.output, Stderr: c.output, Expiry: c.expiry,
	}
	if c.sandboxed {
		var err error
		if spec.Env, spec.Sandbox, err = s.jail().enter(c.workspace); err != nil {
			return nil, fmt.Errorf("prepare the sandbox: %w", err)
		}
		defer spec.Sandbox.Close()
	}
	return proc.Start(spec)
}

// shellArgs passes a script in pieces if it is longer than Linux allows of one argument.
func shellArgs(script string) []string {
	const maxArgument = 100_000
	if len(script) <= maxArgument {
		return []string{"-c", script}
	}
	args := []string{"-c", `eval "set --; $(printf %s "$@")"`, "sh"}
	for piece := range slices.Chunk([]byte(script), maxArgument) {
		args = append(args, string(piece))
	}
	return args
}

func looksDenied(output string) bool {
	output = strings.ToLower(output)
	return strings.Contains(output, "permission denied") || strings.Contains(output, "operation not permitted")
}

// namesTmp finds the commonest denial, which many programs report in words of their own.
func namesTmp(script string) bool {
	words := strings.FieldsFunc(script, func(r rune) bool { return strings.ContainsRune(" \t\n\"'=<>;(", r) })
	return slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word+"/", "/tmp/") })
}

func addLine(text, line string) string { return strings.TrimSuffix(text, "\n") + "\n" + line }

func isEmpty(s string) bool { return s == "" }

func entries(variables map[string]string) (env []string) {
	for name, value := range variables {
		env = append(env, name+"="+value)
	}
	return env
}
