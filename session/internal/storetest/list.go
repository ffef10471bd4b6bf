package storetest

import (
	"slices"
	"time"

	"github.com/pulsegate/pulsegate/session"
)

// list returns the names of all of a user's sessions, read limit at a time.
func (f *fixture) list(user string, limit int) (names []string) {
	f.Helper()
	for q := (session.Query{User: user, Limit: limit}); ; {
		heads, next, err := f.store.List(f.Context(), q)
		f.ok(err)
		if len(heads) > limit || next != "" && len(heads) < limit || q.Cursor != "" && len(heads) == 0 {
			f.Fatalf("a page of %d has %d sessions and the cursor %q", limit, len(heads), next)
		}
		for _, head := range heads {
			f.equal("a listed head", head, f.head(head.Key))
			names = append(names, head.Key.Name)
		}
		if q.Cursor = next; next == "" {
			return names
		}
	}
}

func testList(f *fixture) {
	users, err := f.store.Users(f.Context())
	f.ok(err)
	f.equal("users of an empty store", len(users), 0)

	for _, name := range []string{"a", "b", "c", "d", "b"} {
		f.say(named(name), "hi")
	}
	f.now = f.now.Add(time.Hour)
	f.say(named("a"), "much later")
	for _, name := range []string{"x", "y", "z"} {
		f.ok(f.append(Next(f.store, session.Head{Key: session.Key{User: "tied", Name: name}}, f.now, messages("hi")...)))
	}
	for limit := 1; limit <= 5; limit++ {
		f.equal("the owner's", f.list(session.Owner, limit), []string{"a", "b", "d", "c"})
		f.equal("updated at one time", slices.Sorted(slices.Values(f.list("tied", limit))), []string{"x", "y", "z"})
	}
	f.equal("a stranger's", f.list("stranger", 10), []string(nil))
	for _, cursor := range []string{"x", "1", "1.2.3", " 1.2", "' OR 1 --"} {
		_, _, err := f.store.List(f.Context(), session.Query{Cursor: cursor, Limit: 1})
		f.fails(err, session.ErrInvalid)
	}
	users, err = f.store.Users(f.Context())
	f.ok(err)
	f.equal("users", slices.Sorted(slices.Values(users)), []string{session.Owner, "tied"})
}
