package delivery

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/internal/wait"
	"github.com/pulsegate/pulsegate/session"
)

const (
	bookmarkEvery = 30 * time.Second // at most; a crash has that much of the journal read again
	journalPage   = 1000
)

// allEvents selects no bodies, so an event of a session that is no chat's costs only its row.
var allEvents = session.Filter{Events: true}

// bookmark tells a bot's next holder where to look: all events up to Cursor are delivered,
// except maybe those of the pending chats. So a stuck chat does not hold the cursor back.
type bookmark struct {
	Cursor  session.Cursor `json:"cursor"`
	Pending []channel.Chat `json:"pending,omitempty"`
}

// follower reads the journal, and wakes the chats that have news. No chat is polled.
type follower struct {
	*bot
	cursor   session.Cursor
	caughtUp bool // every chat with something undelivered up to cursor has a courier
	saved    time.Time
}

// run follows the journal until ctx ends.
func (f *follower) run(ctx context.Context) {
	for pause := newBackoff(); ctx.Err() == nil; wait.Sleep(ctx, pause.NextBackOff()) {
		if err := f.follow(ctx); ctx.Err() == nil {
			f.log.Warn("cannot look for undelivered posts; retrying", "error", err)
		}
	}
}

func (f *follower) follow(ctx context.Context) error {
	mark, err := session.ReadRecord[bookmark](ctx, f.store, f.record("bookmark"))
	if err != nil {
		return err
	}
	err = f.catchUp(ctx, mark)
	if errors.Is(err, session.ErrInvalid) { // it was imported from another store
		err = f.catchUp(ctx, bookmark{})
	}
	if err != nil {
		return err
	}
	for commit, err := range f.store.Follow(ctx, f.cursor, allEvents) {
		if err != nil {
			return err
		}
		if chat, ok := f.chatOf(commit.Key); ok {
			f.wake(chat, commit.Seq)
		}
		f.cursor = commit.Cursor
		if time.Since(f.saved) >= bookmarkEvery {
			f.save(ctx)
		}
	}
	return nil
}

// finish wakes the chats of the last commits before a shutdown. After a failure, the next start does.
func (f *follower) finish(ctx context.Context) {
	if f.caughtUp {
		_ = f.catchUp(ctx, bookmark{Cursor: f.cursor})
	}
}

// catchUp reads from a bookmark to the journal's end, and wakes each chat in it that is behind.
func (f *follower) catchUp(ctx context.Context, from bookmark) error {
	chats := map[channel.Chat]bool{}
	for _, chat := range from.Pending {
		chats[chat] = true
	}
	cursor := from.Cursor
	for more := true; more; {
		commits, next, err := f.store.Commits(ctx, cursor, allEvents, journalPage)
		if err != nil {
			return err
		}
		for _, commit := range commits {
			if chat, ok := f.chatOf(commit.Key); ok {
				chats[chat] = true
			}
		}
		cursor, more = next, len(commits) > 0
	}
	for chat := range chats {
		if err := f.wakeIfBehind(ctx, chat); err != nil {
			return err
		}
	}
	f.cursor, f.caughtUp = cursor, true
	f.save(ctx)
	return nil
}

func (f *follower) wakeIfBehind(ctx context.Context, chat channel.Chat) error {
	head, err := session.HeadOf(ctx, f.store, f.keyOf(chat))
	if err != nil {
		return err
	}
	p, _, err := f.position(ctx, head)
	// A position that cannot be read is for that chat's courier to report and retry.
	if err != nil || head.Running || p.Seq < head.Seq && !head.Updated.Before(p.From) {
		f.wake(chat, 0)
	}
	return nil
}

// save stores the bookmark. An older one is as right, and only costs the next holder more reading.
func (f *follower) save(ctx context.Context) {
	f.mu.Lock()
	mark := bookmark{Cursor: f.cursor, Pending: slices.Collect(maps.Keys(f.couriers))}
	f.mu.Unlock()
	f.saved = time.Now()
	err := session.UpdateRecord(ctx, f.store, f.record("bookmark"), func(stored *bookmark) error {
		*stored = mark
		return nil
	})
	if err != nil && ctx.Err() == nil {
		f.log.Warn("cannot store how far the journal has been read", "error", err)
	}
}
