package provider_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/runner/provider"
	"github.com/pulsegate/pulsegate/runner/retry"
	"github.com/pulsegate/pulsegate/session"
)

func TestTextArrives(t *testing.T) {
	long := strings.Repeat("é", 100_000)
	for name, c := range map[string]struct {
		stream, want string
		end          runner.End
	}{
		"in pieces":             {stream: text("a") + text("") + answer("b"), want: "ab"},
		"CRLF":                  {stream: strings.ReplaceAll(answer("a"), "\n", "\r\n"), want: "a"},
		"no space":              {stream: strings.ReplaceAll(answer("a"), "data: ", "data:"), want: "a"},
		"other fields":          {stream: "event: chunk\nid: 1\nretry: 5\ndata:\n\n" + answer("a"), want: "a"},
		"many comments":         {stream: strings.Repeat(": ping\n\n", 5000) + answer("a"), want: "a"},
		"data on several lines": {stream: "data: {\"choices\":[{\"delta\":{\"content\":\"a\"}\ndata: }]}\n\n" + finish("stop"), want: "a"},
		"a very long line":      {stream: answer(long), want: long},
		"no [DONE]":             {stream: strings.TrimSuffix(answer("a"), "\n\n"+done), want: "a"},
		"no finish reason":      {stream: text("a") + done, want: "a"},
		"nulls":                 {stream: event(`{"error":null,"usage":null,"choices":[{"delta":{"content":"a","tool_calls":null,"reasoning":null},"finish_reason":null}]}`) + event(`{"choices":null}`) + done, want: "a"},
		"Azure's first chunk":   {stream: event(`{"choices":[],"prompt_filter_results":[{"prompt_index":0}]}`) + answer("a"), want: "a"},
		"a refusal":             {stream: delta(`{"refusal":"no"}`) + finish("stop"), want: "no"},
		"nothing to say":        {stream: finish("stop")},
		"cut by length":         {stream: text("a") + finish("length"), want: "a", end: runner.EndLength},
		"cut by the window":     {stream: text("a") + finish("model_context_window_exceeded"), want: "a", end: runner.EndLength},
		"cut by a filter":       {stream: text("a") + finish("content_filter"), want: "a", end: runner.EndFilter},
		"Gemini's recitation":   {stream: text("a") + finish("content_filter: RECITATION"), want: "a", end: runner.EndFilter},
		"recitation at once":    {stream: finish("RECITATION"), end: runner.EndFilter},
		"Gemini's own words":    {stream: text("a") + finish("SAFETY"), want: "a", end: runner.EndFilter},
		"a malformed call":      {stream: finish("function_call_filter: MALFORMED_FUNCTION_CALL"), end: runner.EndBadCall},
		"one behind OpenRouter": {stream: event(`{"choices":[{"finish_reason":"error","native_finish_reason":"MALFORMED_FUNCTION_CALL"}]}`), end: runner.EndBadCall},
		"an unknown reason":     {stream: text("a") + finish("OTHER"), want: "a", end: runner.EndEarly},
		"the end token":         {stream: text("a") + finish("eos_token"), want: "a"},
		"plain JSON":            {stream: "\n\n{\n\n \"choices\": [{\"message\": {\"content\": \"a\"}}]\n}", want: "a"},
	} {
		t.Run(name, func(t *testing.T) {
			reply := complete(t, serve(t, always(c.stream)).model(t, provider.Config{}), hello())
			if reply.Text != c.want || reply.End != c.end || reply.Extra != nil {
				t.Errorf("got %.200q, end %v, extra %s", reply.Text, reply.End, reply.Extra)
			}
		})
	}
}

func TestBrokenStreamIsATemporaryFailure(t *testing.T) {
	for stream, want := range map[string]string{
		"":                            "ended before",
		done:                          "ended before",
		text("half"):                  "ended before",
		text("") + done:               "ended before",
		text("half") + `data: {"choi`: "unreadable",
		text("a") + finish("error"):   "gave up",
		`{"error":"busy"}`:            "busy",
		": x\nevent: error\n" + event(`{"choices":[],"error":{"message":"busy"}}`) + done: "busy",
		text("a") + event(`{"object":"error","message":"busy"}`) + done:                   "busy",
		text("a") + "error: {\"code\":500,\"message\":\"busy\"}\n\n" + done:               "busy",
	} {
		_, err := serve(t, always(stream)).model(t, provider.Config{}).Complete(t.Context(), hello(), &screen{})
		if !temporary(err) || !strings.Contains(told(err), want) {
			t.Errorf("%q: got %v, want a temporary %q", stream, err, want)
		}
		holds(t, fmt.Sprint(err), "try again")
	}
}

func temporary(err error) bool {
	_, ok := errors.AsType[*retry.Temporary](err)
	return ok
}

func TestDroppedConnectionIsRetriedFromTheStart(t *testing.T) {
	var requests atomic.Int32
	p := serve(t, func(w http.ResponseWriter, _ *http.Request, _ string) {
		if requests.Add(1) == 1 {
			send(w, text("half"))
			panic(http.ErrAbortHandler)
		}
		send(w, answer("whole"))
	})
	if reply := complete(t, retry.New(p.model(t, provider.Config{})), hello()); reply.Text != "whole" {
		t.Errorf("got %q", reply.Text)
	}
}

func TestUsage(t *testing.T) {
	for _, cached := range []string{`"prompt_tokens_details":{"cached_tokens":7}`, `"prompt_cache_hit_tokens":7`} {
		stream := strings.TrimSuffix(answer("a"), done) + event(`{"choices":[],"usage":{"prompt_tokens":10,"completion_tokens":2,`+cached+`}}`) + done
		reply := complete(t, serve(t, always(stream)).model(t, provider.Config{}), hello())
		if reply.Usage != (session.Usage{Input: 10, Cached: 7, Output: 2}) {
			t.Errorf("%s: got %+v", cached, reply.Usage)
		}
	}
}

func TestThinkingThatOnlyTheTotalCountsIsOutput(t *testing.T) {
	stream := text("a") + event(`{"usage":{"prompt_tokens":10,"completion_tokens":2,"total_tokens":112}}`) + done
	if reply := complete(t, serve(t, always(stream)).model(t, provider.Config{}), hello()); reply.Usage != (session.Usage{Input: 10, Output: 102}) {
		t.Errorf("got %+v", reply.Usage)
	}
}

func TestContentInParts(t *testing.T) {
	stream := delta(`{"content":[{"type":"thinking","thinking":[{"type":"text","text":"hm"}]}]}`) +
		delta(`{"content":[{"type":"thinking","thinking":[]},{"type":"reference","reference_ids":[1]},{"type":"text","text":"a"}]}`) + answer("b")
	if reply := complete(t, serve(t, always(stream)).model(t, provider.Config{}), hello()); reply.Text != "ab" || reply.Reasoning != "hm" {
		t.Errorf("got %+v", reply)
	}
}

func send(w http.ResponseWriter, s string) {
	fmt.Fprint(w, s)
	w.(http.Flusher).Flush()
}

func TestEndlessReplyIsRefused(t *testing.T) {
	for name, part := range map[string]string{
		"text":  text(strings.Repeat("a", 1<<20)),
		"line":  strings.Repeat("a", 1<<20),
		"calls": piece(`{"function":{"name":"f","arguments":"{}"}}`),
	} {
		p := serve(t, func(w http.ResponseWriter, r *http.Request, _ string) {
			for r.Context().Err() == nil {
				send(w, part)
			}
		})
		_, err := p.model(t, provider.Config{}).Complete(t.Context(), hello(), &screen{})
		if err == nil || temporary(err) || !strings.Contains(err.Error(), "8 MiB") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestTextIsPassedOnBeforeEachWaitAndInBursts(t *testing.T) {
	seen := make(chan struct{}, 100)
	p := serve(t, func(w http.ResponseWriter, _ *http.Request, _ string) {
		send(w, strings.Repeat(text("a"), 20)+"data: {") // the next event has begun
		<-seen
		send(w, "}\n\n"+answer("b"))
	})
	out := screen{onText: func() { seen <- struct{}{} }}
	if _, err := p.model(t, provider.Config{}).Complete(t.Context(), hello(), &out); err != nil || out.deltas != 2 {
		t.Errorf("%d deltas of %q, %v", out.deltas, out.text, err)
	}
}

func TestCancelAbortsTheRequest(t *testing.T) {
	for _, streaming := range []bool{false, true} {
		ctx, cancel := context.WithCancelCause(t.Context())
		stop, left := errors.New("stop"), make(chan struct{})
		p := serve(t, func(w http.ResponseWriter, r *http.Request, _ string) {
			if streaming {
				send(w, text("a"))
			} else {
				cancel(stop)
			}
			<-r.Context().Done()
			close(left)
		})
		_, err := p.model(t, provider.Config{}).Complete(ctx, hello(), &screen{onText: func() { cancel(stop) }})
		if !errors.Is(err, stop) {
			t.Errorf("got %v", err)
		}
		<-left
		cancel(nil)
	}
}

func TestConnectionsAreKept(t *testing.T) {
	const width = 1000
	var conns atomic.Int32
	var arrived, returned sync.WaitGroup
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			return
		}
		arrived.Done()
		arrived.Wait()
		fmt.Fprint(w, answer("a"))
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			conns.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	m := open(t, provider.Config{BaseURL: server.URL})
	for range 3 {
		arrived.Add(width)
		for range width {
			returned.Go(func() {
				if reply, err := m.Complete(t.Context(), hello(), &screen{}); reply.Text != "a" {
					t.Errorf("got %q, %v", reply.Text, err)
				}
			})
		}
		returned.Wait()
	}
	if conns.Load() > width*3/2 { // a busy machine may cost a few
		t.Errorf("%d connections for three rounds of %d requests", conns.Load(), width)
	}
}

func TestServerThatStaysOpenIsLeft(t *testing.T) {
	left := make(chan struct{})
	p := serve(t, func(w http.ResponseWriter, r *http.Request, _ string) {
		send(w, text("a")+"data: [DONE]\n")
		<-r.Context().Done()
		close(left)
	})
	complete(t, p.model(t, provider.Config{IdleTimeout: time.Hour}), hello())
	<-left
}

func TestRequestsOutlastCloseAndLeaveNoConnection(t *testing.T) {
	var conns atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { send(w, answer("a")) }))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		conns.Add(map[http.ConnState]int32{http.StateNew: 1, http.StateClosed: -1}[state])
	}
	server.Start()
	defer server.Close()
	for range 20 {
		m := open(t, provider.Config{BaseURL: server.URL})
		var turn sync.WaitGroup
		turn.Go(m.Close)
		complete(t, m, hello())
		turn.Wait()
		complete(t, m, hello())
	}
	for deadline := time.Now().Add(30 * time.Second); conns.Load() > 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d connections stay open", conns.Load())
		}
	}
}

// A server may split a character between events: within its bytes, or between the halves of a surrogate pair.
func TestTextSurvivesAnySplit(t *testing.T) {
	for api, wrap := range map[string]func(pieces []string) string{
		"chat": func(pieces []string) string {
			return each(pieces, `{"choices":[{"delta":{"content":"%[1]s","reasoning":"%[1]s"}}]}`) + piece(`{`+fn("f", `{"x":"`)+`}`) +
				each(pieces, `{"choices":[{"delta":{"tool_calls":[{"function":{"arguments":"%s"}}]}}]}`) + piece(`{`+fn("", `"}`)+`}`) + done
		},
		"responses": func(pieces []string) string {
			return each(pieces, `{"type":"response.reasoning_text.delta","delta":"%s"}`) + each(pieces, `{"type":"response.output_text.delta","delta":"%s"}`) +
				event(`{"type":"response.completed","response":{"status":"completed"}}`)
		},
		"anthropic": func(pieces []string) string {
			return each(pieces, `{"type":"content_block_delta","delta":{"text":"%[1]s","thinking":"%[1]s"}}`) + claudeStops("end_turn")
		},
	} {
		m, setAnswer := canned(t, provider.Config{API: api})
		rapid.Check(t, func(rt *rapid.T) {
			var want string
			pieces := []string{""}
			for _, r := range rapid.SliceOfN(rapid.SampledFrom([]rune("a é語😀𝄞")), 1, 12).Draw(rt, "text") {
				want += string(r)
				var units []string
				if rapid.Bool().Draw(rt, "escaped") {
					for _, unit := range utf16.Encode([]rune{r}) {
						units = append(units, fmt.Sprintf(`\u%04X`, unit))
					}
				} else {
					for _, b := range []byte(string(r)) {
						units = append(units, string([]byte{b}))
					}
				}
				for _, unit := range units {
					if pieces[len(pieces)-1] += unit; rapid.Bool().Draw(rt, "split") {
						pieces = append(pieces, "")
					}
				}
			}
			setAnswer(wrap(pieces), rapid.IntRange(1, 99).Draw(rt, "packet"))
			reply := complete(t, m, hello())
			if reply.Text != want || reply.Reasoning != want || api == "chat" && list(reply.Calls) != `:f{"x":"`+want+`"}` {
				rt.Errorf("%s: got %q, %q and %s; want %q", api, reply.Text, reply.Reasoning, list(reply.Calls), want)
			}
		})
	}
}

func each(pieces []string, format string) (stream string) {
	for _, piece := range pieces {
		stream += event(fmt.Sprintf(format, piece))
	}
	return stream
}
