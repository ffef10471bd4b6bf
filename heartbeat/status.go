package heartbeat

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/pulsegate/pulsegate/session"
)

const (
	maxRuns   = 100  // that [Service.Runs] returns,
	runEvents = 2000 // from this many of a log's last events
)

// Status is the state of a heartbeat, in the form of the HTTP API.
type Status struct {
	Name              string     `json:"name"`
	Enabled           bool       `json:"enabled"`
	Running           bool       `json:"running"`  // enabled and not paused
	Degraded          bool       `json:"degraded"` // it has paused itself
	Ticks             int64      `json:"ticks"`
	Actions           int64      `json:"actions"`
	LastTick          *time.Time `json:"last_tick"`
	LastAction        *time.Time `json:"last_action"`
	ConsecutiveErrors int        `json:"consecutive_errors"`
	LastError         string     `json:"last_error"`

	Problem       ProblemKind `json:"problem"` // "" for none
	ProblemDetail string      `json:"problem_detail"`
}

// Run is a beat that started a turn.
type Run struct {
	Time   time.Time      `json:"time"`
	Reason string         `json:"reason"`
	Status session.Status `json:"status"` // "" until its turn has ended
	Error  string         `json:"error,omitempty"`
	Report string         `json:"report,omitempty"`
	Usage  session.Usage  `json:"usage"`
}

// States returns the state of each heartbeat, by name. It is never nil.
func (s *Service) States(ctx context.Context) []Status {
	s.refresh(ctx)
	all := s.snapshot()
	states := make([]Status, 0, len(all))
	for _, agent := range slices.Sorted(maps.Keys(all)) {
		state, enabled := all[agent].State, all[agent].cfg.Enabled
		states = append(states, Status{
			Name: agent, Enabled: enabled, Running: enabled && !state.Paused, Degraded: state.Degraded,
			Ticks: state.Ticks, Actions: state.Actions, LastTick: ifSet(state.LastTick), LastAction: ifSet(state.LastAction),
			ConsecutiveErrors: state.ConsecutiveErrors, LastError: state.LastError,
			Problem: state.Problem.Kind, ProblemDetail: state.Problem.Detail,
		})
	}
	return states
}

func ifSet(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return &t
}

// Runs returns an agent's latest runs, the newest first. They come from its log, and so outlast a restart.
func (s *Service) Runs(ctx context.Context, agent string) ([]Run, error) {
	if err := s.checkAgent(agent); err != nil {
		return nil, err
	}
	head, err := session.HeadOf(ctx, s.host.Store, beatSession(agent))
	if err != nil {
		return nil, unavailable(err)
	}
	runs := []Run{}
	open := map[int]*session.Answer{} // by their place in runs
	for e, err := range session.Events(ctx, s.host.Store, head.Key, max(0, head.Seq-runEvents), head.Seq) {
		if err != nil {
			return nil, unavailable(err)
		}
		for i, answer := range open {
			if answer.Apply(e) {
				runs[i].Report = e.Text
				delete(open, i)
			}
			runs[i].Status, runs[i].Error, runs[i].Usage = answer.Status, answer.Error, answer.Usage
		}
		if e.Type == session.TypeMessage && e.Source == session.SourceHeartbeat && e.Options != nil {
			open[len(runs)] = &session.Answer{Seq: e.Seq}
			runs = append(runs, Run{Time: e.Time, Reason: e.Options.Reason})
		}
	}
	slices.Reverse(runs)
	return runs[:min(len(runs), maxRuns)], nil
}
