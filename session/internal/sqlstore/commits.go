package sqlstore

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/pulsegate/pulsegate/session"
)

// scanRows is the most events, and records, that one query of the journal looks at.
const scanRows = 1000

type commit struct {
	session.Commit
	position int64
	size     int // of the event's body
}

// A page is all that a filter selects between two positions.
type page struct {
	commits []commit
	next    int64 // the position that it reaches
	last    bool  // that was the end of the journal
}

// cut ends the page at a position.
func (p *page) cut(position int64) {
	p.next = min(p.next, position)
	p.commits = slices.DeleteFunc(p.commits, func(c commit) bool { return c.position > p.next })
}

// read returns the next page, which is empty only if it is the last.
func (j *Journal) read(ctx context.Context, after int64, filter session.Filter, limit int) (page, error) {
	end, err := j.end(ctx, after)
	p := page{next: after}
	for err == nil && len(p.commits) == 0 && p.next < end {
		p, err = j.scan(ctx, p.next, end, filter, max(limit, 1))
	}
	p.last = p.next == end
	return p, err
}

// scan does a bounded amount of work. It reads bodies last, once it knows which fit the page.
func (j *Journal) scan(ctx context.Context, after, end int64, filter session.Filter, limit int) (p page, err error) {
	p.next = end
	if filter.Events {
		err = j.scanEvents(ctx, &p, after, filter, limit)
	}
	if filter.Records && err == nil {
		err = j.scanRecords(ctx, &p, after, filter.Prefix)
	}
	if err != nil {
		return page{}, err
	}
	slices.SortFunc(p.commits, func(a, b commit) int { return cmp.Compare(a.position, b.position) })
	size := 0
	for i, c := range p.commits {
		if size += c.size; i+1 == limit || filter.Bodies && size >= session.PageBytes {
			p.cut(c.position)
			break
		}
	}
	if filter.Bodies && size > 0 {
		err = j.loadBodies(ctx, &p, after, filter)
	}
	return p, err
}

func (j *Journal) scanEvents(ctx context.Context, p *page, after int64, filter session.Filter, limit int) error {
	// The outer join keeps the events of deleted sessions, so that LIMIT bounds the work.
	const sql = `SELECT e.position, e.seq, e.searched, length(e.body),
			coalesce(s.user_name, ''), coalesce(s.name, ''), coalesce(s.kind, ''), coalesce(s.generation, 0)
		FROM events e LEFT JOIN sessions s ON s.id = e.session
		WHERE e.position > $1 AND e.position <= $2 ORDER BY e.position LIMIT $3`
	rows := 0
	return j.query(ctx, sql, []any{after, p.next, scanRows}, func(row Row) (bool, error) {
		var c commit
		var searched bool
		err := row.Scan(&c.position, &c.Seq, &searched, &c.size, &c.Key.User, &c.Key.Name, &c.Kind, &c.Generation)
		if deleted := c.Kind == ""; !deleted && (filter.User == nil || *filter.User == c.Key.User) && (searched || !filter.Searched) {
			p.commits = append(p.commits, c)
		}
		if rows++; rows == scanRows || len(p.commits) == limit {
			p.cut(c.position)
			return false, err
		}
		return true, err
	})
}

func (j *Journal) scanRecords(ctx context.Context, p *page, after int64, prefix string) error {
	const sql = `SELECT position, name FROM records WHERE position > $1 AND position <= $2 ORDER BY position LIMIT $3`
	rows := 0
	return j.query(ctx, sql, []any{after, p.next, scanRows}, func(row Row) (bool, error) {
		var c commit
		var name []byte
		err := row.Scan(&c.position, &name)
		if c.Record = string(name); strings.HasPrefix(c.Record, prefix) {
			p.commits = append(p.commits, c)
		}
		if rows++; rows == scanRows {
			p.cut(c.position)
		}
		return true, err
	})
}

// loadBodies gives the page's events their JSON, and drops those that have been removed since the scan.
func (j *Journal) loadBodies(ctx context.Context, p *page, after int64, filter session.Filter) error {
	const sql = `SELECT position, body FROM events e WHERE position > $1 AND position <= $2 AND (searched OR NOT $4)
		AND (SELECT coalesce(user_name = $3, true) FROM sessions WHERE id = e.session)`
	err := j.query(ctx, sql, []any{after, p.next, filter.User, filter.Searched}, func(row Row) (bool, error) {
		var position int64
		var body []byte
		err := row.Scan(&position, &body)
		if i, ok := slices.BinarySearchFunc(p.commits, position, func(c commit, at int64) int { return cmp.Compare(c.position, at) }); ok {
			p.commits[i].JSON = body
		}
		return true, err
	})
	p.commits = slices.DeleteFunc(p.commits, func(c commit) bool { return c.size > 0 && c.JSON == nil })
	return err
}
