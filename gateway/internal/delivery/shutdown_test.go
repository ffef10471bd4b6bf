package delivery_test

import (
	"context"
	"testing"

	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/internal/chattest"
	"github.com/pulsegate/pulsegate/session"
)

// slowToClose is an app whose connection ends only once closing has returned.
type slowToClose struct {
	*app
	closing func()
}

func (s *slowToClose) Listen(ctx context.Context, inbox channel.Inbox) error {
	defer func() { s.closing() }()
	return s.app.Listen(ctx, inbox)
}

func TestAShutdownLosesNoPostThatTheFeedHasNotSeen(t *testing.T) {
	a, dir := newApp(t), t.TempDir()
	slow := &slowToClose{app: a}
	g := chattest.Start(t, dir, slow)
	slow.closing = func() { g.AwaitStatus("Chats:0") } // so the couriers end before the last bookmark is stored
	g.Report("app:friend", "near")
	a.shows(friend, "near")

	// Another node stores a report, and its signal does not arrive.
	log, err := session.Load(t.Context(), g.Store, g.Hub.Key("app:friend"))
	chattest.Must(t, err)
	change := log.Change()
	change.Add(session.Event{Type: session.TypeReport, Source: session.SourceSchedule, Text: "far"})
	batch, err := change.Batch(g.Store.Lease().Node)
	chattest.Must(t, err)
	chattest.Must(t, g.Store.Append(t.Context(), batch))
	g.Report("app:me", "later")
	a.shows(me, "later") // so the journal has been read past it
	g.Stop()

	chattest.Start(t, dir, a)
	a.shows(friend, "near", "far")
}
