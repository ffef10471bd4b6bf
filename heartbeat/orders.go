package heartbeat

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/session"
)

const maxOrders = 1000 // that wait for a leader

// order is a change to a heartbeat, which the leader carries out.
type order struct {
	ID    string
	Verb  string
	Agent string
	Put   *storedConfig
}

const (
	verbWake   = "wake"
	verbPause  = "pause"
	verbResume = "resume"
	verbPut    = "put"
)

// Wake has an agent act once, even while it is paused. If a spent budget or
// a missing mission keeps it from acting, the error is a [session.ErrInvalid] that says so.
func (s *Service) Wake(ctx context.Context, agent string) error {
	cfg, err := s.enabledConfig(ctx, agent)
	if err != nil {
		return err
	}
	obstacle := s.obstacle(ctx, cfg)
	// The order is given either way, so that the state shows the obstacle too.
	if err := s.submit(ctx, order{Verb: verbWake, Agent: agent}); err != nil || obstacle.Kind == "" {
		return err
	}
	return fmt.Errorf("%w: the heartbeat of %s cannot act: %s", session.ErrInvalid, agent, obstacle.Detail)
}

// Pause ends an agent's ticks.
func (s *Service) Pause(ctx context.Context, agent string) error {
	if _, err := s.enabledConfig(ctx, agent); err != nil {
		return err
	}
	return s.submit(ctx, order{Verb: verbPause, Agent: agent})
}

// Resume restarts an agent's ticks with its errors cleared.
func (s *Service) Resume(ctx context.Context, agent string) error {
	if _, err := s.enabledConfig(ctx, agent); err != nil {
		return err
	}
	return s.submit(ctx, order{Verb: verbResume, Agent: agent})
}

// Put registers or replaces an agent's heartbeat. It holds until the agent's block in the config changes.
func (s *Service) Put(ctx context.Context, agent string, cfg Config) error {
	if err := s.validate(agent, cfg); err != nil {
		return err
	}
	return s.submit(ctx, order{Verb: verbPut, Agent: agent, Put: &storedConfig{cfg}})
}

func (s *Service) enabledConfig(ctx context.Context, agent string) (Config, error) {
	cfg, ok := s.Heartbeat(ctx, agent)
	switch {
	case !ok:
		return cfg, fmt.Errorf("%w: agent %q has no heartbeat", session.ErrNotFound, agent)
	case !cfg.Enabled:
		return cfg, fmt.Errorf("%w: the heartbeat of %q is disabled", session.ErrInvalid, agent)
	}
	return cfg, nil
}

// submit stores an order, and waits until every node can see its effect. With
// no leader it gives up waiting, and the order holds for the next one.
func (s *Service) submit(ctx context.Context, o order) error {
	o.ID = rand.Text()
	cursor, err := s.host.Store.End(ctx)
	if err != nil {
		return unavailable(err)
	}
	err = session.UpdateRecord(ctx, s.host.Store, registryRecord, func(r *registry) error {
		if len(r.Orders) >= maxOrders {
			return fmt.Errorf("%w: %d changes to heartbeats are already waiting", agentloop.ErrBusy, maxOrders)
		}
		r.Orders = append(r.Orders, o)
		return nil
	})
	switch {
	case errors.Is(err, agentloop.ErrBusy):
		return err
	case err != nil:
		return unavailable(err)
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	for _, err := range s.host.Store.Follow(ctx, cursor, registryChanges) {
		if err != nil {
			continue // Follow tries again, or ends with ctx
		}
		r, err := session.ReadRecord[registry](ctx, s.host.Store, registryRecord)
		if err == nil && !slices.ContainsFunc(r.Orders, func(waiting order) bool { return waiting.ID == o.ID }) {
			break
		}
	}
	return nil
}
