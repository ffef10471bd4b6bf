package provider

import (
	"hash/crc32"
	"sync"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

// maxRefused bounds a set of refused things. Forgetting one costs a refused request.
const maxRefused = 4096

// refused remembers the images or the tools that a server has refused. Later
// requests leave those out, but still try new ones. The zero value is empty.
type refused struct {
	mu   sync.Mutex
	seen map[fingerprint]bool
}

type fingerprint struct {
	seq  int64
	name string
	sum  uint32
}

func imageKey(m *session.Message) fingerprint {
	key := fingerprint{seq: m.Seq}
	for _, image := range m.Images {
		key.sum = crc32.Update(key.sum, crc32.IEEETable, image.Data)
	}
	return key
}

func toolKey(tool tools.Tool) fingerprint {
	key := fingerprint{name: tool.Name}
	if tool.Schema != nil {
		key.sum = crc32.ChecksumIEEE(tool.Schema())
	}
	return key
}

func (r *refused) has(key fingerprint) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.seen[key]
}

func (r *refused) add(key fingerprint) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.seen == nil || len(r.seen) >= maxRefused {
		r.seen = map[fingerprint]bool{}
	}
	r.seen[key] = true
}

// filter returns the tools that have not been refused, and the names of the rest.
func (r *refused) filter(all []tools.Tool) (kept []tools.Tool, leftOut []string) {
	r.mu.Lock()
	none := len(r.seen) == 0
	r.mu.Unlock()
	if none {
		return all, nil
	}
	for _, tool := range all {
		if r.has(toolKey(tool)) {
			leftOut = append(leftOut, tool.Name)
		} else {
			kept = append(kept, tool)
		}
	}
	return kept, leftOut
}
