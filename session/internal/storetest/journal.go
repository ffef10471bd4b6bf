package storetest

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/pulsegate/pulsegate/session"
)

var everything = session.Filter{Events: true, Records: true}

func describe(c session.Commit) string {
	if c.Record != "" {
		return c.Record
	}
	return fmt.Sprint(c.Key, ":", c.Seq)
}

// commits reads to the end, limit at a time.
func (f *fixture) commits(after session.Cursor, filter session.Filter, limit int) (all []string) {
	f.Helper()
	for {
		page, next, err := f.store.Commits(f.Context(), after, filter, limit)
		f.ok(err)
		if len(page) == 0 {
			return all
		}
		f.equal("a page is within its limit", len(page) <= limit, true)
		for _, c := range page {
			f.equal("an event has its body", c.JSON != nil, filter.Bodies && c.Record == "")
			all = append(all, describe(c))
		}
		after = next
	}
}

func (f *fixture) end() session.Cursor {
	f.Helper()
	end, err := f.store.End(f.Context())
	f.ok(err)
	return end
}

func testCommits(f *fixture) {
	start := f.end()
	f.say(named("a"), "one", "")
	f.ok(f.put("x/1", []byte("1"), 0))
	f.ok(f.put("y/1", []byte("1"), 0))
	f.say(session.Key{User: "ann", Name: "a"}, "three")
	f.ok(f.put("x/1", nil, f.get("x/1").Version))
	f.say(named("a"), "four")
	f.reopen()
	for limit := 1; limit <= 7; limit++ {
		f.equal("all", f.commits(start, everything, limit), []string{"a:1", "a:2", "y/1", "ann/a:1", "x/1", "a:3"})
		f.equal("one user's", f.commits("", session.Filter{Events: true, User: new("ann"), Bodies: true}, limit), []string{"ann/a:1"})
		f.equal("the searched", f.commits("", session.Filter{Events: true, User: new(""), Searched: true, Bodies: true}, limit), []string{"a:1", "a:3"})
		f.equal("some records", f.commits("", session.Filter{Records: true, Prefix: "x/"}, limit), []string{"x/1"})
	}

	end := f.end()
	f.ok(f.store.Delete(f.Context(), named("a")))
	f.reopen()
	b := f.batch(named("a"), messages("anew")...)
	f.ok(f.append(b))
	page, next, err := f.store.Commits(f.Context(), end, session.Filter{Events: true, Bodies: true}, 10)
	f.ok(err)
	f.equal("after the newest events were deleted", page, []session.Commit{
		{Cursor: next, Key: named("a"), Kind: session.KindChat, Generation: 1, Entry: session.Entry{Seq: 1, JSON: b.Events[0].JSON}}})

	for _, cursor := range []session.Cursor{"x", "1", "abc-1", "z" + end, end + "000", end + " ", "\x00"} {
		_, _, err := f.store.Commits(f.Context(), cursor, everything, 1)
		f.fails(err, session.ErrInvalid)
		for _, err := range f.store.Follow(f.Context(), cursor, everything) {
			f.fails(err, session.ErrInvalid)
		}
	}
}

func testLongJournal(f *fixture) {
	large := strings.Repeat("x", session.PageBytes*2/3)
	f.say(named("long"), make([]string, 2500)...)
	f.say(session.Key{User: "ann", Name: "a"}, large, large, large)
	page, _, err := f.store.Commits(f.Context(), "", session.Filter{Events: true, User: new("ann"), Bodies: true}, 10)
	f.ok(err)
	f.equal("large events in a page", len(page), 2)
	f.equal("commits", len(f.commits("", everything, 5000)), 2503)
}

func testFollow(f *fixture) {
	ctx, cancel := context.WithTimeout(f.Context(), time.Minute)
	defer cancel()
	follow := func(filter session.Filter) <-chan string {
		heard := make(chan string, 100)
		next, stop := iter.Pull2(f.store.Follow(ctx, "", filter))
		go func() {
			defer close(heard)
			defer stop()
			c, err, _ := next()
			for ; err == nil; c, err, _ = next() {
				heard <- describe(c)
			}
			heard <- err.Error()
		}()
		return heard
	}
	all, anns, records := follow(everything), follow(session.Filter{Events: true, User: new("ann")}), follow(session.Filter{Records: true, Prefix: "x"})
	for i := 1; i <= 10; i++ {
		f.say(named("a"), "hi")
		f.equal("the owner's event", <-all, fmt.Sprint("a:", i))
		f.say(session.Key{User: "ann", Name: "a"}, "hi")
		want := fmt.Sprint("ann/a:", i)
		f.equal("a user's event", []string{<-all, <-anns}, []string{want, want})
		f.ok(f.put("x", []byte("1"), f.get("x").Version))
		f.equal("a record", []string{<-all, <-records}, []string{"x", "x"})
	}
	f.reopen()
	for _, heard := range []<-chan string{all, anns, records} {
		f.equal("the end", []string{<-heard, <-heard}, []string{"the store is closed", ""})
	}
}
