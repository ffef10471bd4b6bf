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
	"time"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/heartbeat/schedule"
	"github.com/pulsegate/pulsegate/session"
)

// rescan is how late a job can be after the node that added it has died.
const rescan = 10 * time.Second

// Host sets up a [Service]. Store, Workspace and Check are required.
type Host struct {
	Store      session.Store
	Clustered  bool                // other nodes share Store
	Strategies map[string]Strategy // by agent, in place of the check and the cadence
	Log        *slog.Logger

	// Workspace returns the owner's workspace for an agent, and whether the agent exists.
	Workspace func(agent string) (dir string, ok bool)
	// Check runs a heartbeat's check command, and reports whether it exited with 0.
	Check func(ctx context.Context, workspace, script string) (output string, ok bool, err error)
	// Spent, if set, reports whether an agent's beats have used up today's tokens.
	Spent func(ctx context.Context, agent string) bool
	// Admits, if set, reports whether a user other than the owner still has access. If not, their jobs are skipped.
	Admits func(ctx context.Context, user string) (bool, error)
	// Notify, if set, finds the session that a notify setting names. By default it is the owner's of that name.
	Notify func(name string) session.Key
}

// Service runs a gateway's heartbeats and schedules. It needs the agent loop
// only to run, so its tool and its command can be given to that loop.
type Service struct {
	cfg       Host
	loop      *agentloop.Loop // set before anything ticks
	manager   *Manager
	scheduler *schedule.Scheduler

	mu     sync.Mutex
	blocks map[string]block // the config's heartbeats
	live   entries          // those in the manager; nil while another node may run them
	seen   entries          // in a cluster, the last that the store showed
}

// NewService returns a service with no heartbeats. It does not use the store yet.
func NewService(cfg Host) *Service {
	cfg.Log = cmp.Or(cfg.Log, slog.Default())
	s := &Service{cfg: cfg}
	s.manager = New(beats{s}, Options{LoopTimesOut: true, OnPause: s.reportPause, Log: cfg.Log})
	opts := schedule.Options{Log: cfg.Log}
	if cfg.Clustered {
		opts.Rescan = rescan
	} else {
		s.live = entries{}
	}
	s.scheduler = schedule.New(cfg.Store, opts)
	return s
}

// Update sets the config's heartbeats, by agent, and schedules, by name.
// Unchanged ones go on as they were. After an error nothing has changed.
func (s *Service) Update(heartbeats map[string]Config, schedules map[string]schedule.Config) error {
	blocks := map[string]block{}
	for agent, h := range heartbeats {
		if err := s.admit(agent, h); err != nil {
			return fmt.Errorf("agents.%s.heartbeat: %w", agent, err)
		}
		blocks[agent] = newBlock(h)
	}
	var jobs []schedule.Job
	for _, name := range slices.Sorted(maps.Keys(schedules)) {
		job, err := s.job(name, schedules[name])
		if err != nil {
			return fmt.Errorf("schedules.%s: %w", name, err)
		}
		jobs = append(jobs, job)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scheduler.Configure(jobs)
	if s.blocks = blocks; s.live != nil {
		s.install(s.settle(s.live))
	}
	return nil
}

// Run wakes agents in loop until ctx ends. Turns that have begun go on.
func (s *Service) Run(ctx context.Context, loop *agentloop.Loop) {
	s.loop = loop
	var wg sync.WaitGroup
	defer wg.Wait()
	// Every node starts jobs: the ids of their messages keep them from doubling.
	wg.Go(func() { s.scheduler.Run(ctx, jobs{s}) })
	if s.cfg.Clustered {
		session.Hold(ctx, s.cfg.Store, "heartbeats", s.lead)
		return
	}
	s.manager.Start()
	<-ctx.Done()
	s.manager.Stop()
}

// admit checks a heartbeat, and what it names.
func (s *Service) admit(agent string, h Config) error {
	_, err := s.notify(h.Notify)
	return cmp.Or(s.known(agent), invalid(h.Validate()), err, beatSession(agent).Validate())
}

func (s *Service) known(agent string) error {
	if _, ok := s.cfg.Workspace(agent); !ok {
		return fmt.Errorf("%w: there is no agent %q", session.ErrNotFound, agent)
	}
	return nil
}

// notify returns the session that a notify setting names.
func (s *Service) notify(name string) (session.Key, error) {
	key := session.Key{Name: cmp.Or(name, "main")}
	if s.cfg.Notify != nil {
		key = s.cfg.Notify(key.Name)
	}
	if err := key.Validate(); err != nil {
		return key, fmt.Errorf("notify: %w", invalid(err))
	}
	return key, nil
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

// busy reports whether the last run goes on. A task that outlasts jobTimeout,
// such as a server, no longer counts, or it would hold back every later run.
func (s *Service) busy(ctx context.Context, key session.Key) (bool, error) {
	state, err := s.loop.State(ctx, key)
	if err != nil {
		return false, err
	}
	recent := func(task session.Task) bool { return time.Since(task.Started) < jobTimeout }
	return state.Running || state.Ready() || slices.ContainsFunc(state.Tasks, recent), nil
}
