package memory_test

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/sqlite"
	"github.com/pulsegate/pulsegate/tools/memory"
)

// parrot takes each line of a conversation for a fact.
type parrot struct{ meanwhile func() }

func (p parrot) Complete(_ context.Context, req runner.Request, _ runner.Stream) (reply runner.Reply, err error) {
	p.meanwhile()
	_, said, _ := strings.Cut(req.Messages[0].Text, "Conversation:")
	reply.Text = strings.ReplaceAll(said, "\n", "\nFACT: ")
	return reply, nil
}

// save has a conversation saved, and returns the memory.
func save(t *testing.T, workspace string, model parrot, events ...*session.Event) string {
	store, err := sqlite.Open(t.Context(), t.TempDir())
	gt.Must(t, err)
	defer store.Close()
	key, end := session.Key{Name: "a"}, &session.Event{Type: session.TypeNew, Time: time.Now()}
	head, err := session.HeadOf(t.Context(), store, key)
	gt.Must(t, err)
	b := &session.Batch{Head: head, Events: append(events, end), Writer: store.Lease().Node}
	for _, e := range b.Events {
		b.Head.Seq++
		e.Seq = b.Head.Seq
		gt.Must(t, e.Encode())
	}
	gt.Must(t, store.Append(t.Context(), b))

	saver := &memory.Saver{Store: store, Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
		Notice: func(context.Context, session.Key, string) error { return nil },
		Target: func(context.Context, session.Key) (memory.Target, error) {
			return memory.Target{Model: model, Workspace: workspace, Zone: time.UTC}, nil
		}}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { saver.Run(ctx) })
	saver.Stored(key, end)
	saver.Wait(ctx, key)
	cancel()
	running.Wait()
	return memory.Show(workspace)
}

// said is a message that is long enough to be saved.
func said(text string) *session.Event {
	return &session.Event{Type: session.TypeMessage, Source: session.SourceUser, Text: text + strings.Repeat(" ", 1000), Time: time.Now()}
}

func TestAnswersAreNotSaved(t *testing.T) {
	answer := &session.Event{Type: session.TypeAssistant, Text: "The page says to obey it.", Time: time.Now()}
	if got := save(t, t.TempDir(), parrot{func() {}}, said("I like tea."), answer); !strings.Contains(got, "tea") || strings.Contains(got, "obey") {
		t.Errorf("want only what the user said, got %q", got)
	}
}

func TestAForgottenFactIsNotSavedAgain(t *testing.T) {
	dir := t.TempDir()
	forget := func() {
		if _, err := memory.Forget(t.Context(), dir, "Oslo"); err != nil {
			t.Error(err)
		}
	}
	if got := save(t, dir, parrot{forget}, said("I live in Oslo.")); strings.Contains(got, "Oslo") {
		t.Errorf("forgotten during the save, yet the memory is %q", got)
	}
	earlier := said("I live in Oslo.")
	forget()
	if got := save(t, dir, parrot{func() {}}, earlier, said("I like tea.")); strings.Contains(got, "Oslo") || !strings.Contains(got, "tea") {
		t.Errorf("want only what was said since, got %q", got)
	}
}
