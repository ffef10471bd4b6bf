package budget_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/runner/budget"
	"github.com/pulsegate/pulsegate/session"
)

// records keeps values in memory, and takes some time to write one.
type records struct {
	session.Records
	writing time.Duration
	values  sync.Map
}

func (r *records) Get(_ context.Context, name string) (session.Record, error) {
	value, _ := r.values.Load(name)
	data, _ := value.([]byte)
	return session.Record{Name: name, Value: data}, nil
}

func (r *records) Put(_ context.Context, record session.Record) error {
	time.Sleep(r.writing)
	r.values.Store(record.Name, record.Value)
	return nil
}

// costs is a model that reports so many tokens for each request.
type costs int64

func (c costs) Complete(context.Context, runner.Request, runner.Stream) (runner.Reply, error) {
	return runner.Reply{Usage: session.Usage{Input: int64(c)}}, nil
}

func Example() {
	ledger := budget.NewLedger(new(records), slog.Default())
	model := ledger.Limit(costs(60), budget.Budget{Name: "user/ann", Tokens: 100})
	for range 3 {
		_, err := model.Complete(context.Background(), runner.Request{}, nil)
		fmt.Println(err)
	}
	// Output:
	// <nil>
	// <nil>
	// the daily token budget is used up (120 of 100; daily_tokens); it begins again at 00:00 UTC
}

func TestAnEstimateCountsUntilMidnight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ledger, ann := budget.NewLedger(new(records), slog.Default()), budget.Budget{Name: "user/ann", Tokens: 100}
		if _, err := ledger.Limit(costs(0), ann).Complete(t.Context(), runner.Request{Tokens: 100}, nil); err != nil {
			t.Fatal(err)
		}
		if err := ledger.Check(t.Context(), ann); !errors.Is(err, budget.ErrSpent) {
			t.Errorf("today: %v", err)
		}
		time.Sleep(24 * time.Hour)
		if err := ledger.Check(t.Context(), ann); err != nil {
			t.Errorf("tomorrow: %v", err)
		}
	})
}

func TestAllIsCountedAndNoRequestWaitsForMoreThanTwoWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &records{writing: time.Second}
		model := budget.NewLedger(store, slog.Default()).Limit(costs(1), budget.Budget{Name: "user/ann", Tokens: 1000})
		var requests sync.WaitGroup
		for range 256 {
			time.Sleep(30 * time.Millisecond)
			requests.Go(func() {
				start := time.Now()
				if _, err := model.Complete(t.Context(), runner.Request{}, nil); err != nil || time.Since(start) > 2*store.writing {
					t.Errorf("%v after %v", err, time.Since(start))
				}
			})
		}
		requests.Wait()
		if record, _ := store.Get(t.Context(), "budget/user/ann"); string(record.Value) != `{"Day":"2000-01-01","Tokens":256}` {
			t.Errorf("stored %s", record.Value)
		}
	})
}
