// Package provider is a [runner.Model] for any server with OpenAI's Chat
// Completions or Responses API, or Anthropic's Messages API.
//
// A request is reshaped to suit the server by history.go, and written and sent
// by the package of its API, under runner/internal. The answer comes back through
// stream.go. A refusal is explained by errors.go, unless quirks.go knows another
// way to ask. Passing failures are marked for package retry.
package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/goccy/go-json"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/runner/internal/anthropic"
	"github.com/pulsegate/pulsegate/runner/internal/openai"
	"github.com/pulsegate/pulsegate/runner/internal/wire"
	"github.com/pulsegate/pulsegate/session"
)

// Model is one model at one provider. It is safe for concurrent use.
type Model struct {
	config Config // with API set
	base   *url.URL
	api    wire.API
	client *wire.Client
	origin string // marks this model's reasoning, which no other can read
	limits limitCache

	learned       atomic.Uint32 // the quirks that the server has shown
	refusedImages refused
	refusedTools  refused

	mu     sync.Mutex
	closed bool
	drains sync.WaitGroup // added to under mu, until closed
}

// New returns the model that c describes. It makes no request.
func New(c Config) (*Model, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	base, api, _ := c.endpoint()
	c.APIKey, c.IdleTimeout = strings.TrimSpace(c.APIKey), cmp.Or(c.IdleTimeout, defaultIdleTimeout)
	settings := wire.Settings{Base: base, Key: c.APIKey, Name: c.Name, APIVersion: c.APIVersion,
		MaxTokens: c.MaxTokens, Effort: c.ReasoningEffort, CacheTTL: c.cacheTTL(base, api)}
	m := &Model{config: c, base: base, client: wire.NewClient(c.Headers, base.RawQuery, c.overrides())}
	switch {
	case api == apiAnthropic:
		m.config.API, m.api = api, anthropic.Messages(settings, m.client)
	case api == apiResponses, api == "" && openai.NeedsResponses(settings):
		m.config.API, m.api = apiResponses, openai.Responses(settings, m.client)
	default:
		m.config.API, m.api = apiChat, openai.Chat(settings, m.client)
	}
	m.origin = fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(base.Hostname()+" "+c.Name)))
	m.limits.asking = make(chan struct{}, 1)
	if c.Images != nil && !*c.Images {
		m.learned.Store(uint32(wire.NoImages))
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
	m.client.HTTP.CloseIdleConnections()
}

// Complete implements [runner.Model]. It asks again only when a refusal shows
// a better way to ask; failures worth a plain retry are a [retry.Temporary].
func (m *Model) Complete(ctx context.Context, req runner.Request, out runner.Stream) (runner.Reply, error) {
	limits := m.currentLimits(ctx, true)
	if window := m.window(limits); req.Tokens > window { // some servers would cut it in silence
		return runner.Reply{}, &runner.WindowError{Window: window}
	}
	known := wire.Quirks(m.learned.Load())
	s := search{quirks: known, tried: known}
	var usage session.Usage
	for {
		p := m.prepare(req, s.quirks)
		p.MaxOutput = limits.maxOutput(m.window(limits) - req.Tokens)
		answer := &stream{reply: new(wire.Reply), out: out}
		reply, err := m.ask(ctx, &p.Prompt, answer)
		usage = usage.Plus(m.priced(answer.reply.Usage))
		switch {
		case err == nil:
			m.learn(s.quirks&^known, req)
			reply.Model, reply.Usage, reply.Notices = m.Name(), usage, m.notices(p, s.quirks&^known)
			return reply, nil
		case ctx.Err() != nil:
			return runner.Reply{Usage: usage}, context.Cause(ctx)
		case !m.leaveOutTool(err, p) && !s.adapt(err, p):
			return runner.Reply{Usage: usage}, m.explain(ctx, err, answer.plain)
		case answer.reply.Size > 0 || answer.reply.Usage.Total() > 0:
			out.Reset()
		}
	}
}

// leaveOutTool reports whether err refuses the schema of one of p's tools, which is then no longer sent.
func (m *Model) leaveOutTool(err error, p *prompt) bool {
	r, ok := errors.AsType[*wire.Refusal](err)
	if !ok {
		return false
	}
	tool, ok := refusal{r}.badSchema(p.Tools)
	if ok {
		m.refusedTools.add(toolKey(tool))
	}
	return ok
}

// ask makes one request and reads its answer through s.
func (m *Model) ask(caller context.Context, p *wire.Prompt, s *stream) (reply runner.Reply, err error) {
	if err := caller.Err(); err != nil {
		return reply, err
	}
	// The request has a life of its own, so that its connection can be saved after we return.
	ctx, abort := context.WithCancelCause(context.WithoutCancel(caller))
	defer context.AfterFunc(caller, func() { abort(nil) })()
	s.abort, s.watch = abort, newWatchdog(m.config.IdleTimeout, abort)
	defer m.release(s)

	decoder := m.api.Decoder(p, s.reply)
	if s.body, err = m.api.Send(ctx, p); err == nil {
		err = s.read(decoder)
	}
	if err != nil {
		return reply, cmp.Or(context.Cause(ctx), err)
	}
	if m.config.API == apiResponses && m.atLimit(s.reply.Usage) {
		s.reply.End = cmp.Or(s.reply.End, runner.EndLength) // llama.cpp calls such a response completed
	}
	s.whole, reply = true, s.reply.Result()
	if extra := decoder.Extra(); extra != nil {
		reply.Extra, err = json.Marshal(extra)
	}
	return reply, err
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
		m.client.HTTP.CloseIdleConnections()
	}
}
