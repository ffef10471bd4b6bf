package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
)

const maxIdleConnections = 64

// openRemote returns the library's transport for a URL, on an HTTP client of our own.
func (c *connection) openRemote(config ServerConfig, via string, tokens tokenFile) (transport.Interface, error) {
	r := &remote{conn: c, config: config, tokens: tokens, base: newHTTPTransport()}
	c.release = r.base.CloseIdleConnections
	saved, err := tokens.load()
	if err != nil {
		return nil, err
	}
	r.token.Store(saved.Token)
	web := &http.Client{Transport: r, CheckRedirect: stayOnOrigin}
	quiet := slog.New(slog.DiscardHandler) // the library logs whole URLs

	if via == viaHTTP {
		return transport.NewStreamableHTTP(config.address(),
			transport.WithHTTPBasicClient(web), transport.WithHTTPLogger(quiet), transport.WithHTTPMaxMessageBytes(maxMessage),
			//nolint:staticcheck // for the older protocols; see connection.listen
			transport.WithContinuousListening(), transport.WithContinuousListeningBackoff(time.Second, remoteRelist))
	}
	const never = 365 * 24 * time.Hour // contexts carry the time limits
	sse, err := transport.NewSSE(config.address(),
		transport.WithHTTPClient(web), transport.WithSSELogger(quiet), transport.WithMaxMessageBytes(maxMessage),
		transport.WithEndpointTimeout(never), transport.WithResponseTimeout(never))
	if err != nil {
		return nil, err
	}
	sse.SetConnectionLostHandler(func(err error) { c.end(fmt.Errorf("the event stream ended: %w", err)) })
	return sse, nil
}

func newHTTPTransport() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: time.Minute},
		MaxIdleConnsPerHost: maxIdleConnections,
		IdleConnTimeout:     90 * time.Second,
	}
}

// stayOnOrigin keeps headers and tokens from following a redirect to a stranger.
func stayOnOrigin(req *http.Request, via []*http.Request) error {
	if origin(req.URL) != origin(via[0].URL) {
		return fmt.Errorf("refused a redirect to %s", origin(req.URL))
	}
	if len(via) >= 10 {
		return errors.New("too many redirects")
	}
	return nil
}

func origin(u *url.URL) string { return strings.ToLower(u.Scheme + "://" + u.Host) }

// remote puts credentials on every request of a connection, and notes which requests were taken.
type remote struct {
	conn   *connection
	config ServerConfig
	tokens tokenFile
	base   *http.Transport
	token  atomic.Pointer[transport.Token]
}

func (r *remote) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	r.config.setHeaders(req)
	if req.Header.Get("Authorization") == "" {
		return r.sendWithLogin(req)
	}
	resp, err := r.send(req)
	if err == nil && resp.StatusCode == http.StatusUnauthorized {
		resp.Body.Close()
		return nil, errors.New("the server refused the configured credentials (401)")
	}
	return resp, err
}

func (c ServerConfig) setHeaders(req *http.Request) {
	for name, value := range c.Headers {
		req.Header.Set(name, value)
	}
}

// sendWithLogin renews the token once: beforehand if it has expired, or else if the server refuses it.
func (r *remote) sendWithLogin(req *http.Request) (*http.Response, error) {
	token := r.token.Load()
	if token == nil || !token.IsExpired() {
		if resp, err := r.sendWith(req, token); !errors.Is(err, errLogin) {
			return resp, err
		}
		req = req.Clone(req.Context())
		if req.GetBody != nil {
			req.Body, _ = req.GetBody() // the body is in memory
		}
	}
	if err := r.renew(req.Context(), token); err != nil {
		return nil, err
	}
	return r.sendWith(req, r.token.Load())
}

// renew goes on if ctx ends: a refresh token can be good for one use, so its successor must be saved.
func (r *remote) renew(ctx context.Context, old *transport.Token) error {
	done := make(chan error, 1)
	started := r.conn.spawn(func() {
		token, err := r.tokens.renew(old)
		if err == nil {
			r.token.Store(token)
		}
		done <- err
	})
	if !started {
		return errStopped
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *remote) sendWith(req *http.Request, token *transport.Token) (*http.Response, error) {
	if token != nil {
		req.Header.Set("Authorization", "Bearer "+token.AccessToken)
	}
	resp, err := r.send(req)
	if err != nil {
		return nil, err
	}
	switch {
	case resp.StatusCode == http.StatusUnauthorized:
		err = errLogin
	case resp.StatusCode == http.StatusForbidden && challenge(resp, "error") == "insufficient_scope":
		err = cmp.Or(r.tokens.want(challenge(resp, "scope")), errLogin)
	default:
		return resp, nil
	}
	resp.Body.Close()
	return nil, err
}

func (r *remote) send(req *http.Request) (*http.Response, error) {
	resp, err := r.base.RoundTrip(req)
	if !turnedAway(resp, err) {
		if e, ok := req.Context().Value(exchangeKey{}).(*exchange); ok {
			e.taken.Store(true)
		}
	} else if req.Method == http.MethodGet && (err != nil || resp.StatusCode >= http.StatusBadRequest) {
		r.conn.stale.raise() // the stream of notifications is the first to learn of a restart
	}
	return resp, err
}

// turnedAway reports whether a request surely did nothing. A forgotten session
// should get 404, but many servers answer 400.
func turnedAway(resp *http.Response, err error) bool {
	if err != nil {
		op, ok := errors.AsType[*net.OpError](err)
		return ok && op.Op == "dial"
	}
	switch resp.StatusCode {
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound,
		http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return true
	}
	return false
}
