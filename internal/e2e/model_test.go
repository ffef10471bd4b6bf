package e2e_test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	mcpserver "github.com/mark3labs/mcp-go/server"

	"github.com/pulsegate/pulsegate/internal/fakemodel"
	. "github.com/pulsegate/pulsegate/internal/gatewaytest" //nolint:revive // the words that these tests are written in
)

func TestModelRetryAfterIsHonoured(t *testing.T) {
	g := misbehave(t, nil, func(w http.ResponseWriter, _ fakemodel.Request) {
		w.Header().Set("Retry-After", "1")
		fakemodel.Fail(w, 429, "rate_limit_exceeded", "slow down")
	})
	began := time.Now()
	turn := g.Dial("a").Turn("@say[fine]")
	Check(t, turn.Answer() == "fine" && len(turn.Of("notice")) > 0 && time.Since(began) >= time.Second, "after %v: %s", time.Since(began), turn)
}

func TestModelBrokenStreamIsNeverTakenForAnAnswer(t *testing.T) {
	t.Parallel()
	for name, rest := range map[string]func(*testing.T, http.ResponseWriter){
		"cut":     func(*testing.T, http.ResponseWriter) {},
		"stalled": func(t *testing.T, _ http.ResponseWriter) { <-t.Context().Done() },
		"error": func(_ *testing.T, w http.ResponseWriter) {
			fmt.Fprint(w, `data: {"error":{"message":"overloaded","type":"server_error"}}`+"\n\ndata: [DONE]\n\n")
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := misbehave(t, M{"model": M{"idle_timeout": "500ms"}}, func(w http.ResponseWriter, req fakemodel.Request) {
				stream(w, req, "half an ans")
				rest(t, w)
			})
			turn := g.Dial("a").Turn("@say[whole]")
			Check(t, turn.Answer() == "whole" && turn.Streamed() == "whole", "answer %q, streamed %q", turn.Answer(), turn.Streamed())
		})
	}
}

func refuseKey(w http.ResponseWriter, _ fakemodel.Request) {
	fakemodel.Fail(w, 401, "invalid_api_key", "Incorrect API key provided: "+APIKey)
}

func TestModelRefusalEndsTheTurnWithItsCause(t *testing.T) {
	g := misbehave(t, nil, refuseKey)
	c := g.Dial("a")
	c.Say("hello")
	end := c.Until("turn_end").Last()
	Check(t, end.Status == "error" && strings.Contains(end.Error, "API key") && g.Model.Total.Load() == 1, "got %s", end)
	contains(t, end.Raw, `"model":"fake"`, `"detail":"fake at `, "HTTP 401: Incorrect")
	Check(t, !strings.Contains(end.Raw, APIKey), "the key leaked")
	c.Turn("again")
	Check(t, !g.LastRequest().Contains("Incorrect"), "the error is in the history")
}

func TestModelBrokenArgumentsDoNotWedgeTheSession(t *testing.T) {
	g := misbehave(t, nil, func(w http.ResponseWriter, req fakemodel.Request) {
		reply := fakemodel.NewReply(w, req)
		reply.Call("c1", "write_file", `{"path":"f","content":"cut sho`)
		reply.Finish()
	})
	c := g.Dial("a")
	Check(t, c.Turn("hello").Of("tool_result").Last().Status == "error" && g.Read("f") == "", "a cut call was run")
	c.Turn("again")
}

func TestModelThatGetsNowhereIsClosedWithAReason(t *testing.T) {
	g := startWith(t, M{"agents": M{"default": M{"max_iterations": 8}}}, func(n int, w http.ResponseWriter, req fakemodel.Request) bool {
		reply := fakemodel.NewReply(w, req)
		switch {
		case len(req.Tools) == 0:
		case req.Contains("repeat yourself"):
			reply.Call(fmt.Sprint("c", n), "read_file", `{"path":"absent"}`)
		case req.Contains("never finish"):
			reply.Call(fmt.Sprint("c", n), "write_file", JSON(M{"path": "f", "content": fmt.Sprint(n)}))
		}
		reply.Finish()
		return true
	})
	for text, why := range map[string]string{"repeat yourself": "same call failed", "never finish": "max_iterations", "be silent": "empty reply"} {
		contains(t, g.Dial(text).Turn(text).Answer(), why)
	}
}

func TestContextIsCompacted(t *testing.T) {
	const window = 8000
	g := start(t, M{"model": M{"context_window": window}})
	g.Write("big", strings.Repeat("a line of the file\n", 200))
	c := g.Dial("a")
	for range 20 {
		c.Use("read_file", M{"path": "big"})
	}
	for _, req := range g.Model.Requests() {
		Check(t, len(req.Raw) < window*6, "a request of %d bytes cannot fit %d tokens", len(req.Raw), window)
	}
	log := g.Events("a")
	Check(t, len(log.Of("compacted")) > 0 && len(log.Of("tool_result")) == 20, "the log is not whole, or was never compacted")

	c.Say(strings.Repeat("more than the window ", window))
	Check(t, c.Until("turn_end").Last().Status == "error", "got %s", c.Seen.Last())
	c.Turn("@say[fine]")
}

func TestCompactCommand(t *testing.T) {
	g := startWith(t, nil, func(_ int, w http.ResponseWriter, req fakemodel.Request) bool {
		if len(req.Tools) == 0 {
			stream(w, req, "the gist").Finish()
		}
		return len(req.Tools) == 0
	})
	c := g.Dial("a")
	contains(t, c.Command("/compact"), "nothing")
	c.Turn("a long story")
	c.Say("/compact")
	turn := c.Until("turn_end")
	Check(t, turn.Of("compacted").Last().Text == "the gist" && turn.Streamed() == "", "got %s", turn)
	c.Turn("go on")
	Check(t, g.LastRequest().Contains("the gist") && !g.LastRequest().Contains("a long story"), "the model got %s", g.LastRequest().Raw)
}

func TestModelCommand(t *testing.T) {
	g := start(t, nil)
	g.Config["models"] = M{"small": M{"name": "fake-small", "base_url": g.Config["model"].(M)["base_url"]}}
	Check(t, reload(g), "the models were refused")
	c := g.Dial("a")
	contains(t, c.Command("/model huge"), "no model", "uses fake.", "small")
	contains(t, c.Command("/model small"), "uses fake-small")
	restart(g)
	uses := func(session, model string) {
		g.Dial(session).Turn("hello")
		Check(t, g.LastRequest().Model == model, "session %s uses %s", session, g.LastRequest().Model)
	}
	uses("a", "fake-small")
	uses("b", "fake")
	g.Dial("a").Command("/model default")
	uses("a", "fake")
}

func TestAUserChoosesOnlyGrantedModels(t *testing.T) {
	g := start(t, nil)
	url := g.Config["model"].(M)["base_url"]
	g.Config["models"] = M{"small": M{"name": "fake-small", "base_url": url}, "dear": M{"name": "fake-dear", "base_url": url}}
	grant := func(models ...string) {
		g.Config["users"] = M{"ann": M{"token": ann, "models": append([]string{}, models...)}}
		Check(t, reload(g), "the grant was refused")
	}
	grant("small")
	c := g.DialAs(ann, "a")
	contains(t, c.Command("/model dear"), "no model", "uses fake.", "takes: default, small.")
	c.Command("/model small")
	contains(t, c.Turn("hello").Last().Raw, `"model":"fake-small"`)
	grant()
	contains(t, c.Turn("hello").Last().Raw, `"model":"fake"`)
}

func TestAFallbackAndACutAreInTheLog(t *testing.T) {
	g := startWith(t, nil, func(_ int, w http.ResponseWriter, req fakemodel.Request) bool {
		if req.Model == "fake" {
			refuseKey(w, req)
		} else {
			stream(w, req, "half").Delta(`{}`, `"length"`)
		}
		return true
	})
	model := g.Config["model"].(M)
	model["fallbacks"] = []M{{"name": "spare", "base_url": model["base_url"]}}
	Check(t, reload(g), "the fallback was refused")
	contains(t, g.Dial("a").Turn("hello").Last().Raw, `"model":"spare"`)
	restart(g)
	contains(t, fmt.Sprint(g.Events("a").Of("notice")), "spare answered in place of fake", "cut short by the model's output limit")
}

func TestAGreetingStaysSmallWithManyTools(t *testing.T) {
	for _, count := range []int{200, 1000} {
		tools := mcpserver.NewMCPServer("many", "1", mcpserver.WithInstructions("Count from zero."))
		for i := range count {
			tools.AddTool(mcp.NewTool(fmt.Sprint("record_number_", i), mcp.WithDescription(strings.Repeat("Returns a record. ", 20)), mcp.WithNumber("page")),
				func(_ context.Context, r mcp.CallToolRequest) (*mcp.CallToolResult, error) {
					return mcp.NewToolResultText(JSON(r.GetArguments())), nil
				})
		}
		server := httptest.NewServer(mcpserver.NewStreamableHTTPServer(tools))
		t.Cleanup(server.Close)
		g := Start(t, M{"mcpServers": M{"many": M{"url": server.URL}}})
		c := g.Dial("a")
		Eventually(t, "the server's instructions reach the model", func() bool {
			g.Dial(rand.Text()).Turn("hello")
			return g.LastRequest().Contains("Count from zero.")
		})
		greeting := g.LastRequest()
		t.Logf("with %d tools, a greeting takes %d bytes", count, len(greeting.Raw))
		Check(t, len(greeting.Raw) < 12_000 && len(greeting.Tools) <= 128, "%d bytes, with %d tools", len(greeting.Raw), len(greeting.Tools))
		contains(t, c.Use("find_tools", M{"query": "mcp_many_record_number_199"}).Output, `"page":{"type":"number"}`)
		contains(t, c.Use("call_tool", M{"name": "mcp_many_record_number_199", "arguments": M{"page": "2"}}).Output, `{"page":2}`)
		contains(t, c.Use("mcp_many_record_number_7", M{"page": nil}).Output, `{}`)
	}
}

func TestUsageIsStoredAndShown(t *testing.T) {
	g := startWith(t, M{"model": M{"price": M{"input": 2, "cached": 0.5, "output": 10}}}, func(_ int, w http.ResponseWriter, req fakemodel.Request) bool {
		stream(w, req, "ok").Delta(`{}`, `"stop"`)
		fmt.Fprint(w, `data: {"choices":[],"usage":{"prompt_tokens":100,"completion_tokens":7,"prompt_tokens_details":{"cached_tokens":60}}}`+"\n\ndata: [DONE]\n\n")
		return true
	})
	contains(t, g.Dial("a").Turn("one").Last().Raw, `"model":"fake"`, `"usage":{"input_tokens":100,"cached_tokens":60,"output_tokens":7,"cost":0.00018}`)
	restart(g)
	c := g.Dial("a")
	c.Turn("two")
	contains(t, c.Command("/status"), "200 in (120 cached), 14 out")
}

func TestDailyBudgetsAreEachUsersOwn(t *testing.T) {
	g := start(t, M{"daily_tokens": 10, "users": M{"ann": M{"token": ann, "daily_tokens": 10}, "bob": M{"token": bob}}})
	day := time.Now().UTC().Day()
	for _, token := range []string{Token, ann, bob} {
		g.DialAs(token, "a").Turn("hello")
	}
	restart(g)
	for token, spent := range map[string]bool{Token: true, ann: true, bob: false} {
		c := g.DialAs(token, "b")
		c.Say("hello")
		end := c.Until("turn_end").Last()
		if time.Now().UTC().Day() != day {
			t.Skip("the budgets have begun again")
		}
		Check(t, strings.Contains(end.Error, "daily token budget") == spent, "%s got %s", token, end)
	}
	Check(t, g.Model.Total.Load() == 4, "the model got %d requests", g.Model.Total.Load())
}

func TestRequestsStartSmallAndStayTheSame(t *testing.T) {
	g := start(t, nil)
	c := g.Dial("a")
	c.Turn("one")
	c.Use("list_dir", M{"path": "."})
	restart(g)
	g.Dial("a").Turn("three")
	type sent struct {
		Tools    json.RawMessage
		Messages []json.RawMessage
	}
	requests := g.Model.Requests()
	before := decode[sent](t, string(requests[0].Raw))
	size := len(before.Tools) + len(before.Messages[0])
	t.Logf("the prompt and the schemas take %d bytes", size)
	Check(t, size < 6000, "the prompt and the schemas take %d bytes", size)
	for _, req := range requests[1:] {
		now := decode[sent](t, string(req.Raw))
		Check(t, bytes.Equal(now.Tools, before.Tools), "the tools changed")
		for i, message := range before.Messages {
			Check(t, bytes.Equal(now.Messages[i], message), "%s became %s", message, now.Messages[i])
		}
		before = now
	}
}

// runDemo starts g as a newcomer would, with no key in the environment.
func runDemo(g *Gateway) (kill func()) {
	g.WriteConfig()
	cmd := g.Command("serve", "--config", g.ConfigPath)
	cmd.Env = append(cmd.Env, "OPENAI_API_KEY=")
	out, err := cmd.StdoutPipe()
	Must(g.T, err)
	Must(g.T, cmd.Start())
	kill = func() { _ = cmd.Process.Kill(); _ = cmd.Wait() }
	g.T.Cleanup(kill)
	welcome, _ := bufio.NewReader(out).ReadString('\n')
	_, g.Addr, _ = strings.Cut(strings.TrimSpace(welcome), "http://")
	return kill
}

func TestDemo(t *testing.T) {
	t.Parallel()
	g := New(t, M{"model": nil})
	kill := runDemo(g)
	menu, task, main := g.Dial("menu"), g.Dial("task"), g.Dial("main")
	menu.Say("hello")
	Check(t, task.Turn("background").Of("task_start").Last().Task != "", "got %s", task.Seen)
	contains(t, get(g, Token, "/api/me"), `"demo":true`)
	contains(t, main.Turn("Files!").Answer(), "demo.txt")
	Check(t, main.Turn("shell").Of("tool_result").Last().Status == "ok", "got %s", main.Seen)
	for scene, sign := range map[string]string{"count": "delta", "sleep": "assistant"} {
		main.Say(scene)
		main.Until(sign)
		main.Command("/stop")
		Check(t, main.Seen.Outcome() == "stopped", "%s was not stopped", scene)
	}
	main.Say("/heartbeat wake")
	contains(t, main.Until("report").Last().Text, "woke by itself")
	contains(t, menu.Until("turn_end").Answer(), "demo", "OPENAI_API_KEY")
	contains(t, task.Until("turn_end").Answer(), "woken by its background task")

	main.Say("count")
	main.Until("delta")
	kill()
	runDemo(g)
	main = g.Dial("main")
	for !strings.Contains(main.Seen.Streamed(), "1 ") {
		main.Until("delta")
	}
	contains(t, main.Seen.Streamed(), "Demo: 1 ")
}
