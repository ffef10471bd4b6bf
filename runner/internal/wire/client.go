package wire

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goccy/go-json"
)

const (
	maxIdleConns = 1024
	maxListing   = 32 << 20
	maxPooled    = 4 << 20 // a larger request's buffer is not kept
)

// BufferSize lets a short request or a burst of chunks take one system call.
const BufferSize = 16 << 10

// Client makes the HTTP requests of one model.
type Client struct {
	HTTP      *http.Client
	headers   map[string]string
	overrides map[string]any
	query     string
}

// NewClient returns a client that adds headers and a query to each request.
// The overrides replace a request's own settings, and a nil one removes its key.
func NewClient(headers map[string]string, query string, overrides map[string]any) *Client {
	return &Client{headers: headers, query: query, overrides: overrides, HTTP: &http.Client{
		// A redirect would turn the request into a GET, or take the key to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         dial,
			TLSHandshakeTimeout: 15 * time.Second,
			ForceAttemptHTTP2:   true,
			HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second}, // or retries would share a dead connection
			MaxIdleConnsPerHost: maxIdleConns,
			IdleConnTimeout:     90 * time.Second,
			DisableCompression:  true,
			ReadBufferSize:      BufferSize,
			WriteBufferSize:     BufferSize,
		},
	}}
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 15 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return bulkConn{conn}, nil
}

// bulkConn sends a long request in few system calls, where net would allocate a small buffer for each request.
type bulkConn struct{ net.Conn }

var copyBuffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

func (c bulkConn) ReadFrom(r io.Reader) (int64, error) {
	buffer := copyBuffers.Get().(*[256 << 10]byte)
	defer copyBuffers.Put(buffer)
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, r, buffer[:])
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Post sends req with a JSON object as its body: the settings, then the keys that
// appendRest adds. So a request starts with the same bytes as the one before it.
func (c *Client) Post(req *http.Request, settings map[string]any, appendRest func(*bytes.Buffer) error) (*http.Response, error) {
	maps.Copy(settings, c.overrides)
	maps.DeleteFunc(settings, func(_ string, value any) bool { return value == nil })
	body := buffers.Get().(*bytes.Buffer)
	body.Reset()
	if err := AppendJSON(body, "", settings); err != nil {
		return nil, err
	}
	body.Truncate(body.Len() - len("}"))
	if err := appendRest(body); err != nil {
		return nil, err
	}
	body.WriteByte('}')
	return c.send(req, body)
}

// Fetch makes a request that is not for a reply, and decodes its JSON answer into v.
func (c *Client) Fetch(req *http.Request, v any) error {
	resp, err := c.do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxListing))
	if err != nil {
		return err
	}
	return json.Unmarshal(data, v)
}

// do returns a response that may hold an answer, or else the server's [*Refusal].
func (c *Client) do(req *http.Request) (*http.Response, error) {
	req.Header.Set("Content-Type", "application/json")
	for name, value := range c.headers {
		req.Header.Set(name, value)
	}
	if req.URL.RawQuery == "" {
		req.URL.RawQuery = c.query
	}
	resp, err := c.HTTP.Do(req)
	if err != nil || resp.StatusCode < 300 && !strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html") {
		return resp, err
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody)) // the status is enough to go on
	return nil, &Refusal{Status: resp.StatusCode, Header: resp.Header, Body: text}
}

// send posts body, and returns it to the pool unless the transport may still be
// reading it, as when a server answers before it has the whole request.
func (c *Client) send(req *http.Request, body *bytes.Buffer) (*http.Response, error) {
	var readers atomic.Int32
	trace := &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { readers.Add(-1) }}
	req = req.WithContext(httptrace.WithClientTrace(req.Context(), trace))
	req.GetBody = func() (io.ReadCloser, error) {
		readers.Add(1)
		return io.NopCloser(bytes.NewReader(body.Bytes())), nil
	}
	req.Body, _ = req.GetBody()
	req.ContentLength = int64(body.Len())
	resp, err := c.do(req)
	if err == nil && readers.Load() == 0 && body.Cap() <= maxPooled {
		buffers.Put(body)
	}
	return resp, err
}
