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

const (
	registryRecord = "heartbeats"
	registryFormat = 2
)

// registry is the record through which nodes share the heartbeats, and a restart keeps them.
// Any node adds orders. The leader carries them out and writes the entries.
type registry struct {
	Format  int
	Entries entries
	Orders  []order
}

// entries are keyed by agent. They are replaced, never changed, so readers need no lock.
type entries map[string]entry

// entry is a heartbeat in force. It lasts until the agent's block in the config changes.
type entry struct {
	Block string        // the digest of that block; "" if there is none
	Put   *storedConfig // overrides the block
	State State

	cfg Config // Put's, or else the block's
}

// block is a heartbeat of the config. Only its digest is stored, since a check may hold a secret.
type block struct {
	cfg    Config
	digest string
}

func digest(cfg Config) string {
	cfg.Agent = ""
	data, _ := json.Marshal(cfg.normalized()) // it holds only numbers and text
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

// storedConfig is a config whose settings are the defaults where its JSON has none, as in format 1.
type storedConfig struct{ Config }

func (c *storedConfig) UnmarshalJSON(data []byte) error {
	c.SetDefaults()
	return json.Unmarshal(data, &c.Config)
}

// entriesOf returns a registry's entries. Format 1 made its digests in another way,
// so its entries are taken to belong to the present blocks. s.mu is held.
func (s *Service) entriesOf(r registry) entries {
	if r.Format >= registryFormat {
		return r.Entries
	}
	for agent, e := range r.Entries {
		if b, ok := s.blocks[agent]; ok && e.Block != "" {
			e.Block = b.digest
			r.Entries[agent] = e
		}
	}
	return r.Entries
}

// install puts in force the config's blocks, and those of the candidates that still match them. s.mu is held.
func (s *Service) install(candidates entries) {
	next := entries{}
	for agent, b := range s.blocks {
		next[agent] = entry{Block: b.digest}
	}
	for agent, e := range candidates {
		if e.Block == s.blocks[agent].digest && s.checkAgent(agent) == nil {
			next[agent] = e
		}
	}
	s.agents = map[session.Key]string{}
	for agent, e := range next {
		e.cfg = cmp.Or(e.Put, &storedConfig{s.blocks[agent].cfg}).normalized()
		e.cfg.Agent = agent
		next[agent], s.agents[beatSession(agent)] = e, agent
	}
	if s.leading {
		s.register(next)
	}
	s.entries = next
}

// register has the manager run next in place of s.entries, and leaves alone those that are the same. s.mu is held.
func (s *Service) register(next entries) {
	for agent := range s.entries {
		if _, stays := next[agent]; !stays {
			s.manager.Remove(agent)
		}
	}
	for agent, e := range next {
		if old, ok := s.entries[agent]; ok && old.Block == e.Block && old.Put == e.Put {
			continue
		}
		// Only another version of the gateway can have stored settings that fail here.
		if err := s.manager.Restore(e.cfg, s.strategy(e.cfg), e.State); err != nil {
			s.host.Log.Error("cannot start a heartbeat", "agent", agent, "error", err)
		}
	}
}

// refresh reads the stored entries, unless this node leads. While the store does not answer, the last ones stay.
func (s *Service) refresh(ctx context.Context) {
	s.mu.Lock()
	leading := s.leading
	s.mu.Unlock()
	if leading {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	stored, err := session.ReadRecord[registry](ctx, s.host.Store, registryRecord)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && !s.leading {
		s.install(s.entriesOf(stored))
	}
}

// snapshot returns a copy of the entries, with the newest states that this node knows.
func (s *Service) snapshot() entries {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := maps.Clone(s.entries)
	for agent, e := range now {
		if state, runsHere := s.manager.State(agent); runsHere {
			e.State = state
			now[agent] = e
		}
	}
	return now
}

// config returns an agent's settings without asking the store.
func (s *Service) config(agent string) (Config, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e, ok := s.entries[agent]
	return e.cfg, ok
}

// Heartbeat returns the settings in force for an agent, which may come from [Service.Put].
func (s *Service) Heartbeat(ctx context.Context, agent string) (Config, bool) {
	s.refresh(ctx)
	return s.config(agent)
}
