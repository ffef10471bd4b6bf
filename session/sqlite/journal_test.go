package sqlite_test

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"math/rand/v2"
	"os"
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
