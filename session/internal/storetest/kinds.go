package storetest

import (
	"time"

	"github.com/pulsegate/pulsegate/session"
)

func names(heads []session.Head) (names []string) {
	for _, head := range heads {
		names = append(names, head.Key.Name)
	}
	return names
}

func testKindsAndParents(f *fixture) {
	for _, head := range []session.Head{
		{Key: named("heartbeat:notes")},
		{Key: named("b"), Kind: session.KindAgent, Parent: "main"},
		{Key: named("a"), Kind: session.KindSchedule, Parent: "main"},
		{Key: session.Key{User: "other", Name: "c"}, Kind: session.KindAgent, Parent: "main"},
	} {
		b := f.batch(head.Key, messages("apple")...)
		b.Head.Kind, b.Head.Parent = head.Kind, head.Parent
		f.ok(f.append(b))
	}
	children := func(name string) []string {
		heads, err := f.store.Children(f.Context(), named(name))
		f.ok(err)
		return names(heads)
	}
	list := func(kinds ...session.Kind) []string {
		heads, _, err := f.store.List(f.Context(), session.Query{Kinds: kinds, Limit: 10})
		f.ok(err)
		return names(heads)
	}
	f.equal("children", children("main"), []string{"a", "b"})
	f.equal("children of no name", children(""), []string(nil))
	f.equal("chats", list(session.KindChat), []string{"heartbeat:notes"})
	f.equal("two kinds", list(session.KindSchedule, session.KindAgent, session.KindAgent), []string{"a", "b"})

	b := f.batch(named("b"))
	b.Head.Kind, b.Head.Parent, b.Head.Agent, b.Head.Title = session.KindHeartbeat, "a", "ops", "Renamed"
	f.ok(f.append(b))
	f.reopen()
	f.equal("a head that changed with no event", f.head(named("b")), b.Head)
	f.equal("children afterwards", [][]string{children("main"), children("a")}, [][]string{{"a"}, {"b"}})
}

func testDue(f *fixture) {
	due := func(name string, at time.Time, holders ...session.Node) {
		b := f.batch(named(name), messages("hi")...)
		b.Due, b.Holders = at, holders
		f.ok(f.append(b))
	}
	past := time.Now().Add(-time.Second)
	due("past", past)
	due("past and held", past, session.Nobody)
	due("answered", past)
	due("answered", time.Time{})
	due("later", time.Now().Add(time.Hour))
	f.reopen()
	f.equal("orphans", f.orphans(), []string{"past", "past and held"})
}
