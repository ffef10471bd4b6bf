package agentloop_test

import (
	"strings"
	"testing"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/session"
)

func TestATaskWakesItsSessionOnce(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.turn("task")
	c.enter("task")
	check(t, strings.Contains(c.say("/tasks").Notice, "running"), "not listed")
	c.gate <- struct{}{}
	c.ends(session.StatusDone)
	check(t, strings.Count(c.sent(), "harvest\n</background-results>") == 1 && !c.state().Busy(), "%s", c.sent())
}

func TestATaskLostInACrashOrShutdownIsReported(t *testing.T) {
	for _, crash := range []bool{true, false} {
		c := start(t, agentloop.Config{}).chat("a")
		c.turn("task")
		c.store.broken.Store(crash)
		c.close()
		c.open()
		c = c.chat("a")
		check(t, c.until(session.TypeTaskEnd).Status == session.StatusInterrupted, "%s", c.log())
		c.ends(session.StatusDone)
		check(t, strings.Contains(c.sent(), "was lost"), "%s", c.sent())
	}
}

func TestACancelledTaskSendsNoMessage(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.turn("task")
	c.turn("cancel")
	check(t, strings.HasSuffix(c.log(), "task_cancel task_end tool_result assistant turn_end") && !c.state().Busy(), "%s", c.log())
	c.modelSaw("No result will come", 0)
}

func TestTasksAreLimited(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	for range agentloop.MaxTasks + 1 {
		c.turn("task")
	}
	check(t, strings.Contains(c.sent(), "already running") && len(c.state().Tasks) == agentloop.MaxTasks, "%s", c.sent())
}

func TestAChainOfWakesRestsUntilSomeoneWrites(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.say("again")
	for range session.MaxTaskWakes + 1 {
		c.ends(session.StatusDone)
		c.gate <- struct{}{}
	}
	c.until(session.TypeReport)
	c.until(session.TypeMessage)
	state := c.state()
	check(t, !state.Running && len(state.Waiting) == 1, "%s", c.log())
	c.turn("hello")
}

func TestSubAgentsReportBackWithOneSlot(t *testing.T) {
	c := start(t, agentloop.Config{MaxTurns: 1}).chat("a")
	c.say("plums spawn_agent")
	c.until(session.TypeMessage)
	result := c.until(session.TypeMessage)
	check(t, result.Source == session.SourceAgent && strings.HasSuffix(result.Text, "finished.\nplums"), "%s", result.JSON)
}

func TestSubAgentsAreBoundedInDepth(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	_, err := c.post(agentloop.Input{Text: "plums spawn_agent", Options: &session.Options{Depth: agentloop.MaxDepth}})
	must(t, err)
	check(t, strings.Contains(c.until(session.TypeToolResult).Output, "levels deep"), "%s", c.log())
}

// child starts a sub-agent that hangs, and returns its session.
func (c *chat) child() *chat {
	c.say("hang spawn_agent")
	words := strings.Fields(c.until(session.TypeToolResult).Output)
	c.ends(session.StatusDone)
	c.enter("model")
	return c.chat(strings.TrimSuffix(words[len(words)-1], "."))
}

func TestASubAgentStopsWithItsParent(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	child := c.child()
	c.say("/stop")
	check(t, child.state().Outcome == session.StatusStopped && !c.state().Busy(), "child: %s; parent: %s", child.log(), c.log())
}

func TestASubAgentIsNotCarriedOnBehindItsParentsBack(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	name := c.child().key.Name
	c.crash()
	child := c.chat(name)
	child.ends(session.StatusInterrupted)
	check(t, !child.state().Busy() && c.chat("a").until(session.TypeTaskEnd).Status == session.StatusInterrupted, "%s", child.log())
}

func (c *chat) beat(text string, timeout float64) {
	options := &session.Options{Notify: &session.Key{Name: "main"}, Fresh: true, Timeout: timeout}
	_, err := c.post(agentloop.Input{Text: text, Source: session.SourceHeartbeat, Kind: session.KindHeartbeat, Options: options})
	must(c.t, err)
}

func TestABeatSeesOnlyItsLastReports(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("beats")
	for _, answer := range []string{"alpha", "quiet", "beta", "gamma", "delta", "quiet"} {
		c.beat(answer, 0)
		c.ends(session.StatusDone)
	}
	check(t, c.chat("main").log() == "report report report report", "%s", c.chat("main").log())
	c.modelSaw("alpha", 0)
	c.modelSaw("beta", 1)
	c.modelSaw("quiet", 1)
}

func TestABeatsTimeLimitLeavesOutWaits(t *testing.T) {
	w := start(t, agentloop.Config{MaxTurns: 1})
	const limit = 1
	asking, hanging, main := w.chat("asking"), w.chat("hanging"), w.chat("main")
	asking.beat("risky", limit)
	check(t, strings.Contains(main.until(session.TypeReport).Text, "/approve asking"), "nobody is told of the approval")
	hanging.beat("hang", limit)
	check(t, strings.Contains(hanging.ends(session.StatusError).Error, "timed out"), "no cause")
	main.say("/approve asking")
	asking.ends(session.StatusDone)
}

func TestABeatThatIsCarriedOnStillReports(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("beats")
	c.beat("gated", 0)
	c.enter("gated")
	c.crash()
	check(t, c.chat("main").until(session.TypeReport).Source == session.SourceHeartbeat, "no report")
}

func TestAHeartbeatsLogIsTrimmed(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("beats")
	for range 700 {
		c.beat("quiet", 0)
		c.ends(session.StatusDone)
	}
	kept := len(strings.Fields(c.log()))
	check(t, kept >= 2000 && kept < 2700, "%d events are kept", kept)
}

func TestAResultThatComesDuringTheWaitForASlotJoinsTheFirstRequest(t *testing.T) {
	w := start(t, agentloop.Config{MaxTurns: 1})
	c, hog := w.chat("a"), w.chat("hog")
	c.turn("task")
	c.enter("task")
	hog.say("hang")
	hog.enter("model")
	c.say("hello")
	c.gate <- struct{}{}
	c.until(session.TypeTaskEnd)
	hog.say("/stop")
	c.ends(session.StatusDone)
	check(t, strings.Contains(c.sent(), "harvest") && !c.state().Busy(), "%s", c.log())
}

func TestSubAgentsSessionsDoNotPileUp(t *testing.T) {
	w := start(t, agentloop.Config{})
	c, beats := w.chat("a"), w.chat("beats")
	child := c.child()
	must(t, c.Delete(t.Context(), c.key))
	check(t, child.log() == "", "left: %s", child.log())

	beats.beat("finish spawn_agent", 60)
	child = w.chat("agent:" + beats.until(session.TypeTaskStart).Task)
	w.enter("model")
	origin := child.state().Origin
	check(t, origin.Root() == session.SourceHeartbeat && origin.Timeout == 60, "%+v", origin)
	w.gate <- struct{}{}
	beats.until(session.TypeTaskEnd)
	check(t, child.log() == "", "left: %s", child.log())
}
