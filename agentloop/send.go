package agentloop

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/pulsegate/pulsegate/agentloop/internal/replica"
	"github.com/pulsegate/pulsegate/session"
)

// Limits of a session's mailbox.
const (
	maxWaiting      = 1000
	maxWaitingBytes = 64 << 20
)

// Input is a message for a session, or a user's command.
type Input struct {
	Key      session.Key
	ID       string // optional; a repeated one is acknowledged again and not run again
	Text     string
	Images   []session.Image
	Files    []session.File // of the store, and the same user's
	Timezone string
	Source   session.Source // "" for a user
	Options  *session.Options

	// Agent counts only for a session's first message; "" is the default.
	Agent string
	// Kind, unless "", makes the session one of that kind, with this Parent and Agent, whatever it was before.
	Kind   session.Kind
	Parent string

	Literal   bool // the text is no command, whatever it looks like
	KeepTasks bool // a /stop leaves the session's tasks running
}

// Receipt says what became of an [Input].
type Receipt struct {
	Seq       int64 // of the stored message; 0 for a command
	Duplicate bool
	Notice    string // a command's reply
}

// Send stores a message or carries out a command, and returns once that has
// taken effect, so that one caller's inputs keep their order.
//
// Unless it returns an error, reply is called exactly once and must not block:
// for a message when it is on disk, before any feed hears of it; for a command
// when it is complete, which may be after Send has returned.
func (l *Loop) Send(ctx context.Context, in Input, reply func(Receipt)) error {
	if err := in.normalize(); err != nil {
		return err
	}
	command, args, isCommand := l.findCommand(in)
	if in.Source == session.SourceUser && command.stops != session.TypeStop {
		if err := l.cfg.Admit(in.Key.User); err != nil {
			return err
		}
	}
	if err := l.cfg.Prepare(ctx, &in); err != nil {
		return err
	}
	if isCommand {
		return l.runCommand(ctx, command, args, in, func(notice string) { reply(Receipt{Notice: notice}) })
	}
	message, err := l.storeImages(ctx, in.Key.User, in.event())
	if err != nil {
		return err
	}
	return l.update(ctx, in.Key, func(c *change) error {
		receipt, err := l.addMessage(ctx, c, in, message)
		c.OnStored(func() { reply(receipt) })
		return err
	})
}

// Post is [Loop.Send] for a caller who can wait for the receipt.
func (l *Loop) Post(ctx context.Context, in Input) (Receipt, error) {
	done := make(chan Receipt, 1)
	if err := l.Send(ctx, in, func(r Receipt) { done <- r }); err != nil {
		return Receipt{}, err
	}
	if len(done) > 0 { // what has happened is reported, even if ctx has ended
		return <-done, nil
	}
	select {
	case receipt := <-done:
		return receipt, nil
	case <-ctx.Done():
		return Receipt{}, context.Cause(ctx)
	}
}

// Report shows a session's user a text, and files of theirs, without starting a turn. A repeated id is ignored.
func (l *Loop) Report(ctx context.Context, key session.Key, source session.Source, id, text string, files ...session.File) error {
	return l.update(ctx, key, func(c *change) error {
		if _, repeated := c.Prior(id); !repeated {
			c.Add(session.Event{Type: session.TypeReport, ID: id, Source: source, Text: text, Files: files})
		}
		return nil
	})
}

// Notice stores a notice for a session's user, unless the session is missing. The model is not told.
func (l *Loop) Notice(ctx context.Context, key session.Key, text string) error {
	return l.update(ctx, key, func(c *change) error {
		if c.Seq > 0 {
			c.Add(session.Event{Type: session.TypeNotice, Text: text})
		}
		return nil
	})
}

func (l *Loop) addMessage(ctx context.Context, c *change, in Input, message session.Event) (Receipt, error) {
	use, repeated := c.Prior(in.ID)
	if refusal := l.refusal(&c.State, in); refusal != nil && !repeated {
		// A message that is already stored is acknowledged even now.
		use, repeated, _ = replica.Find(ctx, l.cfg.Store, in.Key, in.ID)
		if !repeated {
			return Receipt{}, refusal
		}
	}
	if repeated {
		return Receipt{Seq: use.Seq, Duplicate: true}, checkRepeat(use, message)
	}
	if in.Kind != "" {
		c.Kind, c.Parent, c.Agent = in.Kind, in.Parent, in.Agent
	}
	c.Agent = agentOf(&c.State, in.Agent)
	return Receipt{Seq: c.Add(message)}, nil
}

func (l *Loop) refusal(s *session.State, in Input) error {
	switch {
	case l.Draining():
		return replica.Unavailable(ErrShutdown)
	case s.Kind == session.KindRequest && in.Kind == "":
		return fmt.Errorf("%w: the session is a fork that is still being copied, or a stateless request's", ErrBusy)
	case len(s.Waiting) >= maxWaiting:
		return fmt.Errorf("%w: %d messages are already waiting", ErrBusy, maxWaiting)
	case len(s.Waiting) > 0 && s.WaitingSize()+len(in.Text) > maxWaitingBytes:
		return fmt.Errorf("%w: %d MiB of messages are already waiting", ErrBusy, s.WaitingSize()>>20)
	}
	return nil
}

// checkRepeat refuses to take e for a repeat of something else, which would drop it in silence.
func checkRepeat(earlier replica.Prior, e session.Event) error {
	if earlier.Type == e.Type || earlier.Type == "" && e.Type != session.TypeMessage {
		return nil
	}
	return fmt.Errorf("%w: the id %q was already used for a %s; send this with another",
		session.ErrInvalid, e.ID, cmp.Or(earlier.Type, "command"))
}

// agentOf returns a session's agent: its first, and until it has one the one that is asked for.
func agentOf(s *session.State, asked string) string { return cmp.Or(s.Agent, asked, DefaultAgent) }

func (in *Input) normalize() (err error) {
	if err := cmp.Or(in.Key.Validate(), session.ValidateID(in.ID)); err != nil {
		return err
	}
	in.Source = cmp.Or(in.Source, session.SourceUser)
	in.Text = strings.ToValidUTF8(in.Text, "\uFFFD")
	if strings.TrimSpace(in.Text) == "" && len(in.Images)+len(in.Files) == 0 {
		return fmt.Errorf("%w: a message needs a text", session.ErrInvalid)
	}
	in.Images, err = checkImages(in.Images)
	return err
}

func (in *Input) event() session.Event {
	return session.Event{Type: session.TypeMessage, ID: in.ID, Text: in.Text, Images: in.Images, Files: in.Files,
		Source: in.Source, Timezone: in.Timezone, Options: in.Options}
}
