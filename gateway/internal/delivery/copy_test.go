package delivery_test

import (
	"strings"
	"testing"

	"github.com/pulsegate/pulsegate/gateway/internal/chattest"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/archive"
)

func TestAnImportKeepsThePositionOfAChatThatWasOnceDeleted(t *testing.T) {
	a, dir := newApp(t), t.TempDir()
	g := chattest.Start(t, t.TempDir(), a)
	g.Report("app:me", "one")
	a.shows(me, "one")
	chattest.Must(t, g.Loop.Delete(t.Context(), g.Hub.Key("app:me")))
	g.Report("app:me", "two")
	a.shows(me, "one", "two")
	g.AwaitStatus("Chats:0")
	var export strings.Builder
	chattest.Must(t, archive.Export(t.Context(), g.Store, &export))
	g.Stop()

	importInto(t, dir, export.String())
	chattest.Start(t, dir, a).Report("app:me", "three")
	a.shows(me, "one", "two", "three")
}

func TestAForkUnderAChatsNamePostsNoneOfItsHistory(t *testing.T) {
	for _, name := range []string{"a new chat", "a deleted chat", "a chat deleted while no bot ran"} {
		t.Run(name, func(t *testing.T) {
			a, dir := newApp(t), t.TempDir()
			g := chattest.Start(t, dir, a)
			var want []string
			for range 3 {
				g.Report("main", "history")
			}
			if name != "a new chat" {
				g.Report("app:me", "before")
				want = a.shows(me, "before")
			}
			down := name == "a chat deleted while no bot ran"
			if down {
				g.Stop()
				g = chattest.Start(t, dir)
			}
			chattest.Must(t, g.Loop.Delete(t.Context(), g.Hub.Key("app:me")))
			chattest.Must(t, g.Loop.Fork(t.Context(), session.Key{Name: "main"}, 3, "app:me"))
			g.Report("app:me", "after")
			if down {
				g.Stop()
				chattest.Start(t, dir, a)
			}
			a.shows(me, append(want, "after")...)
		})
	}
}
