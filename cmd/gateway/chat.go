package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pulsegate/pulsegate/gateway/client"
	"github.com/pulsegate/pulsegate/internal/zone"
	"github.com/pulsegate/pulsegate/session"
)

const (
	recentEvents = 40               // shown when a chat opens
	scriptWait   = 30 * time.Second // how long a script waits for a gateway that has gone away
	stopWait     = 10 * time.Second
)

func chatCommand(at *target) *cobra.Command {
	var opts client.Options
	var saveTo string
	cmd := at.remote(&cobra.Command{
		Use:   "chat",
		Short: "Chat in the terminal",
		Long: "Chat in the terminal. Ctrl-C stops the turn, Ctrl-D leaves, /attach FILE adds a file to the next\nmessage, and /help lists the other commands.\n\n" +
			"On a pipe, each line is a message that is sent once the one before has been answered.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runChat(cmd.Context(), at, opts, saveTo) },
	})
	cmd.Flags().StringVarP(&opts.Key, "session", "s", "main", "the session's `key`")
	cmd.Flags().StringVarP(&opts.Agent, "agent", "a", "", "the `agent` of a new session")
	addSaveFlag(cmd, &saveTo)
	return cmd
}

func runChat(ctx context.Context, at *target, opts client.Options, saveTo string) error {
	interactive := isTerminal(os.Stdin) && isTerminal(os.Stdout) && os.Getenv("TERM") != "dumb"
	opts.History, opts.Waits = recentEvents, true
	if !interactive {
		opts.History, opts.GiveUp = 0, scriptWait
	}
	s, err := at.openSession(ctx, opts)
	if err != nil {
		return err
	}
	defer s.Close()
	ctx, stop := interruptible(ctx)
	defer stop()

	c := &chat{session: s, key: opts.Key, saveTo: saveTo, opened: -1, questions: map[string]*client.Question{}, decided: map[int64]bool{}}
	if !interactive {
		c.screen = stream{os.Stdout}
		return c.run(ctx, pipedLines(os.Stdin), nil)
	}
	if c.editor, err = newEditor(); err != nil {
		return err
	}
	defer c.editor.close()
	c.screen = c.editor
	return c.run(ctx, c.editor.readLine, c.editor.interrupts)
}

func (t *target) openSession(ctx context.Context, opts client.Options) (*client.Session, error) {
	c, err := t.connect()
	if err != nil {
		return nil, err
	}
	if local := zone.Local(); local != "UTC" && local != "Etc/UTC" { // a server's zone says nothing of where its user is
		opts.Timezone = local
	}
	return c.Open(ctx, opts)
}

func pipedLines(r io.Reader) func() (string, error) {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, client.MaxFrame)
	return func() (string, error) {
		if lines.Scan() {
			return lines.Text(), nil
		}
		if errors.Is(lines.Err(), bufio.ErrTooLong) {
			return "", fmt.Errorf("a line holds at most %d MiB", client.MaxFrame>>20)
		}
		return "", cmp.Or(lines.Err(), io.EOF)
	}
}

// chat is a conversation in progress. One goroutine uses it.
type chat struct {
	transcript
	session *client.Session
	key     string
	saveTo  string
	editor  *editor // nil on a pipe

	opened    int64                       // the newest event when the chat began
	questions map[string]*client.Question // this chat's messages that have no final answer
	decided   map[int64]bool              // the seqs of the approvals whose answers are on their way
	prompted  int64                       // the seq of the approval that was last asked about
	attached  []string                    // the ids of the files for the next message
	running   bool
	leaving   bool  // another Ctrl-C leaves
	failure   error // of the last message that got no answer
}

type input struct {
	line string
	err  error
}

func (in input) word() string { return strings.ToLower(strings.TrimSpace(in.line)) }

func (c *chat) run(ctx context.Context, readLine func() (string, error), interrupts <-chan bool) error {
	inputs := make(chan input)
	go func() { // a read of standard input cannot be cancelled, so this one ends with the process
		for next := (input{}); next.err == nil; inputs <- next {
			next.line, next.err = readLine()
		}
	}()
	var held *input
	for {
		next := inputs
		if held != nil && c.isDue(*held) {
			if done, err := c.take(ctx, *held); done {
				return err
			}
			held = nil
		} else if held != nil {
			c.denyOwn()
			next = nil
		}
		select {
		case in := <-next:
			held = &in
		case cleared := <-interrupts:
			if c.interrupt(cleared) {
				return nil
			}
		case f, open := <-c.session.Frames():
			if !open {
				return c.session.Err()
			}
			c.receive(f)
			c.saveSent(ctx, f)
		case <-ctx.Done():
			if c.editor == nil && len(c.questions) > 0 {
				stopTurn(c.session, func(f *client.Frame, _ session.Answer) { c.receive(f) })
			}
			return context.Cause(ctx)
		}
	}
}

// isDue holds a piped line, or the pipe's end, until the lines before are answered or need it.
func (c *chat) isDue(in input) bool {
	if c.editor != nil || in.word() == "/stop" {
		return true
	}
	if _, answers := verdicts[in.word()]; answers && c.approvalFor(in.word()) != nil {
		return true
	}
	return len(c.questions) == 0 && len(c.decided) == 0
}

// take acts on a line, and reports whether the chat is over.
func (c *chat) take(ctx context.Context, in input) (done bool, err error) {
	c.leaving = false
	word := in.word()
	switch verdict, answers := verdicts[word]; {
	case errors.Is(in.err, io.EOF), word == "/quit", word == "/exit":
		return true, c.failure
	case in.err != nil:
		return true, in.err
	case answers && c.approvalFor(word) != nil:
		c.decide(c.approvalFor(word), verdict)
	case word == "/attach", strings.HasPrefix(word, "/attach "):
		c.attach(ctx, strings.TrimSpace(in.line)[len("/attach"):])
	case word != "":
		c.send(in.line)
	}
	return false, nil
}

func (c *chat) send(text string) {
	if c.editor != nil {
		c.midLine = false // the typed line has come between
	}
	m := client.Message{Text: text}
	if name, _, _ := strings.Cut(text, " "); strings.LastIndex(name, "/") != 0 { // a command takes no files
		m.Files, c.attached = c.attached, nil
	}
	if id, err := c.session.Send(m); err != nil {
		c.refused(err)
	} else {
		c.questions[id] = &client.Question{ID: id}
	}
}

func (c *chat) refused(err error) {
	c.line(red, "Not sent: %v", err)
	c.fail(err)
}

// fail sets a script's exit code.
func (c *chat) fail(err error) {
	if c.editor == nil && err != nil {
		c.failure = err
	}
}

// interrupt serves Ctrl-C, and reports whether to leave. Leaving that way ends no background work.
func (c *chat) interrupt(cleared bool) bool {
	switch {
	case c.leaving && !cleared:
		return true
	case c.running || len(c.questions) > 0:
		if _, err := c.session.Stop(); err != nil {
			c.refused(err)
		}
	case !cleared:
		c.line(dim, "(Ctrl-C again, or Ctrl-D, leaves)")
	}
	c.leaving = !cleared
	return false
}

func (c *chat) receive(f *client.Frame) {
	_, own := c.questions[f.ID]
	maps.DeleteFunc(c.questions, func(_ string, q *client.Question) bool {
		final, err := q.Apply(f)
		if final && !errors.Is(outcome(q.Answer), errStopped) {
			c.fail(cmp.Or(err, outcome(q.Answer)))
		}
		return final
	})
	if !own || f.Type != session.TypeMessage || c.editor == nil { // the editor has shown what was typed
		c.show(f)
	}
	switch f.Type {
	case client.TypeReady:
		c.greet(f)
	case client.TypeError:
		if !f.Retrying {
			c.line(red, "Not sent: %s", f.Message)
		} else {
			c.line(dim, "(%s; trying again)", f.Message)
		}
	case session.TypeMessage:
		if c.editor != nil && f.Seq <= c.opened && f.Source == session.SourceUser {
			c.editor.remember(f.Text)
		}
	case session.TypeTurnStart, session.TypeTurnEnd:
		if c.running, c.leaving = f.Type == session.TypeTurnStart, false; !c.running {
			c.line(plain, "")
		}
	}
	maps.DeleteFunc(c.decided, func(seq int64, _ bool) bool {
		return !slices.ContainsFunc(c.waits, func(e *session.Event) bool { return e.Seq == seq })
	})
	if f.Stored() && (f.Seq >= c.opened || c.editor == nil) { // in the history, its answer may be yet to come
		c.prompt()
	}
}

func (c *chat) greet(ready *client.Frame) {
	switch c.running = ready.Running; {
	case ready.Restarted:
		c.opened, c.prompted = 0, 0
		c.line(dim, "(the session was deleted, and begins again)")
	case c.opened >= 0:
		c.line(dim, "(reconnected)")
	default:
		if c.opened = ready.Seq; c.editor != nil {
			c.line(dim, "Session %s, agent %s. Ctrl-C stops, Ctrl-D leaves, /attach adds a file, /help lists commands.", c.key, ready.Agent)
		}
	}
}
