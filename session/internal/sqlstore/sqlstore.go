// Package sqlstore is what the SQLite and PostgreSQL stores have in common:
// the reads, which are the same SQL on both, the queue that commits many writes
// together, the journal, the streaming and removal of files, and migrations.
package sqlstore

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/internal/fileid"
)

// ErrClosed is returned for a write to a store that has been closed.
var ErrClosed = errors.New("the store is closed")

// Bucket returns the row of the generations table that counts a key's deletions.
// Keys share rows so that the table stays small however many sessions come and
// go. Stored data depends on this function, so it must never change.
func Bucket(key session.Key) int64 {
	return int64(crc32.ChecksumIEEE([]byte(key.User+"\x00"+key.Name)) % (1 << 16))
}

// Check returns the bytes that a batch brings, or a [session.ErrInvalid] if it would break its log.
func Check(b *session.Batch) (size int, err error) {
	last := b.After
	for i, e := range b.Events {
		if len(e.JSON) == 0 {
			return 0, fmt.Errorf("%w: event %d is not encoded", session.ErrInvalid, e.Seq)
		}
		if e.Seq <= last || i > 0 && e.Seq != last+1 {
			return 0, fmt.Errorf("%w: event %d cannot follow event %d", session.ErrInvalid, e.Seq, last)
		}
		if slices.ContainsFunc(e.FileIDs(), func(id string) bool { return !fileid.Valid(id) }) {
			return 0, ErrMissingFile
		}
		last = e.Seq
		size += len(e.JSON)
	}
	if b.Head.Seq != last {
		return 0, fmt.Errorf("%w: the batch ends at seq %d, but its head at %d", session.ErrInvalid, last, b.Head.Seq)
	}
	return size + len(b.Checkpoint), nil
}

// Kind returns the kind that is stored for a head.
func Kind(h *session.Head) string { return string(cmp.Or(h.Kind, session.KindChat)) }

// Due returns a batch's due time in Unix milliseconds, or nil for none. It rounds up, so that nothing is due early.
func Due(b *session.Batch) *int64 {
	if b.Due.IsZero() {
		return nil
	}
	return new(b.Due.Add(time.Millisecond - 1).UnixMilli())
}
