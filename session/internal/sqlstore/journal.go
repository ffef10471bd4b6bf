package sqlstore

import (
	"context"
	"fmt"
	"sort"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulsegate/pulsegate/session"
)

var errForeignCursor = fmt.Errorf("%w: the cursor is from another store, or is newer than the backup that this one was restored from", session.ErrInvalid)

// Horizon returns a position up to which the journal is final: nothing will ever
// be committed at or below it. issued is the highest position given out so far.
// known is an earlier horizon, which can save work if nothing has happened since.
type Horizon func(ctx context.Context, known int64) (horizon, issued int64, err error)

// An Era is the positions from First up to the next era's. Its random ID is part of their cursors,
// so another store refuses them. So does a restored backup, if it goes on in a new era.
type Era struct{ First, ID int64 }

// Journal implements [session.Journal]. Each event and each record's last change
// has a position, a number that is never used again. A cursor is an era's id and a position.
type Journal struct {
	query   Query
	horizon Horizon
	eras    []Era        // in order, from position 0
	final   atomic.Int64 // the highest horizon so far

	events, records *tail
	closed          context.Context
	close           context.CancelFunc
	tails           sync.WaitGroup
}

// StartJournal returns the journal of a store. If other processes write
// to the store too, poll is how often to look for their commits; otherwise it is 0.
func StartJournal(query Query, horizon Horizon, eras []Era, poll time.Duration) *Journal {
	j := &Journal{query: query, horizon: horizon, eras: eras}
	j.closed, j.close = context.WithCancel(context.Background())
	j.events, j.records = newTail(j, session.Filter{Events: true}, poll), newTail(j, session.Filter{Records: true}, poll)
	j.tails.Go(func() { j.events.run(j.closed) })
	j.tails.Go(func() { j.records.run(j.closed) })
	return j
}

// Close ends all that follow the journal.
func (j *Journal) Close() {
	j.close()
	j.tails.Wait()
}

// EventsStored tells of this node's commit of events.
func (j *Journal) EventsStored() { j.events.wake() }

// RecordStored tells of this node's commit of a record.
func (j *Journal) RecordStored() { j.records.wake() }

// End implements [session.Journal].
func (j *Journal) End(ctx context.Context) (session.Cursor, error) {
	end, err := j.end(ctx, 0)
	if err != nil {
		return "", err
	}
	return j.cursor(end), nil
}

// Commits implements [session.Journal].
func (j *Journal) Commits(ctx context.Context, after session.Cursor, filter session.Filter, limit int) ([]session.Commit, session.Cursor, error) {
	from, err := j.parse(after, filter)
	if err != nil {
		return nil, after, err
	}
	p, err := j.read(ctx, from, filter, limit)
	if err != nil {
		return nil, after, err
	}
	var commits []session.Commit
	for _, c := range p.commits {
		commits = append(commits, j.withCursor(c))
	}
	return commits, j.cursor(p.next), nil
}

func (j *Journal) cursor(position int64) session.Cursor {
	next := sort.Search(len(j.eras), func(i int) bool { return j.eras[i].First > position })
	return session.Cursor(strconv.FormatInt(j.eras[next-1].ID, 36) + "-" + strconv.FormatInt(position, 10))
}

func (j *Journal) withCursor(c commit) session.Commit {
	c.Cursor = j.cursor(c.position)
	return c.Commit
}

// parse checks what a reader asks for, and returns its position.
func (j *Journal) parse(cursor session.Cursor, filter session.Filter) (int64, error) {
	if !filter.Events && !filter.Records {
		return 0, fmt.Errorf("%w: the filter selects neither events nor records", session.ErrInvalid)
	}
	if cursor == "" {
		return 0, nil
	}
	_, number, _ := strings.Cut(string(cursor), "-")
	position, err := strconv.ParseInt(number, 10, 64)
	if err != nil || position < 0 || j.cursor(position) != cursor {
		return 0, errForeignCursor
	}
	return position, nil
}

// end returns the position up to which a reader at after can read. It never goes back.
func (j *Journal) end(ctx context.Context, after int64) (int64, error) {
	horizon, issued, err := j.horizon(ctx, j.final.Load())
	if err != nil {
		return 0, err
	}
	if after > issued {
		return 0, errForeignCursor
	}
	for {
		if known := j.final.Load(); known >= horizon || j.final.CompareAndSwap(known, horizon) {
			return max(known, horizon, after), nil
		}
	}
}
