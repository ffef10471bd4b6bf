package sqlite_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/internal/storetest"
	"github.com/pulsegate/pulsegate/session/sqlite"
)

// churnAndFollow is the other process of the test below. It prints each commit after a cursor.
func churnAndFollow(dir string, after session.Cursor) {
	ctx := context.Background()
	s, err := sqlite.Open(ctx, dir)
	if err != nil {
		log.Fatal(err)
	}
	go storetest.Churn(ctx, s, uint64(s.Lease().Node))
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	for c, err := range s.Follow(ctx, after, session.Filter{Events: true, Records: true}) {
		if err != nil {
			log.Fatal(err)
		}
		_ = json.NewEncoder(os.Stdout).Encode(c)
	}
}

func TestAReaderMissesAndRepeatsNothingAcrossKills(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	var reader storetest.Reader
	for range 8 {
		lines, kill := child(t, "CHURN="+dir, "CURSOR="+string(reader.Cursor))
		for range 1 + random.IntN(400) {
			var c session.Commit
			gt.Check(t, lines.Scan(), "the follower ended")
			gt.Must(t, json.Unmarshal(lines.Bytes(), &c))
			reader.Take(t, c)
		}
		kill()
	}
	reader.Finish(t, open(t, dir))
}

func TestARestoredBackupRefusesLaterCursorsHoweverItGrows(t *testing.T) {
	dir, restored := t.TempDir(), t.TempDir()
	commit := func(s session.Store, name string) session.Cursor {
		gt.Must(t, s.Put(t.Context(), session.Record{Name: name, Value: []byte("1")}))
		end, err := s.End(t.Context())
		gt.Must(t, err)
		return end
	}
	original := open(t, dir)
	before := commit(original, "saved")
	gt.Must(t, sqlite.Backup(t.Context(), dir, filepath.Join(restored, database)))
	after := commit(original, "lost")

	s := open(t, restored)
	commit(s, "first")
	commit(s, "second")
	page, _, err := s.Commits(t.Context(), before, session.Filter{Records: true}, 10)
	gt.Check(t, err == nil && len(page) == 2, "a cursor from before the backup gives %+v, %v", page, err)
	page, _, err = s.Commits(t.Context(), after, session.Filter{Records: true}, 10)
	gt.Check(t, errors.Is(err, session.ErrInvalid), "a cursor from after the backup gives %+v, %v", page, err)
}
