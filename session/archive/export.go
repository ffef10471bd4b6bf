package archive

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/pulsegate/pulsegate/session"
)

// Export writes the sessions that keys name or, with no keys, the records and every
// user's sessions except those of stateless requests. The store may be in use: each
// session is written as it was at one moment. A key that names no session is a [session.ErrInvalid].
func Export(ctx context.Context, store session.Store, w io.Writer, keys ...session.Key) error {
	keys, records, err := choose(ctx, store, keys)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(w, 64<<10)
	_ = writeMarker(out, marker{Type: typeArchive, Format: format}) // out keeps its first error for Flush
	x := &exporter{store: store, out: out, written: map[userFile]bool{}}
	for _, key := range keys {
		if err := x.writeSession(ctx, key); err != nil {
			return fmt.Errorf("exporting session %q: %w", key, err)
		}
	}
	for _, r := range records {
		if portable(r.Name) {
			_ = writeMarker(out, marker{Type: typeRecord, Name: r.Name, Value: r.Value})
		}
	}
	_ = writeMarker(out, marker{Type: typeEnd})
	return out.Flush()
}

func writeMarker(w io.Writer, m marker) error { return json.NewEncoder(w).Encode(m) }

// choose returns what to export, in an order that is the same in any store.
func choose(ctx context.Context, store session.Store, named []session.Key) ([]session.Key, []session.Record, error) {
	keys := map[session.Key]bool{}
	for _, key := range named {
		if head, err := session.HeadOf(ctx, store, key); err != nil {
			return nil, nil, err
		} else if head.Seq == 0 {
			return nil, nil, fmt.Errorf("%w: there is no session %q", session.ErrInvalid, key)
		}
		keys[key] = true
	}
	var records []session.Record
	if len(named) == 0 {
		users, err := store.Users(ctx)
		for _, user := range users {
			err = cmp.Or(err, listKeys(ctx, store, user, keys))
		}
		if err != nil {
			return nil, nil, err
		}
		if records, err = store.Scan(ctx, ""); err != nil {
			return nil, nil, err
		}
	}
	return slices.SortedFunc(maps.Keys(keys), func(a, b session.Key) int {
		return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Name, b.Name))
	}), records, nil
}

// listKeys adds a user's sessions to keys. One that is updated meanwhile moves
// to a page that has been read, so the newest are read again until they bring nothing new.
func listKeys(ctx context.Context, store session.Store, user string, keys map[session.Key]bool) error {
	const clockSkew = time.Minute
	var since time.Time
	for known := -1; known < len(keys); {
		known = len(keys)
		start := time.Now().Add(-clockSkew)
		for query, more := (session.Query{User: user, Limit: 1000}), true; more; {
			heads, next, err := store.List(ctx, query)
			if err != nil {
				return err
			}
			for _, head := range heads {
				if head.Kind != session.KindRequest {
					keys[head.Key] = true
				}
			}
			query.Cursor, more = next, next != "" && len(heads) > 0 && !heads[len(heads)-1].Updated.Before(since)
		}
		since = start
	}
	return nil
}

type exporter struct {
	store   session.Store
	out     *bufio.Writer
	written map[userFile]bool
}

func (x *exporter) writeSession(ctx context.Context, key session.Key) error {
	head, err := session.HeadOf(ctx, x.store, key)
	if err != nil {
		return err
	}
	var last int64
	for entry, err := range session.Entries(ctx, x.store, key, 0, head.Seq) {
		if err != nil {
			return err
		}
		if last == 0 {
			_ = writeMarker(x.out, marker{Type: typeSession, User: key.User, Name: key.Name,
				Kind: head.Kind, Parent: head.Parent, Agent: head.Agent, Title: head.Title, Seq: head.Seq})
		} else if entry.Seq != last+1 {
			break
		}
		if err := x.writeFiles(ctx, key.User, entry.JSON); err != nil {
			return err
		}
		_, _ = x.out.Write(entry.JSON)
		if err := x.out.WriteByte('\n'); err != nil {
			return err
		}
		last = entry.Seq
	}
	now, err := session.HeadOf(ctx, x.store, key)
	if err == nil && last > 0 && (last != head.Seq || now.Generation != head.Generation) {
		return fmt.Errorf("%w: it was deleted or trimmed meanwhile; try again", session.ErrConflict)
	}
	return err
}
