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
		return w.serviceOn(node{w.store, id, leases}), lose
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
	w.eventually("it ticks", func() bool { return a.States(ctx)[0].Ticks > 3 })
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
	seen("it runs again", func(s heartbeat.Status) bool { return s.Running })
	w.eventually("it ticks again", func() bool { return b.States(ctx)[0].Ticks > ticks })
	w.check(w.model.Total.Load() == 2, "%d beats for two wakes", w.model.Total.Load())
}

func TestIdleTicksWriteNothing(t *testing.T) {
	h := fast("wait")
	h.ActEveryNTicks, h.Check = 0, "false"
	w := start(t, h)
	stored := func() session.Record {
		r, err := w.store.Get(t.Context(), "heartbeats")
		w.must(err)
		return r
	}
	w.eventually("the heartbeat is stored", func() bool { return stored().Value != nil })
	end, err := w.store.End(t.Context())
	w.must(err)
	w.ticks(20)
	commits, _, err := w.store.Commits(t.Context(), end, session.Filter{Events: true, Records: true}, 10)
	w.check(err == nil && len(commits) == 0, "idle ticks wrote %+v, %v", commits, err)
}

func TestAShutdownKeepsTheTicks(t *testing.T) {
	w, h := newWorld(t), fast("wait")
	h.ActEveryNTicks = 0
	w.must(w.wake.Update(only(h), nil))
	stop := w.run(w.wake)
	ticks := w.ticks(10).Ticks
	stop()
	w.wake = w.service()
	w.must(w.wake.Update(only(h), nil))
	w.check(w.state().Ticks >= ticks, "%d ticks became %+v", ticks, w.state())
}

func TestARegistryOfFormat1Loads(t *testing.T) {
	const record = `{"Entries":{
		"default":{"Block":"5d41","Put":null,"State":{"Agent":"default","Paused":true,"Ticks":7}},
		"gone":{"Block":"7c21","Put":null,"State":{"Agent":"gone"}},
		"ops":{"Block":"","State":{"Agent":"ops","Actions":2},"Put":{"Enabled":null,"Interval":null,"Mission":"@say[kept]",
			"CheckTimeout":0,"ActEveryNTicks":0,"MaxConsecutiveErrors":null,"ExecutionTimeout":0}}},
		"Orders":[{"ID":"a","Verb":"wake","Agent":"ops","Put":null}]}`
	w := newWorld(t)
	w.must(w.store.Put(t.Context(), session.Record{Name: "heartbeats", Value: []byte(record)}))
	w.must(w.wake.Update(only(fast("@say[paused]")), nil))
	w.run(w.wake)
	w.check(w.await(mainKey, 1, session.TypeReport).Text == "kept", "the stored wake was not carried out")
	states := w.wake.States(t.Context())
	w.check(len(states) == 2, "the heartbeats: %+v", states)
	w.check(!states[0].Running && states[0].Ticks == 7, "the pause was lost: %+v", states[0])
	got, _ := w.wake.Heartbeat(t.Context(), "ops")
	want := with(func(c *heartbeat.Config) { c.Agent, c.Mission, c.ActEveryNTicks = "ops", "@say[kept]", 0 })
	w.check(got == want, "the settings are %+v, want %+v", got, want)
}
