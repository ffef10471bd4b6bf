package heartbeat

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/pulsegate/pulsegate/session"
)

// block is a heartbeat of the config. Only its digest is ever stored, since a check may hold a secret.
type block struct {
	Config
	digest string
}

func newBlock(h Config) block {
	data, _ := json.Marshal(h) // it holds only numbers and text
	return block{h, fmt.Sprintf("%x", sha256.Sum256(data))}
}

// entry is a heartbeat in force. It lasts until the agent's block in the config changes.
type entry struct {
	Block string  // the digest of that block; "" if there is none
	Put   *Config // overrides the block
	State State

	settings Config
}

// entries are keyed by agent. They are replaced, never changed, so readers need no lock.
type entries map[string]entry

// settle returns what the config makes of earlier entries. s.mu is held.
func (s *Service) settle(earlier entries) entries {
	now := entries{}
	for agent, b := range s.blocks {
		now[agent] = entry{Block: b.digest, settings: b.Config}
	}
	for agent, e := range earlier {
		if b := s.blocks[agent]; e.Block == b.digest && s.known(agent) == nil {
			e.settings = *cmp.Or(e.Put, &b.Config)
			now[agent] = e
		}
	}
	return now
}

// install has the manager run these entries, and leaves alone those it runs already. s.mu is held.
func (s *Service) install(next entries) {
	for agent := range s.live {
		if _, stays := next[agent]; !stays {
			s.manager.Remove(agent)
		}
	}
	for agent, e := range next {
		if old, ok := s.live[agent]; ok && old.Block == e.Block && old.Put == e.Put {
			continue
		}
		cfg := e.settings
		cfg.Agent = agent
		if err := s.manager.Restore(cfg, s.strategy(agent, cfg), e.State); err != nil { // only another version of the gateway can have stored such settings
			s.cfg.Log.Error("cannot start a heartbeat", "agent", agent, "error", err)
		}
	}
	s.live = next
}

// local returns the heartbeats that this node runs.
func (s *Service) local() entries {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.live
}

// snapshot is local with the present states.
func (s *Service) snapshot() entries {
	now := maps.Clone(s.local())
	for agent, e := range now {
		e.State, _ = s.manager.State(agent)
		now[agent] = e
	}
	return now
}

// current returns the heartbeats in force on whichever node runs them.
func (s *Service) current(ctx context.Context) entries {
	if s.cfg.Clustered {
		return s.published(ctx)
	}
	return s.local()
}

// order is a change to a heartbeat.
type order struct {
	ID    string
	Verb  string
	Agent string
	Put   *Config
}

const (
	verbWake   = "wake"
	verbPause  = "pause"
	verbResume = "resume"
	verbPut    = "put"
)

// submit checks an order, and has the node that runs the heartbeats carry it out.
func (s *Service) submit(ctx context.Context, o order) error {
	if o.Verb != verbPut {
		if h, ok := s.Heartbeat(ctx, o.Agent); !ok {
			return fmt.Errorf("%w: agent %q has no heartbeat", session.ErrNotFound, o.Agent)
		} else if !h.Enabled {
			return fmt.Errorf("%w: the heartbeat of %q is disabled", session.ErrInvalid, o.Agent)
		}
	}
	if s.cfg.Clustered {
		return s.forward(ctx, o)
	}
	return invalid(s.apply(o))
}

func (s *Service) apply(o order) error {
	switch o.Verb {
	case verbWake:
		return s.manager.Wake(o.Agent)
	case verbPause:
		return s.manager.Pause(o.Agent)
	case verbResume:
		return s.manager.Resume(o.Agent)
	case verbPut:
		s.mu.Lock()
		defer s.mu.Unlock()
		next := maps.Clone(s.live)
		next[o.Agent] = entry{Block: s.blocks[o.Agent].digest, Put: o.Put, settings: *o.Put}
		s.install(next)
		return nil
	}
	return fmt.Errorf("%q is not wake, pause or resume", o.Verb)
}
