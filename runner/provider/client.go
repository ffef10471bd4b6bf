package provider

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goccy/go-json"
	sdk "github.com/sashabaranov/go-openai"
)

const (
	maxIdleConns = 1024
	maxErrorBody = 64 << 10
	maxPooled    = 4 << 20  // a larger request's buffer is not kept
	bufferSize   = 16 << 10 // a short request or a burst of chunks takes one system call
)

// newClient returns a go-openai client, which addresses and signs requests and
// checks and encodes the model's settings, and the doer under it.
func newClient(c Config, base *url.URL) (*sdk.Client, *doer) {
	bare := *base
	bare.RawQuery, bare.ForceQuery = "", false
	d := &doer{headers: c.Headers, overrides: c.overrides(), query: base.RawQuery, http: &http.Client{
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
			ReadBufferSize:      bufferSize,
			WriteBufferSize:     bufferSize,
		},
	}}
	config := sdk.DefaultConfig(c.APIKey)
	config.BaseURL, config.HTTPClient = bare.String(), d
	if c.APIVersion != "" {
		config.APIType, config.APIVersion = sdk.APITypeAzure, c.APIVersion
	} else if base.Query().Has("api-version") {
		config.APIType = sdk.APITypeCloudflareAzure // Azure's key header, with the URL left as it is
	}
	return sdk.NewClientWithConfig(config), d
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

// exchange is what passes between the model and the doer, around the client.
type exchange struct {
	api    api
	prompt prompt
	body   io.ReadCloser // of the answer
}

type exchangeKey struct{}

// doer closes go-openai's gaps from below. It writes the history itself, since
// the client's types drop empty and unknown fields and are slow to encode. It
// keeps the headers of a refusal. And it hands over the answer's body, since
// the client's reader takes a broken stream for a whole one.
type doer struct {
	http      *http.Client
	headers   map[string]string
	overrides map[string]any
	query     string
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Do implements [sdk.HTTPDoer].
func (d *doer) Do(req *http.Request) (*http.Response, error) {
	x := req.Context().Value(exchangeKey{}).(*exchange)
	body := buffers.Get().(*bytes.Buffer)
	body.Reset()
	if err := d.compose(body, req.Body, x); err != nil {
		return nil, err
	}
	for name, value := range d.headers {
		req.Header.Set(name, value)
	}
	if req.URL.RawQuery == "" {
		req.URL.RawQuery = d.query
	}
	resp, err := d.send(req, body)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode < 300 && !strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html") {
		x.body = resp.Body
		return resp, nil
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody)) // the status is enough to go on
	return nil, &refusal{status: resp.StatusCode, header: resp.Header, body: text}
}

// compose writes the client's settings, then the tools, then the history, so
// that a request starts with the same bytes as the one before it.
func (d *doer) compose(body *bytes.Buffer, settings io.Reader, x *exchange) error {
	if _, err := body.ReadFrom(settings); err != nil {
		return err
	}
	var keys map[string]any
	if err := json.Unmarshal(body.Bytes(), &keys); err != nil {
		return err
	}
	maps.Copy(keys, d.overrides)
	maps.DeleteFunc(keys, func(_ string, value any) bool { return value == nil })
	body.Reset()
	if err := appendJSON(body, "", keys); err != nil {
		return err
	}
	body.Truncate(body.Len() - len("}"))
	if err := x.api.encode(body, x.prompt); err != nil {
		return err
	}
	return body.WriteByte('}')
}

// send posts body, and returns it to the pool unless the transport may still be
// reading it, as when a server answers before it has the whole request.
func (d *doer) send(req *http.Request, body *bytes.Buffer) (*http.Response, error) {
	var readers atomic.Int32
	trace := &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { readers.Add(-1) }}
	req = req.WithContext(httptrace.WithClientTrace(req.Context(), trace))
	req.GetBody = func() (io.ReadCloser, error) {
		readers.Add(1)
		return io.NopCloser(bytes.NewReader(body.Bytes())), nil
	}
	req.Body, _ = req.GetBody()
	req.ContentLength = int64(body.Len())
	resp, err := d.http.Do(req)
	if err == nil && readers.Load() == 0 && body.Cap() <= maxPooled {
		buffers.Put(body)
	}
	return resp, err
}

// appendJSON appends prefix and the JSON form of v.
func appendJSON(body *bytes.Buffer, prefix string, v any) error {
	body.WriteString(prefix)
	if err := json.NewEncoder(body).EncodeWithOption(v, json.DisableHTMLEscape()); err != nil {
		return err
	}
	body.Truncate(body.Len() - len("\n"))
	return nil
}
