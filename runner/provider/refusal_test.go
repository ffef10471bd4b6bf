package provider_test

import (
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/runner/provider"
	"github.com/pulsegate/pulsegate/runner/retry"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

func apiError(message string) string { return `{"error":{"message":` + quote(message) + `}}` }

// overLimit is how OpenAI refuses a string or an array that is too long.
func overLimit(kind, param string) answerFunc {
	return refuse(400, fmt.Sprintf(`{"error":{"message":"Invalid '%[2]s': %[1]s too long.","param":%[2]q,"code":"%[1]s_above_max_length"}}`, kind, param))
}

func refuse(status int, body string, header ...string) answerFunc {
	return func(w http.ResponseWriter, _ *http.Request, _ string) {
		if header != nil {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func failure(t *testing.T, answer answerFunc) error {
	t.Helper()
	_, err := serve(t, answer).model(t, provider.Config{}).Complete(t.Context(), hello(), &screen{})
	if err == nil {
		t.Fatal("no error")
	}
	return err
}

func TestRefusalSaysWhatToFix(t *testing.T) {
	for _, c := range []struct {
		answer    answerFunc
		want      string
		temporary bool
	}{
		{refuse(401, apiError("Wrong")), "check api_key, and that it may use this model | m at 127.0.0.1:", false},
		{refuse(400, `[{"error":{"code":400,"message":"API key not valid."}}]`), "check api_key", false},
		{always(event(`{"error":{"code":401,"message":"No auth"}}`)), "check api_key", false},
		{refuse(404, apiError("model 'm' not found")), "no such model", false},
		{refuse(400, apiError("Model Not Exist")), "no such model", false},
		{refuse(404, apiError("No endpoints found that support tool use.")), "refuses the request (No endpoints found that support tool use.)", false},
		{refuse(404, "404 page not found"), "check base_url", false},
		{refuse(404, `{"detail":"Not Found"}`), "404: Not Found", false},
		{refuse(200, "<!doctype html><p>model"), "check base_url", false},
		{refuse(200, `{"error":"Unexpected endpoint or method. (POST /chat/completions). Returning 200 anyway"}`), "check base_url", false},
		{refuse(200, apiError("no")), "check base_url", false},
		{refuse(200, `{"status":"ok"}`), "check base_url", false},
		{refuse(200, "The server is running"), "check base_url", false},
		{refuse(301, "", "Location", "/elsewhere"), "301: /elsewhere", false},
		{refuse(400, apiError("Please use /v1/responses instead.")), "set api: responses", false},
		{always(event(`{"error":{"type":"invalid_request_error","message":"Bad seed"}}`)), "(Bad seed)", false},
		{refuse(400, `{"error":{"message":"Provider returned error","metadata":{"raw":`+quote(apiError("Bad schema"))+`}}}`), "400: Bad schema", false},
		{refuse(429, `{"error":{"message":"Spent","code":"insufficient_quota"}}`), "no credit or quota", false},
		{refuse(402, apiError("Insufficient credits")), "no credit or quota", false},
		{refuse(400, apiError("[{'type': 'string_type', 'loc': ('body', 'messages', 0), 'input': ['what is a context window?']}]")), "string_type", false},
		{refuse(400, `{"error":{"message":"Failed to call a function.","failed_generation":"A context window is"}}`), "Failed to call", false},
		{refuse(403, apiError("Your plan lacks the 1M context window")), "check api_key", false},
		{refuse(402, apiError("Add credits to use this context length")), "no credit or quota", false},
		{refuse(429, apiError("Request too large for model `m` on output tokens per minute (OTPM): Limit 1000")), "lower max_tokens", false},
		{refuse(400, apiError("'Shows the context size' is too long - 'tools.0.function.description'")), "tools.0", false},
		{overLimit("string", "tools[13].function.description"), "tools[13]", false},
		{overLimit("string", "input[3].name"), "input[3].name", false},
		{overLimit("string", "input[3].encrypted_content"), "input[3]", false},
		{overLimit("string", "instructions"), "instructions", false},
		{overLimit("array", "tools"), "fewer", false},
		{refuse(400, apiError("'tools' : maximum number of items is 128")), "the agent's tools list", false},
		{refuse(400, apiError("Maximum tools limit reached. 400 tools have been provided")), "fewer", false},
		{refuse(400, apiError("At most 512 function declarations can be specified.")), "fewer", false},
		{refuse(429, apiError("Too many tokens per minute")), "429: Too many", true},
		{refuse(500, apiError("Context size has been exceeded.")), "500: Context size", true},
		{refuse(502, "<html>Bad Gateway"), "HTTP 502", true},
		{refuse(503, ""), "Service Unavailable", true},
		{refuse(529, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`), "529: Overloaded", true},
		{refuse(500, strings.Repeat("é\n", 1<<20)), "é é", true},
	} {
		err := failure(t, c.answer)
		if !strings.Contains(told(err), c.want) || temporary(err) != c.temporary || errors.Is(err, runner.ErrTooLong) || len(told(err)) > 1500 {
			t.Errorf("got %.2000q, want %q, temporary %v", told(err), c.want, c.temporary)
		}
	}
}

func TestWrongAddress(t *testing.T) {
	plain, untrusted := httptest.NewServer(nil), httptest.NewUnstartedServer(nil)
	defer plain.Close()
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	hangUp := serve(t, func(http.ResponseWriter, *http.Request, string) { panic(http.ErrAbortHandler) })
	for url, passing := range map[string]bool{strings.Replace(plain.URL, "http", "https", 1): false, untrusted.URL: false, hangUp.url: true} {
		_, err := open(t, provider.Config{BaseURL: url + "?key=in-the-query"}).Complete(t.Context(), hello(), &screen{})
		holds(t, told(err), "check base_url", "!in-the-query")
		if temporary(err) != passing {
			t.Errorf("%v: want temporary %v", err, passing)
		}
	}
}

func TestSecretsAreMasked(t *testing.T) {
	p := serve(t, func(w http.ResponseWriter, r *http.Request, body string) {
		echo := fmt.Sprint(r.Header["Authorization"], r.Header["X-Token"], r.URL, body)
		refuse(401, apiError(echo+strings.Repeat(" sk-hush-key", 100)))(w, r, "")
	})
	m := p.model(t, provider.Config{APIKey: "sk-hush-key", BaseURL: "?k=hush%2Bquery", Headers: map[string]string{"X-Token": "Bearer hush-header"},
		ExtraBody: map[string]any{"upstream": map[string]any{"api_key": "hush-body"}}})
	_, err := m.Complete(t.Context(), hello(), &screen{})
	holds(t, told(err), `"api_key":"[secret]"`, "!hush", "!sk-")
}

func TestTooLongInAnyWording(t *testing.T) {
	answers := []answerFunc{refuse(413, "<html>"), always(event(`{"error":{"code":"context_length_exceeded"}}`)), always(finish("model_context_window_exceeded"))}
	for _, message := range []string{
		"This model's maximum context length is 8192 tokens.",
		"Your input exceeds the context window of this model.",
		"prompt is too long: 213462 tokens > 200000 maximum",
		"The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).",
		"the request exceeds the available context size, try increasing it",
		"the input length exceeds the context length",
		"prompt token count of 140000 exceeds the limit of 128000",
		"Prompt exceeds max length",
		"The decoder prompt (length 9000) is longer than the maximum model length of 8192.",
		"'max_tokens' or 'max_completion_tokens' is too large: 900. This model's maximum context length is 1000 tokens",
	} {
		answers = append(answers, refuse(400, apiError(message)))
	}
	for _, param := range []string{"messages[17].content", "input[0].content[1].text", "input[4].output", "messages[2].tool_calls[0].function.arguments"} {
		answers = append(answers, overLimit("string", param))
	}
	answers = append(answers, refuse(429, apiError("Request too large for m on tokens per min (TPM): Limit 30000")))
	for _, answer := range answers {
		if err := failure(t, answer); !errors.Is(err, runner.ErrTooLong) || temporary(err) {
			t.Errorf("got %v", err)
		}
	}
}

func TestRetryAfterIsRead(t *testing.T) {
	date := time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)
	for _, c := range []struct {
		answer   answerFunc
		from, to time.Duration
	}{
		{refuse(429, "", "Retry-After", "2"), 2 * time.Second, 2 * time.Second},
		{refuse(429, "", "Retry-After-Ms", "1500"), 1500 * time.Millisecond, 1500 * time.Millisecond},
		{refuse(503, "", "Retry-After", date), 50 * time.Minute, time.Hour},
		{refuse(429, `[{"error":{"details":[{"retryDelay": "34s"}]}}]`), 34 * time.Second, 34 * time.Second},
		{always(event(`{"error":{"code":"rate_limit_exceeded","message":"Please try again in 11.054s. Visit"}}`)), 11054 * time.Millisecond, 11054 * time.Millisecond},
		{refuse(429, apiError("Please try again in 1m3.5s.")), 63500 * time.Millisecond, 63500 * time.Millisecond},
		{refuse(429, apiError("Please try again in 20ms.")), 20 * time.Millisecond, 20 * time.Millisecond},
		{refuse(429, apiError("Please retry after 20 milliseconds.")), 20 * time.Millisecond, 20 * time.Millisecond},
		{refuse(429, apiError("Please retry after 7 seconds.")), 7 * time.Second, 7 * time.Second},
		{refuse(429, "", "Retry-After", "1e99"), time.Hour, math.MaxInt64},
		{refuse(429, "", "Retry-After", "NaN"), 0, 0},
	} {
		if got, _ := errors.AsType[*retry.Temporary](failure(t, c.answer)); got == nil || got.After < c.from || got.After > c.to {
			t.Errorf("got %#v, want %v", got, c.from)
		}
	}
}

// picky refuses a request that has, or with "!" lacks, some text.
func picky(dislike string, status int, message string) answerFunc {
	return func(w http.ResponseWriter, r *http.Request, body string) {
		if bare, lacks := strings.CutPrefix(dislike, "!"); strings.Contains(body, bare) != lacks {
			refuse(status, apiError(message))(w, r, body)
		} else {
			fmt.Fprint(w, delta(`{"reasoning":"think"}`)+answer("ok"))
		}
	}
}

func TestQuirksAreLearnedFromOneRefusal(t *testing.T) {
	for dislike, message := range map[string]string{
		`"max_tokens"`:                      "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
		`stream_options`:                    "Unrecognized request argument supplied: stream_options",
		`!"reasoning_content"`:              "The reasoning_content in the thinking mode must be passed back to the API.",
		`!skip_thought_signature_validator`: "Function call is missing a thought_signature in functionCall parts.",
		`"reasoning":`:                      "messages.2: property 'reasoning' is unsupported",
		`"tool_call`:                        "The toolConfig field must be defined when using toolUse and toolResult content blocks.",
		`functions.f:0`:                     "messages.1.content.0.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'",
		`"functions.f:0"},{"role":"user"`:   "Unexpected role 'user' after role 'tool'",
		`"role":"system"`:                   "System role not supported",
	} {
		p := serve(t, picky(dislike, 400, message))
		m := p.model(t, provider.Config{MaxTokens: 9})
		req := runner.Request{System: "sys", Messages: []*session.Message{user("hi"), called("functions.f:0"), result("functions.f:0", "found"), user("and?")}}
		for range 3 {
			req.Messages = append(req.Messages, said(complete(t, m, req)), user("more"))
		}
		holds(t, p.lastBody(), "sys", "found", "and?", `tokens":9`)
		if n := len(p.requests()); n != 4 {
			t.Errorf("%s: %d requests for three answers", message, n)
		}
	}
}

func TestLongIDsAndDescriptionsAreShortened(t *testing.T) {
	id, description := strings.Repeat("i", 70), strings.Repeat("é", 1024)
	for param, dislike := range map[string]string{
		"input[1].call_id":              id,
		"messages[2].tool_calls[0].id":  id,
		"tools[0].function.description": description + "é",
		"tools[0].description":          description + "é",
	} {
		p := serve(t, func(w http.ResponseWriter, r *http.Request, body string) {
			if strings.Contains(body, dislike) {
				overLimit("string", param)(w, r, body)
			} else {
				fmt.Fprint(w, answer("ok"))
			}
		})
		m, req := p.model(t, provider.Config{}), chat(user("hi"), called(id), result(id, "found"))
		req.Tools[0].Description = description + "é"
		complete(t, m, req)
		complete(t, m, req)
		holds(t, p.lastBody(), description, "found")
		if n := len(p.requests()); n != 3 || req.Tools[0].Description != description+"é" {
			t.Errorf("%s: %d requests, or the shared tool was changed", param, n)
		}
	}
}

func TestStaleReasoningIsDroppedForThatHistoryOnly(t *testing.T) {
	p := serve(t, picky("stale", 400, "Invalid signature in thinking block"))
	m := p.model(t, provider.Config{})
	old := said(complete(t, m, hello()))
	old.Reasoning = "stale"
	fresh := said(complete(t, m, chat(user("hi"), old, user("more"))))
	complete(t, m, chat(user("hi"), fresh, user("more")))
	holds(t, p.lastBody(), `"reasoning":"think"`)
}

func TestRefusedImagesAreLeftOut(t *testing.T) {
	for status, message := range map[int]string{
		400: "unknown variant, expected `text`",
		422: "bad content in {text: what is a system role?}", // an echo that misleads
		404: "No endpoints found that support image input",
		413: "",
		500: "image input is not supported - hint: you may need to provide the mmproj",
	} {
		p := serve(t, picky("UE5H", status, message))
		m := p.model(t, provider.Config{})
		history := []*session.Message{withImage(user("see")), called("a"), withImage(result("a", ""))}
		var out screen
		if reply, err := m.Complete(t.Context(), chat(history...), &out); reply.Text != "ok" || len(reply.Notices) != 1 {
			t.Fatalf("%d: got %q, %v, notices %q", status, reply.Text, err, reply.Notices)
		}
		asked := len(p.requests())
		other := &session.Message{Role: session.RoleUser, Images: []session.Image{{MIME: "image/gif", Data: []byte("GIF")}}}
		complete(t, m, chat(append(history, other)...))
		holds(t, p.lastBody(), "An image was left out", "image/gif", `"role":"system"`)
		if len(p.requests()) != asked+1 || len(history[0].Images) != 1 {
			t.Errorf("%d: %d requests; history %+v", status, len(p.requests()), history[0])
		}
	}
}

func TestOlderImagesAreLeftOutBeforeTheNewest(t *testing.T) {
	for status, message := range map[int]string{413: "", 400: "Too many images"} {
		p := serve(t, picky("image/png", status, message))
		m := p.model(t, provider.Config{})
		newest := &session.Message{Role: session.RoleUser, Images: []session.Image{{MIME: "image/gif", Data: []byte("GIF")}}}
		for range 2 {
			complete(t, m, chat(withImage(user("see")), newest, called("a"), result("a", "found")))
			holds(t, p.lastBody(), "An image was left out", "image/gif")
		}
		if n := len(p.requests()); n != 3 {
			t.Errorf("%d: %d requests for two answers", status, n)
		}
	}
}

func TestARemedyThatFailsIsForgotten(t *testing.T) {
	p := serve(t, refuse(400, apiError("stream_options is all wrong")))
	m := p.model(t, provider.Config{})
	for range 2 {
		_, err := m.Complete(t.Context(), hello(), &screen{})
		holds(t, told(err), "all wrong")
	}
	if n := len(p.requests()); n != 4 {
		t.Errorf("%d requests", n)
	}
}

func TestAFailedResponseIsWaitedForAsTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, start := open(t, provider.Config{API: "responses"}), time.Now()
		m.SetTransport(transport(func(*http.Request) io.Reader {
			if time.Since(start) > 11054*time.Millisecond {
				return strings.NewReader(responsesAnswer)
			}
			return strings.NewReader(event(`{"type":"response.failed","response":{"status":"failed",` +
				`"error":{"code":"rate_limit_exceeded","message":"Rate limit reached. Please try again in 11.054s."}}}`))
		}))
		var out screen
		if reply, err := retry.New(m).Complete(t.Context(), hello(), &out); reply.Text != "On it." || len(out.notices) != 1 {
			t.Errorf("got %q, %v after %q", reply.Text, err, out.notices)
		}
	})
}

func TestModerationInAnyWording(t *testing.T) {
	for _, answer := range []answerFunc{
		refuse(400, apiError("Content Exists Risk")),
		refuse(400, apiError("The request was rejected because it was considered high risk")),
		refuse(400, `{"error":{"code":"content_filter","message":"The response was filtered due to the prompt triggering the policy."}}`),
		refuse(400, `{"error":{"code":"data_inspection_failed","message":"Input data may contain inappropriate content."}}`),
		refuse(400, `{"error":{"code":"invalid_prompt","message":"Invalid prompt: your prompt was flagged as potentially violating our usage policy."}}`),
		refuse(403, apiError(`The model requires moderation. Your input was flagged for "violence"`)),
		always(finish("content_filter: PROHIBITED_CONTENT")),
	} {
		if err := failure(t, answer); !errors.Is(err, runner.ErrModerated) || temporary(err) {
			t.Errorf("got %s", told(err))
		}
	}
}

func TestAToolWhoseSchemaIsRefusedIsLeftOutAndTold(t *testing.T) {
	for _, message := range []string{
		"Invalid schema for function 'odd': In context=('properties', 'x'), array schema missing items.",
		"tools.1.custom.input_schema: JSON schema is invalid.",
		"* GenerateContentRequest.tools[0].function_declarations[1].parameters.properties[x].items: missing field.",
	} {
		p := serve(t, picky(`"odd"`, 400, message))
		m, req := p.model(t, provider.Config{}), hello()
		req.Tools = append(req.Tools, tools.Tool{Name: "odd"})
		for range 2 {
			holds(t, fmt.Sprint(complete(t, m, req).Notices), "refuses their schemas: odd.")
			holds(t, p.lastBody(), `"name":"f"`)
		}
		if n := len(p.requests()); n != 3 {
			t.Errorf("%s: %d requests for two answers", message, n)
		}
	}
}

func TestAnUnknownModelListsTheNearestOnOffer(t *testing.T) {
	p := serve(t, refuse(404, apiError("The model `gpt-6-lune` does not exist")))
	p.page("/models", `{"data":[`+strings.Repeat(`{"id":"text-embedding"},`, 20)+`{"id":"gpt-6-luna"}]}`)
	_, err := p.model(t, provider.Config{Name: "gpt-6-lune"}).Complete(t.Context(), hello(), &screen{})
	holds(t, fmt.Sprint(err), "It offers gpt-6-luna, text-embedding", "and 9 more")
}
