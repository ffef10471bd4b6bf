package postgres

import (
	"sync"

	"github.com/pulsegate/pulsegate/session"
)

// unanswered is the sessions whose last write got no answer. The server may commit
// such a write at any later time, and so give this node a turn that it knows
// nothing of and that no other would take. Each lost connection adds one group at most.
type unanswered struct {
	mu   sync.Mutex
	keys map[session.Key]struct{}
}

func (u *unanswered) reset() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.keys = map[session.Key]struct{}{}
}

func (u *unanswered) add(group []*session.Batch) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, b := range group {
		u.keys[b.Head.Key] = struct{}{}
	}
}

// settle takes note of a stored batch. Once the log has moved on, no earlier write can follow.
func (u *unanswered) settle(b *session.Batch) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(b.Events) > 0 {
		delete(u.keys, b.Head.Key)
	}
}

func (u *unanswered) list() (users, names []string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for key := range u.keys {
		users, names = append(users, key.User), append(names, key.Name)
	}
	return users, names
}
