package agentloop

import (
	"maps"
	"slices"
	"sync"

	"github.com/pulsegate/pulsegate/session"
)

// maxRechecks bounds what an outage of the store leaves to do. Past it, a write
// that was stored although it failed is noticed when its session is next used.
const maxRechecks = 100_000

// rechecks are the sessions that the next sweep reads. Each pins its owner,
// which may have a turn to begin or a stop to store.
type rechecks struct {
	mu   sync.Mutex
	keys map[session.Key]bool
}

// Recheck has the next sweep read sessions that may have changed behind the loop's back, as by an import.
func (l *Loop) Recheck(keys ...session.Key) {
	r := &l.rechecks
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.keys == nil {
		r.keys = map[session.Key]bool{}
	}
	for _, key := range keys {
		if !r.keys[key] && len(r.keys) < maxRechecks {
			r.keys[key] = true
			l.owners.Pin(key)
		}
	}
}

// take empties the set. The caller unpins the owners.
func (r *rechecks) take() []session.Key {
	r.mu.Lock()
	defer r.mu.Unlock()
	keys := slices.Collect(maps.Keys(r.keys))
	r.keys = nil
	return keys
}
