package agentloop

import (
	"context"
	"strings"
	"unicode"

	"github.com/pulsegate/pulsegate/internal/guard"
	"github.com/pulsegate/pulsegate/session"
)

const repeatedNotice = "That command has already been carried out."

// Command is a user's message that skips the queue and never reaches the model.
type Command struct {
	Name string // in lower case, without the slash
	Args string // how /help shows the arguments; without it, text after the name makes an ordinary message
	Help string
	// Run returns the notice. The connection that sent the command waits for it, so it must be quick.
	Run func(ctx context.Context, in Invocation) (string, error)

	stops session.Type // the event of /stop and /new, which have no Run
}

// Invocation is one use of a [Command].
type Invocation struct {
	ID    string
	Args  string
	State *session.State // with Agent set, also in a session that is yet to begin
}

// IsCommand reports whether a user's text would be taken for a command.
func (l *Loop) IsCommand(text string) bool {
	_, _, ok := l.findCommand(Input{Text: text, Source: session.SourceUser})
	return ok
}

func (l *Loop) findCommand(in Input) (command Command, args string, ok bool) {
	name, slash := strings.CutPrefix(strings.TrimSpace(in.Text), "/")
	if !slash || in.Source != session.SourceUser || in.Literal {
		return command, "", false
	}
	if i := strings.IndexFunc(name, unicode.IsSpace); i >= 0 {
		name, args = name[:i], strings.TrimSpace(name[i:])
	}
	for _, command := range l.commands {
		if strings.EqualFold(name, command.Name) && (args == "" || command.Args != "") {
			return command, args, true
		}
	}
	return command, "", false
}

func (l *Loop) runCommand(ctx context.Context, command Command, args string, in Input, reply func(notice string)) error {
	if command.stops != "" {
		keepTasks := in.KeepTasks && command.stops == session.TypeStop
		return l.stop(ctx, in.Key, session.Event{Type: command.stops, ID: in.ID, KeepTasks: keepTasks}, reply)
	}
	stored, err := l.State(ctx, in.Key)
	if err != nil {
		return err
	}
	state := *stored
	state.Agent = agentOf(&state, in.Agent)
	var notice string
	err = guard.Recover(func() (err error) {
		notice, err = command.Run(ctx, Invocation{ID: in.ID, Args: args, State: &state})
		return err
	})
	if err == nil {
		reply(notice)
	}
	return err
}

// once lets a command change a session, and uses up the id of its event e in
// the same write, whether or not it adds e. It returns the command's notice.
func (l *Loop) once(ctx context.Context, key session.Key, e session.Event, do func(*change) (string, error)) (notice string, err error) {
	err = l.update(ctx, key, func(c *change) (err error) {
		if use, repeated := c.Prior(e.ID); repeated {
			notice = repeatedNotice
			return checkRepeat(use, e)
		}
		notice, err = do(c)
		useID(c, e.ID)
		return err
	})
	return notice, err
}

// useID keeps a repeat of a command from acting later. A missing session stays missing, and so costs no disk.
func useID(c *change, id string) {
	if c.Seq > 0 {
		c.Use(id)
	}
}
