package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/session"
)

// keepAlive is how often a stream that has nothing to say sends a comment, so that proxies leave it open.
const keepAlive = 15 * time.Second

var errRetracted = fmt.Errorf("%w: the model's stream broke, and its second attempt differs from what was already sent", errModel)

func (s *Server) listModels(w http.ResponseWriter, _ *http.Request, who caller) error {
	return respond(w, http.StatusOK, object{"object": "list", "data": each(who.agents(), func(agent string) object {
		return object{"id": agent, "object": "model", "created": 0, "owned_by": "pulsegate"}
	})})
}

// complete serves OpenAI's chat completions. The reply is all that the agent says during the turn.
func (s *Server) complete(w http.ResponseWriter, r *http.Request, who caller) error {
	var req completionRequest
	data, err := readBody(w, r)
	if err == nil {
		err = badJSON(json.Unmarshal(data, &req))
	}
	if err != nil {
		return err
	}
	in, err := req.input(r, who)
	if err != nil {
		return err
	}
	if in.Kind == session.KindRequest {
		defer s.discard(in.Key)
	}
	c := &completion{w: w, stream: req.Stream, id: "chatcmpl-" + rand.Text(), model: cmp.Or(req.Model, agentloop.DefaultAgent), created: time.Now().Unix()}
	defer c.close()

	answer, err := s.Loop.Ask(r.Context(), in, c.take)
	switch {
	case err != nil:
	case answer.Seq == 0: // a command
		c.say(answer.Text)
	case answer.Status != session.StatusDone:
		err = fmt.Errorf("%w: %s", errModel, cmp.Or(answer.Error, "the turn was "+string(answer.Status)))
	default:
		err = s.handOver(r, c, in.Key, in.Kind == session.KindRequest, answer.Files)
	}
	return c.finish(answer, err, req.StreamOptions.IncludeUsage)
}

// discard stops and deletes the session of a stateless request, without making the client wait.
func (s *Server) discard(key session.Key) {
	s.chores.Go(func() {
		if err := s.Loop.Delete(context.Background(), key); err != nil {
			s.Log.Warn("cannot delete the session of a stateless request", "session", key, "error", err)
		}
	})
}

// completion turns the frames of a turn into OpenAI's reply.
type completion struct {
	w         http.ResponseWriter
	stream    bool
	id, model string
	created   int64

	whole strings.Builder // all that has been said
	draft string          // the model's present reply
	said  int             // how much of that is in whole

	mu     sync.Mutex // guards w, once the stream has begun
	pinger *time.Timer
	closed bool
}

func (c *completion) take(frame *session.Event) error {
	switch {
	case frame.Type == session.TypeAssistant:
		return c.show(frame.Text, true)
	case !c.stream:
	case frame.Type == session.TypeTurnStart || frame.Type == session.TypeInjected:
		c.begin()
	case frame.Type == session.TypeDelta && frame.Reset:
		return c.show(frame.Text, false)
	case frame.Type == session.TypeDelta && len(c.draft) < c.said:
		return c.show(c.draft+frame.Text, false)
	case frame.Type == session.TypeDelta:
		c.extend(frame.Text)
	}
	return nil
}

// show brings the present reply to text. A stream cannot take words back, so after a retry it goes on only if they come again.
func (c *completion) show(text string, final bool) error {
	said := c.whole.String()[c.whole.Len()-c.said:]
	c.draft = text
	if rest, ok := strings.CutPrefix(text, said); ok {
		c.extend(rest)
	} else if final || !strings.HasPrefix(said, text) {
		return errRetracted
	}
	if final {
		c.draft, c.said = "", 0
	}
	return nil
}

func (c *completion) extend(text string) {
	if text == "" {
		return
	}
	if c.said == 0 && c.whole.Len() > 0 {
		c.say("\n\n")
	}
	c.say(text)
	c.said += len(text)
	c.draft = c.whole.String()[c.whole.Len()-c.said:]
}

func (c *completion) say(text string) {
	c.whole.WriteString(text)
	if c.stream {
		c.begin()
		c.send(true, c.chunk(object{"content": text}, nil))
	}
}

// begin starts the stream, after which a failure can no longer be an HTTP status.
func (c *completion) begin() {
	if c.pinger != nil {
		return
	}
	c.w.Header().Set("Content-Type", "text/event-stream")
	c.w.Header().Set("X-Accel-Buffering", "no")
	c.send(false, c.chunk(object{"role": "assistant", "content": ""}, nil))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pinger = time.AfterFunc(keepAlive, func() { c.write(true, []byte(": waiting\n\n")) })
}

func (c *completion) finish(answer session.Answer, err error, withUsage bool) error {
	reason := "stop"
	if answer.Cut {
		reason = "length"
	}
	u := answer.Usage
	usage := object{"prompt_tokens": u.Input, "completion_tokens": u.Output, "total_tokens": u.Total(), "prompt_tokens_details": object{"cached_tokens": u.Cached}}
	switch {
	case err != nil && c.pinger == nil:
		if answer.Seq > 0 { // or OpenAI's clients would have the message run again
			c.w.Header().Set("X-Should-Retry", "false")
		}
		return err
	case err != nil:
		c.send(false, object{"error": explain(err)})
		return nil
	case !c.stream:
		choice := object{"index": 0, "message": object{"role": "assistant", "content": c.whole.String()}, "finish_reason": reason}
		return respond(c.w, http.StatusOK, c.envelope("chat.completion", []object{choice}, usage))
	}
	c.begin()
	c.send(false, c.chunk(object{}, reason))
	if withUsage {
		c.send(false, c.envelope("chat.completion.chunk", []object{}, usage))
	}
	c.write(false, []byte("data: [DONE]\n\n"))
	return nil
}

func (c *completion) chunk(delta object, reason any) any {
	return c.envelope("chat.completion.chunk", []object{{"index": 0, "delta": delta, "finish_reason": reason}}, nil)
}

func (c *completion) envelope(kind string, choices []object, usage object) any {
	return struct {
		ID      string   `json:"id"`
		Object  string   `json:"object"`
		Created int64    `json:"created"`
		Model   string   `json:"model"`
		Choices []object `json:"choices"`
		Usage   object   `json:"usage,omitempty"`
	}{c.id, kind, c.created, c.model, choices, usage}
}

func (c *completion) send(flush bool, data any) {
	c.write(flush, slices.Concat([]byte("data: "), encode(data), []byte("\n\n")))
}

// write ignores errors: a failed write cancels the request's context.
func (c *completion) write(flush bool, data []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return
	}
	if _, _ = patient(c.w).Write(data); flush {
		_ = http.NewResponseController(c.w).Flush()
	}
	if c.pinger != nil {
		c.pinger.Reset(keepAlive)
	}
}

func (c *completion) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed = true; c.pinger != nil {
		c.pinger.Stop()
	}
}
