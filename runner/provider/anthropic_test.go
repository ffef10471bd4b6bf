package provider_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/runner/provider"
	"github.com/pulsegate/pulsegate/session"
)

func claudeBlock(index int, start string, deltas ...string) string {
	stream := "event: content_block_start\n" + event(fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":%s}`, index, start))
	for _, delta := range deltas {
		stream += event(fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":%s}`, index, delta))
	}
	return stream + event(fmt.Sprintf(`{"type":"content_block_stop","index":%d}`, index))
}

func claudeStops(reason string) string {
	return event(`{"type":"message_delta","delta":{"stop_reason":"`+reason+`"},"usage":{"output_tokens":50}}`) + event(`{"type":"message_stop"}`)
}

var (
	claudeStarts = event(`{"type":"message_start","message":{"content":[],"usage":`+
		`{"input_tokens":10,"cache_read_input_tokens":1000,"cache_creation_input_tokens":200,"output_tokens":1}}}`) + event(`{"type":"ping"}`)
	claudeSays           = claudeStarts + claudeBlock(0, `{"type":"text","text":""}`, `{"type":"text_delta","text":"a"}`)
	claudeThinksAndCalls = claudeStarts +
		claudeBlock(0, `{"type":"thinking","thinking":"","signature":""}`, `{"type":"thinking_delta","thinking":"th"}`,
			`{"type":"thinking_delta","thinking":"ink"}`, `{"type":"signature_delta","signature":"SIG1"}`) +
		claudeBlock(1, `{"type":"text","text":""}`, `{"type":"text_delta","text":"On it."}`) +
		claudeBlock(2, `{"type":"redacted_thinking","data":"SIG2"}`) +
		claudeBlock(3, `{"type":"tool_use","id":"a","name":"f","input":{}}`, `{"type":"input_json_delta","partial_json":""}`,
			`{"type":"input_json_delta","partial_json":"{\"x\""}`, `{"type":"input_json_delta","partial_json":": 1}"}`) +
		claudeBlock(4, `{"type":"thinking","thinking":"","signature":""}`, `{"type":"signature_delta","signature":"SIG3"}`) +
		claudeBlock(5, `{"type":"tool_use","id":"b","name":"f","input":{}}`) + claudeStops("tool_use")
)

var claude = provider.Config{API: "anthropic"}

func cached(req runner.Request) runner.Request {
	req.CacheKey = "ann/chat"
	return req
}

func TestAnthropicRoundTrip(t *testing.T) {
	p := serve(t, always(claudeThinksAndCalls))
	m := p.model(t, provider.Config{API: "anthropic", ReasoningEffort: "low"})
	question := withImage(user("hi"))
	question.Images = append(question.Images, session.Image{MIME: "application/pdf", Data: []byte("PDF")})
	reply := complete(t, m, cached(chat(question)))
	if got := fmt.Sprint(reply.Text, "|", reply.Reasoning, "|", list(reply.Calls)); got != `On it.|think|a:f{"x":1} b:f{}` {
		t.Errorf("got %s", got)
	}
	if want := (session.Usage{Input: 1210, Cached: 1000, CacheWrite: 200, Output: 50}); reply.Usage != want {
		t.Errorf("got %+v, want %+v", reply.Usage, want)
	}

	failed := result("b", "no")
	failed.Failed = true
	complete(t, m, cached(chat(question, stored(t, reply), withImage(result("a", "")), failed, user("and?"))))
	const breakpoint, png = `,"cache_control":{"type":"ephemeral"}`, `{"type":"image","source":{"type":"base64","media_type":"image/png","data":"UE5H"}}`
	want := `{"max_tokens":8192,"model":"m","output_config":{"effort":"low"},"stream":true,"thinking":{"display":"summarized","type":"adaptive"},` +
		`"tools":[{"name":"f","description":"does it","input_schema":{"type":"object"}}],"system":[{"type":"text","text":"sys"` + breakpoint + `}],"messages":[` +
		`{"role":"user","content":[` + png + `,{"type":"document","source":{"type":"base64","media_type":"application/pdf","data":"UERG"}},{"type":"text","text":"hi"` + breakpoint + `}]},` +
		`{"role":"assistant","content":[{"type":"thinking","thinking":"think","signature":"SIG1"},{"type":"text","text":"On it."},{"type":"redacted_thinking","data":"SIG2"},` +
		`{"type":"tool_use","id":"a","name":"f","input":{"x":1}},{"type":"thinking","thinking":"","signature":"SIG3"},{"type":"tool_use","id":"b","name":"f","input":{}}]},` +
		`{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":[` + png + `]},` +
		`{"type":"tool_result","tool_use_id":"b","content":[{"type":"text","text":"no"}],"is_error":true},{"type":"text","text":"and?"` + breakpoint + `}]}]}`
	if got := p.lastBody(); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// A signature is bound to all that came before it, and the API refuses one whose past has changed.
func TestThinkingGoesBackOnlyAfterWhatItFollowed(t *testing.T) {
	p := serve(t, always(claudeThinksAndCalls))
	m := p.model(t, claude)
	req := cached(hello())
	round := func(signatures int) {
		t.Helper()
		reply := complete(t, m, req)
		if got := strings.Count(p.lastBody(), "SIG1"); got != signatures {
			t.Errorf("%d replies went back with their thinking, want %d: %s", got, signatures, p.lastBody())
		}
		req.Messages = append(req.Messages, stored(t, reply), result("a", "ok"), result("b", "ok"))
	}
	round(0)
	round(1)
	round(2)
	req.Messages[5] = req.Messages[5].Cleared() // a result of the second round
	round(2)
	round(3)
	req.System = "another prompt"
	round(0)
	round(1)
}

func TestASessionCanChangeItsAPIAtAnyPoint(t *testing.T) {
	answers := map[string]string{"chat": openRouterAnswer, "responses": responsesAnswer, "anthropic": claudeThinksAndCalls}
	for from, fromAnswer := range answers {
		reply := complete(t, serve(t, always(fromAnswer)).model(t, provider.Config{API: from, Name: from}), hello())
		reply.Calls = reply.Calls[:1]
		reply.Calls[0].ID = "functions.f:0"
		for to, toAnswer := range answers {
			if p := serve(t, always(toAnswer)); to != from {
				complete(t, p.model(t, provider.Config{API: to, Name: to}), chat(stored(t, reply), result("functions.f:0", "found"), user(" ")))
				holds(t, p.lastBody(), "found", "!SIG", "!think")
				if to == "anthropic" {
					holds(t, p.lastBody(), `"messages":[{"role":"user"`, "!functions.f:0", `!"text":" "`)
				}
			}
		}
	}
}

func TestAnthropicEndings(t *testing.T) {
	for stream, want := range map[string]runner.End{
		claudeSays + claudeStops("end_turn"):                                                 runner.EndWhole,
		claudeSays + claudeStops("stop_sequence"):                                            runner.EndWhole,
		claudeSays + claudeStops("max_tokens"):                                               runner.EndLength,
		claudeSays + claudeStops("model_context_window_exceeded"):                            runner.EndLength,
		claudeSays + claudeStops("refusal"):                                                  runner.EndFilter,
		claudeSays + claudeStops("schema_enforcement_failed"):                                runner.EndBadCall,
		claudeSays + claudeStops("pause_turn"):                                               runner.EndEarly,
		`{"type":"message","content":[{"type":"text","text":"a"}],"stop_reason":"end_turn"}`: runner.EndWhole,
	} {
		if reply := complete(t, serve(t, always(stream)).model(t, claude), hello()); reply.Text != "a" || reply.End != want {
			t.Errorf("got %q and end %v, want %v, for %s", reply.Text, reply.End, want, stream)
		}
	}
	for stream, is := range map[string]func(error) bool{
		claudeSays: temporary,
		claudeSays + event(`{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`): temporary,
		claudeStarts + claudeStops("refusal"): func(err error) bool { return errors.Is(err, runner.ErrModerated) },
	} {
		if reply, err := serve(t, always(stream)).model(t, claude).Complete(t.Context(), hello(), &screen{}); !is(err) || reply.Usage.Input != 1210 {
			t.Errorf("got %v and %+v for %s", err, reply.Usage, stream)
		}
	}
}

func TestOlderClaudesThinkWithinABudget(t *testing.T) {
	for _, complaint := range []string{"adaptive thinking is not supported on this model", "This model does not support the effort parameter."} {
		p := serve(t, func(w http.ResponseWriter, r *http.Request, body string) {
			if strings.Contains(body, "adaptive") {
				refuse(400, apiError(complaint))(w, r, body)
			} else {
				fmt.Fprint(w, claudeThinksAndCalls)
			}
		})
		complete(t, p.model(t, provider.Config{API: "anthropic", ReasoningEffort: "high", MaxTokens: 6000}), hello())
		holds(t, p.lastBody(), `"max_tokens":6000`, `"thinking":{"budget_tokens":3000,"type":"enabled"}`, "!effort")
	}
}

func TestCachingIsAskedForWhereItMustBe(t *testing.T) {
	const openRouter = "https://openrouter.ai/api/v1"
	for _, c := range []struct {
		config provider.Config
		mark   string
		count  int
	}{
		{claude, `"cache_control":{"type":"ephemeral"}`, 3},
		{provider.Config{API: "anthropic", PromptCache: "1h"}, `"ttl":"1h"`, 3},
		{provider.Config{API: "anthropic", PromptCache: "off"}, "cache", 0},
		{provider.Config{BaseURL: openRouter, Name: "anthropic/claude-opus-5.5"}, "cache_control", 3},
		{provider.Config{BaseURL: openRouter, Name: "anthropic/claude-opus-5.5", API: "responses"}, "cache_control", 1},
		{provider.Config{BaseURL: openRouter, Name: "deepseek/deepseek-v4-pro"}, "cache", 0},
		{provider.Config{BaseURL: "http://h", PromptCache: "5m"}, "cache_control", 3},
		{provider.Config{Name: "gpt-6.1-terra"}, `"prompt_cache_key":"`, 1},
	} {
		req := chat(user("hi"), called("a"), result("a", "found"), called("b"), result("b", "more"))
		if _, body := sent(t, c.config, cached(req)); strings.Count(body, c.mark) != c.count || strings.Contains(body, "ann") {
			t.Errorf("%+v: want %d of %s, and no user's name, in %s", c.config, c.count, c.mark, body)
		}
		_, body := sent(t, c.config, req)
		holds(t, body, "!cache")
	}
	p := serve(t, picky("cache_control", 400, "Extra inputs are not permitted: cache_control"))
	complete(t, p.model(t, provider.Config{Name: "claude"}), cached(hello()))
}

func TestCost(t *testing.T) {
	usage := func(fields string) string { return text("a") + event(`{"usage":{`+fields+`}}`) + done }
	for _, c := range []struct {
		config provider.Config
		stream string
		want   float64
	}{
		{provider.Config{API: "anthropic", Name: "claude-opus-5-5"}, claudeThinksAndCalls, 0.00224},
		{provider.Config{API: "anthropic", Name: "claude-opus-5-5", PromptCache: "1h"}, claudeThinksAndCalls, 0.00284},
		{provider.Config{API: "anthropic", Name: "claude-opus-5-5", BaseURL: "http://h"}, claudeThinksAndCalls, 0},
		{provider.Config{API: "anthropic", Price: &provider.Price{Input: 1, Cached: new(0.0), Output: 2}}, claudeThinksAndCalls, 0.00031},
		{provider.Config{API: "chat", Name: "gpt-6.1-terra"}, usage(`"prompt_tokens":300000,"completion_tokens":1000`), 0.6075},
		{provider.Config{API: "anthropic", Name: "claude-haiku-4-5-20251001"}, claudeThinksAndCalls, 0.00061},
		{provider.Config{API: "chat", BaseURL: "https://api.anthropic.com/v1", Name: "claude-haiku-5-5"}, usage(`"prompt_tokens":200000,"completion_tokens":1000`), 0.1025},
		{provider.Config{}, usage(`"prompt_tokens":1,"cost":0.25`), 0.25},
		{provider.Config{}, usage(`"prompt_tokens":1,"cost":0.1,"is_byok":true,"cost_details":{"upstream_inference_cost":0.2}`), 0.3},
		{provider.Config{}, usage(`"prompt_tokens":1,"cost":{"total_cost":1}`), 0},
	} {
		m, setAnswer := canned(t, c.config)
		setAnswer(c.stream, 100)
		if got := complete(t, m, hello()).Usage.Cost; got != c.want {
			t.Errorf("%+v: costs %v, want %v", c.config, got, c.want)
		}
	}
}
