package delivery_test

import (
	"strings"
	"testing"

	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/internal/chattest"
	"github.com/pulsegate/pulsegate/session"
)

// awaitPost waits for a post that holds a text.
func (a *app) awaitPost(chat channel.Chat, text string) channel.Post {
	a.t.Helper()
	find := func() (found channel.Post) {
		for _, p := range a.postsIn(chat) {
			if strings.Contains(p.Text.String(), text) {
				found = p
			}
		}
		return found
	}
	return chattest.Await(a.t, find, func(p channel.Post) bool { return p.Text != nil })
}

func (a *app) press(chat channel.Chat, p channel.Post, label string) {
	a.t.Helper()
	for _, button := range p.Buttons {
		if button.Label == label {
			a.receive(channel.Message{Chat: chat, Sender: chat.ID, Button: button.Value})
			return
		}
	}
	a.t.Fatalf("%q has no button %q: %v", p.Text, label, p.Buttons)
}

func TestATasksHostsAreAnsweredOneByOneAfterItsTurn(t *testing.T) {
	a := newApp(t)
	g := chattest.Start(t, t.TempDir(), a)
	a.write(me, "crawl")
	a.awaitPost(me, "result: ")
	a.awaitPost(me, "Allow crawl to reach a.example?")
	a.press(me, a.awaitPost(me, "Allow crawl to reach b.example?"), "Always")
	a.awaitPost(me, "Approved always.")
	if answered, open := a.awaitPost(me, "reach b.example"), a.awaitPost(me, "reach a.example"); len(answered.Buttons) != 0 || len(open.Buttons) != 3 {
		t.Errorf("the answered one has the buttons %v, and the open one %v", answered.Buttons, open.Buttons)
	}
	a.write(me, "/stop")
	a.awaitPost(me, "The approval for a.example was cancelled.")
	for e, err := range session.Events(t.Context(), g.Store, g.Hub.Key("app:me"), 0, 100) {
		if chattest.Must(t, err); e.Type == session.TypeDecision && e.Always != (e.Host == "b.example") {
			t.Errorf("stored %s", e.JSON)
		}
	}
}

func TestAButtonWorksAfterARestart(t *testing.T) {
	a, dir := newApp(t), t.TempDir()
	g := chattest.Start(t, dir, a)
	a.write(me, "deploy")
	question := a.awaitPost(me, "Allow deploy?")
	g.Stop()
	g = chattest.Start(t, dir, a)
	a.press(me, question, "Approve")
	a.awaitPost(me, "result: deployed")
	chattest.Must(t, g.Loop.Notice(t.Context(), g.Hub.Key("app:me"), "An image was dropped."))
	a.shows(me, "Allow deploy?", "", "", "An image was dropped.")
}

func TestRemovingAPersonEndsTheirWork(t *testing.T) {
	a, guest := newApp(t), channel.Chat{ID: "guest"}
	g := chattest.Start(t, t.TempDir(), a)
	a.write(me, "/admit app:guest")
	a.write(guest, "crawl")
	a.awaitPost(guest, "result: ")
	a.write(guest, "deploy")
	a.awaitPost(guest, "Allow deploy?")
	a.write(me, "/remove app:guest")
	chattest.Await(t, func() *session.State {
		state, err := g.Loop.State(t.Context(), g.Hub.Key("app:guest"))
		chattest.Must(t, err)
		return state
	}, func(s *session.State) bool { return !s.Running && len(s.Tasks)+len(s.Waits) == 0 })
}
