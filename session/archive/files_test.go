package archive_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/pulsegate/pulsegate/internal/released"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/internal/storetest"
	"github.com/pulsegate/pulsegate/session/sqlite"
)

func withFiles(t testing.TB) string {
	store := open(t)
	for _, key := range []session.Key{mine, {Name: "fork"}, theirs} {
		images, err := session.StoreImages(t.Context(), store, key.User, []session.Image{{MIME: "image/png", Data: bytes.Repeat([]byte("abc"), 70_000)}})
		must(t, err)
		empty, err := store.PutFile(t.Context(), key.User, "empty.txt", "text/plain", strings.NewReader(""))
		must(t, err)
		write(t, store, key, func(c *session.Change) {
			c.Kind, c.Parent = session.KindAgent, "above"
			c.Add(session.Event{Type: session.TypeReport, Images: images})
			c.Add(session.Event{Type: session.TypeReport, Files: []session.File{empty}})
		})
	}
	return export(t, store)
}

func TestFilesKindsAndParentsTravel(t *testing.T) {
	want, target := withFiles(t), open(t)
	if n := strings.Count(want, `"type":"file"`); n != 4 {
		t.Errorf("the export has %d files, want two for each of two users", n)
	}
	if _, err := load(t, target, want); err != nil || export(t, target) != want {
		t.Fatalf("the copy differs: %v", err)
	}
	if s := state(t, target, theirs); s.Kind != session.KindAgent || s.Parent != "above" {
		t.Errorf("the head is %+v", s.Head)
	}
}

func TestADamagedFileChangesNothing(t *testing.T) {
	good, store := withFiles(t), open(t)
	empty := export(t, store)
	for _, c := range []struct{ text, want string }{
		{strings.Replace(good, "YWJj", "AAAA", 1), "is damaged"},
		{strings.Replace(good, `"ann"`, `"bob"`, 1), "another user's"},
		{strings.Replace(good, `"size":210000`, `"size":210001`, 1), "expected a chunk"},
		{strings.Replace(good, `"size":210000`, `"size":-1`, 1), "size is negative"},
		{strings.Replace(good, `"file":"`, `"file":"0`, 1), "does not come before"},
		{strings.Replace(good, `"kind":"agent"`, `"kind":"other"`, 1), "no kind"},
	} {
		if _, err := load(t, store, c.text); !errors.Is(err, session.ErrInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
		if export(t, store) != empty {
			t.Fatalf("the store has changed, in the case of %q", c.want)
		}
	}
}

func TestAnExportOfTheFirstReleaseImports(t *testing.T) {
	for _, text := range []string{released.SQLiteExport, released.PostgresExport} {
		store := open(t)
		keys, err := load(t, store, text)
		must(t, err)
		storetest.CheckReleased(t, store, text)
		for _, key := range keys {
			if s := state(t, store, key); s.Busy() || len(s.Waits) > 0 {
				t.Errorf("%s has work left: %+v", key, s.State)
			}
		}
		if orphans, err := store.Orphans(t.Context()); err != nil || orphans != nil {
			t.Errorf("orphans %v: %v", orphans, err)
		}
	}
}

func TestAnOldExportAgreesWithItsMigratedStore(t *testing.T) {
	dir := t.TempDir()
	released.SQLite(t, dir)
	store, err := sqlite.Open(t.Context(), dir)
	must(t, err)
	defer store.Close()
	if keys, err := load(t, store, released.SQLiteExport); err != nil || keys != nil {
		t.Errorf("imported %v: %v", keys, err)
	}
}

func TestTheKindOfATrimmedHeartbeatInAnOldExport(t *testing.T) {
	store := open(t)
	_, err := load(t, store, `{"type":"archive","format":1}
		{"type":"session","name":"heartbeat:ops","agent":"ops","seq":9}
		{"type":"notice","seq":9,"time":"2026-05-04T09:00:00Z","text":"hi"}
		{"type":"end"}`)
	must(t, err)
	if kind := state(t, store, session.Key{Name: "heartbeat:ops"}).Kind; kind != session.KindHeartbeat {
		t.Errorf("the kind is %q", kind)
	}
}
