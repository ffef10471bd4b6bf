package agentloop

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/pulsegate/pulsegate/agentloop/internal/cache"
	"github.com/pulsegate/pulsegate/agentloop/internal/group"
	"github.com/pulsegate/pulsegate/agentloop/internal/replica"
	"github.com/pulsegate/pulsegate/agentloop/internal/slots"
	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
)

// Refusals, besides [session.ErrInvalid]. The same input may be sent again, with the same id.
var (
	ErrBusy        = errors.New("busy")
	ErrUnavailable = replica.ErrUnavailable
)

// ErrShutdown is why turns, tasks and feeds end when the loop does.
var ErrShutdown = errors.New("the gateway is shutting down")

// DefaultAgent serves the sessions that name no other.
const DefaultAgent = "default"

// Config sets up a [Loop]. Store and Agent are required.
type Config struct {
	Store session.Store
	// Bus reaches the other nodes that share Store. By default there are none.
	Bus Bus

	// Agent returns what a turn that is about to run in a session runs with.
	Agent func(ctx context.Context, s *session.State) (runner.Agent, error)
	// Admit may refuse what a user sends. It is not asked about a /stop.
	Admit func(user string) error
	// Prepare may complete or refuse each input that was admitted. It cannot turn a message into a command.
	Prepare func(ctx context.Context, in *Input) error
	// Report returns what a turn that has ended tells the session that its origin
	// names in Notify, or "" for nothing. By default it is the answer.
	Report func(origin session.Origin, end session.Closing) string
	// Deleting removes what belongs to a session outside the store, before the session itself goes.
	Deleting func(ctx context.Context, head session.Head) error

	MaxTurns        int           // at once on this node; 0 or less for no limit
	MaxTurnsPerUser int           // the same for each user but the owner
	ApprovalTimeout time.Duration // silence for this long is a denial; default 10 minutes
	CacheBytes      int           // for the states of idle sessions; default 128 MiB
	Sweep           time.Duration // how often to look for work that was left lying; default 1 second

	Commands []Command // besides the built-in ones
	// Status returns what /status adds for a session, if anything.
	Status   func(ctx context.Context, key session.Key) string
	Observer Observer
	Log      *slog.Logger
}

// Observer is told what this node does. Its methods must be quick.
type Observer interface {
	Stored(key session.Key, e *session.Event)
	GotSlot(wait time.Duration)
	FirstToken(sinceTurnStart time.Duration)
	Stopped(took time.Duration)
}

// Loop runs the sessions of one node.
type Loop struct {
	cfg      Config
	commands []Command
	owners   *cache.Cache[*owner]
	slots    *slots.Pool
	rechecks rechecks
	draining atomic.Bool

	// Shutdown ends these in this order. Chores are the sweep, and stops that wait to be confirmed.
	turns, tasks, chores *group.Group
}

// New starts a loop, which at once takes up the work that the store holds. End it with [Loop.Shutdown].
func New(cfg Config) *Loop {
	l := &Loop{
		cfg:    cfg.withDefaults(),
		slots:  slots.NewPool(cfg.MaxTurns, cfg.MaxTurnsPerUser),
		turns:  group.New(ErrShutdown),
		tasks:  group.New(ErrShutdown),
		chores: group.New(ErrShutdown),
	}
	l.owners = cache.New(cache.Config[*owner]{Bytes: l.cfg.CacheBytes, New: l.newOwner, Activate: l.subscribe})
	l.commands = append(l.builtinCommands(), cfg.Commands...)
	l.chores.Go(l.sweepUntilShutdown)
	return l
}

func (cfg Config) withDefaults() Config {
	cfg.Bus = cmp.Or[Bus](cfg.Bus, oneNode{})
	cfg.ApprovalTimeout = cmp.Or(cfg.ApprovalTimeout, 10*time.Minute)
	cfg.CacheBytes = cmp.Or(cfg.CacheBytes, 128<<20)
	cfg.Sweep = cmp.Or(cfg.Sweep, time.Second)
	cfg.Log = cmp.Or(cfg.Log, slog.Default())
	if cfg.Observer == nil {
		cfg.Observer = unobserved{}
	}
	if cfg.Admit == nil {
		cfg.Admit = func(string) error { return nil }
	}
	if cfg.Prepare == nil {
		cfg.Prepare = func(context.Context, *Input) error { return nil }
	}
	if cfg.Report == nil {
		cfg.Report = reportAnswer
	}
	if cfg.Status == nil {
		cfg.Status = func(context.Context, session.Key) string { return "" }
	}
	if cfg.Deleting == nil {
		cfg.Deleting = func(context.Context, session.Head) error { return nil }
	}
	return cfg
}

func reportAnswer(_ session.Origin, end session.Closing) string {
	if end.Status != session.StatusDone || end.Answer == nil {
		return ""
	}
	return end.Answer.Text
}

// Drain begins a shutdown: new messages from outside are refused and no turn
// starts. Stops, answers and the results of tasks are still taken.
func (l *Loop) Drain() { l.draining.Store(true) }

// Draining reports whether a shutdown has begun.
func (l *Loop) Draining() bool { return l.draining.Load() }

// Turns counts the turns that run or wait for a slot on this node.
func (l *Loop) Turns() int { return l.turns.Size() }

// EndTurns drains, lets running turns finish until grace ends, then cuts the
// rest and waits for them. Another node, or the next start, carries those on.
func (l *Loop) EndTurns(grace context.Context) {
	l.Drain()
	defer context.AfterFunc(grace, l.turns.Cancel)()
	l.turns.Wait()
	l.turns.Cancel()
}

// Shutdown ends whatever still runs, and every feed. The store is not used after it has returned.
func (l *Loop) Shutdown() {
	l.Drain()
	l.turns.End()
	l.tasks.End()
	l.chores.End()
	for _, o := range l.owners.Values() {
		o.Stream.End(ErrShutdown)
	}
}

type unobserved struct{}

func (unobserved) Stored(session.Key, *session.Event) {}
func (unobserved) GotSlot(time.Duration)              {}
func (unobserved) FirstToken(time.Duration)           {}
func (unobserved) Stopped(time.Duration)              {}
