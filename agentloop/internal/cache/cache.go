// Package cache keeps one value for each session that is in use, and for as many idle ones as fit.
package cache

import (
	"container/list"
	"sync"

	"github.com/pulsegate/pulsegate/session"
)

// Value is what the cache keeps. Its methods are called only while nobody uses it.
type Value interface {
	// Size is how many bytes Unload would free; 0 if there is nothing worth keeping.
	Size() int
	Unload()
}

// Config sets up a [Cache]. Its functions are called with the cache locked.
type Config[V Value] struct {
	Bytes int // that idle values may hold
	New   func(session.Key) V
	// Activate is called when a session gets its first user or pin, and its result after the last has gone.
	Activate func(session.Key) (deactivate func())
}

// Cache hands all users of a session the same value. It is safe for concurrent use.
type Cache[V Value] struct {
	cfg Config[V]

	mu      sync.Mutex
	entries map[session.Key]*entry[V]
	idle    list.List // the entries that are loaded and have no user, the latest first
	bytes   int       // of those
}

type entry[V Value] struct {
	key         session.Key
	value       V
	users, pins int
	deactivate  func()        // nil while it has neither
	idle        *list.Element // nil unless it is in that list
	size        int
}

// New returns an empty cache.
func New[V Value](cfg Config[V]) *Cache[V] {
	return &Cache[V]{cfg: cfg, entries: map[session.Key]*entry[V]{}}
}

// Use returns a session's value, which is not unloaded before the matching [Cache.Release].
func (c *Cache[V]) Use(key session.Key) V {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.activate(key)
	if e.idle != nil {
		c.takeFromIdle(e)
	}
	e.users++
	return e.value
}

func (c *Cache[V]) activate(key session.Key) *entry[V] {
	e := c.entries[key]
	if e == nil {
		e = &entry[V]{key: key, value: c.cfg.New(key)}
		c.entries[key] = e
	}
	if e.deactivate == nil {
		e.deactivate = c.cfg.Activate(key)
	}
	return e
}

// Release ends one use.
func (c *Cache[V]) Release(key session.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	e.users--
	if e.users > 0 {
		return
	}
	if e.size = e.value.Size(); e.size > 0 {
		e.idle = c.idle.PushFront(e)
		c.bytes += e.size
	} else {
		e.value.Unload()
	}
	c.tidy(e)
	for c.bytes > c.cfg.Bytes {
		oldest := c.idle.Back().Value.(*entry[V])
		c.takeFromIdle(oldest)
		oldest.value.Unload()
		c.tidy(oldest)
	}
}

// Pin keeps a session's value until [Cache.Unpin]. It may be unloaded meanwhile.
func (c *Cache[V]) Pin(key session.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.activate(key).pins++
}

// Unpin undoes one Pin.
func (c *Cache[V]) Unpin(key session.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	e.pins--
	c.tidy(e)
}

func (c *Cache[V]) takeFromIdle(e *entry[V]) {
	c.idle.Remove(e.idle)
	e.idle = nil
	c.bytes -= e.size
}

// tidy deactivates an entry that has no user or pin, and forgets it unless it is loaded.
func (c *Cache[V]) tidy(e *entry[V]) {
	if e.users > 0 || e.pins > 0 {
		return
	}
	if e.deactivate != nil {
		e.deactivate()
		e.deactivate = nil
	}
	if e.idle == nil {
		delete(c.entries, e.key)
	}
}

// Users counts the uses of a session that have not been released.
func (c *Cache[V]) Users(key session.Key) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[key]; e != nil {
		return e.users
	}
	return 0
}

// Peek returns a session's value, if there is one, without using it.
func (c *Cache[V]) Peek(key session.Key) (value V, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[key]; e != nil {
		return e.value, true
	}
	return value, false
}

// Values returns all values, without using them.
func (c *Cache[V]) Values() (values []V) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.entries {
		values = append(values, e.value)
	}
	return values
}

// Active lists all sessions in use, and a random choice of at most maxPinned that are only pinned.
func (c *Cache[V]) Active(maxPinned int) (keys []session.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, e := range c.entries {
		switch {
		case e.users > 0:
			keys = append(keys, key)
		case e.pins > 0 && maxPinned > 0:
			keys = append(keys, key)
			maxPinned--
		}
	}
	return keys
}
