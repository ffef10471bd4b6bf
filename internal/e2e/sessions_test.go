package e2e_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/pulsegate/pulsegate/internal/gatewaytest" //nolint:revive // the words that these tests are written in
)

func TestUnknownFieldsAndParametersAreNamed(t *testing.T) {
	g := start(t, nil)
	for route, body := range map[string]string{
		"GET /api/export?colour=x":             ``,
		"GET /api/sessions?limit=1&colour=x":   ``,
		"GET /ws?colour=x":                     ``,
		"DELETE /api/sessions/a?colour=x":      ``,
		"POST /api/sessions/a/messages":        `{"text":"hello","colour":"x"}`,
		"POST /api/sessions/b/messages":        `{"images":[{"colour":"x"}]}`,
		"POST /api/sessions/a/stop":            `{"colour":"x"}`,
		"PATCH /api/sessions/a":                `{"title":"t","colour":"x"}`,
		"POST /api/heartbeats/default/pause":   `{"colour":"x"}`,
		"POST /api/sessions/a/approve?colour=": `{"call":"c","allow":true}`,
	} {
		contains(t, expect(g, Token, 400, route, body), "unknown", "colour")
	}
	c := g.Dial("a")
	c.Send(M{"type": "message", "id": "m", "text": "hello", "colour": "x"})
	contains(t, c.Next().Raw, `"type":"error"`, `"id":"m"`, "colour")
	contains(t, get(g, Token, "/api/sessions"), `"sessions":[]`)

	expect(g, Token, 200, "POST /v1/chat/completions?api-version=1", `{"messages":[{"role":"user","content":"hi"}],"seed":7}`)
}

func TestAnApprovalOutlastsAKillAndRunsOnce(t *testing.T) {
	g := start(t, M{"tools": M{"exec": M{"mode": "ask"}}})
	c := g.Dial("a")
	c.Say(Calls(Exec("echo once >> count")))
	ask := c.Until("approval").Last()
	restart(g)
	contains(t, get(g, Token, "/api/sessions/a"), `"running":true`, `"waits":[{"call":"`+ask.Call)
	expect(g, Token, 204, "POST /api/sessions/a/approve", M{"call": ask.Call, "seq": ask.Seq, "allow": true})
	Eventually(t, "the turn is done", func() bool { return g.Events("a").Outcome() == "done" })
	Check(t, g.Read("count") == "once\n", "the command left %q", g.Read("count"))
}

func TestRenameForkAndRetry(t *testing.T) {
	g := start(t, M{"users": M{"ann": M{"token": ann}}})
	contains(t, expect(g, Token, 200, "PATCH /api/sessions/a", M{"title": "Tea"}), `"title":"Tea"`, `"kind":"chat"`)
	c := g.Dial("a")
	at := c.Turn("early words").Last().Seq
	c.Turn("late words")

	fork := M{"at": at, "key": "b"}
	expect(g, ann, 404, "POST /api/sessions/a/fork", fork)
	contains(t, expect(g, Token, 201, "POST /api/sessions/a/fork", fork), `"parent":"a"`, `"title":"Tea"`)
	expect(g, Token, 409, "POST /api/sessions/a/fork", fork)
	restart(g)

	b := g.Dial("b")
	b.Say("/retry")
	b.Until("turn_end")
	request := JSON(g.LastRequest().Messages)
	Check(t, strings.Count(request, "early words") == 1, "the question is not there once: %s", request)
	Check(t, !strings.Contains(request, "late words"), "the fork has a later message: %s", request)
}

func TestOnePieceOfWorkCanBeEnded(t *testing.T) {
	g := start(t, nil)
	c, kept, cancelled := g.Dial("a"), NewSleeper(t), NewSleeper(t)
	for _, sleeper := range []Sleeper{kept, cancelled} {
		c.Use("background_run", M{"command": sleeper.String()})
		sleeper.Await(1)
	}
	hang(c).Say("never mind")
	waiting := c.Until("ack").Last().Seq
	expect(g, Token, 204, fmt.Sprint("DELETE /api/sessions/a/messages/", waiting), nil)
	c.Send(M{"type": "withdraw", "seq": waiting})
	contains(t, c.Until("error").Last().Code, "not_found")

	expect(g, Token, 204, "DELETE /api/sessions/a/tasks/"+g.Events("a").Of("task_start").Last().Task, nil)
	Check(t, len(cancelled.Pids()) == 0, "the cancelled task runs on")
	contains(t, expect(g, Token, 200, "POST /api/sessions/a/stop", M{"keep_tasks": true}), "Stopped. 1 task goes on.")
	Check(t, len(kept.Pids()) == 1, "the stop ended the task")

	c.Until("turn_end")
	contains(t, c.Command("/stop"), "Stopped.")
	c.Turn("hello")
	request := JSON(g.LastRequest().Messages)
	Check(t, strings.Count(request, "No result will come") == 2, "the model is not told of both tasks: %s", request)
	Check(t, !strings.Contains(request, "never mind"), "the withdrawn message ran: %s", request)
}

func TestANameMakesNoKind(t *testing.T) {
	g := start(t, M{"users": M{"ann": M{"token": ann}}})
	for _, name := range []string{"heartbeat:notes", "schedule:notes", "agent:notes", "scratch:notes"} {
		g.DialAs(ann, name).Turn("quince")
		Eventually(t, name+" is searched", func() bool { return strings.Contains(get(g, ann, "/api/search?q=quince"), name) })
		contains(t, get(g, ann, "/api/sessions?kind=chat"), name)
		contains(t, get(g, Token, "/api/export"), name)
	}
	contains(t, get(g, ann, "/api/sessions?kind=heartbeat&kind=agent"), `"sessions":[]`)
	contains(t, expect(g, ann, 400, "GET /api/sessions?kind=chats", nil), "chat")
}

func TestSavedOutputGoesWithItsSession(t *testing.T) {
	g := start(t, nil)
	for _, name := range []string{"a", "b"} {
		g.Dial(name).Use("exec", M{"command": "seq 100000"})
	}
	expect(g, Token, 204, "DELETE /api/sessions/a", nil)
	saved, err := filepath.Glob(filepath.Join(g.Workspace, ".pulsegate", "output", "*"))
	Must(t, err)
	Check(t, len(saved) == 1, "the saved outputs are %q", saved)
	contains(t, g.Events("b").Of("tool_result").Last().Output, filepath.Base(saved[0]))
}

func TestRemovingAUserEndsTheirWork(t *testing.T) {
	g := start(t, M{"users": M{"ann": M{"token": ann}, "bob": M{"token": bob}}})
	hang(g.DialAs(ann, "a"))
	stays := hang(g.DialAs(bob, "a"))
	g.DialAs(ann, "b").Turn(`@call[{"name":"spawn_agent","args":{"task":"\u0040hang[]"}}]`) // only the sub-agent hangs
	awaitRequests(g, 3)

	g.Config["users"] = M{"bob": M{"token": bob}}
	Check(t, reload(g), "the config was refused")
	awaitRequests(g, 1)
	contains(t, stays.Command("/status"), "a turn is running")
}

func TestARemovedUsersCutTurnIsNotCarriedOn(t *testing.T) {
	g := start(t, M{"users": M{"ann": M{"token": ann}}})
	hang(g.DialAs(ann, "a"))
	g.Kill()
	delete(g.Config, "users")
	g.Run()
	Eventually(t, "the turn is refused", func() bool { return strings.Contains(get(g, Token, "/api/export"), "no longer has access") })
}
