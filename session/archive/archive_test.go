package archive_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/archive"
	"github.com/pulsegate/pulsegate/session/sqlite"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	mine   = session.Key{Name: "main"}
	theirs = session.Key{User: "ann", Name: "main"}
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB) session.Store {
	store, err := sqlite.Open(t.Context(), t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

func state(t testing.TB, store session.Store, key session.Key) *session.Log {
	log, err := session.Load(t.Context(), store, key)
	must(t, err)
	return log
}

func write(t testing.TB, store session.Store, key session.Key, add func(*session.Change)) {
	c := state(t, store, key).Change()
	c.Agent = "default"
	add(c)
	b, err := c.Batch(store.Lease().Node)
	must(t, err)
	must(t, store.Append(t.Context(), b))
}

func begin(c *session.Change, text string) {
	seq := c.Add(session.Event{Type: session.TypeMessage, ID: fmt.Sprint("id", c.Seq+1), Text: text, Source: session.SourceUser})
	c.Add(session.Event{Type: session.TypeTurnStart, Messages: []int64{seq}, Node: 1})
}

func turns(n int, text string) func(*session.Change) {
	return func(c *session.Change) {
		for range n {
			begin(c, text)
			c.CloseTurn(session.Closing{Status: session.StatusDone, Answer: &session.Event{Type: session.TypeAssistant, Text: text}})
		}
	}
}

func export(t testing.TB, store session.Store, keys ...session.Key) string {
	var out bytes.Buffer
	must(t, archive.Export(t.Context(), store, &out, keys...))
	return out.String()
}

func load(t testing.TB, store session.Store, text string) ([]session.Key, error) {
	return archive.Import(t.Context(), store, strings.NewReader(text))
}

func small(t testing.TB) string {
	store := open(t)
	write(t, store, mine, turns(2, "<b> \u2028 \x00 😀\n"))
	write(t, store, theirs, turns(1, "hello"))
	must(t, store.Put(t.Context(), session.Record{Name: "schedules/user/", Value: []byte(`[{"id":"a"}]`)}))
	must(t, store.Put(t.Context(), session.Record{Name: "role/wake", Value: []byte("1")}))
	return export(t, store)
}

func TestRoundTrip(t *testing.T) {
	want := small(t)
	if strings.Contains(want, "role/") || !strings.Contains(want, "schedules/") {
		t.Errorf("the wrong records:\n%s", want)
	}
	for _, text := range []string{want, "\uFEFF" + strings.ReplaceAll(want, "\n", "\r\n\r\n"), strings.TrimSpace(want)} {
		store := open(t)
		for _, wantKeys := range [][]session.Key{{mine, theirs}, nil} {
			if keys, err := load(t, store, text); err != nil || !slices.Equal(keys, wantKeys) {
				t.Fatalf("imported %v, %v", keys, err)
			}
		}
		if got := export(t, store); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
		if seq, _, _ := store.Find(t.Context(), mine, "id5"); seq != 5 {
			t.Errorf("a message's id leads to seq %d", seq)
		}
		if one := export(t, store, theirs, theirs); strings.Count(one, "\n") != 7 {
			t.Errorf("one session:\n%s", one)
		}
	}
	if err := archive.Export(t.Context(), open(t), new(bytes.Buffer), mine); !errors.Is(err, session.ErrInvalid) {
		t.Errorf("a missing session: %v", err)
	}
}

func TestTrimmedLog(t *testing.T) {
	source, target, key := open(t), open(t), session.Key{Name: "heartbeat:default"}
	write(t, source, key, func(c *session.Change) { // enough to trim it
		c.Kind = session.KindHeartbeat
		for range 2500 {
			c.Add(session.Event{Type: session.TypeStop})
		}
	})
	write(t, source, key, turns(3, "later"))
	want := export(t, source)
	if strings.Contains(want, `"seq":1,`) {
		t.Fatal("the log was not trimmed")
	}
	if _, err := load(t, target, want); err != nil || export(t, target) != want {
		t.Fatalf("the copy differs: %v", err)
	}
	write(t, target, key, turns(1, "it goes on"))
}

func TestBrokenInputChangesNothing(t *testing.T) {
	good, store := small(t), open(t)
	empty, lines := export(t, store), slices.Collect(strings.Lines(good))
	cases := map[string]string{
		"":                          "line 1: the file ends",
		good[:len(good)-3]:          "line 17: this is not a whole JSON value",
		good + good:                 "line 18: there is more",
		strings.Join(lines[2:], ""): "line 1: this is not the start",
		strings.Join(slices.Delete(slices.Clone(lines), 4, 5), ""):    "line 5: expected seq 3, but found 4",
		strings.Replace(good, `"format":2`, `"format":3`, 1):          "format 3",
		strings.Replace(good, `"user":"ann",`, "", 1):                 `line 11: session "main" comes twice`,
		strings.Replace(good, `"ann"`, `"a\u0000"`, 1):                "line 11: the session's name",
		strings.Replace(good, `"text":"hello"`, `"text":[]`, 1):       "line 12: this is not an event",
		strings.Replace(good, `"type":"turn_end"`, `"type":"ack"`, 1): "line 6: expected events",
		strings.Replace(good, "schedules/user/", "role/wake", 1):      "line 16: no record",
	}
	for i := 1; i < len(lines); i++ {
		cases[strings.Join(lines[:i], "")] = "the file ends"
	}
	for text, want := range cases {
		if _, err := load(t, store, text); !errors.Is(err, session.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if export(t, store) != empty {
			t.Fatalf("the store has changed, in the case of %q", want)
		}
	}
}

func TestNothingIsOverwritten(t *testing.T) {
	store, text := open(t), small(t)
	write(t, store, theirs, turns(1, "something else"))
	must(t, store.Put(t.Context(), session.Record{Name: "schedules/user/", Value: []byte(`[{"id":"b"}]`)}))
	before := export(t, store)
	if _, err := load(t, store, text); !errors.Is(err, session.ErrInvalid) || !strings.Contains(err.Error(), "ann/main") || export(t, store) != before {
		t.Fatalf("a name that is taken: %v", err)
	}

	must(t, store.Delete(t.Context(), theirs))
	_, err := load(t, store, text)
	must(t, err)
	write(t, store, mine, turns(1, "and more"))
	if keys, err := load(t, store, text); err != nil || keys != nil || state(t, store, mine).Seq != 12 {
		t.Errorf("a session that has gone on: %v, %v", keys, err)
	}
	if r, _ := store.Get(t.Context(), "schedules/user/"); string(r.Value) != `[{"id":"b"},{"id":"a"}]` {
		t.Errorf("the schedules are %s", r.Value)
	}
}

// failing is a store whose disk fills up.
type failing struct {
	session.Store
	appends int
}

func (f *failing) Append(ctx context.Context, b *session.Batch) error {
	if f.appends--; f.appends < 0 {
		return errors.New("the disk is full")
	}
	return f.Store.Append(ctx, b)
}

func TestASecondRunCompletesTheFirst(t *testing.T) {
	source, target := open(t), open(t)
	write(t, source, mine, turns(2, strings.Repeat("x", 600<<10)))
	want := export(t, source)
	completed, err := load(t, &failing{target, 1}, want)
	if err == nil || !state(t, target, mine).Running {
		t.Fatalf("the import was not cut in mid-turn: %v", err)
	}
	if orphans, _ := target.Orphans(t.Context()); len(orphans)+len(completed) > 0 {
		t.Error("a gateway would take up the half-imported turn")
	}
	if _, err := load(t, target, want); err != nil || export(t, target) != want {
		t.Errorf("the copy differs: %v", err)
	}
}

func TestOpenWorkIsClosed(t *testing.T) {
	source, target := open(t), open(t)
	write(t, source, mine, func(c *session.Change) {
		begin(c, "work")
		c.Add(session.Event{Type: session.TypeTaskStart, Task: "t1", Source: session.SourceBackground, Node: 1})
		c.Add(session.Event{Type: session.TypeAssistant, Calls: []session.Call{{ID: "c1", Name: "exec", Args: []byte("{}")}}})
		c.Add(session.Event{Type: session.TypeMessage, Text: "waiting", Source: session.SourceUser})
	})
	for range 2 {
		_, err := load(t, target, export(t, source))
		must(t, err)
		s := state(t, target, mine)
		if s.Busy() || s.Outcome != session.StatusInterrupted || s.Ended[0].Status != session.StatusInterrupted || s.Held[0].Text != "waiting" {
			t.Errorf("%+v", s.State)
		}
	}
}

// busy is a store in which the oldest session is updated once the first page has been listed.
type busy struct {
	session.Store
	update func()
}

func (b *busy) List(ctx context.Context, q session.Query) ([]session.Head, string, error) {
	if q.Limit = 1; q.Cursor != "" && b.update != nil {
		b.update()
		b.update = nil
	}
	return b.Store.List(ctx, q)
}

func TestExportMissesNoBusySession(t *testing.T) {
	store := open(t)
	for _, name := range []string{"a", "b", "c"} {
		write(t, store, session.Key{Name: name}, turns(1, name))
	}
	text := export(t, &busy{store, func() { write(t, store, session.Key{Name: "a"}, turns(1, "again")) }})
	if n := strings.Count(text, `"type":"session"`); n != 3 {
		t.Errorf("%d sessions", n)
	}
}

func TestExportLeavesOutOnlyTheSessionsOfStatelessRequests(t *testing.T) {
	store := open(t)
	write(t, store, session.Key{Name: "scratch:notes"}, turns(1, "lasting"))
	write(t, store, session.Key{Name: "x"}, func(c *session.Change) {
		c.Kind = session.KindRequest
		c.Add(session.Event{Type: session.TypeMessage, Source: session.SourceUser, Text: "passing"})
	})
	if text := export(t, store); !strings.Contains(text, "lasting") || strings.Contains(text, "passing") {
		t.Errorf("got %s", text)
	}
}

func FuzzImport(f *testing.F) {
	f.Add(small(f))
	f.Add(strings.ReplaceAll(small(f), "id5", "id1"))
	f.Add(strings.ReplaceAll(small(f), `"turn_end"`, `"task_start"`))
	store := open(f)
	f.Fuzz(func(t *testing.T, text string) {
		before := export(t, store)
		keys, err := load(t, store, text)
		if err != nil && (!errors.Is(err, session.ErrInvalid) || export(t, store) != before) {
			t.Fatalf("a refusal is not clean: %v", err)
		}
		for _, key := range keys {
			if s := state(t, store, key); s.Running || s.Ready() || len(s.Tasks) > 0 {
				t.Errorf("work is left: %+v", s.State)
			}
			must(t, store.Delete(t.Context(), key))
		}
	})
}
