package sqlite_test

import (
	"bufio"
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/internal/storetest"
	"github.com/pulsegate/pulsegate/session/sqlite"
)

const database = "pulsegate.db"

var mainKey = session.Key{Name: "main"}

func open(t *testing.T, dir string) *sqlite.Store {
	t.Helper()
	s, err := sqlite.Open(t.Context(), dir)
	gt.Must(t, err)
	t.Cleanup(func() { gt.Must(t, s.Close()) })
	return s
}

// seq returns the length of a log, having checked it against its head.
func seq(t *testing.T, s session.Store, key session.Key) (n int64) {
	t.Helper()
	for e, err := range session.Events(t.Context(), s, key, 0, 1<<62) {
		gt.Must(t, err)
		if n++; e.Seq != n {
			t.Fatalf("event %d has seq %d", n, e.Seq)
		}
	}
	if head, err := session.HeadOf(t.Context(), s, key); err != nil || head.Seq != n {
		t.Fatalf("%d events under the head %+v: %v", n, head, err)
	}
	return n
}

func TestTheFolderIsPrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a/b ?#%41")
	for range 2 {
		s := open(t, dir)
		files, err := os.ReadDir(dir)
		gt.Must(t, err)
		want := map[string]os.FileMode{".": 0o700, database + "-wal": 0o600}
		for _, file := range files {
			want[file.Name()] = 0o600
		}
		for name, mode := range want {
			info, err := os.Stat(filepath.Join(dir, name))
			gt.Must(t, err)
			if info.Mode().Perm() != mode {
				t.Errorf("%s has mode %s", name, info.Mode())
			}
			gt.Must(t, os.Chmod(filepath.Join(dir, name), 0o777))
		}
		gt.Must(t, s.Close())
	}
}

func TestChildrenDoNotInheritTheFiles(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
	dir := t.TempDir()
	open(t, dir)
	files, err := exec.Command("ls", "-l", "/proc/self/fd").Output()
	gt.Must(t, err)
	if strings.Contains(string(files), dir) {
		t.Errorf("a child has these open:\n%s", files)
	}
}

// writeForever is the other process of startWriter. It prints the session of each stored message.
func writeForever(dir string) {
	s, err := sqlite.Open(context.Background(), dir)
	if err != nil {
		log.Fatal(err)
	}
	for name := range strings.FieldsSeq("a b c d e f g h") {
		go func() {
			for i := 0; ; i++ {
				if err := storetest.Contend(context.Background(), s, session.Key{Name: name}, fmt.Sprint(s.Lease().Node, "-", i)); err != nil {
					log.Fatal(err)
				}
				fmt.Println(name)
			}
		}()
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

// startWriter has another process write to dir, and returns once it has stored
// some messages. It counts them in stored, and so does kill for the rest.
func startWriter(t *testing.T, dir string, stored map[string]int64) (kill func()) {
	t.Helper()
	writer := exec.CommandContext(t.Context(), os.Args[0])
	writer.Env, writer.Stderr = append(os.Environ(), "WRITE_TO="+dir), os.Stderr
	_, err := writer.StdinPipe()
	gt.Must(t, err)
	out, err := writer.StdoutPipe()
	gt.Must(t, err)
	gt.Must(t, writer.Start())
	lines := bufio.NewScanner(out)
	kill = sync.OnceFunc(func() {
		_ = writer.Process.Kill()
		for lines.Scan() {
			stored[lines.Text()]++
		}
		_ = writer.Wait()
	})
	t.Cleanup(kill)
	for range 50 {
		if !lines.Scan() {
			t.Fatal("the writer ended")
		}
		stored[lines.Text()]++
	}
	return kill
}

func checkHolds(t *testing.T, dir string, stored map[string]int64) {
	t.Helper()
	s := open(t, dir)
	for name, want := range stored {
		if got := seq(t, s, session.Key{Name: name}); got < want {
			t.Errorf("%s has %d of %d stored messages", name, got, want)
		}
	}
	gt.Must(t, s.Close())
}

func TestAKilledProcessLosesNothingAndFreesTheFolder(t *testing.T) {
	dir, stored := t.TempDir(), map[string]int64{}
	for range 3 {
		kill := startWriter(t, dir, stored)
		if _, err := sqlite.Open(t.Context(), dir); !errors.Is(err, sqlite.ErrLocked) {
			t.Fatalf("a second gateway: %v", err)
		}
		kill()
		checkHolds(t, dir, stored)
	}
}

func TestBackupOfARunningStore(t *testing.T) {
	dir, restored, stored := t.TempDir(), t.TempDir(), map[string]int64{}
	startWriter(t, dir, stored)
	file := filepath.Join(restored, database)
	gt.Must(t, sqlite.Backup(t.Context(), dir, file))
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the copy is %v: %v", info, err)
	}
	if err := sqlite.Backup(t.Context(), dir, file); !errors.Is(err, os.ErrExist) {
		t.Errorf("a backup over a file: %v", err)
	}
	if err := sqlite.Backup(t.Context(), t.TempDir(), file+"2"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a backup of no store: %v", err)
	}
	checkHolds(t, restored, stored)
}

func TestRefusedFilesStayUntouched(t *testing.T) {
	sound, err := os.ReadFile("testdata/schema1.db")
	gt.Must(t, err)
	// afterCrash returns a database with a change that is still in its log.
	afterCrash := func(start []byte, change string) (files [2][]byte) {
		path := filepath.Join(t.TempDir(), database)
		gt.Must(t, os.WriteFile(path, start, 0o600))
		db, err := sql.Open("sqlite", path)
		gt.Must(t, err)
		defer db.Close()
		_, err = db.Exec("PRAGMA journal_mode = WAL; " + change)
		gt.Must(t, err)
		return databaseFiles(path)
	}
	newer := afterCrash(sound, "PRAGMA user_version = 999")
	for name, c := range map[string]struct {
		files [2][]byte
		want  string
	}{
		"newer":       {newer, "newer version"},
		"foreign":     {afterCrash(nil, "CREATE TABLE other (x)"), "another program"},
		"emptied":     {[2][]byte{nil, newer[1]}, "damaged"},
		"text":        {[2][]byte{bytes.Repeat([]byte("notes "), 1000)}, "damaged"},
		"one byte":    {[2][]byte{{'x'}}, "damaged"},
		"truncated":   {[2][]byte{sound[:len(sound)/2]}, "damaged"},
		"overwritten": {[2][]byte{slices.Concat(sound[:8192], make([]byte, 8192), sound[16384:])}, "damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), database)
			gt.Must(t, os.WriteFile(path, c.files[0], 0o600))
			if c.files[1] != nil {
				gt.Must(t, os.WriteFile(path+"-wal", c.files[1], 0o600))
			}
			for range 2 { // the first refusal gave up the lock
				if _, err := sqlite.Open(t.Context(), filepath.Dir(path)); err == nil || !strings.Contains(err.Error(), c.want) {
					t.Fatalf("got %v, want %q", err, c.want)
				}
			}
			if after := databaseFiles(path); !slices.EqualFunc(after[:], c.files[:], bytes.Equal) {
				t.Error("the files have changed")
			}
		})
	}
}

// databaseFiles returns the bytes of a database and of its log, if it has one.
func databaseFiles(path string) (files [2][]byte) {
	files[0], _ = os.ReadFile(path)
	files[1], _ = os.ReadFile(path + "-wal")
	return files
}

func TestAFullDiskFailsWhatDoesNotFitAndHeals(t *testing.T) {
	t.Run("SQLITE_IOERR", func(t *testing.T) {
		s := open(t, t.TempDir())
		var roomy syscall.Rlimit
		gt.Must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &roomy))
		makeRoom := func() { gt.Must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &roomy)) }
		defer makeRoom()
		gt.Must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 2 << 20, Max: roomy.Max}))
		checkFull(t, s, "the disk is full, over its quota or failing: ", makeRoom)
	})
	t.Run("SQLITE_FULL", func(t *testing.T) {
		s := open(t, t.TempDir())
		gt.Must(t, s.LimitPages(t.Context(), 512))
		checkFull(t, s, "the disk is full: ", func() { gt.Must(t, s.LimitPages(t.Context(), 1<<20)) })
	})
}

// checkFull needs a store that has room for 2 MiB.
func checkFull(t *testing.T, s *sqlite.Store, want string, makeRoom func()) {
	large := storetest.Next(s, session.Head{Key: mainKey}, time.Now(), &session.Event{Type: session.TypeMessage, ID: "large", Text: strings.Repeat("x", 3<<20)})
	var others sync.WaitGroup
	for i := range 8 {
		others.Go(func() {
			if err := storetest.Contend(t.Context(), s, session.Key{Name: fmt.Sprint(i)}, "hi"); err != nil {
				t.Errorf("a small write: %v", err)
			}
		})
	}
	err := s.Append(t.Context(), large)
	others.Wait()
	if err == nil || !strings.Contains(err.Error(), want) || seq(t, s, mainKey) != 0 {
		t.Fatalf("a write that does not fit: %v", err)
	}
	makeRoom()
	gt.Must(t, s.Append(t.Context(), large))
	if n := seq(t, s, mainKey); n != 1 {
		t.Errorf("%d events", n)
	}
}

// The files in testdata were written by earlier schemas. They are never regenerated.
func TestEveryEarlierSchemaOpens(t *testing.T) {
	fixtures, _ := filepath.Glob("testdata/schema*.db")
	migrations, _ := filepath.Glob("migrations/*.sql")
	if len(fixtures) != len(migrations)-1 {
		t.Errorf("%d fixtures for %d earlier schemas", len(fixtures), len(migrations)-1)
	}
	for _, fixture := range fixtures {
		dir := t.TempDir()
		data, err := os.ReadFile(fixture)
		gt.Must(t, err)
		gt.Must(t, os.WriteFile(filepath.Join(dir, database), data, 0o600))
		s, ctx := open(t, dir), t.Context()

		found, _, err1 := s.Find(ctx, mainKey, "first")
		state, err2 := s.Checkpoint(ctx, mainKey)
		orphans, err3 := s.Orphans(ctx)
		matches, _, err4 := s.Commits(ctx, "", session.Filter{Events: true, Searched: true, User: new(session.Owner)}, 10)
		deleted, err5 := session.HeadOf(ctx, s, session.Key{Name: "deleted"})
		record, err6 := s.Get(ctx, "note")
		gt.Must(t, errors.Join(err1, err2, err3, err4, err5, err6, storetest.Contend(ctx, s, mainKey, "more")))
		got := fmt.Sprintf("%d %q %v %d %d %s %d", found, state, orphans, len(matches), deleted.Generation, record.Value, seq(t, s, mainKey))
		if want := `1 "" [guest/cut] 2 1 kept 5`; got != want {
			t.Errorf("%s holds %q, want %q", fixture, got, want)
		}
	}
}
