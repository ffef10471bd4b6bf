package client_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/pulsegate/pulsegate/gateway/client"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

var askingTools = []tools.Tool{
	tools.New("reach", "Reaches two hosts at once.", func(ctx context.Context, call tools.Call, _ struct{}) (string, error) {
		var a, b tools.Answer
		var denied error
		var both errgroup.Group
		both.Go(func() (err error) { a, err = call.Host.Await(ctx, tools.Question{Host: "a.example"}); return err })
		b, denied = call.Host.Await(ctx, tools.Question{Host: "b.example"})
		err := both.Wait()
		return fmt.Sprint("a always ", a.Always, ", b always ", b.Always, ", b denied ", denied != nil), err
	}),
	tools.New("question", "Asks the client.", func(ctx context.Context, call tools.Call, _ struct{}) (string, error) {
		answer, err := call.Host.Ask(ctx, tools.Question{Output: true})
		return answer.Output, err
	}),
}

func send(t *testing.T, s *client.Session, text string) {
	t.Helper()
	_, err := s.Send(client.Message{Text: text})
	must(t, err)
}

func TestEachApprovalOfACallGetsItsOwnAnswer(t *testing.T) {
	s := newWorld(t).open(client.Options{})
	verdicts := map[string]client.Verdict{"a.example": client.Always, "b.example": client.Deny}
	var waits client.Waits
	ask(t, s, `@call[{"name":"reach","args":{}}]`, "a always true, b always false, b denied true", func(f *client.Frame, _ session.Answer) {
		if waits.Apply(f); f.Type == session.TypeApproval && len(waits) == 2 {
			must(t, s.Decide(waits[1], verdicts[waits[1].Host])) // the newer one first
			must(t, s.Decide(waits[0], verdicts[waits[0].Host]))
		}
	})
	if len(waits) > 0 {
		t.Errorf("%s still waits", waits[0].JSON)
	}
}

func TestAWaitIsAnsweredAfterARestartAndFromBeforeTheHistory(t *testing.T) {
	w := newWorld(t)
	first := w.open(client.Options{})
	send(t, first, `@call[{"name":"question","args":{}}]`)
	until(t, first, session.TypeTurnWait)
	first.Close()
	w.stop()
	w.start()

	s := w.open(client.Options{Waits: true, History: 1})
	request := until(t, s, session.TypeRequest)
	must(t, s.Answer(&request.Event, "blue"))
	if result := until(t, s, session.TypeToolResult); result.Output != "blue" {
		t.Errorf("the result is %s", result.JSON)
	}
	if _, refused := errors.AsType[*client.Error](w.Answer(t.Context(), "main", &request.Event, "red")); !refused {
		t.Error("a second answer was not refused")
	}
}

func TestEditingASession(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	s := w.open(client.Options{})
	send(t, s, `@call[{"name":"background_run","args":{"command":"sleep 100"}}]`)
	must(t, w.Decide(ctx, "main", &until(t, s, session.TypeApproval).Event, client.Once))
	task := until(t, s, session.TypeTaskStart).Task
	end := until(t, s, session.TypeTurnEnd).Seq

	stops := []func() error{func() error { return w.StopTurn(ctx, "main") }, func() error { _, err := s.StopTurn(); return err }}
	for _, stop := range stops {
		send(t, s, "@hang[]")
		until(t, s, session.TypeDelta)
		receipt, err := w.Post(ctx, "main", client.Message{Text: "never mind"})
		must(t, errors.Join(err, w.Withdraw(ctx, "main", receipt.Seq), stop()))
		until(t, s, session.TypeWithdrawn)
		if f := until(t, s, session.TypeStop); !f.KeepTasks {
			t.Errorf("the stop is %s", f.JSON)
		}
		until(t, s, session.TypeTurnEnd)
	}
	must(t, w.CancelTask(ctx, "main", task))

	if info, err := w.Rename(ctx, "main", "Notes"); err != nil || info.Title != "Notes" {
		t.Errorf("renamed: %+v, %v", info, err)
	}
	if info, err := w.Fork(ctx, "main", end, "copy"); err != nil || info.Parent != "main" || info.Kind != session.KindChat {
		t.Errorf("forked: %+v, %v", info, err)
	}
}
