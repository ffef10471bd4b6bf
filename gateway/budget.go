package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/heartbeat"
	"github.com/pulsegate/pulsegate/runner/budget"
	"github.com/pulsegate/pulsegate/session"
)

type ledger = budget.Ledger

func newLedger(records session.Records, log *slog.Logger) *ledger {
	return budget.NewLedger(turnRecords{records}, log)
}

// turnRecords marks a failed read as the store's outage, after which a turn is carried on.
type turnRecords struct{ session.Records }

func (r turnRecords) Get(ctx context.Context, name string) (session.Record, error) {
	record, err := r.Records.Get(ctx, name)
	if err != nil {
		err = fmt.Errorf("%w: %w", agentloop.ErrUnavailable, err)
	}
	return record, err
}

func userBudget(cfg *config.Config, user string) budget.Budget {
	tokens := cfg.DailyTokens
	if user != session.Owner {
		tokens = cfg.GrantsOf(user).DailyTokens
	}
	return budget.Budget{Name: "user/" + user, Tokens: tokens}
}

func beatBudget(agent string, beat heartbeat.Config) budget.Budget {
	return budget.Budget{Name: "heartbeat/" + agent, Tokens: beat.DailyTokens}
}

// beatOverBudget reports whether an agent's heartbeat has no tokens left today.
func (g *Gateway) beatOverBudget(ctx context.Context, agent string, beat heartbeat.Config) bool {
	err := g.ledger.Check(ctx, beatBudget(agent, beat), userBudget(g.setup.Load().Config, session.Owner))
	return errors.Is(err, budget.ErrSpent)
}
