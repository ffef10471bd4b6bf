package sqlite_test

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/internal/storetest"
)

func TestADeletedLogLeavesNoRows(t *testing.T) {
	for _, crashed := range []bool{false, true} {
		dir := t.TempDir()
		s := open(t, dir)
		var events []*session.Event
		for i := range 1200 {
			events = append(events, &session.Event{Type: session.TypeMessage, ID: fmt.Sprint(i)})
		}
		gt.Must(t, s.Append(t.Context(), storetest.Next(s, session.Head{Key: mainKey}, time.Now(), events...)))
		db, err := sql.Open("sqlite", filepath.Join(dir, database))
		gt.Must(t, err)
		defer db.Close()

		if crashed { // after the deletion's first commit
			gt.Must(t, s.Close())
			_, err = db.Exec(`INSERT INTO deleted SELECT id FROM sessions; DELETE FROM sessions`)
			gt.Must(t, err)
			open(t, dir)
		} else {
			gt.Must(t, s.Delete(t.Context(), mainKey))
		}
		gone := func() bool {
			var rows int
			gt.Must(t, db.QueryRow(`SELECT (SELECT count(*) FROM events) + (SELECT count(*) FROM ids) + (SELECT count(*) FROM deleted)`).Scan(&rows))
			return rows == 0
		}
		gt.Check(t, crashed || gone(), "Delete returned with rows left")
		gt.Eventually(t, "no rows are left", gone)
	}
}

func TestALogThatCannotBeRemovedStopsNoStart(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	gt.Must(t, s.Append(t.Context(), storetest.Next(s, session.Head{Key: mainKey}, time.Now(), &session.Event{Type: session.TypeMessage})))
	gt.Must(t, s.Close())
	db, err := sql.Open("sqlite", filepath.Join(dir, database))
	gt.Must(t, err)
	defer db.Close()
	_, err = db.Exec(`INSERT INTO deleted SELECT id FROM sessions; DELETE FROM sessions;
		CREATE TRIGGER damage BEFORE DELETE ON events BEGIN SELECT raise(FAIL, 'a bad page'); END`)
	gt.Must(t, err)

	s = open(t, dir)
	gt.Must(t, s.Append(t.Context(), storetest.Next(s, session.Head{Key: mainKey}, time.Now(), &session.Event{Type: session.TypeMessage})))
}
