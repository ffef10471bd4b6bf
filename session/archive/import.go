package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/internal/format1"
)

// batchBytes is roughly how much of a log one commit holds.
const batchBytes = 1 << 20

// Import adds an archive to a store, and returns the sessions that it completed, also with an error.
//
// It first reads all of r. If the archive is broken, or a session of the same
// name has other content, it returns a [session.ErrInvalid] and has changed
// nothing. What the store already has is left alone, so a second run completes
// an interrupted one.
//
// An import starts no turn, since the source may have done it since: an open
// turn, task or wait is closed as interrupted, and waiting messages are held as by a stop.
func Import(ctx context.Context, store session.Store, r io.ReadSeeker) (imported []session.Key, err error) {
	start, err := r.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil, err
	}
	kinds := format1.NewKinds()
	err = walk(r, kinds, visitor{
		onSession: func(head session.Head, log events) error { return compare(ctx, store, head, log) },
		onFile:    func(string, session.File, io.Reader) error { return nil },
		onRecord:  func(session.Record) error { return nil },
	})
	if err != nil {
		return nil, err
	}
	if _, err := r.Seek(start, io.SeekStart); err != nil {
		return nil, err
	}
	err = walk(r, kinds, visitor{
		onSession: func(head session.Head, log events) error {
			wrote, err := restore(ctx, store, head, log)
			if wrote {
				imported = append(imported, head.Key)
			}
			return err
		},
		onFile: func(user string, file session.File, content io.Reader) error {
			return restoreFile(ctx, store, user, file, content)
		},
		onRecord: func(r session.Record) error { return restoreRecord(ctx, store, r) },
	})
	return imported, err
}

// compare makes sure that the store lacks the session, or that the two logs overlap and agree where they do.
func compare(ctx context.Context, store session.Store, head session.Head, log events) error {
	own, err := session.HeadOf(ctx, store, head.Key)
	if err != nil {
		return err
	}
	taken := fmt.Errorf("%w: session %q already exists with other content; delete it first", session.ErrInvalid, head.Key)
	next, stop := iter.Pull2(session.Entries(ctx, store, head.Key, 0, own.Seq))
	defer stop()
	var stored session.Entry
	agree := own.Seq == 0
	for e, err := range log {
		for more := true; err == nil && more && e.Seq <= own.Seq && stored.Seq < e.Seq; {
			stored, err, more = next()
		}
		if err != nil {
			return err
		}
		if stored.Seq == e.Seq {
			if agree = bytes.Equal(stored.JSON, e.JSON); !agree {
				return taken
			}
		}
	}
	if !agree {
		return taken
	}
	return nil
}

// restore appends the events that the store lacks, and reports whether that completed the log.
func restore(ctx context.Context, store session.Store, head session.Head, log events) (wrote bool, err error) {
	own, err := session.Load(ctx, store, head.Key)
	if err != nil {
		return false, err
	}
	if own.Seq == 0 {
		own.Kind, own.Parent, own.Agent, own.Title = head.Kind, head.Parent, head.Agent, head.Title
	}
	change, size, checked := own.Change(), 0, own.Seq == 0
	for e, err := range log {
		if err == nil && e.Seq == own.Seq {
			checked, err = isStored(ctx, store, head.Key, e)
		}
		if err != nil {
			return false, err
		}
		if e.Seq <= own.Seq {
			continue
		}
		if !checked {
			return false, fmt.Errorf("session %q was written to during the import: %w", head.Key, session.ErrConflict)
		}
		change.Restore(e)
		if size += len(e.JSON) + 512; e.Seq == head.Seq {
			change.CloseWork()
		} else if size < batchBytes {
			continue
		}
		if err := commit(ctx, store, change); err != nil {
			return false, fmt.Errorf("importing session %q: %w", head.Key, err)
		}
		change, size, wrote = change.Change(), 0, true
	}
	return wrote, nil
}

func isStored(ctx context.Context, store session.Store, key session.Key, e *session.Event) (bool, error) {
	page, err := store.Read(ctx, key, e.Seq-1, 1)
	return len(page) == 1 && bytes.Equal(page[0].JSON, e.JSON), err
}

func commit(ctx context.Context, store session.Store, c *session.Change) error {
	b, err := c.Batch(store.Lease().Node)
	if err != nil {
		return err
	}
	// With no holders and nothing due, no gateway recovers a turn whose end is in the next batch.
	b.Holders, b.Due, b.TrimTo = nil, time.Time{}, 0
	if err = store.Append(ctx, b); !errors.Is(err, session.ErrConflict) {
		return err
	}
	// An id that a log repeats keeps its first seq.
	for id := range b.IDs {
		if _, used, err := store.Find(ctx, b.Head.Key, id); err != nil {
			return err
		} else if used {
			delete(b.IDs, id)
		}
	}
	return store.Append(ctx, b)
}
