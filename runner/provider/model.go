// Package provider is a [runner.Model] for OpenAI's chat and Responses APIs and
// the many servers that imitate them.
//
// A request goes through history.go, which reshapes it to suit the server,
// chat.go or responses.go, which know the two formats, and client.go, which
// sends it with go-openai. The answer comes back through stream.go into
// reply.go. A refusal is explained by errors.go, unless quirks.go knows another
// way to ask. Passing failures are marked for package retry.
package provider

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/pulsegate/pulsegate/runner"
)

// api is what differs between the chat and Responses APIs.
type api interface {
	// open has the client send a request with the model's settings. The answer is left in ctx's exchange.
	open(ctx context.Context, client *sdk.Client, c *Config, q quirks) error
	// encode appends the tools and the history to the request's JSON object.
	encode(body *bytes.Buffer, p prompt) error
	// decode adds one event of the answer to r.
	decode(event []byte, r *reply) error
}

// Model is one model at one provider. It is safe for concurrent use.
type Model struct {
	config Config
	base   *url.URL
	api    api
	origin string // marks this model's reasoning, which no other can read
	client *sdk.Client
	doer   *doer

	learned atomic.Uint32 // the quirks that the server has shown
	refused refusedImages

	mu     sync.Mutex
	closed bool
	drains sync.WaitGroup // added to under mu, until closed
}

// New returns the model that c describes. It makes no request.
func New(c Config) (*Model, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	base, route, _ := c.endpoint()
	c.APIKey = strings.TrimSpace(c.APIKey)
	c.IdleTimeout = cmp.Or(c.IdleTimeout, defaultIdleTimeout)
	if c.API = cmp.Or(c.API, route); c.API == "" && c.needsResponses(base) {
		c.API = "responses"
	}
	m := &Model{config: c, base: base, api: chat{completionTokens: runByOpenAI(base)}}
	if c.API == "responses" {
		m.api = responses{}
	}
	m.origin = fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(base.Hostname()+" "+c.Name)))
	m.client, m.doer = newClient(c, base)
	if c.Images != nil && !*c.Images {
		m.learned.Store(uint32(noImages))
	}
	return m, nil
}

// Name returns the provider's name for the model.
func (m *Model) Name() string { return m.config.Name }

// Close ends the model's idle connections. Requests that are running or come
// later still work, as a turn needs that outlasts a reload, but leave none open.
func (m *Model) Close() {
	m.mu.Lock()
	m.closed = true
	m.mu.Unlock()
	m.drains.Wait()
	m.doer.http.CloseIdleConnections()
}

// Complete implements [runner.Model]. It asks again only when a refusal shows
// a better way to ask; failures worth a plain retry are a [retry.Temporary].
func (m *Model) Complete(ctx context.Context, req runner.Request, out runner.Stream) (runner.Reply, error) {
	known := quirks(m.learned.Load())
	s := search{quirks: known, tried: known}
	for {
		p, r := m.prepare(req, s.quirks), &reply{out: out}
		err := m.ask(ctx, p, r)
		switch {
		case err == nil:
			m.learn(s.quirks&^known, req, out)
			return r.result(m.origin)
		case ctx.Err() != nil:
			return runner.Reply{}, context.Cause(ctx)
		case !s.adapt(err, p):
			return runner.Reply{}, m.explain(err)
		case r.size > 0:
			out.Reset()
		}
	}
}

// ask makes one request and reads its answer into r.
func (m *Model) ask(caller context.Context, p prompt, r *reply) error {
	if err := caller.Err(); err != nil {
		return err
	}
	// The request has a life of its own, so that its connection can be saved after we return.
	ctx, abort := context.WithCancelCause(context.WithoutCancel(caller))
	defer context.AfterFunc(caller, func() { abort(nil) })()
	s := &stream{reply: r, abort: abort, watch: newWatchdog(m.config.IdleTimeout, abort)}
	defer m.release(s)

	x := &exchange{api: m.api, prompt: p}
	err := m.api.open(context.WithValue(ctx, exchangeKey{}, x), m.client, &m.config, p.quirks)
	if err == nil {
		s.body = x.body
		err = s.read(m.api)
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	s.whole = true
	return nil
}

// release ends a request. A connection is used again only if its body was read
// to the end, which may lag behind the last event; the caller does not wait for that.
func (m *Model) release(s *stream) {
	s.watch.timer.Stop()
	m.mu.Lock()
	closed := m.closed
	drains := !closed && s.whole && !s.ended
	if drains {
		m.drains.Go(s.drain)
	}
	m.mu.Unlock()
	if !drains {
		s.close()
	}
	if closed {
		m.doer.http.CloseIdleConnections()
	}
}
