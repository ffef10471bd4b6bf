package session

import (
	"context"
	"errors"
	"iter"
	"time"
)

var (
	// ErrConflict means that a write rested on an outdated view, and that none of it was stored.
	ErrConflict = errors.New("the stored data has changed")
	// ErrLeaseLost means that this node may have been given up for dead, and that none of a write was stored.
	ErrLeaseLost = errors.New("this node's lease has run out")
)

// Store keeps the logs. All methods may be called concurrently.
//
// A writer numbers its own events and says which view of the log they rest on,
// so the store needs no knowledge of turns: of two writers with the same view,
// one wins, and the other reads what it missed and decides again.
type Store interface {
	Records
	Files
	Journal

	// Append stores a batch whole or not at all, and returns once it is on disk.
	// It returns [ErrConflict] unless the session is still at b.After in
	// b.Head.Generation and every id is new to it, and [ErrLeaseLost] unless
	// b.Writer's lease still runs. A batch at After 0 creates a missing session.
	// One that names a file which its user lacks is an [ErrInvalid] and an [ErrNotFound].
	Append(ctx context.Context, b *Batch) error
	// Heads returns one head for each key, in order. A session that does not
	// exist has only its Key and a Generation above any it had before.
	Heads(ctx context.Context, keys ...Key) ([]Head, error)
	// Read returns the next events after a seq: at most limit, and no more
	// once they reach [PageBytes]. It returns none only at the end of the log.
	Read(ctx context.Context, key Key, after int64, limit int) ([]Entry, error)
	// Checkpoint returns the newest [Batch.Checkpoint] of a session, or nil.
	Checkpoint(ctx context.Context, key Key) ([]byte, error)
	// Find returns the seq that was stored with an id.
	Find(ctx context.Context, key Key, id string) (seq int64, found bool, err error)
	// Delete removes all of a session, and the files that only it names, but
	// not its children. A missing one is no error.
	Delete(ctx context.Context, key Key) error

	// List returns a page of a user's sessions that have events, the last
	// updated first, and the cursor of the next page, which is "" at the end.
	List(ctx context.Context, q Query) (heads []Head, next string, err error)
	// Children returns the sessions whose [Head.Parent] is key, in the order of their names.
	Children(ctx context.Context, key Key) ([]Head, error)
	// Users lists the users who have a session.
	Users(ctx context.Context) ([]string, error)
	// Space adds up what a user has stored. It visits each of their events, so it is not for every turn.
	Space(ctx context.Context, user string) (Space, error)

	// Lease returns this node's current lease.
	Lease() Lease
	// Dead reports whether a node's lease has ended. A dead node stays dead.
	Dead(ctx context.Context, node Node) (bool, error)
	// Orphans lists the sessions whose newest [Batch.Holders] include [Nobody]
	// or a dead node, or whose newest [Batch.Due] has passed. It reads indexes, not the logs.
	Orphans(ctx context.Context) ([]Key, error)

	// Close waits for the writes under way and gives up the lease.
	Close() error
}

// PageBytes bounds what one [Store.Read] returns, but for its last event.
const PageBytes = 1 << 20

// Space is what one user has in a store, in bytes.
type Space struct {
	Logs  int64 // events and checkpoints
	Files int64 // with the same bytes counted once
}

// RowBytes is what each event and file counts for in a [Space] besides its bytes: about its row and indexes.
const RowBytes = 128

// Head is what can be known of a session without reading its log.
type Head struct {
	Key        Key
	Kind       Kind   // "" is stored as [KindChat]
	Parent     string // the name of the same user's session that this one came from, if any
	Agent      string
	Generation int64     // differs once the session has been deleted and begun again
	Seq        int64     // of the newest event
	Running    bool      // a turn is open
	Title      string    // given by a rename, or else the start of the first message
	Updated    time.Time // of the newest event; stores keep milliseconds
}

// Batch is one atomic write to one session.
type Batch struct {
	Head   Head     // the session with the batch applied; all of it is stored, also with no events
	After  int64    // its seq before
	Events []*Event // encoded, and numbered without a gap; an import may start past After+1
	// IDs maps each id that the batch uses up to the seq that [Store.Find] gives for it.
	IDs map[string]int64

	Writer  Node   // the node that writes
	Holders []Node // the nodes that have work of this session in hand; none when it has no work left

	Due time.Time // if not zero, when the session needs a node although nobody writes to it

	Checkpoint []byte // if not nil, replaces the session's checkpoint
	// TrimTo, if not 0, removes the events and ids up to this seq. So that
	// other writes go on, a batch removes only the oldest 5,000 events of those.
	TrimTo int64
}

// Entry is a stored event, not decoded.
type Entry struct {
	Seq  int64
	JSON []byte
}

// Query selects a page of sessions.
type Query struct {
	User   string
	Kinds  []Kind // none for all
	Cursor string // from the page before; one that the store did not make is an [ErrInvalid]
	Limit  int
}

// Node is the epoch of a lease: it names one life of one gateway and is never used again.
type Node int64

// Nobody holds the work that waits for a node to take it up.
const Nobody Node = 0

// Lease is a node's right to run turns and tasks. One that has run out is replaced under a new [Node].
type Lease struct {
	Node Node
	// Context is cancelled with [ErrLeaseLost] before other nodes can find this one dead.
	Context context.Context
	// Expiry returns when the lease ends unless it is renewed. It is nil for a lease that ends with the process.
	Expiry func() time.Time
}

// Expired also holds on a node that was frozen and has not yet noticed.
func (l Lease) Expired() bool {
	return l.Context.Err() != nil || l.Expiry != nil && time.Now().After(l.Expiry())
}

// Entries yields the stored events with after < seq <= until, a page at a time.
func Entries(ctx context.Context, s Store, key Key, after, until int64) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for after := after; after < until; {
			page, err := s.Read(ctx, key, after, int(min(until-after, 1000)))
			if err != nil {
				yield(Entry{}, err)
			}
			if len(page) == 0 {
				return
			}
			for _, entry := range page {
				if after = entry.Seq; after > until || !yield(entry, nil) {
					return
				}
			}
		}
	}
}

// Events is [Entries], decoded.
func Events(ctx context.Context, s Store, key Key, after, until int64) iter.Seq2[*Event, error] {
	return func(yield func(*Event, error) bool) {
		for entry, err := range Entries(ctx, s, key, after, until) {
			var e *Event
			if err == nil {
				e, err = Decode(entry.JSON)
			}
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
}

// HeadOf returns the head of one session.
func HeadOf(ctx context.Context, s Store, key Key) (Head, error) {
	heads, err := s.Heads(ctx, key)
	if err != nil {
		return Head{}, err
	}
	return heads[0], nil
}
