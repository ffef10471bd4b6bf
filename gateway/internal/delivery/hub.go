// Package delivery connects chat apps to the agent loop.
//
// The [Hub] has a bot for each [channel.Channel], and one node at a time holds a
// bot. It stores what admitted people write (receive.go), and follows the store's
// journal to learn which chats have news (journal.go). Each such chat gets a
// courier (courier.go), which posts from the session's log and stores how far it
// has come (deliver.go). Couriers do not wait for each other.
package delivery

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/internal/attach"
	"github.com/pulsegate/pulsegate/session"
)

// Config sets up a [Hub]. Store and Files are required.
type Config struct {
	Store    session.Store
	Files    func() attach.Service // under the config in force
	Channels []channel.Channel     // each with a name of its own
	Log      *slog.Logger
}

// Hub runs the channels of one node. It is made before the agent loop, which
// needs its [Hub.Commands].
type Hub struct {
	bots []*bot
}

// NewHub returns a hub that does nothing until [Hub.Run].
func NewHub(cfg Config) *Hub {
	h := &Hub{}
	for _, c := range cfg.Channels {
		b := newBot(c, cfg.Store, cmp.Or(cfg.Log, slog.Default()))
		b.files = cfg.Files
		h.bots = append(h.bots, b)
	}
	return h
}

// Run runs the channels side by side, each on one node of a cluster. End ctx
// after the loop's last turns and before its shutdown: Run then delivers what
// is left for up to three seconds, and returns. The rest waits in the log.
func (h *Hub) Run(ctx context.Context, loop *agentloop.Loop) {
	var bots sync.WaitGroup
	for _, b := range h.bots {
		bots.Go(func() { b.run(ctx, loop) })
	}
	bots.Wait()
}

// flushTime bounds the deliveries at the end of [Hub.Run].
const flushTime = 3 * time.Second

// Key returns the session that a name such as "telegram:12345" or
// "slack:C0123/1700000000.000100" stands for. Any other name is the owner's session of that name.
func (h *Hub) Key(name string) session.Key {
	if b, chat := h.find(name); b != nil {
		return b.keyOf(chat)
	}
	return session.Key{User: session.Owner, Name: name}
}

func (h *Hub) find(name string) (*bot, channel.Chat) {
	for _, b := range h.bots {
		if chat, ok := b.chatNamed(name); ok {
			return b, chat
		}
	}
	return nil, channel.Chat{}
}

// State is what a channel is doing on this node.
type State string

// The states.
const (
	StateStandby    State = "standby" // the hub does not run, or another node holds the bot
	StateConnecting State = "connecting"
	StateConnected  State = "connected"
	StateRetrying   State = "retrying"
)

// Status is a channel's line in the status view.
type Status struct {
	Name      string    `json:"name"`
	State     State     `json:"state"`
	Since     time.Time `json:"since"`
	Bot       string    `json:"bot,omitempty"`
	Error     string    `json:"error,omitempty"`      // why it is retrying
	SendError string    `json:"send_error,omitempty"` // of the last post, if that failed
	Chats     int       `json:"active_chats"`         // that are being followed
}

// Status returns the state of each channel.
func (h *Hub) Status() []Status {
	all := make([]Status, 0, len(h.bots))
	for _, b := range h.bots {
		b.mu.Lock()
		status := b.status
		status.Chats = len(b.couriers)
		b.mu.Unlock()
		all = append(all, status)
	}
	return all
}
