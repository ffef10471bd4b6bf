//go:build !cluster

package agentloop_test

import (
	"context"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/sqlite"
)

func cleanUp(code int) { os.Exit(code) }

type backend struct {
	t   testing.TB
	dir string
}

func newBackend(t testing.TB) backend { return backend{t, t.TempDir()} }

func (b backend) open() (session.Store, agentloop.Bus) {
	store, err := sqlite.Open(b.t.Context(), b.dir)
	must(b.t, err)
	return store, nil
}

func (backend) secondNode(agentloop.Config) *agentloop.Loop { return nil }

func TestAToolThatNeverReturnsIsLeftBehindAndReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := start(t, agentloop.Config{Sweep: time.Hour}).chat("a")
		c.turn("stubborn")
		c.notice("/stop", "may still be running")
		check(t, c.until(session.TypeTaskEnd).Status == session.StatusAbandoned, "%s", c.log())
	})
}

func TestAShutdownGivesUpOnAnEndThatCannotBeStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := start(t, agentloop.Config{Sweep: time.Hour}).chat("a")
		c.say("hang")
		synctest.Wait()
		c.store.broken.Store(true)
		now, cancel := context.WithCancel(t.Context())
		cancel()
		c.EndTurns(now)
		c.store.broken.Store(false)
		synctest.Wait()
		check(t, c.log() == "message turn_start", "the turn was tried again: %s", c.log())
	})
}
