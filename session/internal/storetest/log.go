package storetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pulsegate/pulsegate/session"
)

func testRoundTrip(f *fixture) {
	key := session.Key{User: "Zoë", Name: `a/b'; "%_\x41`}
	f.equal("a missing head", f.head(key), session.Head{Key: key})
	f.equal("a missing checkpoint", f.checkpoint(key), []byte(nil))

	b := f.batch(key, message(`\x41`, "nul \x00 <b> \u2028 😀"), &session.Event{Type: session.TypeAssistant, Extra: []byte(`{"z":1e400,"a":"\u0000"}`)})
	b.Head.Agent, b.Head.Title, b.Head.Running = "default", "nul \x00 cut \xf0\x9f", true
	b.Checkpoint = []byte{0, 0xff, '\\'}
	want := b.Head
	b.Head.Updated = b.Head.Updated.Add(999 * time.Microsecond)
	f.ok(f.append(b))
	f.reopen()

	others := []session.Key{named(key.Name), {User: "zoë", Name: key.Name}}
	heads, err := f.store.Heads(f.Context(), others[0], key, others[1], key)
	f.ok(err)
	f.equal("heads", heads, []session.Head{{Key: others[0]}, want, {Key: others[1]}, want})
	page, err := f.store.Read(f.Context(), key, 0, 10)
	f.ok(err)
	f.equal("log", page, []session.Entry{{Seq: 1, JSON: b.Events[0].JSON}, {Seq: 2, JSON: b.Events[1].JSON}})
	f.equal("ids", []int64{f.find(key, `\x41`), f.find(key, "A"), f.find(others[0], `\x41`)}, []int64{1, -1, -1})

	f.say(key, "more")
	f.equal("the kept checkpoint", f.checkpoint(key), b.Checkpoint)
	b = f.batch(key)
	b.Checkpoint = []byte{}
	f.ok(f.append(b))
	f.equal("the replaced checkpoint", f.checkpoint(key), []byte{})
}

func testConflicts(f *fixture) {
	key := named("main")
	creates := f.batch(key, message("lost", "late"))
	f.ok(f.append(f.batch(key, message("taken", "one"))))
	before := f.head(key)

	ahead, reborn := before, before
	ahead.Seq++
	reborn.Generation++
	for name, b := range map[string]*session.Batch{
		"behind":             creates,
		"ahead":              Next(f.store, ahead, f.now, message("lost", "x")),
		"another generation": Next(f.store, reborn, f.now, message("lost", "x")),
		"a used id":          f.batch(key, message("lost", "x"), message("taken", "y"), message("lost too", "z")),
		"a missing session":  Next(f.store, session.Head{Key: named("missing"), Seq: 1}, f.now, message("lost", "x")),
	} {
		b.Checkpoint, b.TrimTo, b.Holders = []byte("x"), 1, []session.Node{session.Nobody}
		f.equal(name+" conflicts", errors.Is(f.append(b), session.ErrConflict), true)
		f.equal(name+" leaves nothing",
			[]any{f.head(key), f.texts(key), f.find(key, "lost"), f.find(key, "lost too"), f.find(key, "taken"), f.checkpoint(key), f.orphans()},
			[]any{before, []string{"one"}, int64(-1), int64(-1), int64(1), []byte(nil), []string(nil)})
	}
	f.ok(f.append(f.batch(named("other"), message("taken", "an id is its session's own"))))
}

func testBadBatches(f *fixture) {
	key := named("main")
	for _, spoil := range []func(*session.Batch){
		func(b *session.Batch) { b.Events[1].JSON = nil },
		func(b *session.Batch) { b.Events[0].Seq = 0 },
		func(b *session.Batch) { b.Events[1].Seq, b.Head.Seq = 3, 3 },
		func(b *session.Batch) { b.Head.Seq = 1 },
	} {
		b := f.batch(key, messages("one", "two")...)
		spoil(b)
		f.fails(f.append(b), session.ErrInvalid)
	}
	f.equal("head", f.head(key), session.Head{Key: key})
}

func testIDsOnly(f *fixture) {
	key := named("main")
	b := f.batch(key)
	b.IDs["stop"] = 0
	f.ok(f.append(b))
	f.fails(f.append(b), session.ErrConflict)
	f.equal("head", f.head(key), session.Head{Key: key, Kind: session.KindChat})
	f.equal("id", f.find(key, "stop"), int64(0))
	f.equal("list", f.list(session.Owner, 10), []string(nil))
	f.say(key, "hi")
	f.equal("list", f.list(session.Owner, 10), []string{"main"})
}

func testPages(f *fixture) {
	key := named("main")
	large := strings.Repeat("x", session.PageBytes*2/3)
	f.say(key, "1", "2", large, large, large+large, "6")
	for _, c := range []struct {
		after int64
		limit int
		want  []int64
	}{{0, 2, []int64{1, 2}}, {0, 99, []int64{1, 2, 3, 4}}, {4, 99, []int64{5}}, {5, 99, []int64{6}}, {6, 99, nil}} {
		page, err := f.store.Read(f.Context(), key, c.after, c.limit)
		f.ok(err)
		var seqs []int64
		for _, entry := range page {
			seqs = append(seqs, entry.Seq)
		}
		f.equal(fmt.Sprintf("%d after %d", c.limit, c.after), seqs, c.want)
	}
}

func testTrimAndImport(f *fixture) {
	key := named("heartbeat:default")
	b := Next(f.store, session.Head{Key: key, Seq: 1 << 40}, f.now, message("a", "one"), message("b", "two"))
	b.After = 0
	f.ok(f.append(b))
	f.equal("the imported log", f.texts(key), []string{"one", "two"})

	b = f.batch(key, message("c", "three"))
	b.TrimTo = 1<<40 + 1
	f.ok(f.append(b))
	f.equal("the trimmed log", f.texts(key), []string{"two", "three"})
	f.equal("ids", []int64{f.find(key, "a"), f.find(key, "b")}, []int64{-1, 1<<40 + 2})
}

// The first release never trimmed a heartbeat's session that a person had begun.
func testLongTrim(f *fixture) {
	key, file := named("heartbeat:default"), f.putFile(session.Owner, "", "image")
	f.ok(f.append(f.batch(key, append(messages(make([]string, 5000)...), showing(file), message("id", ""))...)))
	trim := func() (firstSeq int64) {
		b := f.batch(key, messages("more")...)
		b.TrimTo = 5002
		f.ok(f.append(b))
		page, err := f.store.Read(f.Context(), key, 0, 1)
		f.ok(err)
		return page[0].Seq
	}
	f.equal("the log's start after one trim", trim(), int64(5001))
	f.equal("the id of an event that is left", f.find(key, "id"), int64(5002))
	f.equal("uses of files by the events that are left", f.db.SQL(`SELECT count(*) FROM file_uses`), int64(1))
	f.equal("the log's start after two", trim(), int64(5003))
	f.awaitChunkBytes(0)
}

func testDelete(f *fixture) {
	key, other := named("main"), named("other")
	f.ok(f.store.Delete(f.Context(), key))
	f.say(other, "kept")
	unrelated := f.batch(named("new"), messages("hi")...)
	for range 2 {
		creates := f.batch(key, messages("from before the session began")...)
		b := f.batch(key, message("id", "one"))
		b.Checkpoint, b.Holders = []byte("state"), []session.Node{session.Nobody}
		f.ok(f.append(b))
		continues := f.batch(key, messages("from before it was deleted")...)
		f.equal("log", f.texts(key), []string{"one"})

		f.ok(f.store.Delete(f.Context(), key))
		head := f.head(key)
		f.equal("head", head, session.Head{Key: key, Generation: max(head.Generation, b.Head.Generation+1)})
		f.equal("what is left", []any{f.find(key, "id"), f.checkpoint(key), f.orphans(), f.list(session.Owner, 10)},
			[]any{int64(-1), []byte(nil), []string(nil), []string{"other"}})
		f.fails(f.append(creates), session.ErrConflict)
		f.fails(f.append(continues), session.ErrConflict)
	}
	f.ok(f.append(unrelated))
	f.equal("the new session's checkpoint", f.checkpoint(unrelated.Head.Key), []byte(nil))
	f.equal("the other log", f.texts(other), []string{"kept"})
	deleted := f.head(key)
	f.reopen()
	f.equal("head after a restart", f.head(key), deleted)
}

func testDeleteLongLog(f *fixture) {
	key := named("main")
	var events []*session.Event
	for i := range 1200 {
		events = append(events, message(fmt.Sprint(i), "hi"))
	}
	f.ok(f.append(f.batch(key, events...)))
	f.ok(f.store.Delete(f.Context(), key))
	f.ok(f.append(f.batch(key, message("1199", "anew"))))
	f.reopen()
	f.equal("log", f.texts(key), []string{"anew"})
	f.equal("ids", []int64{f.find(key, "999"), f.find(key, "1199")}, []int64{-1, 1})
}

// Contend appends a message to a session that others write to as well, trying again after each conflict.
func Contend(ctx context.Context, s session.Store, key session.Key, text string) error {
	for {
		head, err := session.HeadOf(ctx, s, key)
		if err == nil {
			err = s.Append(ctx, Next(s, head, time.Now(), message(text, text)))
		}
		if !errors.Is(err, session.ErrConflict) {
			return err
		}
	}
}

func testRacingWriters(f *fixture) {
	var writers errgroup.Group
	want := map[session.Key][]string{}
	for i := range 40 {
		key, text := named(fmt.Sprint(i%5)), fmt.Sprintf("%02d", i)
		want[key] = append(want[key], text)
		writers.Go(func() error { return Contend(f.Context(), f.store, key, text) })
	}
	f.ok(writers.Wait())
	for key, texts := range want {
		f.equal("log", slices.Sorted(slices.Values(f.texts(key))), texts)
		f.equal("seq", f.head(key).Seq, int64(len(texts)))
	}
}

func testCancelled(f *fixture) {
	key := named("main")
	f.say(key, "one")
	ctx, cancel := context.WithCancel(f.Context())
	cancel()
	f.fails(f.store.Append(ctx, f.batch(key, messages("two")...)), context.Canceled)
	f.fails(f.store.Delete(ctx, key), context.Canceled)
	_, err := f.store.Read(ctx, key, 0, 1)
	f.fails(err, context.Canceled)
	f.equal("log", f.texts(key), []string{"one"})
}
