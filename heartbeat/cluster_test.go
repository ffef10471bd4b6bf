package heartbeat_test

import (
	"context"
	"testing"

	"github.com/pulsegate/pulsegate/heartbeat"
	"github.com/pulsegate/pulsegate/session"
)

// node is a shared store as one of several nodes sees it.
type node struct {
	session.Store
	id     session.Node
	leases map[session.Node]context.Context
}

func (n node) Lease() session.Lease { return session.Lease{Node: n.id, Context: n.leases[n.id]} }

func (n node) Dead(_ context.Context, other session.Node) (bool, error) {
	return n.leases[other].Err() != nil, nil
}

func TestOneNodeTicksAndAllAgree(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	leases := map[session.Node]context.Context{}
	join := func(id session.Node) (*heartbeat.Service, context.CancelFunc) {
		lease, lose := context.WithCancel(ctx)
		leases[id] = lease
		return w.serviceOn(node{w.store, id, leases}, true), lose
	}
	a, loseA := join(1)
	b, _ := join(2)
	for _, s := range []*heartbeat.Service{a, b} {
		w.must(s.Update(only(with(func(c *heartbeat.Config) { c.Mission = "from the config" })), nil))
		w.check(s.States(ctx)[0].Running, "it is not shown before a node leads")
	}
	w.run(a)
	seen := func(what string, ok func(heartbeat.Status) bool) {
		t.Helper()
		w.eventually(what, func() bool { return ok(a.States(ctx)[0]) && ok(b.States(ctx)[0]) })
	}
	h := fast("@say[put]")
	h.ActEveryNTicks = 0
	w.must(b.Put(ctx, "default", h))
	seen("it ticks", func(s heartbeat.Status) bool { return s.Ticks > 3 })
	w.run(b)
	w.must(b.Wake(ctx, "default"))
	w.must(b.Pause(ctx, "default"))
	seen("it has acted and paused", func(s heartbeat.Status) bool { return s.Actions == 1 && !s.Running })
	w.await(beatKey, 1, session.TypeTurnEnd)

	ticks := b.States(ctx)[0].Ticks
	loseA()
	w.eventually("the other node leads", func() bool {
		leader, _ := session.ReadRecord[session.Node](ctx, w.store, "role/heartbeats")
		return leader == 2
	})
	w.must(a.Wake(ctx, "default"))
	seen("the successor goes on", func(s heartbeat.Status) bool { return s.Actions == 2 && !s.Running && s.Ticks == ticks })
	w.check(w.await(mainKey, 2, session.TypeReport).Text == "put", "the successor lost the settings")
	w.must(a.Resume(ctx, "default"))
	seen("it ticks again", func(s heartbeat.Status) bool { return s.Ticks > ticks })
	w.check(w.model.Total.Load() == 2, "%d beats for two wakes", w.model.Total.Load())
}
