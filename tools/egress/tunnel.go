package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"golang.org/x/net/proxy"
)

// dialThrough has the operator's proxy connect to a target.
func dialThrough(ctx context.Context, via *url.URL, t Target) (net.Conn, error) {
	var dialer proxy.ContextDialer
	switch via.Scheme {
	case "http":
		dialer = new(net.Dialer)
	case "https":
		dialer = new(tls.Dialer)
	default:
		socks, err := proxy.FromURL(via, proxy.Direct)
		if err != nil {
			return nil, err
		}
		return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", t.String())
	}
	address, err := TargetOf(via)
	if err != nil {
		return nil, err
	}
	conn, err := dialer.DialContext(ctx, "tcp", address.String())
	if err != nil {
		return nil, fmt.Errorf("the operator's proxy: %w", err)
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	tunnel, err := connect(conn, via.User, t)
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("the operator's proxy: %w", err)
	}
	return tunnel, nil
}

func connect(conn net.Conn, login *url.Userinfo, t Target) (net.Conn, error) {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: t.String()}, Host: t.String(), Header: http.Header{}}
	if login != nil {
		password, _ := login.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(login.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	head := bufio.NewReader(io.LimitReader(conn, 64<<10))
	response, err := http.ReadResponse(head, request) //nolint:bodyclose // its body is the tunnel
	switch {
	case err != nil:
		return nil, err
	case response.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("it answered %d for %s", response.StatusCode, t)
	case head.Buffered() > 0: // the target has spoken first
		return buffered{conn, io.MultiReader(io.LimitReader(head, int64(head.Buffered())), conn)}, nil
	}
	return conn, nil
}

// buffered is a connection that has been read ahead.
type buffered struct {
	net.Conn
	all io.Reader
}

func (b buffered) Read(p []byte) (int, error) { return b.all.Read(p) }
