package proxy

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/pulsegate/pulsegate/tools/egress"
)

const (
	maxHead      = 64 << 10 // bytes of a request's headers
	tlsHandshake = 0x16     // the first byte of TLS
)

// serveProxy serves a program that knows that it talks to a proxy.
func (p *Proxy) serveProxy(c *client) {
	if !c.startsWith([]byte("CONNECT ")...) {
		p.serveHTTP(c, c, func(r *http.Request) (route, error) {
			target, err := egress.TargetOf(r.URL)
			return route{target, r.URL.Scheme == "https"}, err
		})
		return
	}
	request, err := http.ReadRequest(bufio.NewReader(io.LimitReader(c, maxHead))) // clients wait for the answer
	if err != nil {
		return
	}
	target, err := egress.ParseTarget(request.Host)
	var server net.Conn
	if err != nil {
		p.Refused(err)
	} else if !p.inspects(target) {
		server, err = p.dial(target, p.access.Dial)
	}
	if err != nil {
		fmt.Fprintf(c, "HTTP/1.1 403 Forbidden\r\nConnection: close\r\n\r\n%v\n", err)
		return
	}
	fmt.Fprint(c, "HTTP/1.1 200 OK\r\n\r\n")
	if server == nil {
		p.inspect(c, target)
	} else {
		p.relay(c, server, target)
	}
}

// serveTarget serves a program that believes that it has reached its target.
func (p *Proxy) serveTarget(c *client, target egress.Target) {
	dial := p.access.DialDirect // operators' proxies are for the web
	if target.Port == 443 {
		dial = p.access.Dial
	}
	if p.inspects(target) {
		p.inspect(c, target)
	} else if server, err := p.dial(target, dial); err == nil {
		p.relay(c, server, target)
	}
}

// inspects reports whether the requests to a target have to be read: to put in a
// secret, to let only downloads pass, or because plain HTTP names its host in each.
func (p *Proxy) inspects(t egress.Target) bool {
	if t.Port == 80 || p.access.GetsSecret(t) {
		return true
	}
	if !p.access.IsRegistry(t) {
		return false
	}
	allowed, _ := p.access.Allows(p.ctx, t) // each request meets the error again
	return !allowed
}

func (p *Proxy) inspect(c *client, target egress.Target) {
	var conn net.Conn = c
	encrypted := c.startsWith(tlsHandshake)
	if encrypted {
		secure := tls.Server(c, p.authority.serverConfig(target.Host))
		if err := secure.HandshakeContext(p.ctx); err != nil {
			p.failed(target, fmt.Errorf("the program must trust the certificates in $SSL_CERT_FILE: %w", err))
			return
		}
		conn = secure
	}
	p.serveHTTP(c, conn, func(*http.Request) (route, error) { return route{target, encrypted}, nil })
}

func (p *Proxy) dial(t egress.Target, dial func(context.Context, egress.Target) (net.Conn, error)) (net.Conn, error) {
	if err := p.admit(t); err != nil {
		return nil, err
	}
	server, err := dial(p.ctx, t)
	if err != nil {
		p.failed(t, err)
	}
	return server, err
}

// relay copies both ways. Between two TCP connections the kernel does the copying.
func (p *Proxy) relay(c *client, server net.Conn, target egress.Target) {
	defer p.closeAtEnd(server)()
	var upload sync.WaitGroup
	defer upload.Wait()
	upload.Go(func() {
		hello, err := checkHello(c, target)
		if err != nil {
			p.failed(target, err)
			server.Close()
			return
		}
		pour(server, io.MultiReader(hello, c.buffer))
	})
	pour(c.Conn, server)
}

// pour passes on the end of the data too, or else the failure.
func pour(to net.Conn, from io.Reader) {
	_, err := io.Copy(to, from)
	if half, ok := to.(interface{ CloseWrite() error }); !ok || err != nil || half.CloseWrite() != nil {
		to.Close()
	}
}

// checkHello refuses TLS for another name than the one that was admitted, since
// many sites share an address. It returns the bytes that it has read.
func checkHello(c *client, target egress.Target) (*bytes.Buffer, error) {
	read := new(bytes.Buffer)
	if net.ParseIP(target.Host) != nil || !c.startsWith(tlsHandshake) {
		return read, nil
	}
	name, done := "", errors.New("only the greeting is wanted")
	err := tls.Server(eavesdropper{c, io.TeeReader(c, read)}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			name = hello.ServerName
			return nil, done
		},
	}).Handshake()
	switch {
	case !errors.Is(err, done):
		return nil, fmt.Errorf("the connection starts as TLS, but is not: %w", err)
	case name != "" && !strings.EqualFold(name, target.Host):
		return nil, fmt.Errorf("the connection asks for another host, %.100q", name)
	}
	return read, nil
}

// eavesdropper reads from a connection, and never answers.
type eavesdropper struct {
	net.Conn
	from io.Reader
}

func (e eavesdropper) Read(p []byte) (int, error) { return e.from.Read(p) }

func (eavesdropper) Write(p []byte) (int, error) { return len(p), nil }
