package sqlstore

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pulsegate/pulsegate/session"
)

// List implements [session.Store].
func (r *Reader) List(ctx context.Context, q session.Query) ([]session.Head, string, error) {
	from, err := parsePlace(q.Cursor)
	if err != nil {
		return nil, "", err
	}
	limit := min(max(q.Limit, 1), math.MaxInt32)
	sql := `SELECT ` + headColumns + `, id FROM sessions WHERE user_name = $1 AND (updated, id) < ($2, $3) AND seq > 0`
	args := []any{q.User, from.updated, from.id, limit + 1}
	if len(q.Kinds) > 0 {
		var parameters []string
		for _, kind := range slices.Compact(slices.Sorted(slices.Values(q.Kinds))) {
			args = append(args, string(kind))
			parameters = append(parameters, fmt.Sprint("$", len(args)))
		}
		sql += ` AND kind IN (` + strings.Join(parameters, ", ") + `)`
	}
	var ids []int64
	heads, err := Collect(ctx, r.query, func(row Row) (session.Head, error) {
		ids = append(ids, 0)
		return scanHead(row, &ids[len(ids)-1])
	}, sql+` ORDER BY updated DESC, id DESC LIMIT $4`, args...)
	if len(heads) <= limit {
		return heads, "", err
	}
	return heads[:limit], place{heads[limit-1].Updated.UnixMilli(), ids[limit-1]}.String(), nil
}

// A place is that of a page's last session in the order of [Reader.List].
type place struct{ updated, id int64 }

func (c place) String() string { return fmt.Sprintf("%d.%d", c.updated, c.id) }

func parsePlace(s string) (c place, err error) {
	if s == "" {
		return place{updated: math.MaxInt64}, nil
	}
	if _, err := fmt.Sscanf(s, "%d.%d", &c.updated, &c.id); err != nil || c.String() != s {
		return c, fmt.Errorf("%w: the cursor is not from an earlier page", session.ErrInvalid)
	}
	return c, nil
}

// Children implements [session.Store].
func (r *Reader) Children(ctx context.Context, key session.Key) ([]session.Head, error) {
	const sql = `SELECT ` + headColumns + ` FROM sessions WHERE user_name = $1 AND parent = $2 AND parent <> '' ORDER BY name`
	return Collect(ctx, r.query, ScanHead, sql, key.User, key.Name)
}

// Users implements [session.Store].
func (r *Reader) Users(ctx context.Context) ([]string, error) {
	// DISTINCT would visit every session. This steps through the index from user to user.
	return Collect(ctx, r.query, ScanValue[string], `WITH RECURSIVE users(name) AS (
			SELECT min(user_name) FROM sessions
			UNION ALL
			SELECT (SELECT min(user_name) FROM sessions WHERE user_name > users.name) FROM users WHERE name IS NOT NULL)
		SELECT name FROM users WHERE name IS NOT NULL`)
}
