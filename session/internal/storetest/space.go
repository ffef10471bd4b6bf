package storetest

import "github.com/pulsegate/pulsegate/session"

func testSpace(f *fixture) {
	space := func(user string) session.Space {
		space, err := f.store.Space(f.Context(), user)
		f.ok(err)
		return space
	}
	f.equal("a new user's space", space("ann"), session.Space{})

	f.putFile("ann", "a", noise(300_000))
	f.putFile("ann", "the same bytes", noise(300_000))
	f.putFile("bob", "b", noise(7))
	key := session.Key{User: "ann", Name: "a"}
	c := (&session.Log{State: session.State{Head: f.head(key)}}).Change()
	c.Add(session.Event{Type: session.TypeTitle, Text: "one"})
	c.Add(session.Event{Type: session.TypeTitle, Text: "two"})
	b, err := c.Batch(f.store.Lease().Node)
	f.ok(err)
	b.Checkpoint = []byte("state")
	f.ok(f.store.Append(f.Context(), b))

	want := session.Space{Logs: int64(len(b.Checkpoint)), Files: 300_000 + 2*session.RowBytes}
	for _, e := range b.Events {
		want.Logs += int64(len(e.JSON)) + session.RowBytes
	}
	f.equal("ann's space", space("ann"), want)
	f.equal("bob's space", space("bob"), session.Space{Files: 7 + session.RowBytes})
	f.ok(f.store.Delete(f.Context(), key))
	f.equal("ann's space without the session", space("ann"), session.Space{Files: want.Files})
}
