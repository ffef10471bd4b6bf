package agentloop

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pulsegate/pulsegate/session"
)

const (
	sweepWidth = 32   // sessions at a time
	headsPage  = 1000 // heads in one query
)

func (l *Loop) sweepUntilShutdown() {
	ctx, asked := l.chores.Context(), make(chan struct{}, 1)
	defer l.cfg.Bus.Subscribe(everyNode, func(Signal) { nudge(asked) })()
	ticker := time.NewTicker(l.cfg.Sweep)
	defer ticker.Stop()
	for failing := false; ; {
		err := l.sweep(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			l.cfg.Log.Error("cannot look for unfinished work; retrying", "error", err)
		}
		failing = err != nil
		select {
		case <-ticker.C:
		case <-asked:
		case <-ctx.Done():
			return
		}
	}
}

// sweep takes up the work that a dead node has left, ends the waits that have
// expired, and reads what the bus has lost. At start-up the dead node is this gateway's previous run.
func (l *Loop) sweep(ctx context.Context) error {
	orphans, err := l.cfg.Store.Orphans(ctx)
	if err != nil {
		return err
	}
	if l.Draining() {
		orphans = nil // they are for the nodes that stay
	}
	rechecks := l.rechecks.take()
	defer func() {
		for _, key := range rechecks {
			l.owners.Unpin(key)
		}
	}()
	var sessions errgroup.Group
	sessions.SetLimit(sweepWidth)
	for _, key := range slices.Concat(orphans, rechecks) {
		sessions.Go(func() error {
			err := l.recover(ctx, key)
			if errors.Is(err, ErrUnavailable) {
				l.Recheck(key)
			}
			return err
		})
	}
	missed, err := l.missed(ctx)
	for _, key := range missed {
		sessions.Go(func() error {
			o := l.owners.Use(key)
			defer o.release()
			return o.Sync(ctx, nil)
		})
	}
	return errors.Join(sessions.Wait(), err)
}

// missed lists the sessions that have moved on with no signal. It checks all that are in use and a
// random page of those that are only watched, so that idle connections cost the same however many there are.
func (l *Loop) missed(ctx context.Context) (missed []session.Key, err error) {
	if !l.cfg.Bus.Lossy() {
		return nil, nil
	}
	for keys := range slices.Chunk(l.owners.Active(headsPage), headsPage) {
		heads, err := l.cfg.Store.Heads(ctx, keys...)
		if err != nil {
			return missed, err
		}
		for _, head := range heads {
			if o, ok := l.owners.Peek(head.Key); ok && o.Behind(head.Generation, head.Seq) {
				missed = append(missed, head.Key)
			}
		}
	}
	return missed, nil
}
