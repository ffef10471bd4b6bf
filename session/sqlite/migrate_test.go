package sqlite_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/internal/released"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/internal/storetest"
	"github.com/pulsegate/pulsegate/session/sqlite"
)

// oldStore returns the folder of the first release's store, with more events of another user, ten a session, each with size bytes of text.
func oldStore(t testing.TB, events, size int) string {
	dir := t.TempDir()
	released.SQLite(t, dir)
	runSQL(t, dir, fmt.Sprintf(`
		CREATE TEMP TABLE n AS WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT %d) SELECT i FROM n;
		INSERT INTO sessions SELECT 1000 + i / 10, 'ann', i, 0, 10, 0, 0, NULL, 'default', x'' FROM n WHERE i %% 10 = 0;
		INSERT INTO events SELECT 1000 + i / 10, 1 + i %% 10, 1, CAST('{"type":"message","source":"user","text":"' || hex(zeroblob(%d)) || '"}' AS BLOB) FROM n`, events, size/2))
	return dir
}

func checkMigrates(t *testing.T, dir string, events int64) {
	t.Helper()
	gt.Check(t, runSQL(t, dir, `PRAGMA user_version`) == 1, "the migration was not cut short")
	storetest.CheckReleased(t, open(t, dir), released.SQLiteExport)
	n := runSQL(t, dir, `SELECT count(*) FROM events WHERE session >= 1000`)
	gt.Check(t, n == events, "%d of %d events are left", n, events)
}

func TestTheFirstReleasesStoreOpensWholeAndIsBackedUpWithItsFiles(t *testing.T) {
	dir, restored := oldStore(t, 0, 0), t.TempDir()
	open(t, dir)
	gt.Must(t, sqlite.Backup(t.Context(), dir, filepath.Join(restored, database)))
	storetest.CheckMigrated(t, open(t, restored), released.SQLiteExport)
}

func TestOddLogsOfTheFirstReleaseMigrate(t *testing.T) {
	const image = `{"type":"message","images":[{"mime":"image/png","data":"UE5H"},{"mime":"image/png","data":null}]}`
	events := []string{
		image,
		image[:len(image)-30], // damaged after its first image
		image[:55],            // and within it
		"\xff\x00",
		`{"type":"message","text":` + gt.JSON(image) + `,"args":` + image + `}`,
	}
	dir := oldStore(t, 0, 0)
	runSQL(t, dir, `INSERT INTO sessions VALUES (1000, '', 'heartbeat:trimmed', 0, 104, 0, 0, NULL, 'trimmed', x'');
		INSERT INTO deleted VALUES (1001); INSERT INTO ids VALUES (1001, x'01', 100)`)
	for i, event := range events {
		runSQL(t, dir, fmt.Sprintf(`INSERT INTO events VALUES (1000, %[1]d, 0, x'%[2]x'), (1001, %[1]d, 0, x'%[2]x')`, 100+i, event))
	}

	s, key := open(t, dir), session.Key{Name: "heartbeat:trimmed"}
	head, err := session.HeadOf(t.Context(), s, key)
	gt.Check(t, head.Kind == session.KindHeartbeat, "the kind is %q: %v", head.Kind, err)
	page, err := s.Read(t.Context(), key, 0, 10)
	gt.Check(t, len(page) == len(events), "%d of %d events are left: %v", len(page), len(events), err)
	gt.Check(t, session.HasStoredImages(page[0].JSON), "the image is still in %s", page[0].JSON)
	for i, entry := range page {
		var wire strings.Builder
		gt.Must(t, session.WriteEvent(t.Context(), &wire, s, key.User, entry.JSON))
		gt.Check(t, wire.String() == events[i], "%q became %q", events[i], wire.String())
	}
	gt.Eventually(t, "the deletion that was cut short is completed", func() bool {
		return runSQL(t, dir, `SELECT count(*) FROM (SELECT session FROM events UNION ALL SELECT session FROM ids) WHERE session = 1001`) == 0
	})
}

// stallingLog holds a migration up for good, at the end of its last step.
type stallingLog struct{}

func (stallingLog) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "numbering events") {
		fmt.Println("stalled")
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}
	return len(line), nil
}

// migrateAndStall is the other process of the test below.
func migrateAndStall(dir string) {
	_, err := sqlite.Open(context.Background(), dir, sqlite.WithLogger(slog.New(slog.NewTextHandler(stallingLog{}, nil))))
	log.Fatal("the migration logged no progress: ", err)
}

// child runs the test binary with a variable set, and returns its lines and what kills it.
func child(t *testing.T, env ...string) (lines *bufio.Scanner, kill func()) {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), os.Stderr
	_, err := cmd.StdinPipe()
	gt.Must(t, err)
	out, err := cmd.StdoutPipe()
	gt.Must(t, err)
	gt.Must(t, cmd.Start())
	return bufio.NewScanner(out), func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
}

func TestAKilledMigrationLosesNothing(t *testing.T) {
	dir := oldStore(t, 100, 50_000)
	lines, kill := child(t, "MIGRATE="+dir)
	stalled := lines.Scan()
	kill()
	log, err := os.Stat(filepath.Join(dir, database+"-wal"))
	gt.Check(t, stalled && err == nil && log.Size() > 0, "the migration was not killed with part of it on disk: %v", err)
	checkMigrates(t, dir, 100)
}

func TestAMigrationOnAFullDiskLosesNothing(t *testing.T) {
	dir := oldStore(t, 100, 50_000)
	var roomy syscall.Rlimit
	gt.Must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &roomy))
	gt.Must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: roomy.Max}))
	_, err := sqlite.Open(t.Context(), dir)
	gt.Must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &roomy))
	gt.Check(t, err != nil && strings.Contains(err.Error(), "the disk is full"), "got %v", err)
	checkMigrates(t, dir, 100)
}

func BenchmarkMigrateAMillionEvents(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		dir := oldStore(b, 1_000_000, 200)
		b.StartTimer()
		s, err := sqlite.Open(b.Context(), dir)
		gt.Must(b, err)
		gt.Must(b, s.Close())
	}
}
