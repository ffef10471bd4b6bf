package storetest

import (
	"fmt"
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

func (f *fixture) search(words string, limit int) (found []string) {
	f.Helper()
	matches, err := f.store.Search(f.Context(), session.Owner, words, limit)
	f.ok(err)
	for _, m := range matches {
		f.equal("title", m.Title, f.head(m.Key).Title)
		found = append(found, fmt.Sprintf("%s:%d", m.Key.Name, m.Event.Seq))
	}
	return found
}

func testSearch(f *fixture) {
	a, b := named("a"), named("b")
	first := f.batch(a, message("", "Apple pie on the Straße"))
	first.Head.Title = "Apple pie"
	f.ok(f.append(first))
	f.ok(f.append(f.batch(b,
		&session.Event{Type: session.TypeAssistant, Text: "pineAPPLE \"ΟΔΟΣ\"\n100%"},
		&session.Event{Type: session.TypeToolResult, Output: "apple"},
		&session.Event{Type: session.TypeCompacted, Text: "apple"},
		&session.Event{Type: session.TypeReport, Text: "PIE, apple"})))
	f.say(a, "an apple")
	beat := f.batch(named("beats"), messages("apple")...)
	beat.Head.Kind = session.KindHeartbeat
	f.ok(f.append(beat))
	f.say(session.Key{User: "other", Name: "a"}, "apple")

	all := []string{"a:2", "b:4", "b:1", "a:1"}
	for limit := 1; limit <= len(all); limit++ {
		f.equal("the newest", f.search("apple", limit), all[:limit])
	}
	for words, want := range map[string][]string{
		" pie  APPLE ": {"b:4", "a:1"},
		"STRASSE":      {"a:1"},
		`"οδος"`:       {"b:1"},
		"%":            {"b:1"},
		"apple pear":   nil,
		"source":       nil, // is in the JSON, but not in the text
		"\x00_":        nil,
		" ":            nil,
	} {
		f.equal("a search for "+words, f.search(words, 10), want)
	}
}

func testLongSearch(f *fixture) {
	f.say(named("old"), append([]string{"needle"}, slices.Repeat([]string{"hay"}, 600)...)...)
	for i := range 300 {
		f.say(named(fmt.Sprint(i)), "hay")
	}
	f.equal("matches", f.search("needle", 10), []string{"old:1"})
}
