package agentloop

import (
	"context"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/pulsegate/pulsegate/agentloop/internal/replica"
	"github.com/pulsegate/pulsegate/session"
)

const maxTitle = 200 // characters

// Rename sets a session's title, and creates the session if it is missing.
func (l *Loop) Rename(ctx context.Context, key session.Key, title string) error {
	line := session.Excerpt(title, maxTitle)
	if line == "" || utf8.RuneCountInString(line) > maxTitle {
		return fmt.Errorf("%w: a title is 1 to %d characters", session.ErrInvalid, maxTitle)
	}
	if err := l.cfg.Admit(key.User); err != nil {
		return err
	}
	return l.update(ctx, key, func(c *change) error {
		if c.Title != line {
			c.Add(session.Event{Type: session.TypeTitle, Text: line})
		}
		return nil
	})
}

// Withdraw takes back a message that waits or is held, so that no turn takes it
// up. It returns [session.ErrNotFound] for any other seq.
func (l *Loop) Withdraw(ctx context.Context, key session.Key, seq int64) error {
	return l.update(ctx, key, func(c *change) error {
		if !slices.ContainsFunc(slices.Concat(c.Held, c.Waiting), func(m *session.Event) bool { return m.Seq == seq }) {
			return fmt.Errorf("%w: no message with seq %d waits; a turn may have taken it up", session.ErrNotFound, seq)
		}
		c.Add(session.Event{Type: session.TypeWithdrawn, Messages: []int64{seq}})
		return nil
	})
}

// Delete stops a session, removes it and its sub-agents' sessions, and ends their feeds.
func (l *Loop) Delete(ctx context.Context, key session.Key) error {
	return l.delete(ctx, key, map[session.Key]bool{})
}

// delete keeps track of the sessions that it has seen, since an import may name any as a parent.
func (l *Loop) delete(ctx context.Context, key session.Key, seen map[session.Key]bool) error {
	seen[key] = true
	o := l.owners.Use(key)
	defer o.release()
	// A log that cannot be read can still be deleted, as long as nothing of it runs here.
	if _, err := l.Stop(ctx, key, ""); err != nil && (ctx.Err() != nil || o.work.busy()) {
		return err
	}
	head, err := session.HeadOf(ctx, l.cfg.Store, key)
	if err != nil {
		return replica.Unavailable(err)
	}
	children, err := l.cfg.Store.Children(ctx, key)
	if err != nil {
		return replica.Unavailable(err)
	}
	for _, child := range children { // first, so that a retry finds the rest
		if child.Kind == session.KindAgent && !seen[child.Key] {
			if err := l.delete(ctx, child.Key, seen); err != nil {
				return err
			}
		}
	}
	if err := l.cfg.Deleting(ctx, head); err != nil {
		return err
	}
	generation, err := o.Delete(ctx) // which also ends a turn that slipped in after the stop
	if err != nil {
		l.Recheck(key)
		return err
	}
	l.cfg.Bus.Publish(key, Signal{Generation: generation})
	return nil
}
