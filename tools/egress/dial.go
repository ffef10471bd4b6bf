package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"syscall"
	"time"

	"code.dny.dev/ssrf"
)

const (
	dialTimeout = 30 * time.Second
	readAhead   = 64 << 10 // bytes; TLS would read one record at a time
)

// Dial connects to a target that has been admitted, through the operator's proxy for HTTPS if there is one.
func (a *Access) Dial(ctx context.Context, t Target) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	via, err := a.proxy(ctx, "https", t)
	switch {
	case err != nil:
		return nil, err
	case via != nil:
		return dialThrough(ctx, via, t)
	}
	return a.DialDirect(ctx, t)
}

// DialDirect is Dial with no proxy. It checks each address just before it connects, so a name cannot change its meaning in between.
func (a *Access) DialDirect(ctx context.Context, t Target) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout}
	getsSecret := a.GetsSecret(t)
	if server, ok := a.own(t); ok && !getsSecret {
		return dialer.DialContext(ctx, "tcp", server.String())
	}
	dialer.Control = func(_, address string, _ syscall.RawConn) error {
		to, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		if _, own := a.own(Target{to.Addr().Unmap().String(), to.Port()}); own && getsSecret {
			return errors.New("it is a secret's host, for which a command's own server cannot stand")
		}
		return a.checkAddress(t, to.Addr())
	}
	return dialer.DialContext(ctx, "tcp", t.String())
}

// proxy returns the operator's proxy for a target, or nil. A proxy makes its own
// lookup, so the target's addresses are checked here as far as they can be found.
func (a *Access) proxy(ctx context.Context, scheme string, t Target) (*url.URL, error) {
	via, err := a.proxyFor(&url.URL{Scheme: scheme, Host: t.String()})
	if via == nil || err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", t.Host) // behind a proxy, often only it can look up names
	if len(addresses) == 0 && t.hasLocalName() && !a.trusts(t) {
		return nil, privateError(t.Host)
	}
	for _, addr := range addresses {
		if err := a.checkAddress(t, addr); err != nil {
			return nil, err
		}
	}
	return via, nil
}

// IsDirect reports whether a target is an address that is open to the caller, whatever is sent there.
func (a *Access) IsDirect(t Target) bool {
	addr, err := netip.ParseAddr(t.Host)
	return err == nil && (a.inNetworks(addr) || !isPublic(addr) && a.names(t))
}

func (a *Access) checkAddress(t Target, addr netip.Addr) error {
	if addr = addr.Unmap(); a.inNetworks(addr) || a.trusts(t) || isPublic(addr) && (t.addresses() != nil || !t.hasLocalName()) {
		return nil
	}
	return privateError(addr.String())
}

// trusts reports whether the operator has named a target, which may then have any address.
func (a *Access) trusts(t Target) bool { return a.names(t) || slices.ContainsFunc(a.mirrors, t.sameAs) }

func (a *Access) names(t Target) bool {
	return slices.ContainsFunc(a.caller.Named, func(p Pattern) bool { return p.covers(t) })
}

func (a *Access) own(t Target) (netip.AddrPort, bool) {
	if a.caller.Own != nil {
		for _, addr := range t.addresses() {
			if server, ok := a.caller.Own(netip.AddrPortFrom(addr, t.Port)); ok {
				return server, true
			}
		}
	}
	return netip.AddrPort{}, false
}

func (p *Policy) inNetworks(addr netip.Addr) bool {
	return slices.ContainsFunc(p.networks, func(network netip.Prefix) bool { return network.Contains(addr) })
}

// azureHost is a public address by its form, at which Azure serves each machine its own settings.
const azureHost = "168.63.129.16"

// isPublic is false also for this machine's own public addresses and its IPv6 neighbours', which lie behind the firewall.
func isPublic(addr netip.Addr) bool {
	network := "tcp6"
	if addr.Is4() {
		network = "tcp4"
	}
	if addr.String() == azureHost || ssrf.New(ssrf.WithAnyPort()).Safe(network, netip.AddrPortFrom(addr, 1).String(), nil) != nil {
		return false
	}
	own, err := net.InterfaceAddrs()
	return err == nil && !slices.ContainsFunc(own, func(a net.Addr) bool {
		link, ok := a.(*net.IPNet)
		return ok && (link.IP.Equal(addr.AsSlice()) || addr.Is6() && link.Contains(addr.AsSlice()))
	})
}

// Transport sends HTTP requests whose targets have been admitted.
type Transport struct {
	access          *Access
	direct, proxied *http.Transport
}

// Transport returns a transport that trusts roots, or the system's if nil. Close its idle connections when done.
// It speaks HTTP/1.1: with HTTP/2 the gateway would hold megabytes of each answer that the caller does not read.
func (a *Access) Transport(roots *x509.CertPool) *Transport {
	direct := &http.Transport{
		TLSClientConfig:        &tls.Config{RootCAs: roots},
		TLSHandshakeTimeout:    dialTimeout,
		MaxResponseHeaderBytes: 256 << 10,
		MaxIdleConnsPerHost:    16,
		MaxIdleConns:           64,
		IdleConnTimeout:        time.Minute,
	}
	proxied := direct.Clone()
	proxied.Proxy = func(r *http.Request) (*url.URL, error) { return a.proxyFor(r.URL) }
	proxied.DialContext = (&net.Dialer{Timeout: dialTimeout}).DialContext
	direct.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) {
		t, err := ParseTarget(address)
		if err != nil {
			return nil, err
		}
		conn, err := a.DialDirect(ctx, t)
		if err != nil {
			return nil, err
		}
		return buffered{conn, bufio.NewReaderSize(conn, readAhead)}, nil
	}
	return &Transport{a, direct, proxied}
}

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	target, err := TargetOf(r.URL)
	var via *url.URL
	if err == nil {
		via, err = t.access.proxy(r.Context(), r.URL.Scheme, target)
	}
	switch {
	case err != nil:
		if r.Body != nil {
			r.Body.Close()
		}
		return nil, err
	case via != nil:
		return t.proxied.RoundTrip(r)
	}
	return t.direct.RoundTrip(r)
}

// CloseIdleConnections also ends the dials under way.
func (t *Transport) CloseIdleConnections() {
	t.direct.CloseIdleConnections()
	t.proxied.CloseIdleConnections()
}
