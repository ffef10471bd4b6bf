// Package client talks to a gateway: [Client] over HTTP, and [Session] over a
// WebSocket that survives lost connections and restarts of the gateway.
package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/pulsegate/pulsegate/session"
)

// dialTimeout bounds each step of making a connection.
const dialTimeout = 10 * time.Second

// ErrUnreachable marks a request that the gateway did not answer.
var ErrUnreachable = errors.New("cannot reach the gateway")

// Error is the gateway's refusal.
type Error struct {
	Status  int    `json:"-"`    // of HTTP; 0 for a refused frame
	Code    string `json:"code"` // such as bad_request, unauthorized, busy or unavailable
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Client acts as one user of one gateway. It is safe for concurrent use.
type Client struct {
	base      string
	token     string
	transport *http.Transport
}

// New returns a client for the gateway at an address such as
// http://127.0.0.1:8765. A nil tlsConfig trusts the system's certificates.
func New(address, token string, tlsConfig *tls.Config) (*Client, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("a gateway's address is a URL such as http://127.0.0.1:8765")
	}
	return &Client{
		base:  u.Scheme + "://" + u.Host + strings.TrimRight(u.EscapedPath(), "/"),
		token: token,
		transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
			TLSClientConfig:     tlsConfig,
			TLSHandshakeTimeout: dialTimeout,
			MaxIdleConnsPerHost: 16,
			IdleConnTimeout:     30 * time.Second,
		},
	}, nil
}

// Close ends the idle HTTP connections. Sessions are closed on their own.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Export writes an archive of the named sessions or, with no keys, of everything. It is the owner's alone.
func (c *Client) Export(ctx context.Context, w io.Writer, keys ...string) error {
	body, err := c.do(ctx, http.MethodGet, "/api/export?"+url.Values{"session": keys}.Encode(), nil)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(w, body)
	return err
}

// Import adds an archive, and returns the sessions that it wrote to. It is the owner's alone.
func (c *Client) Import(ctx context.Context, archive io.Reader) ([]session.Key, error) {
	body, err := c.do(ctx, http.MethodPost, "/api/import", io.NopCloser(archive))
	if err != nil {
		return nil, err
	}
	defer body.Close()
	var result struct{ Imported []session.Key }
	err = json.NewDecoder(body).Decode(&result)
	return result.Imported, err
}

// Call makes any request of the HTTP API, such as GET /api/status. It sends in
// and fills out as JSON, unless they are nil.
func (c *Client) Call(ctx context.Context, method, path string, in, out any) error {
	var payload io.Reader
	if in != nil {
		data, err := json.Marshal(in)
		if err != nil {
			return err
		}
		payload = bytes.NewReader(data)
	}
	body, err := c.do(ctx, method, path, payload)
	if err != nil {
		return err
	}
	defer body.Close()
	if out == nil {
		_, err = io.Copy(io.Discard, body)
	} else if err = json.NewDecoder(body).Decode(out); err != nil {
		err = fmt.Errorf("reading the answer of %s: %w", c.base, err)
	}
	return err
}

// do follows no redirect, which could take the token elsewhere.
func (c *Client) do(ctx context.Context, method, path string, payload io.Reader) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.base+path, payload)
	if err != nil {
		return nil, err
	}
	if req.Header = c.header(); payload != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	res, err := c.transport.RoundTrip(req)
	if err != nil {
		return nil, c.unreachable(ctx, err)
	}
	if res.StatusCode/100 != 2 {
		return nil, c.refusal(res)
	}
	return res.Body, nil
}

func (c *Client) header() http.Header { return http.Header{"Authorization": {"Bearer " + c.token}} }

func (c *Client) unreachable(ctx context.Context, err error) error {
	return cmp.Or(context.Cause(ctx), fmt.Errorf("%w at %s: %w", ErrUnreachable, c.base, err))
}

func (c *Client) refusal(res *http.Response) error {
	defer res.Body.Close()
	var body struct{ Error Error }
	if json.NewDecoder(io.LimitReader(res.Body, 64<<10)).Decode(&body) != nil || body.Error.Message == "" {
		body.Error.Message = fmt.Sprintf("%s answered %s", c.base, res.Status)
	}
	body.Error.Status = res.StatusCode
	return &body.Error
}

func sessionPath(key string) string { return "/api/sessions/" + segment(key) }

// segment escapes dots too, since "." and ".." are names like any other.
func segment(name string) string { return strings.ReplaceAll(url.PathEscape(name), ".", "%2E") }
