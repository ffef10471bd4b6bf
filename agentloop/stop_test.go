package agentloop_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/session"
)

func TestAnIdleStopStoresNoEventButUsesItsID(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	must(t, c.Rename(t.Context(), c.key, "Idle"))
	notice, err := c.Stop(t.Context(), c.key, "s1")
	check(t, err == nil && notice == "Nothing is running." && c.log() == "title", "%q, %v, %s", notice, err, c.log())
	c.crash()
	c = c.chat("a")
	c.say("gated")
	c.enter("gated")
	_, err = c.Stop(t.Context(), c.key, "s1")
	must(t, err)
	c.gate <- struct{}{}
	c.ends(session.StatusDone)
}

func TestAStopHoldsWhatWaitsAndKeepsWhatWasSaid(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.say("hang")
	c.enter("model")
	c.say("early")
	notice := c.say("/stop").Notice
	check(t, notice == "Stopped. 1 message is held until you write again.", "%q", notice)
	check(t, c.log() == "message turn_start message stop assistant turn_end", "%s", c.log())
	c.ends(session.StatusStopped)
	c.turn("late")
	check(t, strings.Contains(c.sent(), "partial") && strings.Contains(c.sent(), "wanted.]\nearly"), "%s", c.sent())
}

func TestNewForgetsEvenWhatTheStoppedTurnStillWrites(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.say("hang")
	c.enter("model")
	c.say("early")
	c.say("/new")
	c.ends(session.StatusStopped)
	c.turn("late")
	check(t, len(c.last.Load().Messages) == 1, "%s", c.sent())
}

func TestASlowStopIsConfirmedLastAndDelaysNobody(t *testing.T) {
	w := start(t, agentloop.Config{MaxTurns: 1})
	c := w.chat("a")
	c.turn("stubborn")
	c.enter("stubborn")
	c.say("hang")
	c.enter("model")
	notice := make(chan string, 1)
	must(t, c.Send(t.Context(), agentloop.Input{Key: c.key, Text: "/stop"}, func(r agentloop.Receipt) { notice <- r.Notice }))

	w.chat("other").turn("hello")
	c.say("next")
	check(t, len(notice) == 0 && strings.HasSuffix(c.log(), "stop message"), "confirmed too early: %s", c.log())
	c.gate <- struct{}{}
	<-notice
	c.ends(session.StatusStopped)
	c.ends(session.StatusDone)
	check(t, !strings.Contains(c.sent(), "background-results"), "a stopped task reported")
}

func TestAStopCancelsWhileTheStoreCannotWrite(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.say("hang")
	c.enter("model")
	c.store.broken.Store(true)
	_, err := c.post(agentloop.Input{Text: "refused"})
	check(t, errors.Is(err, agentloop.ErrUnavailable) && errors.Is(err, errDisk), "%v", err)
	_, err = c.Stop(t.Context(), c.key, "")
	check(t, errors.Is(err, agentloop.ErrUnavailable), "%v", err)

	c.store.broken.Store(false)
	c.ends(session.StatusStopped)
	check(t, c.log() == "message turn_start stop assistant turn_end" && c.requests.Load() == 1, "%s", c.log())
}

func TestAWriteThatOnlySeemedToFailIsRunOnce(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.store.unsure.Store(true)
	message := agentloop.Input{ID: "m", Text: "hello"}
	_, err := c.post(message)
	check(t, errors.Is(err, agentloop.ErrUnavailable), "%v", err)
	c.ends(session.StatusDone)
	again, err := c.post(message)
	check(t, err == nil && again.Duplicate && c.requests.Load() == 1, "%+v, %v", again, err)
}

func TestAStopGoesAheadWhileReadsHang(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.say("hang")
	c.enter("model")
	c.store.hung.Lock()
	defer c.store.hung.Unlock()
	_, err := c.Stop(t.Context(), c.key, "id")
	must(t, err)
	c.ends(session.StatusStopped)
}

func TestACrashIsCarriedOnWithoutRepeatingTheCall(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.say("gated")
	c.enter("gated")
	c.say("waiting")
	c.crash()
	c = c.chat("a")
	check(t, c.until(session.TypeToolResult).Status == session.StatusInterrupted, "%s", c.log())
	c.ends(session.StatusInterrupted)
	c.ends(session.StatusDone)
	check(t, len(c.entered) == 0 && strings.Contains(c.sent(), "unknown") && strings.Contains(c.sent(), "waiting"), "%s", c.sent())
}

func TestAStoredStopOutlastsACrash(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.turn("stubborn")
	c.enter("stubborn")
	c.say("hang")
	c.enter("model")
	must(t, c.Send(t.Context(), agentloop.Input{Key: c.key, Text: "/stop"}, func(agentloop.Receipt) {}))
	c.store.broken.Store(true)
	c.gate <- struct{}{}
	c.crash()
	c = c.chat("a")
	c.ends(session.StatusDone)
	c.ends(session.StatusStopped)
	check(t, !c.state().Busy(), "%s", c.log())
}

func TestADrainRefusesMessagesAndLeavesWaitingOnesForTheNextStart(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.say("hang")
	c.enter("model")
	c.say("waiting")
	c.Drain()
	_, err := c.post(agentloop.Input{Text: "late"})
	check(t, errors.Is(err, agentloop.ErrUnavailable), "%v", err)

	over, cancel := context.WithCancel(t.Context())
	cancel()
	c.EndTurns(over)
	check(t, c.log() == "message turn_start message assistant turn_end", "%s", c.log())
	c.close()
	c.open()
	c = c.chat("a")
	c.ends(session.StatusInterrupted)
	c.ends(session.StatusDone)
	check(t, strings.Contains(c.sent(), "partial") && strings.Contains(c.sent(), "waiting"), "%s", c.sent())
}

func TestATurnThatFinishesAsItIsStoppedStillWaitsForTheTasks(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.turn("stubborn")
	c.enter("stubborn")
	c.say("finish")
	c.enter("model")
	must(t, c.Send(t.Context(), agentloop.Input{Key: c.key, Text: "/stop"}, func(agentloop.Receipt) {}))
	c.chat("other").turn("hello")
	c.gate <- struct{}{}
	c.ends(session.StatusStopped)
	check(t, strings.HasSuffix(c.log(), "stop task_end assistant turn_end"), "%s", c.log())
}

func TestAResultOutlastsAFailedWrite(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	for _, fault := range []*atomic.Bool{&c.store.blip, &c.store.unsure} {
		c.say("gated")
		c.enter("gated")
		fault.Store(true)
		c.gate <- struct{}{}
		c.ends(session.StatusDone)
		check(t, strings.HasSuffix(c.log(), "assistant tool_result assistant turn_end"), "%s", c.log())
	}
}

func TestAReplyThatCannotBeStoredWedgesNothing(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.turn("garble")
	c.crash()
	c.say("hello")
	check(t, strings.Contains(c.state().History[2].Text, "cannot be read") && len(c.entered) == 0, "%s", c.log())
}

func TestATurnStoredAsTurnsEndIsClosed(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.store.during.Store(new(func() { c.EndTurns(t.Context()) }))
	c.say("hello")
	c.ends(session.StatusInterrupted)
	check(t, c.requests.Load() == 0, "it ran")
}

func TestAStopThatCannotBeStoredEndsATurnThatWasJustStarting(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	stopped := make(chan error)
	c.store.during.Store(new(func() {
		c.store.broken.Store(true)
		go func() { _, err := c.Stop(t.Context(), c.key, ""); stopped <- err }()
	}))
	c.say("hang")
	check(t, errors.Is(<-stopped, agentloop.ErrUnavailable), "the stop was stored")
	c.store.broken.Store(false)
	c.ends(session.StatusStopped)
}

func TestTheModelHearsThatAStopEndedItsTask(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.turn("task")
	c.notice("/stop", "Stopped.")
	c.turn("hello")
	c.modelSaw("No result will come", 1)

	c.turn("task")
	c.say("/new")
	c.turn("hello")
	c.modelSaw("No result will come", 0)
}

func TestAStopCanKeepTheTasks(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.turn("task")
	c.enter("task")
	c.say("hang")
	c.enter("model")
	for _, want := range []string{"Stopped. 1 task goes on.", "No turn is running. 1 task goes on."} {
		receipt, err := c.post(agentloop.Input{Text: "/stop", KeepTasks: true})
		check(t, err == nil && receipt.Notice == want, "%q, %v", receipt.Notice, err)
	}
	c.ends(session.StatusStopped)
	c.gate <- struct{}{}
	c.ends(session.StatusDone)
	c.modelSaw("harvest", 1)
}

func TestWorkThatIgnoresItsStopIsNotCalledStopped(t *testing.T) {
	for _, request := range []string{"deaf", "deaf_task", "deaf spawn_agent"} {
		c := start(t, agentloop.Config{}).chat("a")
		c.say(request)
		c.enter("deaf")
		for _, command := range []string{"/stop", "/stop", "/status"} {
			notice := c.say(command).Notice
			check(t, strings.Contains(notice, "may still be running"), "%s, then %s: %q", request, command, notice)
			check(t, !strings.Contains(notice, "Stopped") && !strings.Contains(notice, "Nothing is running"), "%s, then %s: %q", request, command, notice)
		}
		c.crash()
		c.notice("/stop", "Nothing is running.")
	}
}

func TestCommandsInAMissingSessionStoreNothing(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.store.broken.Store(true)
	for _, command := range []string{"/stop", "/retry", "/approve", "/compact", "/withdraw"} {
		_, err := c.post(agentloop.Input{ID: command, Text: command})
		check(t, err == nil, "%s tried to write: %v", command, err)
	}
}

func TestARepeatedStopIsConfirmedNoSoonerThanTheFirst(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.turn("stubborn")
	c.enter("stubborn")
	notices := make(chan string, 2)
	for range 2 {
		must(t, c.Send(t.Context(), agentloop.Input{Key: c.key, ID: "s", Text: "/stop"}, func(r agentloop.Receipt) { notices <- r.Notice }))
	}
	check(t, len(notices) == 0, "a stop was confirmed while the task ran")
	c.gate <- struct{}{}
	both := <-notices + <-notices
	check(t, strings.Contains(both, "Stopped.") && strings.Contains(both, "already"), "the notices are %q", both)
}
