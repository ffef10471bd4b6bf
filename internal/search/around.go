package search

import (
	"context"
	"errors"
	"strconv"

	"github.com/pulsegate/pulsegate/session"
)

var errNoHit = errors.New("there is no such passage; search again")

// Around returns a hit with up to n passages on each side, whole and in order.
// It may be in the user's conversations or in the notes of their workspace.
func (x *Index) Around(ctx context.Context, user, workspace, hit string, n int) (results Results, err error) {
	id, err := strconv.ParseInt(hit, 36, 64)
	if err != nil {
		return results, errNoHit
	}
	if err := x.syncNotes(ctx, user, workspace); err != nil {
		return results, err
	}
	err = x.search(ctx, user, func(c conn) error {
		found, err := c.passages(ctx, []int64{id}, ` AND s.scope IN ($1, $2)`, int64(scopeOf(user, "")), int64(scopeOf(user, workspace)))
		if err != nil || len(found) == 0 {
			return err
		}
		s := found[0].source
		before, errBefore := c.match(ctx, s.scope(), []term{term(s.id)}, ids{0, id}, newestFirst, n)
		after, errAfter := c.match(ctx, s.scope(), []term{term(s.id)}, ids{id, allIDs.to}, oldestFirst, n+1)
		found, err = c.load(ctx, s.scope(), append(before, after...))
		if err = errors.Join(errBefore, errAfter, err); err != nil {
			return err
		}
		results, err = x.page(ctx, found, Query{Limit: len(found)}, func(p *passage) string { return p.text })
		return err
	})
	if err == nil && len(results.Hits) == 0 {
		err = errNoHit
	}
	return results, err
}

// present returns what tells the passages of a session's last question and of all that was said since.
// They would be the best hits of the search that the question set off.
func (x *Index) present(ctx context.Context, key session.Key) (is func(*passage) bool, err error) {
	const lookBack = 64
	head, err := session.HeadOf(ctx, x.Store, key)
	if err != nil {
		return nil, err
	}
	s, seq := newSource(key.User, "", key.Name, head.Generation), head.Seq+1
	err = x.search(ctx, key.User, func(c conn) error {
		ids, errMatch := c.match(ctx, s.scope(), []term{term(s.id), firstPassage}, allIDs, newestFirst, lookBack)
		recent, err := c.load(ctx, s.scope(), ids)
		for _, p := range recent {
			if p.speaker != assistant {
				seq = p.seq
			}
		}
		return errors.Join(errMatch, err)
	})
	return func(p *passage) bool { return p.source == s && p.seq >= seq && p.isMessage() }, err
}
