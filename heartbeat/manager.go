package heartbeat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"
)

var (
	// ErrUnknown means that no agent of that name is registered.
	ErrUnknown = errors.New("no such heartbeat")
	// ErrDisabled means that the agent's [Config] is not enabled.
	ErrDisabled = errors.New("the heartbeat is disabled")
	// ErrStopped is how a [Loop] says that a turn neither failed nor succeeded.
	ErrStopped = errors.New("the turn was stopped")
)

// Loop is what runs the agents' turns.
type Loop interface {
	// Busy reports whether the agent that has just ticked is at work, in which case the tick is skipped.
	Busy(ctx context.Context, state State) bool
	// Act runs a turn and returns its outcome, or returns soon after ctx has ended.
	Act(ctx context.Context, beat Beat) error
}

// Beat is a turn to run.
type Beat struct {
	Config Config
	Prompt string
	Reason string
}

// Options set up a [Manager]. All are optional.
type Options struct {
	// Strategy serves the agents that have none of their own. Without it they keep [Config.ActEveryNTicks].
	Strategy Strategy
	// LoopTimesOut says that the [Loop] enforces [Config.ExecutionTimeout]
	// itself, so that it can leave out the time that a turn waits in a queue.
	LoopTimesOut bool
	// OnChange is called when a tick or a wake has changed a state in more than its count of ticks:
	// the agent acts, fails, recovers, pauses itself or has another problem. It must not call [Manager.Stop].
	OnChange func(ctx context.Context, before, after State)
	// Zone returns the zone of the active hours that name none, or nil for the machine's. It must be quick.
	Zone func() *time.Location
	Log  *slog.Logger
}

// Manager runs one loop for each enabled agent. It is safe for concurrent use.
type Manager struct {
	loop Loop
	opts Options

	life  sync.Mutex // keeps Start out while Stop waits
	beats sync.WaitGroup

	mu      sync.Mutex
	started bool
	agents  map[string]*agent
}

// New returns a manager that is not yet started.
func New(loop Loop, opts Options) *Manager {
	opts.Log = cmp.Or(opts.Log, slog.Default())
	return &Manager{loop: loop, opts: opts, agents: map[string]*agent{}}
}

// Register adds an agent, or replaces its settings, resets its state and ends
// its old loop. A nil strategy is the manager's. After an error nothing has changed.
func (m *Manager) Register(cfg Config, strategy Strategy) error {
	return m.Restore(cfg, strategy, State{})
}

// Restore is [Manager.Register] for an agent that goes on from an earlier
// state: it keeps its counts and its pause, and sleeps from its last tick.
func (m *Manager) Restore(cfg Config, strategy Strategy, state State) error {
	if cfg.Agent == "" {
		return errors.New("agent must have a name")
	}
	if err := cfg.Validate(); err != nil {
		return err
	}
	if strategy == nil {
		strategy = m.opts.Strategy
	}
	if strategy == nil {
		strategy = Default{Every: cfg.ActEveryNTicks}
	}
	state.Agent = cfg.Agent
	m.mu.Lock()
	defer m.mu.Unlock()
	a := m.agents[cfg.Agent]
	if a == nil {
		a = &agent{m: m}
		m.agents[cfg.Agent] = a
	}
	a.stop()
	a.cfg, a.hours, a.strategy = cfg.normalized(), cfg.hours(), strategy
	a.state, a.failedTurns, a.woken = state, state.ConsecutiveErrors, false
	a.start(state.LastTick)
	return nil
}

// Remove ends an agent's loop and forgets the agent.
func (m *Manager) Remove(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if a := m.agents[name]; a != nil {
		a.stop()
		delete(m.agents, name)
	}
}

// Start starts the loops that do not run yet, and resumes the agents that are paused.
func (m *Manager) Start() {
	m.life.Lock()
	defer m.life.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.started = true
	for _, a := range m.agents {
		if a.state.Paused {
			a.resume()
		}
		a.start(time.Time{})
	}
}

// Stop cancels the loops and their turns, and waits for them. The manager can start again.
func (m *Manager) Stop() {
	m.life.Lock()
	defer m.life.Unlock()
	m.mu.Lock()
	m.started = false
	for _, a := range m.agents {
		a.stop()
	}
	m.mu.Unlock()
	m.beats.Wait()
}

// Wake has an agent act once, even if it is paused, busy or outside its hours: now,
// or when its last beat has ended. Wakes that wait together count as one.
func (m *Manager) Wake(name string) error {
	return m.change(name, func(a *agent) {
		a.woken = true
		a.serveWake()
	})
}

// Pause ends an agent's ticks. A turn that is running goes on.
func (m *Manager) Pause(name string) error { return m.change(name, (*agent).pause) }

// Resume restarts an agent's ticks and clears its errors.
func (m *Manager) Resume(name string) error { return m.change(name, (*agent).resume) }

func (m *Manager) change(name string, change func(*agent)) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	a := m.agents[name]
	switch {
	case a == nil:
		return fmt.Errorf("%w: %q", ErrUnknown, name)
	case !a.cfg.Enabled:
		return fmt.Errorf("%w: %q", ErrDisabled, name)
	}
	change(a)
	return nil
}

// State returns an agent's state, and whether it is registered.
func (m *Manager) State(name string) (State, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if a := m.agents[name]; a != nil {
		return a.snapshot(), true
	}
	return State{}, false
}

// States returns the state of every agent, in the order of their names.
func (m *Manager) States() []State {
	m.mu.Lock()
	states := make([]State, 0, len(m.agents))
	for _, a := range m.agents {
		states = append(states, a.snapshot())
	}
	m.mu.Unlock()
	slices.SortFunc(states, func(a, b State) int { return cmp.Compare(a.Agent, b.Agent) })
	return states
}
