package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/gateway/internal/auth"
	"github.com/pulsegate/pulsegate/session"
)

const (
	defaultSession = "main"
	// maxPerUser bounds the connections of each user but the owner.
	maxPerUser = 1000
)

// Small read buffers and shared write buffers keep an idle connection cheap.
var upgrader = websocket.Upgrader{
	ReadBufferSize:  128,
	WriteBufferPool: &sync.Pool{},
	CheckOrigin:     func(*http.Request) bool { return true }, // done for all routes
	Error: func(w http.ResponseWriter, _ *http.Request, _ int, reason error) {
		fail(w, fmt.Errorf("%w: %w", session.ErrInvalid, reason))
	},
}

func (s *Server) openWebSocket(w http.ResponseWriter, r *http.Request, who caller) error {
	query := r.URL.Query()
	key := session.Key{User: who.User, Name: defaultSession}
	if query.Has("session") {
		key.Name = query.Get("session")
	}
	since, err := number(query, "since", -1)
	if err := cmp.Or(key.Validate(), who.checkAgent(query.Get("agent")), err); err != nil {
		return err
	}
	c := &conn{server: s, key: key, agent: query.Get("agent"), who: who, writing: true}
	if err := s.conns.add(c, who.policy.Config.MaxConnections); err != nil {
		return err
	}
	if c.feed, err = s.Loop.Watch(r.Context(), key, c.wake); err != nil {
		s.conns.remove(c)
		return err
	}
	if c.ws, err = upgrader.Upgrade(hijacker{w, &c.socket}, r, chooseProtocol(r, who.token)); err != nil {
		c.feed.Close()
		s.conns.remove(c)
		return nil // the upgrader has answered
	}
	// The handler returns, which frees the HTTP server's buffers and its goroutine's large stack.
	c.start(since)
	return nil
}

// chooseProtocol accepts one of the offered subprotocols, as browsers demand; if it can, not the token.
func chooseProtocol(r *http.Request, token string) http.Header {
	offers := websocket.Subprotocols(r)
	if len(offers) == 0 {
		return nil
	}
	plain := slices.IndexFunc(offers, func(offer string) bool { return auth.TokenIn(offer) != token })
	return http.Header{"Sec-Websocket-Protocol": {offers[max(plain, 0)]}}
}

// connSet is the open WebSockets.
type connSet struct {
	mu      sync.Mutex
	all     map[*conn]bool // true once started
	perUser map[string]int
	closing bool
	running sync.WaitGroup
}

func (s *connSet) add(c *conn, limit int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closing:
		return fmt.Errorf("%w: %w", agentloop.ErrUnavailable, agentloop.ErrShutdown)
	case limit > 0 && len(s.all) >= limit:
		return fmt.Errorf("%w: the gateway has its max_connections of %d", agentloop.ErrUnavailable, limit)
	case c.key.User != session.Owner && s.perUser[c.key.User] >= maxPerUser:
		return fmt.Errorf("%w: a user may have %d connections", agentloop.ErrBusy, maxPerUser)
	}
	s.all[c] = false
	s.perUser[c.key.User]++
	s.running.Add(1)
	return nil
}

func (s *connSet) started(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.all[c] = true; s.closing {
		c.feed.End(agentloop.ErrShutdown)
	}
}

func (s *connSet) remove(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.all, c)
	if s.perUser[c.key.User]--; s.perUser[c.key.User] == 0 {
		delete(s.perUser, c.key.User)
	}
	s.running.Done()
}

func (s *connSet) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.all)
}

func (s *connSet) each(f func(*conn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c, started := range s.all {
		if started {
			f(c)
		}
	}
}

// close sends each connection its last frames and a close, and drops those that are left when ctx ends.
func (s *connSet) close(ctx context.Context) {
	s.mu.Lock()
	s.closing = true
	s.mu.Unlock()
	s.each(func(c *conn) { c.feed.End(agentloop.ErrShutdown) })
	defer context.AfterFunc(ctx, func() { s.each(func(c *conn) { _ = c.socket.SetDeadline(time.Now()); c.socket.Close() }) })()
	s.running.Wait()
}
