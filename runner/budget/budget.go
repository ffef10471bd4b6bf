// Package budget limits the tokens that a model may use in a day.
package budget

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
)

// ErrSpent means that a budget has no tokens left today.
var ErrSpent = errors.New("the daily token budget is used up")

// Budget is a number of tokens a day, which begins at 00:00 UTC.
type Budget struct {
	Name   string // those with the same name share their count
	Tokens int64  // 0 for no limit, and then nothing is counted
}

func (b Budget) record() string { return "budget/" + b.Name }

// spending is a budget's record.
type spending struct {
	Day    string
	Tokens int64
}

func today() string { return time.Now().UTC().Format(time.DateOnly) }

// Ledger counts tokens in a store, so that budgets hold across restarts and nodes.
type Ledger struct {
	records session.Records
	log     *slog.Logger

	mu      sync.Mutex
	batches map[string]*batch // each record's newest, until it is saved
}

// batch is tokens that are saved in one write.
type batch struct {
	tokens int64
	sealed bool // it is being saved, and takes no more
	saved  chan struct{}
}

// NewLedger returns a ledger that keeps its counts in records, and logs those that it cannot save.
func NewLedger(records session.Records, log *slog.Logger) *Ledger {
	return &Ledger{records: records, log: log, batches: map[string]*batch{}}
}

// Check returns [ErrSpent] if one of the budgets is used up, or the store's error.
func (l *Ledger) Check(ctx context.Context, budgets ...Budget) error {
	for _, b := range budgets {
		if b.Tokens <= 0 {
			continue
		}
		spent, err := session.ReadRecord[spending](ctx, l.records, b.record())
		if err != nil {
			return err
		}
		if spent.Day == today() && spent.Tokens >= b.Tokens {
			return fmt.Errorf("%w (%d of %d; daily_tokens); it begins again at 00:00 UTC", ErrSpent, spent.Tokens, b.Tokens)
		}
	}
	return nil
}

// Limit returns a model that spends from the budgets, and refuses requests once one is used up.
func (l *Ledger) Limit(model runner.Model, budgets ...Budget) runner.Model {
	for _, b := range budgets {
		if b.Tokens > 0 {
			model = limited{model, l, b}
		}
	}
	return model
}

type limited struct {
	runner.Model
	ledger *Ledger
	budget Budget
}

func (m limited) Complete(ctx context.Context, req runner.Request, out runner.Stream) (runner.Reply, error) {
	if err := m.ledger.Check(ctx, m.budget); err != nil {
		return runner.Reply{}, err
	}
	reply, err := m.Model.Complete(ctx, req, out)
	tokens := reply.Usage.Total()
	if tokens <= 0 && (err == nil || ctx.Err() != nil) { // the provider gave no count, or was stopped before it
		tokens = int64(req.Tokens + runner.Tokens(&session.Message{Text: reply.Text, Reasoning: reply.Reasoning, Calls: reply.Calls}))
	}
	if tokens > 0 {
		m.ledger.spend(context.WithoutCancel(ctx), m.budget.record(), tokens)
	}
	return reply, err
}

// spend counts tokens. Those who come during a write share the next one, which the
// first of them makes. So no caller waits for more than two writes, however many come.
func (l *Ledger) spend(ctx context.Context, record string, tokens int64) {
	l.mu.Lock()
	previous := l.batches[record]
	if previous != nil && !previous.sealed {
		previous.tokens += tokens
		l.mu.Unlock()
		return
	}
	own := &batch{tokens: tokens, saved: make(chan struct{})}
	l.batches[record] = own
	l.mu.Unlock()
	defer close(own.saved)

	if previous != nil {
		<-previous.saved
	}
	l.mu.Lock()
	own.sealed = true
	l.mu.Unlock()
	l.save(ctx, record, own.tokens)

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.batches[record] == own {
		delete(l.batches, record)
	}
}

func (l *Ledger) save(ctx context.Context, record string, tokens int64) {
	err := session.UpdateRecord(ctx, l.records, record, func(spent *spending) error {
		if spent.Day != today() {
			*spent = spending{Day: today()}
		}
		spent.Tokens += tokens
		return nil
	})
	if err != nil {
		l.log.Warn("tokens went uncounted", "budget", record, "error", err)
	}
}
