package e2e_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pulsegate/pulsegate/internal/fakemodel"
	. "github.com/pulsegate/pulsegate/internal/gatewaytest" //nolint:revive // the words that these tests are written in
)

func systemPrompt(g *Gateway) string { return g.LastRequest().Messages[0].Text() }

func TestFactsAreSavedAndCorrected(t *testing.T) {
	var saves atomic.Int64
	g := startWith(t, nil, func(_ int, w http.ResponseWriter, req fakemodel.Request) bool {
		if !req.Contains("about to leave your context") {
			return false
		}
		saves.Add(1)
		if !req.Contains("I live in Oslo") || req.Contains("from a tool") {
			t.Errorf("want what the user said and no result of a tool in %s", req.Raw)
		}
		stream(w, req, "Here you are.\nFACT: Lives in Oslo.\n- FACT: Has a cat.").Finish()
		return true
	})
	g.Write("page", strings.Repeat("The answer repeats this. ", 20)+"from a tool")
	c := g.Dial("a")
	c.Turn("hello")
	c.Command("/new")

	for _, leave := range []string{"/new", "/compact"} {
		c.Use("read_file", M{"path": "page"})
		c.Turn("I live in Oslo. " + strings.Repeat("More words. ", 100))
		c.Say(leave)
		if leave == "/new" {
			Eventually(t, "the user is told", func() bool { return strings.Contains(get(g, Token, "/api/sessions/a/events"), "Saved to") })
		} else {
			c.Until("turn_end")
		}
		c.Turn("hello")
		contains(t, systemPrompt(g), ": Lives in Oslo.\n", ": Has a cat.")
	}
	Check(t, saves.Load() == 2, "%d saves, want one for each long conversation", saves.Load())
	Check(t, strings.Count(g.Read("memory/saved.md"), "\n") == 2, "known facts were saved again:\n%s", g.Read("memory/saved.md"))

	c = g.Dial("b")
	contains(t, c.Command("/memory"), "memory/saved.md:", "Lives in Oslo.")
	contains(t, c.Command("/memory find cats"), `note "memory/saved.md"`)
	contains(t, c.Command("/memory forget A CAT"), "Removed:\nmemory/saved.md: ", "Has a cat.")
	contains(t, c.Command("/memory add Lives in Lima."), "Added")
	c.Turn("hello")
	prompt := systemPrompt(g)
	Check(t, strings.Index(prompt, "Lima") > strings.Index(prompt, "Oslo") && !strings.Contains(prompt, "a cat"), "the corrections do not win:\n%s", prompt)
}

func TestLongMemoryKeepsItsCorrection(t *testing.T) {
	g := start(t, nil)
	g.Write("MEMORY.md", "Lives in Oslo.\n"+strings.Repeat("Filler.\n", 5000)+"END")
	c := g.Dial("a")
	contains(t, c.Use("edit_file", M{"path": "./MEMORY.md", "old": "END", "new": "Moved to Lima."}).Output, "only the last 32000 bytes")
	contains(t, c.Use("search_history", M{"query": "Where did I live?"}).Output, `[note "MEMORY.md"`, "Lives in Oslo.")
	prompt := systemPrompt(g)
	Check(t, strings.Contains(prompt, "Lima") && !strings.Contains(prompt, "Oslo"), "the prompt has the stale fact, or lacks the new one")
	contains(t, c.Command("/memory forget filler"), "none was removed")
	contains(t, c.Command("/skills"), "There are no skills")
}

func TestSearchByRelevance(t *testing.T) {
	g := start(t, nil)
	g.Dial("trip").Turn("We met at the Café in İstanbul")
	g.Dial("other").Turn("The cafe is shut")
	contains(t, get(g, Token, "/api/search?order=relevance&limit=1&q=which+cafe+in+istanbul%3F"), `"key":"trip"`, `"kind":"chat"`, `"more":true`)
	contains(t, get(g, Token, "/api/search?q=cafe+istanbul"), `"matches":[]`)
	contains(t, get(g, Token, "/api/search?order=relevance&q=cafe&before=2020-01-01"), `"matches":[]`)
	contains(t, expect(g, Token, 400, "GET /api/search?q=a&order=best", nil), "order is")
	contains(t, expect(g, Token, 400, "GET /api/search?q=a&after=May", nil), "after must be")
	expect(g, Token, 204, "DELETE /api/sessions/trip", nil)
	contains(t, get(g, Token, "/api/search?order=relevance&q=istanbul"), `"matches":[]`)
}

func TestTheClockIsTheUsers(t *testing.T) {
	const guest = "guest-token-0123456789abcdef"
	g := start(t, M{"timezone": "Asia/Kolkata", "users": M{"guest": M{"token": guest, "timezone": "Asia/Tokyo"}}})
	reads := func(token, want string) {
		t.Helper()
		g.DialAs(token, "a").Turn("hello")
		messages := g.LastRequest().Messages
		contains(t, messages[len(messages)-1].Text(), want+"]\nhello")
	}
	reads(Token, "+05:30 Asia/Kolkata")
	reads(guest, "+09:00 Asia/Tokyo")
	c := g.Dial("b")
	contains(t, c.Command("/timezone Mars/Olympus"), `"Mars/Olympus" is unknown`)
	contains(t, c.Command("/timezone America/Lima"), "America/Lima", "-05:00")
	restart(g)
	reads(Token, "-05:00 America/Lima")
	contains(t, g.LastRequest().Messages[1].Text(), "Asia/Kolkata") // the cached start of the request is as it was
	reads(guest, "+09:00 Asia/Tokyo")
	contains(t, g.Dial("b").Command("/timezone default"), "Asia/Kolkata")
}

func TestRemindersFollowTheUser(t *testing.T) {
	g := start(t, M{"schedules": M{"daily": M{"cron": "0 9 * * *", "prompt": "x"}}})
	g.Dial("phone").Turn("hello")
	c := g.Dial("desk")
	contains(t, expect(g, Token, 400, "POST /api/sessions/desk/messages", M{"text": "hi", "timezone": "Mars/Olympus"}), "Mars/Olympus")
	c.Send(M{"type": "message", "text": "hello", "timezone": "America/New_York"})
	c.Until("turn_end")
	Eventually(t, "the config's schedule is in the owner's zone", func() bool { return strings.Contains(get(g, Token, "/api/schedules"), "America/New_York") })

	add := M{"action": "add", "prompt": "tea", "at": "2031-03-04T09:00", "notify": "tablet"}
	contains(t, c.Use("schedule", add).Output, `no chat "tablet"`, `"phone"`)
	add["notify"] = "phone"
	contains(t, c.Use("schedule", add).Output, "09:00:00 -05:00", "for the chat phone")
	id := decode[struct{ Schedules []struct{ ID string } }](t, get(g, Token, "/api/schedules")).Schedules[1].ID

	contains(t, expect(g, Token, 200, "PATCH /api/schedules/"+id, M{"paused": true, "prompt": "coffee"}), `"paused":true`)
	contains(t, expect(g, Token, 400, "PATCH /api/schedules/daily", M{"prompt": "y"}), "in the config")
	expect(g, Token, 404, "POST /api/schedules/none/run", nil)
	phone := g.Dial("phone")
	expect(g, Token, 204, "POST /api/schedules/"+id+"/run", nil)
	phone.Until("report")
	contains(t, g.LastRequest().Messages[1].Text(), "America/New_York]\ncoffee")
	contains(t, c.Use("schedule", M{"action": "change", "id": id, "at": "2031-07-04T10:00"}).Output, "paused")
	contains(t, c.Use("schedule", M{"action": "resume", "id": id}).Output, "2031-07-04 10:00:00 -04:00")
}
