package storetest

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/pulsegate/pulsegate/session"
)

// CheckReleased checks a store that was migrated or imported from the package
// released against that release's export, and returns how many events the export has.
func CheckReleased(t testing.TB, s session.Store, export string) (events int) {
	f := &fixture{TB: t, store: s}
	var key session.Key
	for line := range strings.Lines(export) {
		var m struct {
			Type, Name, Agent, Title string
			Seq                      int64
			Value                    []byte
		}
		f.ok(json.Unmarshal([]byte(line), &m))
		switch m.Type {
		case "archive", "end":
		case "record":
			f.equal("record "+m.Name, string(f.get(m.Name).Value), string(m.Value))
		case "session":
			key = named(m.Name)
			head := f.head(key)
			kind, parent := releasedKind(m.Name)
			f.equal("the head of "+m.Name, []any{head.Kind, head.Parent, head.Agent, head.Title}, []any{kind, parent, m.Agent, m.Title})
		default:
			page, err := s.Read(f.Context(), key, m.Seq-1, 1)
			f.ok(err)
			f.equal("an event holds an image's bytes", bytes.Contains(page[0].JSON, []byte(`"data":`)), false)
			var wire strings.Builder
			f.ok(session.WriteEvent(f.Context(), &wire, s, key.User, page[0].JSON))
			f.equal("an event of "+key.Name, wire.String()+"\n", line)
			events++
		}
	}
	return events
}

func releasedKind(name string) (kind session.Kind, parent string) {
	switch prefix, rest, _ := strings.Cut(name, ":"); {
	case name == "heartbeat:default":
		return session.KindHeartbeat, ""
	case prefix == "agent" && rest != "x":
		return session.KindAgent, "parent"
	case prefix == "schedule" && rest != "x":
		return session.KindSchedule, ""
	}
	return session.KindChat, ""
}

// CheckMigrated is [CheckReleased], and checks what only a migration keeps. It changes the store.
func CheckMigrated(t testing.TB, s session.Store, export string) {
	f := &fixture{TB: t, store: s}
	events := CheckReleased(t, s, export)
	requests, _, err := s.List(f.Context(), session.Query{Kinds: []session.Kind{session.KindRequest}, Limit: 10})
	f.ok(err)
	f.equal("stateless requests", len(requests), 1)
	request := requests[0]
	f.equal("orphans", f.orphans(), []string{"approval", "cut", request.Key.Name})
	f.equal("a used id", f.find(named("images"), "photo"), int64(1))
	f.equal("events in the journal", len(f.commits("", session.Filter{Events: true}, 7)), events+int(request.Seq))

	page, err := s.Read(f.Context(), request.Key, 0, 1)
	f.ok(err)
	first, err := session.Decode(page[0].JSON)
	f.ok(err)
	history := first.Options.History[0].Images
	images, err := session.LoadImages(f.Context(), s, session.Owner, history)
	f.ok(err)
	f.equal("the image in a request's history", string(images[0].Data[1:4]), "PNG")

	end := f.end()
	f.ok(s.Delete(f.Context(), request.Key))
	f.equal("the deleted request's image is kept", f.has(session.File{ID: history[0].File}), false)
	f.ok(Contend(f.Context(), s, named("main"), "more"))
	f.equal("new commits", f.commits(end, everything, 10), []string{"main:2"})
}
