package document

import (
	"context"
	"errors"
	"maps"
	"sync"
	"testing"
	"testing/synctest"
)

func TestAUserLeavesAWorkerToTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, started := newPool(2), make(chan string, 10)
		ctx, cancel := context.WithCancel(t.Context())
		var callers sync.WaitGroup
		for _, user := range []string{"ann", "ann", "ann", "ann", "bob", "cat"} {
			callers.Go(func() {
				err := p.with(ctx, user, func() error {
					started <- user
					<-ctx.Done()
					return ctx.Err()
				})
				if !errors.Is(err, context.Canceled) {
					t.Errorf("%s got %v", user, err)
				}
			})
			synctest.Wait()
		}
		held := map[string]int{}
		for len(started) > 0 {
			held[<-started]++
		}
		if want := map[string]int{"ann": 2, "bob": 1}; !maps.Equal(held, want) {
			t.Errorf("the workers are held by %v, want %v", held, want)
		}
		cancel()
		callers.Wait()
		if len(p.shares) > 0 {
			t.Errorf("users who have left are remembered: %v", p.shares)
		}
	})
}
