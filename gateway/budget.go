package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/gateway/wake"
	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
)

var errSpent = errors.New("the daily token budget is used up")

// ledger counts tokens in the store, so that budgets hold across restarts and nodes.
type ledger struct {
	records session.Records
	log     *slog.Logger

	mu      sync.Mutex
	unsaved map[string]int64 // by budget, while a caller is saving it
}

func newLedger(records session.Records, log *slog.Logger) *ledger {
	return &ledger{records: records, log: log, unsaved: map[string]int64{}}
}

// beatOverBudget reports whether an agent's heartbeat has no tokens left today.
func (g *Gateway) beatOverBudget(ctx context.Context, agent string, beat wake.Heartbeat) bool {
	return errors.Is(g.ledger.ofBeat(agent, beat).check(ctx), errSpent) ||
		errors.Is(g.ledger.ofUser(g.setup.Load().Config, session.Owner).check(ctx), errSpent)
}

type spending struct {
	Day    string
	Tokens int64
}

func today() string { return time.Now().UTC().Format(time.DateOnly) }

// budget is a number of tokens a day.
type budget struct {
	*ledger
	name   string
	tokens int64 // 0 for no limit, and then nothing is counted
}

func (l *ledger) ofUser(cfg *config.Config, user string) budget {
	tokens := cfg.DailyTokens
	if user != session.Owner {
		tokens = cfg.GrantsOf(user).DailyTokens
	}
	return budget{l, "budget/user/" + user, tokens}
}

func (l *ledger) ofBeat(agent string, beat wake.Heartbeat) budget {
	return budget{l, "budget/heartbeat/" + agent, beat.DailyTokens}
}

func (b budget) check(ctx context.Context) error {
	if b.tokens <= 0 {
		return nil
	}
	spent, err := session.ReadRecord[spending](ctx, b.records, b.name)
	switch {
	case err != nil:
		return fmt.Errorf("%w: %w", agentloop.ErrUnavailable, err)
	case spent.Day == today() && spent.Tokens >= b.tokens:
		return fmt.Errorf("%w (%d of %d; daily_tokens); it begins again at 00:00 UTC", errSpent, spent.Tokens, b.tokens)
	}
	return nil
}

// spend counts tokens. Of those who spend from one budget at once, the first saves for all.
func (b budget) spend(ctx context.Context, tokens int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, saving := b.unsaved[b.name]
	if b.unsaved[b.name] += tokens; saving {
		return
	}
	for b.unsaved[b.name] > 0 {
		tokens, b.unsaved[b.name] = b.unsaved[b.name], 0
		b.mu.Unlock()
		b.save(ctx, tokens)
		b.mu.Lock()
	}
	delete(b.unsaved, b.name)
}

func (b budget) save(ctx context.Context, tokens int64) {
	err := session.UpdateRecord(ctx, b.records, b.name, func(spent *spending) error {
		if spent.Day != today() {
			*spent = spending{Day: today()}
		}
		spent.Tokens += tokens
		return nil
	})
	if err != nil {
		b.log.Warn("tokens went uncounted", "budget", b.name, "error", err)
	}
}

// limit returns a model that refuses requests once one of the budgets is used up.
func limit(model runner.Model, budgets ...budget) runner.Model {
	for _, b := range budgets {
		if b.tokens > 0 {
			model = budgeted{model, b}
		}
	}
	return model
}

type budgeted struct {
	runner.Model
	budget
}

func (m budgeted) Complete(ctx context.Context, req runner.Request, out runner.Stream) (runner.Reply, error) {
	if err := m.check(ctx); err != nil {
		return runner.Reply{}, err
	}
	reply, err := m.Model.Complete(ctx, req, out)
	tokens := reply.Usage.Total()
	if tokens <= 0 && (err == nil || ctx.Err() != nil) { // the provider gave no count, or was stopped before it
		tokens = int64(req.Tokens() + runner.Tokens(&session.Message{Text: reply.Text}))
	}
	if tokens > 0 {
		m.spend(context.WithoutCancel(ctx), tokens)
	}
	return reply, err
}
