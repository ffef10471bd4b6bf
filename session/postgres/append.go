package postgres

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/internal/sqlstore"
)

// Append implements [session.Store].
func (s *Store) Append(ctx context.Context, b *session.Batch) error {
	size, err := sqlstore.Check(b)
	if err != nil {
		return err
	}
	if l := s.lease.Load(); b.Writer == l.Node && !l.runs() {
		return session.ErrLeaseLost
	}
	if err := s.queue.Do(ctx, b, size); err != nil {
		return err
	}
	s.commits.EventsStored()
	if b.TrimTo != 0 {
		s.janitor.Wake()
	}
	return nil
}

// commit is a [sqlstore.Commit].
func (s *Store) commit(group []*session.Batch, refusals []error) error {
	// All nodes lock sessions in the same order, so that they cannot deadlock.
	order := make([]int, len(group))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int {
		a, b := group[i].Head.Key, group[j].Head.Key
		return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Name, b.Name))
	})
	batches := make([]batch, len(group))
	for n, i := range order {
		batches[n] = newBatch(group[i])
	}
	verdicts, err := sqlstore.Collect(context.Background(), s.appends.query, sqlstore.ScanValue[string],
		`SELECT append_group($1, $2)`, batches, sqlstore.TrimmedEvents)
	if isFaultOfData(err) {
		return sqlstore.RolledBack{Err: err}
	}
	if _, unsent := errors.AsType[*pgconn.ConnectError](err); err != nil && !unsent {
		s.unanswered.add(group)
	}
	for n, verdict := range verdicts {
		switch verdict {
		case "stored":
			s.unanswered.settle(group[order[n]])
		case "conflict":
			refusals[order[n]] = session.ErrConflict
		case "missing file":
			refusals[order[n]] = sqlstore.ErrMissingFile
		case "lease lost":
			refusals[order[n]] = session.ErrLeaseLost
			if l := s.lease.Load(); group[order[n]].Writer == l.Node {
				l.end()
			}
		}
	}
	return err
}

// isFaultOfData reports whether the server rolled back for a reason that a smaller
// group may not share: a bad value, a constraint, a deadlock, a lack of room or a limit.
func isFaultOfData(err error) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && e.SeverityUnlocalized == "ERROR" && slices.Contains([]string{"22", "23", "40", "53", "54"}, e.Code[:2])
}

// batch, event and usedID are the schema's composite types, field for field.
type (
	batch struct {
		User, Name                string
		Bucket, Generation, After int64
		Seq, Updated              int64
		Running                   bool
		Kind, Parent, Agent       string
		Title                     []byte
		Writer                    int64
		Holders                   []int64
		Due                       *int64
		Events                    []event
		IDs                       []usedID
		Files                     []sqlstore.FileUse
		Checkpoint                []byte
		TrimTo                    int64
	}
	event struct {
		Seq      int64
		Searched bool
		JSON     []byte
	}
	usedID struct {
		ID  []byte
		Seq int64
	}
)

func loadBatchType(ctx context.Context, conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, name := range []string{"event", "event[]", "used_id", "used_id[]", "file_use", "file_use[]", "batch", "batch[]"} {
		t, err := conn.LoadType(ctx, name)
		if err != nil {
			return err
		}
		conn.TypeMap().RegisterType(t)
	}
	return nil
}

func newBatch(b *session.Batch) batch {
	h := &b.Head
	row := batch{
		User: h.Key.User, Name: h.Key.Name, Bucket: sqlstore.Bucket(h.Key), Generation: h.Generation, After: b.After,
		Seq: h.Seq, Updated: h.Updated.UnixMilli(), Running: h.Running,
		Kind: sqlstore.Kind(h), Parent: h.Parent, Agent: h.Agent, Title: []byte(h.Title),
		Writer: int64(b.Writer), Due: sqlstore.Due(b), Files: sqlstore.FileUses(b), Checkpoint: b.Checkpoint, TrimTo: b.TrimTo,
	}
	for _, node := range b.Holders {
		row.Holders = append(row.Holders, int64(node))
	}
	for _, e := range b.Events {
		row.Events = append(row.Events, event{e.Seq, sqlstore.Searched(e), e.JSON})
	}
	for id, seq := range b.IDs {
		row.IDs = append(row.IDs, usedID{[]byte(id), seq})
	}
	return row
}
