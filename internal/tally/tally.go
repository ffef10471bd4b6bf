// Package tally counts what each owner holds, so that a limit can span all of their work.
package tally

import "sync"

// Tally is a count for each key. The zero value is ready, and it is safe for concurrent use.
type Tally struct {
	mu     sync.Mutex
	counts map[string]int
}

// Add changes a key's count. A key at 0 takes no memory.
func (t *Tally) Add(key string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[key] += n
	if t.counts[key] == 0 {
		delete(t.counts, key)
	}
}

// Of returns a key's count.
func (t *Tally) Of(key string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[key]
}
