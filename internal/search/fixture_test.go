package search_test

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/internal/search"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/sqlite"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var day = time.Date(2026, 3, 1, 9, 30, 0, 0, time.UTC)

// A fixture is a store with a running index.
type fixture struct {
	testing.TB
	*search.Index
	store       session.Store
	database    search.Database
	driver, url string // of the index's tables
	embedder    search.Embedder
	stop        func()
	now         time.Time
}

func onSQLite(t testing.TB) *fixture {
	dir := t.TempDir()
	store, err := sqlite.Open(t.Context(), dir)
	gt.Must(t, err)
	return begin(&fixture{TB: t, store: store, database: search.SQLite(dir), driver: "sqlite", url: filepath.Join(dir, "search.db")})
}

func begin(f *fixture) *fixture {
	f.now = day
	f.start()
	f.Cleanup(func() {
		f.stop()
		gt.Must(f, f.store.Close())
	})
	return f
}

func (f *fixture) start() {
	f.Index = search.New(search.Config{Store: f.store, Database: f.database, Embedder: f.embedder, Log: slog.New(slog.NewTextHandler(f.Output(), nil)),
		Text: func(_ context.Context, _ string, _ session.File, r io.Reader, _ int) (string, error) {
			text, err := io.ReadAll(r)
			return string(text), err
		}})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	index := f.Index
	running.Go(func() { index.Run(ctx) })
	f.stop = func() { cancel(); running.Wait() }
}

func (f *fixture) restart(between func()) {
	f.stop()
	between()
	f.start()
}

// key reads "user/name", or the owner's "name".
func key(name string) session.Key {
	if user, name, ok := strings.Cut(name, "/"); ok {
		return session.Key{User: user, Name: name}
	}
	return session.Key{Name: name}
}

// say adds messages to a session, each a minute after the last.
func (f *fixture) say(name string, texts ...string) {
	var events []*session.Event
	for _, text := range texts {
		events = append(events, &session.Event{Type: session.TypeMessage, Source: session.SourceUser, Text: text})
	}
	f.add(name, session.KindChat, events...)
}

func (f *fixture) add(name string, kind session.Kind, events ...*session.Event) {
	head, err := session.HeadOf(f.Context(), f.store, key(name))
	gt.Must(f, err)
	b := &session.Batch{Head: head, After: head.Seq, Events: events, Writer: f.store.Lease().Node}
	for _, e := range events {
		if b.Head.Seq++; e.Time.IsZero() {
			f.now = f.now.Add(time.Minute)
			e.Time = f.now
		}
		e.Seq, b.Head.Updated = b.Head.Seq, e.Time
		gt.Must(f, e.Encode())
	}
	b.Head.Kind, b.Head.Title = kind, "About "+name
	gt.Must(f, f.store.Append(f.Context(), b))
}

func (f *fixture) write(dir, name, text string) {
	gt.Must(f, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
	gt.Must(f, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
}

type finder = func(context.Context, search.Query) (search.Results, error)

func (f *fixture) find(by finder, q search.Query) search.Results {
	f.Helper()
	if q.Limit == 0 {
		q.Limit = 10
	}
	found, err := by(f.Context(), q)
	gt.Must(f, err)
	return found
}

// places names each hit as session:seq, with its file if it has one.
func places(found search.Results) string {
	var names []string
	for _, h := range found.Hits {
		names = append(names, strings.TrimPrefix(fmt.Sprintf("%s:%d%s", h.Key.Name, h.Seq, h.File), ":0"))
	}
	return strings.Join(names, " ")
}

// finds checks the owner's hits for a text.
func (f *fixture) finds(by finder, text, want string) {
	f.Helper()
	f.equal(fmt.Sprintf("the hits for %.80q", text), places(f.find(by, search.Query{Text: text})), want)
}

func (f *fixture) soonFinds(text, want string) {
	f.Helper()
	gt.Eventually(f, fmt.Sprintf("%q finds %q", text, want), func() bool {
		found, _ := f.Rank(f.Context(), search.Query{Text: text, Limit: 1})
		return places(found) == want
	})
}

func (f *fixture) equal(what string, got, want any) {
	f.Helper()
	if got != want {
		f.Errorf("%s:\ngot  %v\nwant %v", what, got, want)
	}
}

// count runs a query on the index's own tables.
func (f *fixture) count(query string) (n int) {
	f.Helper()
	db, err := sql.Open(f.driver, f.url)
	gt.Must(f, err)
	defer db.Close()
	if err := db.QueryRow(query).Scan(&n); err != nil {
		return -1
	}
	return n
}
