// Package natsbus is the agent loop's bus on NATS.
//
// It uses plain subjects and no JetStream, since the store is the truth: while
// NATS is out of reach, signals are dropped and the nodes fall back on their sweeps.
package natsbus

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"sync"
	"time"

	"github.com/goccy/go-json"
	"github.com/nats-io/nats.go"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/internal/wait"
	"github.com/pulsegate/pulsegate/session"
)

// Past these many waiting signals, further ones are dropped.
const (
	maxOutgoing = 1 << 16
	maxIncoming = 1 << 16
	maxPending  = 4096 // for one subscriber
)

const reconnectWait = 250 * time.Millisecond

// Bus is an [agentloop.Bus].
type Bus struct {
	address  string
	log      *slog.Logger
	incoming chan *nats.Msg
	wake     chan struct{}
	stop     context.CancelFunc
	running  sync.WaitGroup

	// These belong to the goroutine that sends.
	conn          *nats.Conn
	subscriptions map[string]*nats.Subscription // by subject

	mu          sync.Mutex
	outgoing    []outgoing
	subscribers map[string]*subscriber // by subject
}

// outgoing is a signal to publish or, without one, a subject whose subscriber has come or gone.
type outgoing struct {
	subject string
	signal  *agentloop.Signal
}

// subscriber has a goroutine only while signals wait for it.
type subscriber struct {
	handle  func(agentloop.Signal)
	pending [][]byte
	running bool
}

// Connect returns a bus that keeps trying to reach the servers at address, which may list several. It must be closed.
func Connect(address string, log *slog.Logger) (*Bus, error) {
	b := &Bus{address: address, log: log, incoming: make(chan *nats.Msg, maxIncoming), wake: make(chan struct{}, 1), subscribers: map[string]*subscriber{}}
	if err := b.dial(); err != nil {
		return nil, fmt.Errorf("cluster.nats: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	b.stop = stop
	b.running.Go(func() { b.send(ctx) })
	b.running.Go(func() { b.receive(ctx) })
	return b, nil
}

// dial makes a new connection, which has no subscriptions yet.
func (b *Bus) dial() error {
	connected := func(*nats.Conn) { b.log.Info("connected to NATS") }
	conn, err := nats.Connect(b.address, nats.Name("pulsegate"), nats.NoEcho(),
		nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(), nats.ReconnectWait(reconnectWait),
		nats.ReconnectBufSize(-1), nats.PingInterval(5*time.Second), nats.FlusherTimeout(2*time.Second), nats.NoCallbacksAfterClientClose(),
		nats.ConnectHandler(connected), nats.ReconnectHandler(connected), nats.ClosedHandler(func(*nats.Conn) { b.wakeSender() }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { b.log.Warn("NATS", "error", err) }),
		nats.DisconnectErrHandler(func(conn *nats.Conn, err error) {
			b.log.Warn("NATS is lost; other nodes' events come late until it is back", "error", cmp.Or(err, conn.LastError()))
		}))
	if _, bad := errors.AsType[*url.Error](err); bad { // even its cause may quote the password
		return errors.New("the URL is not valid; its form is nats://user:password@host:4222, with special characters percent-encoded")
	}
	if err != nil {
		return err
	}
	if !conn.IsConnected() {
		b.log.Warn("NATS cannot be reached yet; other nodes' events come late until it can", "error", conn.LastError())
	}
	b.conn, b.subscriptions = conn, map[string]*nats.Subscription{}
	return nil
}

// redial replaces a connection that the client has closed for good, as it does on any error of the server's that it does not know.
func (b *Bus) redial(ctx context.Context) {
	for b.conn.IsClosed() {
		if !wait.Sleep(ctx, reconnectWait) {
			return
		}
		if b.dial() != nil {
			continue
		}
		b.mu.Lock()
		for name := range b.subscribers {
			b.enqueue(outgoing{subject: name})
		}
		b.mu.Unlock()
	}
}

// Close sends what waits, if it can, and disconnects.
func (b *Bus) Close() {
	b.stop()
	b.running.Wait()
	b.conn.Close()
}

// subject is a hash, because a session's name may hold anything.
func subject(key session.Key) string {
	sum := sha256.Sum256([]byte(key.User + "\x00" + key.Name))
	return "pulsegate." + hex.EncodeToString(sum[:16])
}

// Publish implements [agentloop.Bus].
func (b *Bus) Publish(key session.Key, s agentloop.Signal) {
	out := outgoing{subject(key), &s}
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.outgoing) < maxOutgoing {
		b.enqueue(out)
	}
}

// Subscribe implements [agentloop.Bus].
func (b *Bus) Subscribe(key session.Key, handle func(agentloop.Signal)) (cancel func()) {
	name := subject(key)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.subscribers[name] = &subscriber{handle: handle}
	b.enqueue(outgoing{subject: name})
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.subscribers, name)
		b.enqueue(outgoing{subject: name})
	}
}

// Lossy implements [agentloop.Bus].
func (*Bus) Lossy() bool { return true }

func (b *Bus) enqueue(out outgoing) {
	b.outgoing = append(b.outgoing, out)
	b.wakeSender()
}

func (b *Bus) wakeSender() {
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

// send does all that can block on the server, in the order in which it was asked for.
func (b *Bus) send(ctx context.Context) {
	for ended := false; !ended; {
		select {
		case <-b.wake:
			b.redial(ctx)
		case <-ctx.Done():
			ended = true
		}
		b.mu.Lock()
		batch := b.outgoing
		b.outgoing = nil
		b.mu.Unlock()
		for _, out := range batch {
			if out.signal == nil {
				b.follow(out.subject)
			} else if data, err := json.Marshal(out.signal); err == nil {
				_ = b.conn.Publish(out.subject, data) // the sweep makes up for it
			}
		}
	}
}

// follow subscribes to a subject or unsubscribes from it, as its subscriber has come or gone.
func (b *Bus) follow(name string) {
	b.mu.Lock()
	wanted := b.subscribers[name] != nil
	b.mu.Unlock()
	switch current := b.subscriptions[name]; {
	case wanted && current == nil:
		b.subscriptions[name], _ = b.conn.ChanSubscribe(name, b.incoming) // fails only once closed
	case !wanted && current != nil:
		_ = current.Unsubscribe()
		delete(b.subscriptions, name)
	}
}

func (b *Bus) receive(ctx context.Context) {
	for {
		select {
		case msg := <-b.incoming:
			b.mu.Lock()
			if s := b.subscribers[msg.Subject]; s != nil && len(s.pending) < maxPending {
				if s.pending = append(s.pending, msg.Data); !s.running {
					s.running = true
					b.running.Go(func() { b.deliver(s) })
				}
			}
			b.mu.Unlock()
		case <-ctx.Done():
			return
		}
	}
}

func (b *Bus) deliver(s *subscriber) {
	for {
		b.mu.Lock()
		pending := s.pending
		s.pending, s.running = nil, len(pending) > 0
		b.mu.Unlock()
		if len(pending) == 0 {
			return
		}
		for _, data := range pending {
			var signal agentloop.Signal
			if json.Unmarshal(data, &signal) == nil {
				s.handle(signal)
			}
		}
	}
}
