package runner_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

// servers returns a plain tool and n in four groups. Each returns its name and its arguments.
func servers(n int) []tools.Tool {
	all := []tools.Tool{tool("plain", nil)}
	for i := range n {
		server := fmt.Sprint("s", i*4/n)
		name := fmt.Sprintf("mcp_%s_tool%d", server, i)
		all = append(all, tools.Tool{
			Name: name, Description: "Manages a record. " + strings.Repeat("And more. ", 30),
			Group:  &tools.Group{Name: server, Instructions: "Log in to " + server + " first."},
			Schema: func() json.RawMessage { return []byte(`{"type":"object","properties":{"count":{"type":"integer"}}}`) },
			Run: func(_ context.Context, call tools.Call) (tools.Result, error) {
				return tools.Result{Text: name + string(call.Args)}, nil
			},
		})
	}
	all[n].Description = "Sends an invoice to a customer."
	return all
}

func namesOf(list []tools.Tool) (names []string) {
	for _, tool := range list {
		names = append(names, tool.Name)
	}
	return names
}

func TestAFewToolsAreDescribedWithTheirServersInstructions(t *testing.T) {
	m := saying("hi")
	new(memory).answer(t, runner.Agent{Model: m, Tools: servers(8)}, "hello")
	if holds(t, m.requests[0].System, "Log in to s0 first.", "Log in to s3 first.", "!find_tools"); len(m.requests[0].Tools) != 9 {
		t.Errorf("offered %v", namesOf(m.requests[0].Tools))
	}
}

func TestManyToolsAreFoundOnDemandAndLeaveTheStartAlone(t *testing.T) {
	m := &says{replies: []runner.Reply{
		calls("find_tools", `{"query":"send invoices"}`),
		calls("call_tool", `{"name":"mcp_s3_tool999","arguments":"{\"count\":\"2\"}"}`),
		calls("mcp_s1_tool300", `{"count":1}`), // never loaded
		calls("find_tools", `{"query":"mcp_s0_tool1, mcp_s2_tool600"}`),
		calls("find_tools", `{"query":"s2"}`),
		calls("call_tool", `{"name":"call_tool"}`),
		{Text: "done"},
	}}
	var log memory
	log.answer(t, runner.Agent{Model: m, Tools: servers(1000)}, "bill them")
	results := log.of(session.TypeToolResult)
	for i, want := range [][]string{
		{"## mcp_s3_tool999\nSends an invoice", `"count":{"type":"integer"}`, "Log in to s3 first."},
		{`mcp_s3_tool999{"count":2}`},
		{`mcp_s1_tool300{"count":1}`},
		{"## mcp_s0_tool1\n", "## mcp_s2_tool600\n", "!tool10"},
		{"245 more match", "!mcp_s1"},
		{"another tool's name"},
	} {
		holds(t, results[i].Output, want...)
	}
	if results[1].Name != "mcp_s3_tool999" {
		t.Errorf("the result is stored as that of %s", results[1].Name)
	}
	first := m.requests[0]
	if holds(t, first.System, "s3 (250 tools): mcp_s3_tool750", "Log in to s2 first."); len(first.System) > 5000 {
		t.Errorf("the catalogue takes %d bytes", len(first.System))
	}
	for i, req := range m.requests {
		if names := namesOf(req.Tools); req.System != first.System || !slices.Equal(names, []string{"plain", "find_tools", "call_tool"}) {
			t.Errorf("request %d has another prompt, or the tools %v", i, names)
		}
	}
}

func TestASmallWindowGetsToolsOnDemandSooner(t *testing.T) {
	m := saying("hi")
	new(memory).answer(t, runner.Agent{Model: m, Tools: servers(8), Window: 4096}, "hello")
	holds(t, fmt.Sprint(namesOf(m.requests[0].Tools)), "find_tools", "!mcp_")
}

func TestNoTwoOfferedToolsShareAName(t *testing.T) {
	m := saying("hi")
	new(memory).answer(t, runner.Agent{Model: m, Tools: append(servers(200), tool("call_tool", nil))}, "hello")
	if names := namesOf(m.requests[0].Tools); !slices.Equal(names, []string{"plain", "call_tool", "find_tools"}) {
		t.Errorf("offered %v", names)
	}
}

func TestCallToolReachesOnlyTheAgentsToolsAndAsTheirOwnCalls(t *testing.T) {
	var asked session.Call
	guarded := tool("guarded", func(_ context.Context, call tools.Call) (string, error) {
		asked = call.Call
		return "", tools.ErrDenied
	})
	m := &says{replies: []runner.Reply{
		calls("call_tool", `{"name":"exec","arguments":{}}`),
		calls("call_tool", `{"name":"guarded","arguments":"{}"}`),
		{Text: "done"},
	}}
	var log memory
	log.answer(t, runner.Agent{Model: m, Tools: append(servers(200), guarded)}, "go")
	results := log.of(session.TypeToolResult)
	holds(t, results[0].Output, `no tool named "exec"`)
	if asked.Name != "guarded" || string(asked.Args) != "{}" || results[1].Status != session.StatusDenied {
		t.Errorf("the tool saw %s %s, and ended as %s", asked.Name, asked.Args, results[1].Status)
	}
}
