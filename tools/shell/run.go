package shell

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pulsegate/pulsegate/internal/proc"
	"github.com/pulsegate/pulsegate/internal/wait"
	"github.com/pulsegate/pulsegate/tools"
	"github.com/pulsegate/pulsegate/tools/egress"
)

const (
	noOutput     = "(no output)"
	liveInterval = 500 * time.Millisecond
)

// command is a script that is cleared to run.
type command struct {
	script    string
	workspace string
	caller    egress.Caller
	sandboxed bool
	timeout   time.Duration // 0 for none
	expiry    func() time.Time
	output    *log
	tty       *tty              // nil: it has no input
	progress  func(text string) // nil: nobody watches
}

// result is how a command went.
type result struct {
	proc.Exit
	refusals []string // of its connections
}

// report runs a command and returns what the model should know of it.
func (s *Shell) report(ctx context.Context, c command) (string, error) {
	r, err := s.run(ctx, c)
	if err == nil && r.Code != 0 {
		err = errors.New(r.String())
	}
	text := c.output.String()
	if text == "" && err == nil {
		text = noOutput
	}
	for _, note := range r.notes(c, text) {
		text = strings.TrimSuffix(text, "\n") + "\n" + note
	}
	return text, err
}

// run returns when every process and connection of the command is gone.
func (s *Shell) run(ctx context.Context, c command) (r result, err error) {
	defer c.output.close()
	if ctx.Err() != nil {
		return r, context.Cause(ctx)
	}
	spec := proc.Spec{Path: "/bin/sh", Args: shellArgs(c.script), Dir: c.workspace, Stdout: c.output, Stderr: c.output, Expiry: c.expiry}
	clock := startClock(c.timeout)
	if ask := c.caller.Ask; ask != nil {
		c.caller.Ask = func(ctx context.Context, q tools.Question) (tools.Answer, error) {
			defer clock.pause()()
			return ask(ctx, q)
		}
	}
	if c.sandboxed {
		spec.Env = entries(s.config.Env)
		network, err := s.confine(ctx, &spec, c.caller)
		if err != nil {
			return r, err
		}
		defer func() { r.refusals = network.Close() }()
	} else {
		spec.Env = slices.Concat(s.env(), s.secretEnv(c.caller.User, func(_ string, secret egress.Secret) string { return secret.Value }))
	}
	if c.tty != nil {
		release, err := c.tty.connect(&spec)
		if err != nil {
			return r, err
		}
		defer release()
	}
	p, err := proc.Start(spec)
	if err != nil {
		return r, err
	}
	if c.progress != nil {
		defer c.showLive()()
	}
	r.Exit, err = await(ctx, p, clock, c.timeout)
	return r, err
}

// showLive reports the end of the output whenever that has changed, until stop is called.
func (c command) showLive() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for shown := ""; wait.Sleep(ctx, liveInterval); {
			if now := c.output.live(); now != shown {
				c.progress(now)
				shown = now
			}
		}
	})
	return func() {
		cancel()
		watcher.Wait()
	}
}

func await(ctx context.Context, p *proc.Process, clock *clock, timeout time.Duration) (proc.Exit, error) {
	var cause error
	select {
	case <-p.Done():
	case <-clock.expired():
		cause = fmt.Errorf("timed out after %v; the command was ended", timeout)
	case <-ctx.Done():
		cause = context.Cause(ctx)
	}
	p.Stop()
	exit, err := p.Wait()
	switch {
	case errors.Is(err, proc.ErrStopped) && cause != nil:
		err = cause
	case errors.Is(err, proc.ErrMemory):
		err = fmt.Errorf("%w, and was ended; the owner can raise tools.exec.max_memory_mb", err)
	case errors.Is(err, proc.ErrTasks):
		err = fmt.Errorf("%w, and was ended; the owner can raise tools.exec.max_processes", err)
	}
	return exit, err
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
