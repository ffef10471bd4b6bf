package provider_test

import (
	"strings"
	"testing"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/runner/provider"
	"github.com/pulsegate/pulsegate/session"
)

const reasoningItem = `{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"SIG"}`

var (
	aCall            = pieces(`"id":"a",`+fn("f", "{}")) + finish("tool_calls")
	geminiAnswer     = pieces(`"id":"a","extra_content":{"google":{"thought_signature":"SIG"}},`+fn("f", "{}")) + finish("stop")
	openRouterAnswer = delta(`{"reasoning":"th","reasoning_details":[{"type":"reasoning.text","text":"th\n\"","format":"v1","index":0}]}`) +
		delta(`{"reasoning":"ink","reasoning_details":[{"type":"reasoning.text","text":"ink","signature":null,"index":0}]}`) +
		delta(`{"reasoning_details":[{"type":"reasoning.text","signature":"SIG","index":0},{"type":"reasoning.encrypted","data":"D","id":"a","index":0}]}`) + aCall
	responsesAnswer = "event: response.created\n" + event(`{"type":"response.created","response":{"status":"in_progress","error":null}}`) +
		event(`{"type":"response.reasoning_summary_text.delta","delta":"think"}`) +
		event(`{"type":"response.output_item.done","item":`+reasoningItem+`}`) +
		event(`{"type":"response.output_text.delta","delta":"On it."}`) +
		event(`{"type":"response.output_item.done","item":{"type":"message","phase":"commentary","content":[{"type":"output_text","text":"On it."}]}}`) +
		event(`{"type":"response.function_call_arguments.delta","delta":"{}"}`) +
		event(`{"type":"response.output_item.done","item":{"type":"function_call","id":"fc_1","call_id":"a","name":"f","arguments":"{}"}}`) +
		event(`{"type":"response.completed","response":{"status":"completed","error":null,"incomplete_details":null,"output":[{},{},{}],"usage":{"input_tokens":10,"input_tokens_details":{"cached_tokens":7},"output_tokens":2}}}`)
)

// stored returns reply as it comes back from a session's log.
func stored(t *testing.T, reply runner.Reply) *session.Message {
	e := &session.Event{Type: session.TypeAssistant, Text: reply.Text, Calls: reply.Calls, Reasoning: reply.Reasoning, Extra: reply.Extra}
	if err := e.Encode(); err != nil {
		t.Fatal(err)
	}
	e, err := session.Decode(e.JSON)
	if err != nil {
		t.Fatal(err)
	}
	return said(runner.Reply{Text: e.Text, Calls: e.Calls, Reasoning: e.Reasoning, Extra: e.Extra})
}

func TestReasoningGoesBackOnlyToItsAuthor(t *testing.T) {
	for name, c := range map[string]struct{ api, stream, reasoning, back string }{
		"DeepSeek":  {"chat", delta(`{"reasoning_content":"think"}`) + aCall, "think", `"reasoning_content":"think"`},
		"Ollama":    {"chat", delta(`{"reasoning":"think"}`) + aCall, "think", `"reasoning":"think"`},
		"both keys": {"chat", delta(`{"reasoning":"think","reasoning_content":"think"}`) + aCall, "think", `"reasoning_content":"think"`},
		"Gemini":    {"chat", geminiAnswer, "", `"extra_content":{"google":{"thought_signature":"SIG"}}`},
		"OpenRouter": {"chat", openRouterAnswer, "think", `"reasoning_details":[{"type":"reasoning.text","format":"v1","index":0,"text":"th\n\"ink","signature":"SIG"},` +
			`{"type":"reasoning.encrypted","id":"a","index":0,"data":"D"}]`},
		"Responses": {"responses", responsesAnswer, "think", reasoningItem},
	} {
		t.Run(name, func(t *testing.T) {
			p := serve(t, always(c.stream))
			reply := complete(t, p.model(t, provider.Config{API: c.api}), hello())
			if reply.Reasoning != c.reasoning || strings.Contains(reply.Text, "think") {
				t.Errorf("got %+v", reply)
			}
			next := chat(user("hi"), stored(t, reply), result("a", "ok"))
			complete(t, p.model(t, provider.Config{API: c.api}), next) // as after a restart
			holds(t, p.lastBody(), c.back)
			complete(t, p.model(t, provider.Config{API: c.api, Name: "other"}), next)
			holds(t, p.lastBody(), "!think", "!SIG", `"a"`)
		})
	}
}

func TestResponsesRoundTrip(t *testing.T) {
	p := serve(t, always(responsesAnswer))
	m := p.model(t, provider.Config{API: "responses", MaxTokens: 9, ReasoningEffort: "low"})
	reply := complete(t, m, hello())
	if reply.Text != "On it." || list(reply.Calls) != "a:f{}" || reply.Usage != (session.Usage{Input: 10, Cached: 7, Output: 2}) {
		t.Errorf("got %+v", reply)
	}
	complete(t, m, chat(withImage(user("hi")), said(reply), result("a", "")))
	want := `{"include":["reasoning.encrypted_content"],"max_output_tokens":9,"model":"m","reasoning":{"effort":"low"},"store":false,"stream":true,` +
		`"tools":[{"type":"function","strict":false,"name":"f","description":"does it","parameters":{"type":"object"}}],"instructions":"sys","input":[` +
		`{"type":"message","role":"user","content":[{"type":"input_text","text":"hi"},{"type":"input_image","detail":"auto","image_url":"data:image/png;base64,UE5H"}]},` +
		reasoningItem + `,{"type":"message","role":"assistant","content":"On it.","phase":"commentary"},` +
		`{"type":"function_call","call_id":"a","name":"f","arguments":"{}"},{"type":"function_call_output","call_id":"a","output":""}]}`
	if got := p.lastBody(); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestResponsesEndings(t *testing.T) {
	const output = `"output":[{"type":"message","content":[{"text":"a"}]},{"type":"function_call","call_id":"c","name":"f","arguments":"{}"}]`
	for stream, want := range map[string]string{
		`{"object":"response","status":"completed",` + output + `}`:                                                                                   "a c:f{}",
		event(`{"type":"response.incomplete","response":{"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"},` + output + `}}`): "a c:f{}! cut",
		event(`{"type":"response.failed","response":{"status":"failed","error":{"code":"server_error","message":"busy"}}}`):                           "busy",
		event(`{"type":"error","code":"server_error","message":"busy"}`):                                                                              "busy",
		event(`{"type":"error","error":{"code":"context_length_exceeded","message":"x"}}`):                                                            "too long",
		event(`{"type":"response.output_text.delta","delta":"half"}`):                                                                                 "ended before",
	} {
		reply, err := serve(t, always(stream)).model(t, provider.Config{API: "responses"}).Complete(t.Context(), hello(), &screen{})
		got := reply.Text + " " + list(reply.Calls)
		if reply.End == runner.EndLength {
			got += " cut"
		}
		if err != nil && !strings.Contains(told(err), want) || err == nil && got != want {
			t.Errorf("%s: got %q, %v; want %q", stream, got, err, want)
		}
	}
}

func withImage(m *session.Message) *session.Message {
	m.Images = []session.Image{{MIME: "image/png", Data: []byte("PNG")}}
	return m
}

func TestAResponseThatFillsItsLimitIsCut(t *testing.T) {
	m := serve(t, always(responsesAnswer)).model(t, provider.Config{API: "responses", MaxTokens: 2})
	if reply := complete(t, m, hello()); reply.End != runner.EndLength {
		t.Errorf("the reply's end is %v", reply.End)
	}
}

func TestAResponseThatFillsTheWindowIsCut(t *testing.T) {
	for window, want := range map[string]runner.End{"12": runner.EndLength, "4096": runner.EndWhole} {
		p := serve(t, always(responsesAnswer))
		p.page("/v1/models", `{"data":[{"id":"m","max_model_len":`+window+`}]}`)
		if reply := complete(t, p.model(t, provider.Config{API: "responses", BaseURL: "/v1"}), hello()); reply.End != want {
			t.Errorf("in a window of %s, the reply's end is %v, want %v", window, reply.End, want)
		}
	}
}
