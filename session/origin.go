package session

import (
	"cmp"
	"reflect"
)

// Options shape the turn that a message starts, and the turns that its tasks
// start later. They are in the log so that they still hold after a crash.
type Options struct {
	Prompt  string  `json:"prompt,omitempty"`  // joins the agent's system prompt
	Notify  *Key    `json:"notify,omitempty"`  // the session that hears of waiting approvals and gets reports
	Reason  string  `json:"reason,omitempty"`  // why a heartbeat or schedule acted
	Fresh   bool    `json:"fresh,omitempty"`   // of all that came before, the model sees only the last few reports
	Timeout float64 `json:"timeout,omitempty"` // seconds of work, not counting waits for a slot or an answer

	Depth      int    `json:"depth,omitempty"` // how many agents lie above a sub-agent
	RootSource Source `json:"for,omitempty"`   // who set off the agent at the top of those

	History []*Message `json:"history,omitempty"` // earlier words of user and assistant that the sender brings along
}

// fits reports whether a message with these options can share a turn that runs with others.
func (o *Options) fits(others Options) bool { return o.empty() || reflect.DeepEqual(*o, others) }

func (o *Options) empty() bool { return o == nil || reflect.ValueOf(o).Elem().IsZero() }

// Origin is the message that set off the session's present work.
type Origin struct {
	Source Source
	Options
}

func originOf(message *Event) Origin {
	if message.Options == nil {
		return Origin{Source: message.Source}
	}
	return Origin{message.Source, *message.Options}
}

// Root is who set off the work, also where a sub-agent does it.
func (o Origin) Root() Source { return cmp.Or(o.RootSource, o.Source) }

// Automatic reports whether a heartbeat or schedule set off the work.
func (o Origin) Automatic() bool { return o.Root() == SourceHeartbeat || o.Root() == SourceSchedule }
