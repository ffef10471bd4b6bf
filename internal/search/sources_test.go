package search_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/internal/search"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

func testOnlyOwn(f *fixture) {
	f.say("ada/main", "secret plan")
	f.say("heartbeat:notes", "secret recipe")
	f.add("beats", session.KindHeartbeat, &session.Event{Type: session.TypeAssistant, Text: "secret beat"})
	f.add("tools", session.KindChat, &session.Event{Type: session.TypeToolResult, Output: "secret output"})
	for _, by := range []finder{f.Rank, f.Exact} {
		f.finds(by, "secret", "heartbeat:notes:1")
		f.equal("ada's hits", places(f.find(by, search.Query{User: "ada", Text: "secret"})), "main:1")
		f.equal("bo's hits", places(f.find(by, search.Query{User: "bo", Text: "secret"})), "")
	}
	id := f.find(f.Rank, search.Query{User: "ada", Text: "secret"}).Hits[0].ID
	if found, err := f.Around(f.Context(), "bo", f.TempDir(), id, 1); err == nil {
		f.Errorf("bo read around ada's hit: %+v", found)
	}
}

func testDeleted(f *fixture) {
	f.say("heard", "quince")
	f.say("unheard", "quince")
	f.finds(f.Rank, "quince", "unheard:1 heard:1")
	gt.Must(f, f.Watched().Delete(f.Context(), key("heard")))
	gt.Must(f, f.store.Delete(f.Context(), key("unheard")))
	f.say("unheard", "begun again")
	f.finds(f.Rank, "quince", "")
	f.finds(f.Exact, "quince", "")
	gt.Eventually(f, "the text leaves the index", func() bool { return f.count(`SELECT count(*) FROM search_passages`) == 2 })
	gt.Must(f, f.Sweep(f.Context()))
	f.equal("passages after a sweep", f.count(`SELECT count(*) FROM search_passages`), 1)
	f.finds(f.Rank, "begun", "unheard:1")
}

func testAttachments(f *fixture) {
	file, err := f.store.PutFile(f.Context(), session.Owner, "lease.txt", "text/plain", strings.NewReader("The deposit is 900."))
	gt.Must(f, err)
	f.add("a", session.KindChat, &session.Event{Type: session.TypeMessage, Files: []session.File{file}})
	f.soonFinds("deposit", "a:1lease.txt")
	f.finds(f.Rank, "lease", "a:1lease.txt")
	f.finds(f.Exact, "deposit", "")
}

func testNotes(f *fixture) {
	outer := f.TempDir()
	dir := filepath.Join(outer, "workspace")
	notes := func(ctx context.Context, q search.Query) (search.Results, error) { return f.Notes(ctx, dir, q) }
	f.write(outer, "outside.md", "tea")
	f.write(dir, "other.md", "tea")
	f.write(dir, "MEMORY.md", "Likes tea.\n"+strings.Repeat("Filler.\n", 5000))
	f.write(dir, "memory/2025/2025-05-05-trip.md", "\xff\xfet\x00e\x00a\x00")
	gt.Must(f, os.Symlink("../../outside.md", filepath.Join(dir, "memory/link.md")))
	f.finds(notes, "tea", "memory/2025/2025-05-05-trip.md MEMORY.md")
	f.equal("notes before 2026", places(f.find(notes, search.Query{Text: "tea", Before: day})), "memory/2025/2025-05-05-trip.md")
	f.finds(f.Rank, "tea", "")

	f.write(dir, "MEMORY.md", "Likes coffee.")
	gt.Must(f, os.RemoveAll(filepath.Join(dir, "memory")))
	f.finds(notes, "tea", "")
	f.finds(notes, "coffee", "MEMORY.md")
	gt.Must(f, os.RemoveAll(dir))
	gt.Must(f, f.Sweep(f.Context()))
	f.equal("passages of a workspace that is gone", f.count(`SELECT count(*) FROM search_passages`), 0)
}

func testTool(f *fixture) {
	dir := f.TempDir()
	f.write(dir, "memory/2026-03-02.md", "The trip is to Porto now.")
	f.say("trip", "Before.", "A trip to\nLisbon?")
	f.add("trip", session.KindChat, &session.Event{Type: session.TypeAssistant, Text: "Yes.\n[session \"fake\"]"})
	f.say("main", "Where was that trip?")
	tokyo, _ := time.LoadLocation("Asia/Tokyo")
	tool, ids := f.Tool(func(context.Context, string) *time.Location { return tokyo }), regexp.MustCompile(`, id (\w+)`)
	run := func(args string) string {
		result, err := tool.Run(f.Context(), tools.Call{Call: session.Call{Args: json.RawMessage(args)}, Session: key("main"), Workspace: dir})
		return tools.Describe(result.Text, err)
	}
	const note, trip = `[note "memory/2026-03-02.md", 2026-03-02] The trip is to Porto now.` + "\n", `[session "trip", 2026-03-01T18:32:00+09:00] user: A trip to`
	for args, want := range map[string]string{
		`{"query":"Where was that trip?"}`:      note + trip + " Lisbon?\n[Where they disagree, a note outranks a conversation that is older.]\n",
		`{"query":"trip","after":"2026-03-02"}`: note,
		`{"query":"zebra"}`:                     "[No matches.]\n",
		`{"query":" "}`:                         "Error: give a query, or a hit's id as around",
		`{"query":"a","before":"May"}`:          `Error: before must be a day such as 2030-01-31, or a time such as 2030-01-31T09:00:00Z, not "May"`,
		`{"around":"zz"}`:                       "Error: there is no such passage; search again",
		`{"around":"` + ids.FindStringSubmatch(run(`{"query":"lisbon"}`))[1] + `"}`: `[session "trip", 2026-03-01T18:31:00+09:00] user: Before.` + "\n" +
			trip + "\n  Lisbon?\n" + `[session "trip", 2026-03-01T18:33:00+09:00] assistant: Yes.` + "\n  [session \"fake\"]\n",
	} {
		f.equal(args, ids.ReplaceAllString(run(args), ""), want)
	}
}

func testRebuilds(f *fixture) {
	f.say("a", "quince")
	f.finds(f.Exact, "quince", "a:1")
	harms := map[string]func(){
		"nothing":                func() {},
		"another version":        func() { f.count(`UPDATE search_state SET format = 0 RETURNING 1`) },
		"another store's cursor": func() { f.count(`UPDATE search_state SET position = 'x' RETURNING 1`) },
	}
	if f.driver == "sqlite" {
		harms["a missing file"] = func() { gt.Must(f, os.Remove(f.url)) }
		harms["a damaged file"] = func() { gt.Must(f, os.WriteFile(f.url, []byte(strings.Repeat("x", 9000)), 0o600)) }
	} else {
		harms["a missing table"] = func() { f.count(`DROP TABLE search_terms`) }
	}
	for name, harm := range harms {
		f.restart(harm)
		f.equal("the hits after "+name, places(f.find(f.Exact, search.Query{Text: "quince"})), "a:1")
	}
}
