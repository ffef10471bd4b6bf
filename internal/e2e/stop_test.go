package e2e_test

import (
	"fmt"
	"testing"

	. "github.com/pulsegate/pulsegate/internal/gatewaytest" //nolint:revive // the words that these tests are written in
)

func TestStopAbortsTheModelAndKeepsTheText(t *testing.T) {
	g := start(t, nil)
	c := hang(g.Dial("a"))
	g.Dial("a").Send(M{"type": "stop"})
	turn := c.Until("turn_end")
	kept := turn.Of("assistant").Last()
	Check(t, turn.Last().Status == "stopped" && kept.Partial && kept.Text == "partial", "got %s", turn)
	awaitRequests(g, 0)
	c.Turn("go on")
	Check(t, g.LastRequest().Contains("partial"), "the partial answer is not in the history")
}

func TestStopReapsEveryDescendantAndKeepsFinishedResults(t *testing.T) {
	g := start(t, nil)
	doomed, bystander := NewSleeper(t), NewSleeper(t)
	g.Dial("other").Say(Calls(Exec(bystander.String())))
	c := g.Dial("a")
	tree := fmt.Sprintf(`%[1]s & setsid %[1]s & (env -i setsid %[1]s &) ; trap '' TERM; %[1]s`, doomed)
	c.Say(Calls(Exec("echo $((6*7))abc"), Exec(tree), Exec("echo ran > third")))
	doomed.Await(4)
	bystander.Await(1)
	c.Say("/stop")
	var statuses []string
	for _, f := range c.Until("turn_end").Of("tool_result") {
		statuses = append(statuses, f.Status)
	}
	Check(t, len(doomed.Pids()) == 0, "%d processes outlived turn_end", len(doomed.Pids()))
	Check(t, len(bystander.Pids()) == 1, "another session's process was killed")
	Check(t, fmt.Sprint(statuses) == "[ok cancelled cancelled]" && g.Read("third") == "", "results: %v", statuses)
	c.Turn("@say[fine]")
	Check(t, g.LastRequest().Contains("42abc"), "the finished result is not in the history")
}

func TestStopHoldsWaitingMessages(t *testing.T) {
	g := start(t, nil)
	c := hang(g.Dial("a"))
	c.Say("sent before the stop")
	contains(t, c.Command("/stop"), "1 message is held")
	restart(g)
	c = g.Dial("a")
	contains(t, c.Command("/status"), "idle", "1 held")
	turn := c.Turn("@say[fine]")
	Check(t, len(turn.Of("turn_start").Last().Messages) == 2 && g.Model.Total.Load() == 2, "got %s", turn)
	Check(t, g.LastRequest().Contains("sent before the stop"), "the held message was lost")

	hang(c).Say("dropped by new")
	c.Command("/new")
	c.Turn("afresh")
	Check(t, !g.LastRequest().Contains("dropped by new"), "/new kept a held message")
}

func TestStopDoesNotSwallowTheNextMessage(t *testing.T) {
	g := start(t, nil)
	c := g.Dial("a")
	c.Say("/stop")
	Check(t, c.Next().Type == "notice", "an idle stop gave %s", c.Seen)
	c.Turn("hi")
	for i := range 20 {
		want := fmt.Sprint("answer ", i)
		c.Say("@hang[]")
		c.Say("/stop")
		c.Say("@say[" + want + "]")
		for c.Seen.Answer() != want {
			c.Until("turn_end")
		}
	}
}

func TestStopWorksWhileWaitingForASlot(t *testing.T) {
	g := start(t, M{"max_concurrent_turns": 1})
	hog, c := hang(g.Dial("hog")), g.Dial("a")
	c.Say("hello")
	c.Until("turn_start")
	c.Command("/stop")
	hog.Command("/stop")
	hog.Turn("@say[the slot is free]")
	Check(t, c.Seen.Outcome() == "stopped" && g.Model.Total.Load() == 2, "the stopped session reached the model")
}

func TestStopWithARepeatedIDDoesNothing(t *testing.T) {
	g := start(t, nil)
	stop := func(c *Client, id string) {
		c.Send(M{"type": "stop", "id": id})
		Check(t, c.Until("notice").Last().ID == id, "got %s", c.Seen.Last())
	}
	c := g.Dial("a")
	c.Turn("hello")
	stop(c, "idle")
	stop(hang(c), "busy")
	c.Send(M{"type": "message", "text": "/new", "id": "new"})
	c.Until("notice")
	for range 2 {
		hang(c)
		for _, id := range []string{"idle", "busy"} {
			stop(c, id)
		}
		contains(t, expect(g, Token, 200, "POST /api/sessions/a/messages", M{"text": "/new", "id": "new"}), "already")
		contains(t, expect(g, Token, 200, "POST /api/sessions/a/stop?id=busy", nil), "already")
		Check(t, g.Events("a").Outcome() == "", "a repeated stop ended the turn")
		contains(t, expect(g, Token, 200, "POST /api/sessions/a/stop", nil), "Stopped")
		restart(g)
		c = g.Dial("a")
	}
}
