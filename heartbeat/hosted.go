package heartbeat

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"sync"
)

// hosted is a strategy as a [Service] runs it: within the budget, and with the workspace's mission.
type hosted struct {
	Strategy
	s *Service
}

// strategy returns an agent's own strategy, or else the one that its settings describe.
func (s *Service) strategy(cfg Config) Strategy {
	if own := s.host.Strategies[cfg.Agent]; own != nil {
		return hosted{own, s}
	}
	strategy := Default{Every: cfg.ActEveryNTicks}
	if cfg.Check != "" {
		strategy.HasPendingWork = func(ctx context.Context, _ string) (string, bool, error) { return s.check(ctx, cfg) }
	}
	return hosted{strategy, s}
}

// findsWork reports whether a heartbeat has more to go by than its mission and its cadence.
func (s *Service) findsWork(cfg Config) bool {
	return cfg.Check != "" || s.host.Strategies[cfg.Agent] != nil
}

// idle reports whether a tick has nothing to do, so that it need touch neither
// the store nor a file. The first tick looks for problems, and the next ones for their end.
func (s *Service) idle(cfg Config, state State) bool {
	return !s.findsWork(cfg) && !Default{Every: cfg.ActEveryNTicks}.due(state.Ticks) && state.Ticks > 1 && state.Problem.Kind == ""
}

func (h hosted) BuildContext(ctx context.Context, t *Tick) error {
	if !t.woken && h.s.idle(t.Config, t.State) {
		return nil
	}
	t.Problem = h.s.obstacle(ctx, t.Config)
	t.blocked = t.Problem.Kind != ""
	if t.blocked { // a check may use up what it finds, so it does not run either
		return nil
	}
	return h.Strategy.BuildContext(ctx, t)
}

func (h hosted) ShouldAct(ctx context.Context, t *Tick) (bool, error) {
	if t.blocked {
		return false, nil
	}
	return h.Strategy.ShouldAct(ctx, t)
}

func (h hosted) BuildPrompt(ctx context.Context, t *Tick) (prompt string, err error) {
	if t.blocked { // whoever woke it has had the cause as an error
		return "", nil
	}
	if t.Config.Mission, err = h.s.mission(t.Config); err != nil {
		return "", err
	}
	prompt, err = h.Strategy.BuildPrompt(ctx, t)
	if t.woken && prompt == "" && err == nil {
		h.s.tell(ctx, t.Config, "", fmt.Sprintf("The heartbeat of agent %s was woken, but found no work and has no mission to carry out.", t.Config.Agent))
	}
	return prompt, err
}

// shellComplaint matches what a shell says of a script that it cannot run. The exit status alone
// does not tell: a pipeline has that of its last command, and a syntax error that of a failed grep.
var shellComplaint = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^(?:\S*/)?(?:ba|da|z)?sh: .*(?:not found|[Ss]yntax error|unexpected EOF).*`)
})

// check runs a heartbeat's check command.
func (s *Service) check(ctx context.Context, cfg Config) (findings string, pending bool, err error) {
	dir, ok := s.host.Workspace(cfg.Agent)
	if !ok {
		return "", false, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", false, err
	}
	findings, pending, err = s.host.Check(ctx, dir, cfg.Check)
	switch {
	case pending:
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		err = fmt.Errorf("it took longer than check_timeout (%v)", cfg.CheckTimeout)
	case err == nil && shellComplaint().MatchString(findings):
		err = fmt.Errorf("%.300s", shellComplaint().FindString(findings))
	}
	return findings, pending, err
}
