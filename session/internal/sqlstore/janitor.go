package sqlstore

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/pulsegate/pulsegate/session"
)

// The most that one commit removes, so that other writes hardly wait for it.
const (
	RemovedRows   = 500
	RemovedChunks = 16
	TrimmedEvents = 5000 // far more than a log gains between two trims
)

// tidyEvery is how often the janitor looks for expired files, and for what a crash or a failure left.
const tidyEvery = 10 * time.Minute

// Remover is a database's removals. Each is one short commit, and reports whether to go on.
type Remover interface {
	// Unlink puts a session out of reach, and then does as Purge.
	Unlink(ctx context.Context, key session.Key) (id int64, more bool, err error)
	// Purge removes a piece of an unlinked session. For each use of a file that it
	// removes, it leaves an expired claim, and it then reports more in any case.
	Purge(ctx context.Context, id int64) (more bool, err error)
	// RemoveFiles removes some expired claims, their files if nothing else keeps
	// them, and some chunks of an expired blob. now is in Unix milliseconds.
	RemoveFiles(ctx context.Context, now int64) (more bool, err error)
}

// Janitor removes deleted logs and unused files, a piece at a time. What it has
// yet to do is in the database, so any node can carry on after a crash.
type Janitor struct {
	query   Query
	remover Remover
	log     *slog.Logger

	woken   chan struct{}
	stop    context.CancelFunc
	running sync.WaitGroup
}

// StartJanitor returns a janitor that works until Close.
func StartJanitor(query Query, remover Remover, log *slog.Logger) *Janitor {
	ctx, stop := context.WithCancel(context.Background())
	j := &Janitor{query: query, remover: remover, log: log, woken: make(chan struct{}, 1), stop: stop}
	j.running.Go(func() { j.run(ctx) })
	return j
}

// Close waits for the commit under way.
func (j *Janitor) Close() {
	j.stop()
	j.running.Wait()
}

// Wake tells the janitor that there may be something to remove.
func (j *Janitor) Wake() { signal(j.woken) }

// Delete implements [session.Store]. The session is gone with the first commit.
// If ctx ends or a later commit fails, the janitor removes the rest.
func (j *Janitor) Delete(ctx context.Context, key session.Key) error {
	id, more, err := j.remover.Unlink(ctx, key)
	if err == nil && more && (j.purge(ctx, id) != nil || j.removeFiles(ctx) != nil) {
		j.Wake()
	}
	return err
}

func (j *Janitor) run(ctx context.Context) {
	for ctx.Err() == nil {
		if err := j.tidy(ctx); err != nil && ctx.Err() == nil {
			j.log.WarnContext(ctx, "cannot remove deleted logs or unused files; trying again later", "error", err)
		}
		select {
		case <-j.woken:
		case <-time.After(tidyEvery):
		case <-ctx.Done():
		}
	}
}

func (j *Janitor) tidy(ctx context.Context) error {
	ids, err := Collect(ctx, j.query, ScanValue[int64], `SELECT session FROM deleted`)
	for _, id := range ids {
		err = errors.Join(err, j.purge(ctx, id))
	}
	return errors.Join(err, j.removeFiles(ctx))
}

func (j *Janitor) purge(ctx context.Context, id int64) error {
	for {
		if more, err := j.remover.Purge(ctx, id); err != nil || !more {
			return err
		}
	}
}

func (j *Janitor) removeFiles(ctx context.Context) error {
	for {
		if more, err := j.remover.RemoveFiles(ctx, time.Now().UnixMilli()); err != nil || !more {
			return err
		}
	}
}

// signal fills a channel that has room for one, unless it is full.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
