package heartbeat

import (
	"context"
	"fmt"
	"time"

	"github.com/pulsegate/pulsegate/session"
)

// Problem is why a heartbeat that ticks cannot do its job. It does not count
// toward the pause, and ends with its cause. The zero value is none.
type Problem struct {
	Kind   ProblemKind
	Detail string // for a person
}

// ProblemKind names a problem for programs.
type ProblemKind string

// The problems that this package finds.
const (
	ProblemCheck   ProblemKind = "check_failed"
	ProblemBudget  ProblemKind = "budget_spent"
	ProblemMission ProblemKind = "no_mission"
)

// obstacle returns what keeps a heartbeat from acting, as far as that is known without running its check.
func (s *Service) obstacle(ctx context.Context, cfg Config) Problem {
	if s.host.Spent != nil && s.host.Spent(ctx, cfg) {
		return Problem{ProblemBudget, "today's budget of tokens (daily_tokens) is spent; it begins again at 00:00 UTC"}
	}
	if s.findsWork(cfg) {
		return Problem{}
	}
	if mission, err := s.mission(cfg); err == nil && mission == "" {
		return Problem{ProblemMission, "it has no mission; set mission in its config, or write one in " + missionFile + " in its workspace"}
	}
	return Problem{}
}

// stateChanged has a new state stored, and tells the owner of a pause or a new problem.
func (s *Service) stateChanged(ctx context.Context, before, after State) {
	defer s.noteChange() // last, so that after a crash the owner is told rather than not
	cfg, ok := s.config(after.Agent)
	if !ok {
		return
	}
	if after.Degraded && !before.Degraded {
		s.tell(ctx, cfg, "", fmt.Sprintf("The heartbeat of agent %s has paused after %d errors in a row. The last: %s\nRestart it with /heartbeat resume %[1]s",
			after.Agent, after.ConsecutiveErrors, after.LastError))
	}
	if p := after.Problem; p.Kind != "" && p.Kind != before.Problem.Kind {
		// With this id, a problem that comes and goes is told once a day.
		id := fmt.Sprintf("%s#%.40s.%.12s.%s", beatSession(cfg.Agent).Name, p.Kind, digest(cfg), time.Now().UTC().Format(time.DateOnly))
		s.tell(ctx, cfg, id, fmt.Sprintf("The heartbeat of agent %s has a problem: %s", after.Agent, p.Detail))
	}
}

// tell reports to a heartbeat's notify session, even if ctx has run out. A repeated id is ignored.
func (s *Service) tell(ctx context.Context, cfg Config, id, text string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	notify, err := s.notifyKey(cfg.Notify)
	if err == nil {
		err = s.loop.Report(ctx, notify, session.SourceHeartbeat, id, text)
	}
	if err != nil {
		s.host.Log.Error("cannot report on a heartbeat", "agent", cfg.Agent, "report", text, "error", err)
	}
}
