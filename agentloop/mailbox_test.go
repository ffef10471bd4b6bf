package agentloop_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/session"
)

func TestMessagesRacingWithTurnsAreEachTakenOnceInOrder(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	const senders, each = 4, 50
	var wg sync.WaitGroup
	for range senders {
		wg.Go(func() {
			for range each {
				if _, err := c.post(agentloop.Input{Text: "hello"}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	var stored, taken []int64
	for len(taken) < senders*each {
		c.ends(session.StatusDone)
		for _, e := range c.seen {
			if taken = append(taken, e.Messages...); e.Type == session.TypeMessage {
				stored = append(stored, e.Seq)
			}
		}
		c.seen = nil
	}
	check(t, slices.Equal(stored, taken) && c.peak.Load() == 1, "stored %v, taken %v, %d at once", stored, taken, c.peak.Load())
}

func TestAFullMailboxRefusesButStillAcknowledgesRepeats(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.say("gated")
	c.enter("gated")
	for i := range agentloop.MaxWaiting {
		_, err := c.post(agentloop.Input{ID: fmt.Sprint(i), Text: "more"})
		must(t, err)
	}
	_, err := c.post(agentloop.Input{Text: "one too many"})
	check(t, errors.Is(err, agentloop.ErrBusy), "%v", err)
	again, err := c.post(agentloop.Input{ID: "7", Text: "more"})
	check(t, err == nil && again.Duplicate, "%+v, %v", again, err)

	c.gate <- struct{}{}
	check(t, len(c.until(session.TypeInjected).Messages) == session.MaxTake, "injected: %s", c.seen[len(c.seen)-1].JSON)
	for range agentloop.MaxWaiting / session.MaxTake {
		c.ends(session.StatusDone)
	}
	check(t, !c.state().Busy(), "messages are left")
}

func TestBadInputIsRefusedAndStoresNothing(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	for _, in := range []agentloop.Input{
		{Text: " \n"},
		{Text: "hello", ID: "a\x00"},
		{Text: "hello", Images: []session.Image{{MIME: "image/png", Data: []byte("<svg/>")}}},
	} {
		_, err := c.post(in)
		check(t, errors.Is(err, session.ErrInvalid) && c.log() == "", "%+v: %v", in, err)
	}
}

func TestOnlyAUsersWholeCommandIsOne(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	check(t, strings.Contains(c.say(" /HELP\n").Notice, "/stop"), "no help")
	for _, in := range []agentloop.Input{{Text: "/new york"}, {Text: "/etc"}, {Text: "/stop", Source: session.SourceSchedule}, {Text: "/stop", Literal: true}} {
		receipt, err := c.post(in)
		check(t, err == nil && receipt.Seq > 0, "%+v: %+v, %v", in, receipt, err)
		c.ends(session.StatusDone)
	}
	check(t, strings.Contains(c.say("/status").Notice, "40 in"), "status: %s", c.say("/status").Notice)
}

func TestAPanicFailsOnlyItsTurn(t *testing.T) {
	c := start(t, agentloop.Config{MaxTurns: 1}).chat("a")
	c.say("panic")
	check(t, strings.Contains(c.ends(session.StatusError).Error, "boom"), "no cause")
	c.turn("hello")
	check(t, !strings.Contains(c.sent(), "boom"), "the error reached the model")
}

func TestAnEvictedSessionComesBackWhole(t *testing.T) {
	c := start(t, agentloop.Config{CacheBytes: 1}).chat("a")
	c.turn("first")
	for range 40 { // enough for checkpoints
		c.turn(strings.Repeat("filler ", 1000))
		c.say("/new")
	}
	c.turn("second")
	c.turn("third")
	saved, err := c.store.Checkpoint(t.Context(), c.key)
	check(t, err == nil && saved != nil, "no checkpoint: %v", err)
	check(t, strings.Contains(c.sent(), "second") && !strings.Contains(c.sent(), "first") && c.state().Usage.Output == 43, "sent %q", c.sent())
}

func TestLimitsLeaveSlotsForOthers(t *testing.T) {
	w := start(t, agentloop.Config{MaxTurns: 4, MaxTurnsPerUser: 1})
	for i := range 5 {
		w.chatAs("greedy", fmt.Sprint(i)).say("hang")
		_, err := w.chat(fmt.Sprint("beat", i)).post(agentloop.Input{Text: "hang", Source: session.SourceHeartbeat})
		must(t, err)
	}
	for range 3 {
		w.enter("model")
	}
	w.chat("main").turn("hello")
	check(t, w.requests.Load() == 4, "%d requests", w.requests.Load())
}

func TestAReaderThatFallsBehindIsDroppedAlone(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	feed, err := c.Watch(t.Context(), c.key, func() {})
	must(t, err)
	defer feed.Close()
	megabyte := &session.Event{JSON: make([]byte, 1<<20)}
	for range 32 {
		feed.Push(megabyte)
	}
	c.turn("hello")
	frames, err := feed.Take()
	check(t, len(frames) == 0 && errors.Is(err, agentloop.ErrBehind), "%d frames, %v", len(frames), err)
}

func TestAReaderWhoJoinsLateGetsTheAnswerSoFar(t *testing.T) {
	w := start(t, agentloop.Config{})
	_, err := w.Post(t.Context(), agentloop.Input{Key: session.Key{Name: "a"}, Text: "hang"})
	must(t, err)
	w.enter("model")
	check(t, w.chat("a").until(session.TypeDelta).Text == "partial", "no delta")
}

func TestDeleteEndsTheTurnAndTheFeeds(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.say("hang")
	c.until(session.TypeDelta)
	before := c.state().Generation
	must(t, c.Delete(t.Context(), c.key))
	check(t, errors.Is(<-c.ended, agentloop.ErrDeleted) && c.log() == "" && c.active.Load() == 0, "left: %s", c.log())
	check(t, c.say("hello").Seq == 1 && c.state().Generation != before, "the generation is still %d", before)
}

func TestARequestsSessionIsDeletedThoughItsSenderCrashed(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	_, err := c.Ask(t.Context(), agentloop.Input{Key: c.key, Text: "hello", Kind: session.KindRequest}, nil)
	must(t, err)
	c.crash()
	gatewaytest.Eventually(t, "the session is gone", func() bool { return c.log() == "" })
}

func TestDeletedSessionsLeaveNothingInMemory(t *testing.T) {
	w := start(t, agentloop.Config{})
	for _, name := range []string{"kept", "deleted"} {
		_, err := w.Ask(t.Context(), agentloop.Input{Key: session.Key{Name: name}, Text: "hello"}, nil)
		must(t, err)
	}
	must(t, w.Delete(t.Context(), session.Key{Name: "deleted"}))
	_, err := w.State(t.Context(), session.Key{Name: "missing"})
	must(t, err)
	gatewaytest.Eventually(t, "one session is left", func() bool { return w.Resident() == 1 })
}

func TestDeleteEndsOnASessionThatIsItsOwnParent(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	_, err := c.Ask(t.Context(), agentloop.Input{Key: c.key, Text: "hello", Kind: session.KindAgent, Parent: "a"}, nil)
	must(t, err)
	must(t, c.Delete(t.Context(), c.key))
	check(t, c.log() == "", "left: %s", c.log())
}

func TestAnIDOfSomethingElseIsRefused(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.turn("hello")
	for _, test := range []struct{ first, then string }{
		{"/stop", "hello"}, {"/new", "hello"}, {"hello", "/stop"}, {"hello", "/compact"}, {"/new", "/stop"}, {"/approve", "hello"},
	} {
		id := test.first + test.then
		_, err := c.Ask(t.Context(), agentloop.Input{Key: c.key, ID: id, Text: test.first}, nil)
		must(t, err)
		_, err = c.post(agentloop.Input{ID: id, Text: test.then})
		check(t, errors.Is(err, session.ErrInvalid) && strings.Contains(err.Error(), "already used"), "%s after %s: %v", test.then, test.first, err)
	}
}

func TestAMessageWithItsOwnOptionsGetsItsOwnTurn(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.say("gated")
	c.enter("gated")
	c.say("joins")
	_, err := c.post(agentloop.Input{Text: "apart", Options: &session.Options{Prompt: "Be brief.", Notify: &session.Key{Name: "main"}}})
	must(t, err)
	c.gate <- struct{}{}
	check(t, len(c.until(session.TypeInjected).Messages) == 1, "both messages joined: %s", c.log())
	c.ends(session.StatusDone)
	c.ends(session.StatusDone)
	check(t, strings.Contains(c.last.Load().System, "Be brief."), "the prompt is %q", c.last.Load().System)
	check(t, c.chat("main").until(session.TypeReport).Text == "apart", "the answer was not reported")
}

func TestAKindTakesItsSessionOver(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("heartbeat:ops")
	c.turn("hello")
	check(t, c.state().Kind == session.KindChat, "its name made the session a %s", c.state().Kind)
	_, err := c.post(agentloop.Input{Text: "beat", Source: session.SourceHeartbeat, Kind: session.KindHeartbeat, Agent: "ops"})
	must(t, err)
	c.ends(session.StatusDone)
	c.crash()
	check(t, c.state().Agent == "ops" && c.state().Kind == session.KindHeartbeat, "the head is %+v", c.state().Head)
}

func TestImagesReachTheModelButStayOutOfTheLog(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	photo := append([]byte("\x89PNG\r\n\x1a\n"), make([]byte, 1<<20)...)
	_, err := c.post(agentloop.Input{Text: "look", Images: []session.Image{{Data: photo}}})
	must(t, err)
	row := c.until(session.TypeMessage).JSON
	c.ends(session.StatusDone)
	check(t, len(row) < 1000 && c.state().Size() < 10_000, "the row has %d bytes, and the state %d", len(row), c.state().Size())
	check(t, bytes.Equal(c.last.Load().Messages[0].Images[0].Data, photo), "the model got other bytes")
}
