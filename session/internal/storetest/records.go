package storetest

import (
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/pulsegate/pulsegate/session"
)

func (f *fixture) get(name string) session.Record {
	f.Helper()
	r, err := f.store.Get(f.Context(), name)
	f.ok(err)
	return r
}

func (f *fixture) put(name string, value []byte, version int64) error {
	return f.store.Put(f.Context(), session.Record{Name: name, Value: value, Version: version})
}

func testRecords(f *fixture) {
	f.equal("a missing record", f.get("r"), session.Record{Name: "r"})
	seen := []int64{0}
	for _, value := range [][]byte{nil, []byte("one"), {}, nil, {0, 0xff}, {0, 0xff}, nil, []byte("last")} {
		version := f.get("r").Version
		for _, stale := range append(seen, 1<<50) {
			if stale != version {
				f.fails(f.put("r", []byte("stale"), stale), session.ErrConflict)
				f.fails(f.put("r", nil, stale), session.ErrConflict)
			}
		}
		f.ok(f.put("r", value, version))
		f.reopen()
		r := f.get("r")
		f.equal("value", r.Value, value)
		f.equal("the version was seen before", slices.Contains(seen, r.Version), value == nil)
		seen = append(seen, r.Version)
	}
}

func testScanRecords(f *fixture) {
	names := []string{"B", "a", "a\x00", "a%", "a/1", "a/é", "a0", "a\xff", "a\xff\xff", "b", "\xff1"}
	for _, name := range slices.Backward(names) {
		f.ok(f.put(name, []byte(name), 0))
	}
	for _, prefix := range append(names, "", "a/", "a_", "c", "\xff") {
		var want []session.Record
		for _, name := range names {
			if strings.HasPrefix(name, prefix) {
				want = append(want, f.get(name))
			}
		}
		got, err := f.store.Scan(f.Context(), prefix)
		f.ok(err)
		f.equal("records under "+prefix, got, want)
	}
}

func testRacingRecords(f *fixture) {
	var writers errgroup.Group
	for range 16 {
		writers.Go(func() error {
			return session.UpdateRecord(f.Context(), f.store, "count", func(n *int) error { *n++; return nil })
		})
	}
	f.ok(writers.Wait())
	f.equal("count", string(f.get("count").Value), "16")
}
