package session

import (
	"context"
	"iter"
)

// Journal is every commit of a store, in one order that all readers and nodes agree on.
//
// A reader that goes on from the last cursor it got misses nothing and sees
// nothing twice, also across crashes. A session's events come in the order of
// their seqs. What has been deleted or trimmed by the time of reading is left
// out, and a record that has changed several times may come once, for the last.
//
// A cursor that the store did not make is an [ErrInvalid].
type Journal interface {
	// End returns the cursor to read from in order to see only what is committed from now on.
	End(ctx context.Context) (Cursor, error)
	// Commits returns the next commits that filter selects, and the cursor to
	// go on from: at most limit, and no more once their bodies reach
	// [PageBytes]. It returns none only at the end.
	Commits(ctx context.Context, after Cursor, filter Filter, limit int) ([]Commit, Cursor, error)
	// Follow yields the commits that filter selects, and waits for more. It hears
	// at once of this node's commits, and within a tenth of a second of other nodes'.
	//
	// It ends with an error for a bad cursor, and when ctx ends or the store closes.
	// After any other error, a loop that goes on gets a new attempt a second later.
	Follow(ctx context.Context, after Cursor, filter Filter) iter.Seq2[Commit, error]
}

// Cursor is a place in a [Journal], as text that can be stored or sent. The empty one is the start.
type Cursor string

// Filter selects commits. It must ask for events, records or both.
type Filter struct {
	Events   bool
	User     *string // if not nil, only the events of this user's sessions
	Searched bool    // only the messages, answers and reports that a search looks at
	Bodies   bool    // events come with their JSON

	Records bool
	Prefix  string // only the records whose names start with it
}

// Commit tells of a stored event, or of a record that was changed or removed.
type Commit struct {
	Cursor Cursor // to go on from, once this commit has been dealt with

	Key        Key  // of the event's session; zero for a record
	Kind       Kind // as it is at the time of reading
	Generation int64
	Entry

	Record string // the record's name; "" for an event
}
