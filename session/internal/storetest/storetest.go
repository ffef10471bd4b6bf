// Package storetest checks that an implementation of [session.Store] keeps its promises.
package storetest

import (
	"cmp"
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/pulsegate/pulsegate/session"
)

// Database is where a store keeps its data.
type Database struct {
	// Open opens a store. The suite closes one before it opens the next.
	Open func() (session.Store, error)
	// SQL runs a statement behind the store's back, and returns the number that it selects, if any.
	SQL func(statement string) int64
}

// Run runs the suite. fresh gives each test an empty database of its own.
func Run(t *testing.T, fresh func(testing.TB) Database) {
	for name, test := range map[string]func(*fixture){
		"RoundTrip":       testRoundTrip,
		"Conflicts":       testConflicts,
		"BadBatches":      testBadBatches,
		"IDsOnly":         testIDsOnly,
		"Pages":           testPages,
		"TrimAndImport":   testTrimAndImport,
		"LongTrim":        testLongTrim,
		"Delete":          testDelete,
		"DeleteLongLog":   testDeleteLongLog,
		"RacingWriters":   testRacingWriters,
		"Cancelled":       testCancelled,
		"List":            testList,
		"Leases":          testLeases,
		"CloseUnderLoad":  testCloseUnderLoad,
		"Records":         testRecords,
		"ScanRecords":     testScanRecords,
		"RacingRecords":   testRacingRecords,
		"KindsAndParents": testKindsAndParents,
		"Due":             testDue,
		"Files":           testFiles,
		"BrokenUploads":   testBrokenUploads,
		"FileLifetime":    testFileLifetime,
		"KeepFile":        testKeepFile,
		"RacingFiles":     testRacingFiles,
		"Space":           testSpace,
		"Commits":         testCommits,
		"LongJournal":     testLongJournal,
		"Follow":          testFollow,
		"AgreesWithModel": testAgreesWithModel,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newFixture(t, fresh(t)))
		})
	}
}

// A fixture is an open store, and the test that its methods fail.
type fixture struct {
	testing.TB
	store session.Store
	db    Database
	now   time.Time // of the next event
}

func newFixture(t testing.TB, db Database) *fixture {
	f := &fixture{TB: t, db: db, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
	f.reopen()
	t.Cleanup(func() {
		if f.store != nil {
			f.ok(f.store.Close())
		}
	})
	return f
}

func (f *fixture) reopen() {
	f.Helper()
	if old := f.store; old != nil {
		f.store = nil
		f.ok(old.Close())
	}
	store, err := f.db.Open()
	f.ok(err)
	f.store = store
}

func (f *fixture) ok(err error) {
	f.Helper()
	f.fails(err, nil)
}

func (f *fixture) fails(err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Fatalf("got error %v, want %v", err, want)
	}
}

func (f *fixture) equal(what string, got, want any) {
	f.Helper()
	if !reflect.DeepEqual(got, want) {
		f.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func (f *fixture) head(key session.Key) session.Head {
	f.Helper()
	head, err := session.HeadOf(f.Context(), f.store, key)
	f.ok(err)
	return head
}

// Next returns a batch that numbers and encodes events, and appends them to head at a time.
func Next(s session.Store, head session.Head, at time.Time, events ...*session.Event) *session.Batch {
	b := &session.Batch{Head: head, After: head.Seq, Events: events, IDs: map[string]int64{}, Writer: s.Lease().Node}
	b.Head.Kind = cmp.Or(head.Kind, session.KindChat)
	for _, e := range events {
		b.Head.Seq++
		b.Head.Updated = at
		e.Seq, e.Time = b.Head.Seq, at
		if err := e.Encode(); err != nil {
			panic(err)
		}
		if e.ID != "" {
			b.IDs[e.ID] = e.Seq
		}
	}
	return b
}

// batch returns the next batch of a session, a second after the last of any.
func (f *fixture) batch(key session.Key, events ...*session.Event) *session.Batch {
	f.Helper()
	f.now = f.now.Add(time.Second)
	return Next(f.store, f.head(key), f.now, events...)
}

func (f *fixture) append(b *session.Batch) error { return f.store.Append(f.Context(), b) }

func (f *fixture) say(key session.Key, texts ...string) {
	f.Helper()
	f.ok(f.append(f.batch(key, messages(texts...)...)))
}

// texts returns the text of each event in a log.
func (f *fixture) texts(key session.Key) (texts []string) {
	f.Helper()
	for e, err := range session.Events(f.Context(), f.store, key, 0, f.head(key).Seq) {
		f.ok(err)
		texts = append(texts, e.Text)
	}
	return texts
}

// find returns the seq of an id, or -1.
func (f *fixture) find(key session.Key, id string) int64 {
	f.Helper()
	seq, found, err := f.store.Find(f.Context(), key, id)
	f.ok(err)
	if !found {
		return -1
	}
	return seq
}

func (f *fixture) checkpoint(key session.Key) []byte {
	f.Helper()
	state, err := f.store.Checkpoint(f.Context(), key)
	f.ok(err)
	return state
}

func named(name string) session.Key { return session.Key{Name: name} }

func message(id, text string) *session.Event {
	return &session.Event{Type: session.TypeMessage, ID: id, Text: text, Source: session.SourceUser}
}

func messages(texts ...string) (events []*session.Event) {
	for _, text := range texts {
		events = append(events, message("", text))
	}
	return events
}
