package agentloop_test

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/session"
)

func TestTheFirstAnswerWinsAndNoSlotIsHeldMeanwhile(t *testing.T) {
	w := start(t, agentloop.Config{MaxTurns: 1})
	c, other := w.chat("a"), w.chat("other")
	for allow, want := range map[bool]session.Status{true: session.StatusOK, false: session.StatusDenied} {
		c.say("risky")
		ask := c.until(session.TypeApproval)
		other.turn("hello")
		must(t, c.Decide(t.Context(), c.key, agentloop.Decision{Call: ask.Call, Allow: allow}))
		late := c.Decide(t.Context(), c.key, agentloop.Decision{Call: ask.Call, Allow: !allow})
		check(t, errors.Is(late, session.ErrInvalid) && c.until(session.TypeToolResult).Status == want, "allow %v: %v", allow, late)
		c.ends(session.StatusDone)
	}
}

func TestARepeatedApproveDoesNotAnswerTheNextCall(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	approve := agentloop.Input{ID: "yes", Text: "/approve"}
	for _, want := range []session.Status{session.StatusOK, session.StatusCancelled} {
		c.say("risky")
		c.until(session.TypeApproval)
		_, err := c.post(approve)
		must(t, err)
		if want == session.StatusCancelled {
			c.say("/stop")
		}
		check(t, c.until(session.TypeToolResult).Status == want, "%s", c.log())
		c.until(session.TypeTurnEnd)
	}
}

func TestSilenceIsADenial(t *testing.T) {
	c := start(t, agentloop.Config{ApprovalTimeout: time.Millisecond}).chat("a")
	c.say("risky")
	result := c.until(session.TypeToolResult)
	check(t, result.Status == session.StatusDenied && strings.Contains(result.Output, "nobody answered"), "%s", result.JSON)
}

func TestAnApproveThatWasNotStoredCanBeSentAgain(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.say("risky")
	c.until(session.TypeApproval)
	c.store.blip.Store(true)
	approve := agentloop.Input{ID: "yes", Text: "/approve"}
	_, err := c.post(approve)
	check(t, errors.Is(err, agentloop.ErrUnavailable), "%v", err)
	_, err = c.post(approve)
	check(t, err == nil && c.until(session.TypeToolResult).Status == session.StatusOK, "%v", err)
}

func TestAToolThatGivesUpOnAnApprovalWaitsForASlot(t *testing.T) {
	w := start(t, agentloop.Config{MaxTurns: 1})
	c, hog := w.chat("a"), w.chat("hog")
	c.say("hasty")
	c.until(session.TypeApproval)
	c.enter("hasty")
	hog.say("hang")
	hog.enter("model")
	c.gate <- struct{}{}
	hog.say("/stop")
	c.ends(session.StatusDone)
	check(t, w.peak.Load() == 1, "%d requests at once", w.peak.Load())
}

func TestApprovingFromAnotherSessionUsesUpNoIDOfThisOne(t *testing.T) {
	w := start(t, agentloop.Config{})
	c := w.chat("b")
	c.say("risky")
	c.until(session.TypeApproval)
	_, err := w.chat("a").post(agentloop.Input{ID: "5", Text: "/approve b"})
	must(t, err)
	c.ends(session.StatusDone)
	receipt, err := c.post(agentloop.Input{ID: "5", Text: "hello"})
	check(t, err == nil && !receipt.Duplicate, "%+v, %v", receipt, err)
}

func (c *chat) decide(d agentloop.Decision) {
	c.t.Helper()
	must(c.t, c.Decide(c.t.Context(), c.key, d))
}

func (c *chat) result(status session.Status, output string) {
	c.t.Helper()
	got := c.until(session.TypeToolResult)
	check(c.t, got.Status == status && strings.Contains(got.Output, output), "got %s; want %s with %q", got.JSON, status, output)
}

func TestAWaitOutlastsACrashAndAShutdown(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.say("risky")
	ask := c.until(session.TypeApproval)
	c.crash()
	c.close()
	c.open()
	c = c.chat("a")
	c.decide(agentloop.Decision{Call: ask.Call, Allow: true})
	c.ends(session.StatusDone)
	want := "message turn_start assistant approval turn_wait decision turn_resume tool_result assistant turn_end"
	check(t, c.log() == want && c.requests.Load() == 2, "%d requests in %s", c.requests.Load(), c.log())
}

func TestAnAnswerDuringAShutdownIsActedOnAfterIt(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.say("risky")
	c.until(session.TypeApproval)
	c.Drain()
	c.notice("/approve", "Approved.")
	c.close()
	c.open()
	c.chat("a").result(session.StatusOK, "ran")
}

func TestACallWithSeveralQuestionsKeepsEachAnswer(t *testing.T) {
	c := start(t, agentloop.Config{CacheBytes: 1}).chat("a")
	c.say("hops")
	first := c.until(session.TypeApproval)
	c.notice("/approve always", "Approved.")
	second := c.until(session.TypeApproval)
	check(t, first.Host == "a.example" && second.Host == "b.example", "asked for %s, then %s", first.Host, second.Host)
	late := c.Decide(t.Context(), c.key, agentloop.Decision{Call: first.Call, Seq: first.Seq, Allow: true})
	check(t, errors.Is(late, session.ErrInvalid), "a second answer to the first question: %v", late)
	c.notice("/approve once", "Approved.")
	c.result(session.StatusOK, "always:true,false")
}

func TestOnlyAHostCanBeAllowedAlways(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.say("risky")
	c.until(session.TypeApproval)
	_, err := c.post(agentloop.Input{Text: "/approve always"})
	check(t, errors.Is(err, session.ErrInvalid) && len(c.state().Waits) == 1, "%v", err)
}

func TestARequestTakesAnOutputAndNoApproval(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.say("orders")
	request := c.until(session.TypeRequest)
	c.notice("/approve", "Nothing waits")
	c.decide(agentloop.Decision{Call: request.Call, Output: new("one teapot")})
	c.result(session.StatusOK, "one teapot")
}

func TestAStopEndsAWait(t *testing.T) {
	for _, tool := range []string{"risky", "dial"} {
		c := start(t, agentloop.Config{}).chat("a")
		c.say(tool)
		c.until(session.TypeApproval)
		c.notice("/stop", "Stopped.")
		c.result(session.StatusCancelled, "")
		c.ends(session.StatusStopped)
		check(t, len(c.state().Waits) == 0, "%s still waits: %s", tool, c.log())
	}
}

func TestRunningWorkAwaitsItsAnswerWithoutASlot(t *testing.T) {
	w := start(t, agentloop.Config{MaxTurns: 1})
	c := w.chat("a")
	c.say("dial")
	ask := c.until(session.TypeApproval)
	w.chat("other").turn("hello")
	c.decide(agentloop.Decision{Seq: ask.Seq, Allow: true, Always: true})
	c.result(session.StatusOK, "always:true")
}

func TestATaskCanAskAfterItsTurnHasEnded(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.turn("dialling")
	gatewaytest.Eventually(t, "the task asks", func() bool { return len(c.state().Waits) == 1 })
	c.notice("/approve", "Approved.")
	c.ends(session.StatusDone)
	c.modelSaw("always:false", 1)
}

func TestTheWaitOfLostWorkEndsWithIt(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.say("dial")
	c.until(session.TypeApproval)
	c.crash()
	c = c.chat("a")
	check(t, c.until(session.TypeDecision).Status == session.StatusCancelled, "%s", c.log())
	c.result(session.StatusInterrupted, "unknown")
}

func TestAToolThatWaitsForNothingWedgesNothing(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.say("mute")
	check(t, strings.Contains(c.ends(session.StatusError).Error, "asked nothing"), "no cause")
	c.turn("hello")
}

func TestASubAgentThatWaitsEndsWithItsParentsNode(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.say("risky spawn_agent")
	name := "agent:" + c.until(session.TypeTaskStart).Task
	c.until(session.TypeReport)
	c.crash()
	child := c.chat(name)
	child.ends(session.StatusInterrupted)
	check(t, !child.state().Busy() && len(child.state().Waits) == 0, "%s", child.log())
}

func TestWaitingTurnsCostNoGoroutine(t *testing.T) { waitingTurns(t, 300) }

func BenchmarkWaitingTurns(b *testing.B) {
	for b.Loop() {
		b.ReportMetric(float64(waitingTurns(b, 100_000)), "goroutines")
	}
}

// waitingTurns brings n turns to an approval, and returns how many goroutines that has added.
func waitingTurns(t testing.TB, n int) (added int) {
	w := start(t, agentloop.Config{Sweep: time.Second, ApprovalTimeout: time.Hour, MaxTurns: 64})
	before := runtime.NumGoroutine()
	var senders errgroup.Group
	senders.SetLimit(64)
	errAsked := errors.New("asked")
	for i := range n {
		senders.Go(func() error {
			_, err := w.Ask(t.Context(), agentloop.Input{Key: session.Key{Name: fmt.Sprint(i)}, Text: "risky"}, func(e *session.Event) error {
				if e.Type == session.TypeTurnWait {
					return errAsked
				}
				return nil
			})
			if !errors.Is(err, errAsked) {
				return fmt.Errorf("turn %d did not wait: %w", i, err)
			}
			return nil
		})
	}
	must(t, senders.Wait())
	const storesOwn = 20 // its pool of connections grows with use
	gatewaytest.Eventually(t, "the turns' goroutines are gone", func() bool {
		added = runtime.NumGoroutine() - before
		return w.Turns() == 0 && added < storesOwn
	})
	last := w.chat(fmt.Sprint(n - 1))
	last.notice("/approve", "Approved.")
	last.ends(session.StatusDone)
	return added
}

func TestADenialHoldsThoughTheToolWouldNoLongerAsk(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.say("slow")
	c.until(session.TypeApproval)
	c.trusting.Store(true)
	c.notice("/deny", "Denied.")
	c.result(session.StatusDenied, "not approved")
}

func TestAnAnswerThatComesWhileASiblingRunsIsNotAskedForAgain(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.say("pair")
	c.until(session.TypeTurnWait)
	c.decide(agentloop.Decision{Call: "A", Allow: true})
	c.enter("slow")
	c.decide(agentloop.Decision{Call: "B", Allow: true})
	c.gate <- struct{}{}
	c.enter("slow")
	c.gate <- struct{}{}
	c.ends(session.StatusDone)
	check(t, strings.Count(c.log(), "approval") == 2, "%s", c.log())
}

func TestAStopOfAWaitingTurnOutlastsAFailedWrite(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.say("risky")
	c.until(session.TypeTurnWait)
	gatewaytest.Eventually(t, "the run is over", func() bool { return c.Turns() == 0 })
	c.store.blip.Store(true)
	_, err := c.Stop(t.Context(), c.key, "")
	check(t, errors.Is(err, agentloop.ErrUnavailable), "%v", err)
	c.ends(session.StatusStopped)
}
