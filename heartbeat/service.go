package heartbeat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/heartbeat/schedule"
	"github.com/pulsegate/pulsegate/session"
)

// storeTimeout bounds a wait for the store, or for the leader's answer through it.
const storeTimeout = 3 * time.Second

// Host is what a [Service] needs from the program that it runs in. Store, Workspace and Check are required.
type Host struct {
	Store      session.Store
	Strategies map[string]Strategy // by agent, in place of the check and the cadence
	Log        *slog.Logger

	// Workspace returns the owner's workspace for an agent, and whether the agent exists.
	Workspace func(agent string) (dir string, ok bool)
	// Check runs a heartbeat's check command, and reports whether it exited with 0.
	Check func(ctx context.Context, workspace, script string) (output string, ok bool, err error)
	// Spent, if set, reports whether a heartbeat has used up today's tokens.
	Spent func(ctx context.Context, cfg Config) bool
	// Admits, if set, reports whether a user other than the owner still has access. If not, their jobs are skipped.
	Admits func(ctx context.Context, user string) (bool, error)
	// Notify, if set, finds the session that a notify setting names. By default it is the owner's of that name.
	Notify func(name string) session.Key
	// Zone, if set, returns the name of a user's time zone, for the jobs that they add. See also [Service.SetZone].
	Zone func(ctx context.Context, user string) string
}

// Service runs heartbeats and schedules in an agent loop. It needs that loop only to
// run, so its tool, command and hooks can be given to the loop first.
type Service struct {
	host      Host
	loop      *agentloop.Loop // set before started is closed
	started   chan struct{}
	manager   *Manager
	scheduler *schedule.Scheduler
	changed   chan struct{} // tells the leader to compare its state with the stored one

	location atomic.Pointer[time.Location] // of zone; nil for the machine's

	mu      sync.Mutex
	zone    string           // the owner's
	jobs    []schedule.Job   // the config's; nil before the first Update
	blocks  map[string]block // the config's heartbeats, by agent
	leading bool             // this node's manager runs the entries
	entries entries          // unless it leads, as this node last read them
	agents  map[session.Key]string
}

// NewService returns a service with no heartbeats. It does not use the store yet.
func NewService(host Host) *Service {
	host.Log = cmp.Or(host.Log, slog.Default())
	s := &Service{host: host, started: make(chan struct{}), changed: make(chan struct{}, 1)}
	s.manager = New(beats{s}, Options{LoopTimesOut: true, OnChange: s.stateChanged, Zone: s.location.Load, Log: host.Log})
	s.scheduler = schedule.New(host.Store, schedule.Options{Journal: host.Store, Zone: host.Zone, Chats: s.chats, Log: host.Log})
	return s
}

// Update sets the config's heartbeats, by agent, and schedules, by name.
// Unchanged ones go on as they were. After an error nothing has changed.
func (s *Service) Update(heartbeats map[string]Config, schedules map[string]schedule.Config) error {
	blocks := map[string]block{}
	for agent, cfg := range heartbeats {
		if err := s.validate(agent, cfg); err != nil {
			return fmt.Errorf("agents.%s.heartbeat: %w", agent, err)
		}
		blocks[agent] = block{cfg, digest(cfg)}
	}
	jobs := []schedule.Job{}
	for _, name := range slices.Sorted(maps.Keys(schedules)) {
		job, err := s.configuredJob(name, schedules[name])
		if err != nil {
			return fmt.Errorf("schedules.%s: %w", name, err)
		}
		jobs = append(jobs, job)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs = jobs
	s.configureJobs()
	s.blocks = blocks
	s.install(s.entries)
	s.noteChange()
	return nil
}

// Run wakes agents in loop until ctx ends. Turns that have begun go on. It may be called once.
func (s *Service) Run(ctx context.Context, loop *agentloop.Loop) {
	s.loop = loop
	close(s.started)
	var scheduling sync.WaitGroup
	defer scheduling.Wait()
	scheduling.Go(func() { s.scheduler.Run(ctx, jobs{s}) })
	session.Hold(ctx, s.host.Store, leaderRole, s.lead)
}

// validate checks a heartbeat, and what it names.
func (s *Service) validate(agent string, cfg Config) error {
	_, err := s.notifyKey(cfg.Notify)
	return cmp.Or(s.checkAgent(agent), invalid(cfg.Validate()), err, beatSession(agent).Validate())
}

func (s *Service) checkAgent(agent string) error {
	if _, ok := s.host.Workspace(agent); !ok {
		return fmt.Errorf("%w: there is no agent %q", session.ErrNotFound, agent)
	}
	return nil
}

// notifyKey returns the session that a notify setting names.
func (s *Service) notifyKey(name string) (session.Key, error) {
	key := session.Key{Name: cmp.Or(name, "main")}
	if s.host.Notify != nil {
		key = s.host.Notify(key.Name)
	}
	if err := key.Validate(); err != nil {
		return key, fmt.Errorf("notify: %w", err)
	}
	return key, nil
}

// busy reports whether the last run goes on, or waits for an answer. A task that outlasts
// jobTimeout, such as a server, no longer counts, or it would hold back every later run.
func (s *Service) busy(ctx context.Context, key session.Key) (bool, error) {
	state, err := s.loop.State(ctx, key)
	if err != nil {
		return false, err
	}
	recent := func(task session.Task) bool { return time.Since(task.Started) < jobTimeout }
	return state.Running || state.Ready() || slices.ContainsFunc(state.Tasks, recent), nil
}

func invalid(err error) error {
	if err == nil || errors.Is(err, session.ErrInvalid) {
		return err
	}
	return fmt.Errorf("%w: %w", session.ErrInvalid, err)
}

// unavailable marks an error of the store.
func unavailable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", agentloop.ErrUnavailable, err)
}
