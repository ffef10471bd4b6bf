// Package proxy is the gateway's end of a sandboxed command's connections.
//
// A command can only name a host: to the proxy that its environment gives it, or
// to a resolver that makes up an address for every name. Either way the
// connection arrives here with the name, and package egress decides on it.
package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/pulsegate/pulsegate/internal/tally"
	"github.com/pulsegate/pulsegate/tools/egress"
)

const (
	address        = "127.255.255.254:3128" // nothing listens there: the sandbox diverts its connections
	maxConnections = 512                    // of one user's commands, at once
	maxRefusals    = 5                      // that the model is told of
)

var connections tally.Tally // by user

// Env returns the variables that send a command's programs here.
func Env() []string {
	const local = "localhost,127.0.0.1,::1"
	env := []string{
		"NO_PROXY=" + local, "no_proxy=" + local, "ALL_PROXY=", "all_proxy=",
		"RES_OPTIONS=use-vc ndots:0", // the C library is to look names up over TCP, and as they are
	}
	for _, name := range []string{"HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy"} {
		env = append(env, name+"=http://"+address)
	}
	return env
}

// Proxy serves one command. It is safe for concurrent use.
type Proxy struct {
	access    *egress.Access
	authority *Authority
	transport func() *egress.Transport
	names     names

	ctx     context.Context
	cancel  context.CancelCauseFunc
	running sync.WaitGroup

	mu       sync.Mutex
	refusals []string
}

// New returns a proxy that puts in the secrets of the access's caller. It starts nothing until a connection comes.
func New(ctx context.Context, access *egress.Access, authority *Authority) *Proxy {
	p := &Proxy{access: access, authority: authority}
	p.ctx, p.cancel = context.WithCancelCause(ctx)
	p.transport = sync.OnceValue(func() *egress.Transport {
		transport := access.Transport(authority.roots())
		p.running.Go(func() {
			<-p.ctx.Done()
			transport.CloseIdleConnections()
		})
		return transport
	})
	return p
}

var errEnded = errors.New("the command has ended")

// Close ends all connections and questions, and returns what was refused, in words for the model.
func (p *Proxy) Close() (refusals []string) {
	p.cancel(errEnded)
	p.running.Wait()
	return p.refusals
}

// Route says what becomes of a connection that the command makes. It does not block.
func (p *Proxy) Route(to netip.AddrPort) (serve func(net.Conn), err error) {
	const dnsPort = 53
	target := p.names.target(to)
	var handle func(*client)
	switch {
	case to.String() == address || p.access.IsProxy(target):
		handle = p.serveProxy
	case to.Port() == dnsPort:
		handle = p.names.serve
	case p.access.IsDirect(target) && !p.access.GetsSecret(target):
		return nil, nil
	default:
		if err := p.access.Check(target); err != nil {
			return nil, err
		}
		handle = func(c *client) { p.serveTarget(c, target) }
	}
	if connections.Of(p.access.Caller().User) >= maxConnections {
		return nil, fmt.Errorf("a user's commands can have %d connections at once", maxConnections)
	}
	return func(conn net.Conn) { p.start(conn, handle) }, nil
}

func (p *Proxy) start(conn net.Conn, handle func(*client)) {
	user := p.access.Caller().User
	connections.Add(user, 1)
	p.running.Go(func() {
		defer connections.Add(user, -1)
		defer p.closeAtEnd(conn)()
		handle(newClient(conn))
	})
}

// closeAtEnd closes a connection when the command ends, or when the function that it returns is called.
func (p *Proxy) closeAtEnd(conn net.Conn) (closeNow func()) {
	stop := context.AfterFunc(p.ctx, func() { conn.Close() })
	return func() {
		stop()
		conn.Close()
	}
}

// Refused notes why a connection was not made.
func (p *Proxy) Refused(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if text := err.Error(); len(p.refusals) < maxRefusals && !slices.Contains(p.refusals, text) {
		p.refusals = append(p.refusals, text)
	}
}

// admit notes a refusal, and a question that the command did not wait for.
func (p *Proxy) admit(t egress.Target) error {
	err := p.access.Admit(p.ctx, t)
	if err != nil && errors.Is(context.Cause(p.ctx), errEnded) {
		err = fmt.Errorf("%s needs the user's approval, and the command ended before they answered; run it again with no time limit of its own", t.Host)
	}
	if err != nil {
		p.Refused(err)
	}
	return err
}

// failed notes why an admitted target could not be reached.
func (p *Proxy) failed(t egress.Target, err error) {
	if p.ctx.Err() == nil && !errors.Is(err, context.Canceled) {
		p.Refused(fmt.Errorf("%s: %w", t, err))
	}
}
