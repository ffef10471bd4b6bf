package storetest

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/pulsegate/pulsegate/session"
)

// orphans returns the names of the orphans, sorted.
func (f *fixture) orphans() (names []string) {
	f.Helper()
	keys, err := f.store.Orphans(f.Context())
	f.ok(err)
	for _, key := range keys {
		names = append(names, key.Name)
	}
	slices.Sort(names)
	return names
}

func (f *fixture) dead(node session.Node) bool {
	f.Helper()
	dead, err := f.store.Dead(f.Context(), node)
	f.ok(err)
	return dead
}

func (f *fixture) hold(name string, holders ...session.Node) {
	f.Helper()
	b := f.batch(named(name), messages("hi")...)
	b.Holders = holders
	f.ok(f.append(b))
}

func testLeases(f *fixture) {
	old := f.store.Lease()
	f.ok(old.Context.Err())
	f.equal("dead", []bool{f.dead(old.Node), f.dead(session.Nobody)}, []bool{false, true})
	f.hold("running", old.Node)
	f.hold("waiting", old.Node, session.Nobody)
	f.hold("finished", old.Node)
	f.hold("finished")
	f.equal("orphans", f.orphans(), []string{"waiting"})
	late := f.batch(named("running"), messages("late")...)

	f.reopen()
	node := f.store.Lease().Node
	f.fails(context.Cause(old.Context), session.ErrLeaseLost)
	f.equal("dead after a restart", []bool{f.dead(old.Node), f.dead(node)}, []bool{true, false})
	f.fails(f.append(late), session.ErrLeaseLost)
	f.equal("log", f.texts(named("running")), []string{"hi"})
	f.equal("orphans after a restart", f.orphans(), []string{"running", "waiting"})

	f.hold("running", node)
	f.hold("waiting", node, old.Node, session.Nobody)
	f.equal("orphans after a takeover", f.orphans(), []string{"waiting"})
}

// Whatever Append said while the store was closing is true afterwards.
func testCloseUnderLoad(f *fixture) {
	store, now := f.store, f.now
	stored := make([]int64, 16)
	var started, writers sync.WaitGroup
	for i := range stored {
		started.Add(1)
		writers.Go(func() {
			begun := sync.OnceFunc(started.Done)
			defer begun()
			for head := (session.Head{Key: named(fmt.Sprint(i))}); ; begun() {
				b := Next(store, head, now, messages("hi")...)
				if store.Append(f.Context(), b) != nil {
					return
				}
				head, stored[i] = b.Head, b.Head.Seq
			}
		})
	}
	started.Wait()
	f.reopen()
	writers.Wait()
	for i, seq := range stored {
		f.equal("seq", f.head(named(fmt.Sprint(i))).Seq, max(seq, 1))
	}
}
