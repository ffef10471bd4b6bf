//go:build cluster

package agentloop_test

import (
	"errors"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/agentloop/natsbus"
	"github.com/pulsegate/pulsegate/internal/natstest"
	"github.com/pulsegate/pulsegate/internal/pgtest"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/postgres"
)

func cleanUp(code int) { os.Exit(code) }

type backend struct {
	t              testing.TB
	postgres, nats string
}

func newBackend(t testing.TB) backend {
	return backend{t, pgtest.Start(t).Database(t), natstest.Start(t).URL()}
}

func (b backend) open() (session.Store, agentloop.Bus) {
	store, err := postgres.Open(b.t.Context(), b.postgres, time.Minute)
	must(b.t, err)
	bus, err := natsbus.Connect(b.nats, slog.Default())
	must(b.t, err)
	b.t.Cleanup(bus.Close)
	return store, bus
}

// secondNode is drained, so that it only watches and the first runs every turn.
func (b backend) secondNode(cfg agentloop.Config) *agentloop.Loop {
	cfg.Store, cfg.Bus = b.open()
	loop := agentloop.New(cfg)
	loop.Drain()
	b.t.Cleanup(func() {
		loop.Shutdown()
		must(b.t, cfg.Store.Close())
	})
	return loop
}

func TestAStopThatCannotBeStoredStillCrossesNodes(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.say("hang")
	c.until(session.TypeDelta)
	cfg := c.cfg
	store, bus := c.backend.open()
	defer store.Close()
	broken := &faulty{Store: store}
	broken.broken.Store(true)
	cfg.Store, cfg.Bus = broken, bus
	other := agentloop.New(cfg)
	defer other.Shutdown()
	_, err := other.Stop(t.Context(), c.key, "")
	check(t, errors.Is(err, agentloop.ErrUnavailable), "%v", err)
	c.ends(session.StatusStopped)
}

func TestASubAgentThatMovedEndsWithItsParentsNode(t *testing.T) {
	c := start(t, agentloop.Config{}).chat("a")
	c.say("slow spawn_agent")
	child := c.chat("agent:" + c.until(session.TypeTaskStart).Task)
	child.until(session.TypeTurnWait)

	cfg := c.cfg
	cfg.Store, cfg.Bus = c.backend.open()
	defer cfg.Store.Close()
	other := agentloop.New(cfg)
	defer other.Shutdown()
	must(t, other.Decide(t.Context(), child.key, agentloop.Decision{Allow: true}))
	c.enter("slow")

	c.store.broken.Store(true)
	c.Drain()
	c.cfg.Bus.(*natsbus.Bus).Close() // as in a crash, it tells nobody
	c.crash()
	child.ends(session.StatusStopped)
}
