package agentloop_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/session"
)

func TestATitleLastsAndCreatesItsSession(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	must(t, c.Rename(t.Context(), c.key, " Tea\nnotes "))
	c.turn("hello")
	for _, title := range []string{" ", strings.Repeat("é", 201)} {
		err := c.Rename(t.Context(), c.key, title)
		check(t, errors.Is(err, session.ErrInvalid), "the title %q: %v", title, err)
	}
	c.crash()
	check(t, c.state().Title == "Tea notes", "the title is %q", c.state().Title)
}

func TestRetryShowsTheQuestionOnceAndKeepsTheCalls(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.notice("/retry", "no question")
	c.say("plums gated")
	c.enter("gated")
	c.notice("/retry", "/stop it first")
	c.gate <- struct{}{}
	c.ends(session.StatusDone)
	for range 2 {
		c.notice("/retry", "again")
		c.ends(session.StatusDone)
		c.modelSaw("plums", 1)
		c.modelSaw("passed", 1) // the call's result, and not the answer that repeated it
	}
}

func TestRetryTakesBackAStoppedAnswer(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.say("hang")
	c.enter("model")
	c.say("/stop")
	c.say("/retry")
	c.enter("model")
	check(t, len(c.last.Load().Messages) == 1, "the model saw:\n%s", c.sent())
}

func TestRetryFindsAQuestionThatWasSummarised(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.turn("plums please")
	c.say("/compact")
	c.ends(session.StatusDone)
	c.say("/retry")
	c.ends(session.StatusDone)
	c.modelSaw("plums please", 1)
}

func TestAWithdrawnMessageNeverRuns(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	taken := c.say("hang").Seq
	c.enter("model")
	held := c.say("plums").Seq
	answers := make(chan session.Answer, 1)
	go func() {
		answer, _ := c.Ask(t.Context(), agentloop.Input{Key: c.key, Text: "pears"}, nil)
		answers <- answer
	}()
	for c.until(session.TypeMessage).Text != "pears" {
		continue
	}
	c.notice("/withdraw", "pears")
	check(t, (<-answers).Status == session.StatusCancelled, "the sender was not told")
	c.say("/stop")
	must(t, c.Withdraw(t.Context(), c.key, held))
	for _, seq := range []int64{taken, held, 999} {
		err := c.Withdraw(t.Context(), c.key, seq)
		check(t, errors.Is(err, session.ErrNotFound), "withdrawing %d: %v", seq, err)
	}
	c.ends(session.StatusStopped)
	c.turn("hello")
	c.modelSaw("plums", 0)
	c.modelSaw("pears", 0)
}

func TestOneTaskCanBeCancelled(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	for range 3 {
		c.turn("task")
	}
	tasks := c.state().Tasks
	must(t, c.CancelTask(t.Context(), c.key, tasks[0].ID))
	err := c.CancelTask(t.Context(), c.key, tasks[0].ID)
	check(t, errors.Is(err, session.ErrNotFound), "cancelling it again: %v", err)
	c.notice("/tasks cancel "+tasks[1].ID, "being ended")
	c.until(session.TypeTaskEnd)
	c.until(session.TypeTaskEnd)
	c.turn("hello")
	c.modelSaw("No result will come", 2)
	check(t, len(c.state().Tasks) == 1, "%d tasks run", len(c.state().Tasks))
}

func TestAForkFromAnyPointRunsNothingAndGoesOn(t *testing.T) {
	w := start(t, agentloop.Config{})
	c := w.chat("a")
	c.turn("task")
	c.say("risky")
	c.until(session.TypeApproval)
	c.say("waiting")
	requests := w.requests.Load()
	for at := range c.state().Seq {
		fork := w.chat("fork" + strings.Repeat("+", int(at)))
		must(t, c.Fork(t.Context(), c.key, at+1, fork.key.Name))
		fork.until(session.TypeFork)
		s := fork.state()
		check(t, !s.Busy() && len(s.Waits) == 0 && w.requests.Load() == requests, "the fork at %d has work: %s", at+1, fork.log())
		check(t, s.Parent == "a" && s.Kind == session.KindChat && s.Title == "task", "the fork's head is %+v", s.Head)
		fork.turn("hello")
		requests++
		c.modelSaw("task\n", 1)
	}
	check(t, len(c.state().Tasks) == 1 && len(c.state().Waits) == 1, "the original has changed: %s", c.log())
	must(t, c.Delete(t.Context(), c.key))
	check(t, w.chat("fork").log() != "", "the fork went with its original")
}

func TestAForkIsWholeOrAbsent(t *testing.T) {
	w := start(t, agentloop.Config{})
	c, fork := w.chat("a"), session.Key{Name: "b"}
	for range 30 { // enough for several writes
		c.turn(strings.Repeat("filler ", 15_000))
		c.say("/new")
	}
	end := c.state().Seq
	c.store.during.Store(new(func() { c.store.blip.Store(true) }))
	err := c.Fork(t.Context(), c.key, end, fork.Name)
	head, _ := session.HeadOf(t.Context(), c.store, fork)
	check(t, errors.Is(err, agentloop.ErrUnavailable) && head.Seq == 0, "a failed fork left %d events: %v", head.Seq, err)

	c.store.during.Store(new(func() { _, err = c.Post(t.Context(), agentloop.Input{Key: fork, Text: "too soon"}) }))
	must(t, c.Fork(t.Context(), c.key, end, fork.Name))
	check(t, errors.Is(err, agentloop.ErrBusy), "a message to half a fork: %v", err)
	c.crash()
	check(t, c.chat("b").log() == c.log()+" fork", "the fork differs")
	for at, want := range map[int64]error{0: session.ErrInvalid, end + 1: session.ErrInvalid, 1: session.ErrConflict} {
		err := c.Fork(t.Context(), c.key, at, fork.Name)
		check(t, errors.Is(err, want), "a fork at %d: %v", at, err)
	}
}

func TestARetriedBeatReportsAgain(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("beats")
	c.beat("plums", 0)
	c.ends(session.StatusDone)
	c.say("/retry")
	c.ends(session.StatusDone)
	check(t, c.chat("main").log() == "report report", "%s", c.chat("main").log())
}

func TestRenamesAndForksCountAsInput(t *testing.T) {
	c := start(t, agentloop.Config{Admit: func(string) error { return agentloop.ErrBusy }}).chat("a")
	for _, err := range []error{c.Rename(t.Context(), c.key, "Tea"), c.Fork(t.Context(), c.key, 1, "b")} {
		check(t, errors.Is(err, agentloop.ErrBusy), "past the limit: %v", err)
	}
}
