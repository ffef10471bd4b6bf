package bench_test

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/pulsegate/pulsegate/internal/fakemodel"
	. "github.com/pulsegate/pulsegate/internal/gatewaytest" //nolint:revive // the words that these tests are written in
)

// playMCP, in its environment, makes this program an MCP server with that many tools.
const playMCP = "BENCH_PLAY_MCP"

func serveMCP(tools int) {
	s := server.NewMCPServer("bench", "1")
	for i := range tools {
		tool := mcp.NewTool(fmt.Sprint("echo", i),
			mcp.WithDescription("Returns the text that it is given, unchanged. Use it to see that the server is there and answers."),
			mcp.WithString("text", mcp.Required(), mcp.Description("The text to return, of any length.")),
			mcp.WithNumber("limit", mcp.Description("The most results on one page.")),
			mcp.WithString("order", mcp.Enum("newest", "oldest"), mcp.Description("The order of the results.")))
		s.AddTool(tool, func(_ context.Context, r mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return mcp.NewToolResultText(r.GetString("text", "")), nil
		})
	}
	_ = server.ServeStdio(s)
}

func self(b *testing.B) string {
	path, err := os.Executable()
	Must(b, err)
	return path
}

// startWithMCP starts a gateway whose every request must offer the tools of a server, or their catalogue.
func startWithMCP(b *testing.B, tools int) *gateway {
	g := start(b, M{"mcpServers": M{"s": M{"command": self(b), "env": M{playMCP: fmt.Sprint(tools)}}}})
	g.demand(func(r fakemodel.Request) bool { return len(r.Tools) > tools || r.Contains("mcp_s_echo0") })
	return g
}

// echoes has the model make this many calls on each turn, and repeat their results.
func echoes(count int) script {
	return func(n int) (text, want string) {
		var calls, results []string
		for i := range count {
			results = append(results, fmt.Sprint(n, ".", i))
			calls = append(calls, Call("mcp_s_echo0", M{"text": results[i]}))
		}
		if count == 0 {
			return fmt.Sprint("@say[done: ", n, "]"), fmt.Sprint("done: ", n)
		}
		return Calls(calls...), "done: " + strings.Join(results, " | ")
	}
}

// BenchmarkMCPTools offers this many tools, and calls one on each turn.
func BenchmarkMCPTools(b *testing.B) {
	compare(b, []int{20, 200}, func(b *testing.B, tools int) figures {
		g := startWithMCP(b, tools)
		got := g.talk(g.socketUser, 16, 20, echoes(1))
		got["cpu-ms/turn/tool"] = got["cpu-ms/turn"] / float64(tools)
		return got
	}, "cpu-ms/turn/tool")
}

// BenchmarkMCPCall finds the CPU that one more call adds to a turn, storing and
// sending its result included, beside that of a call by the bare library.
func BenchmarkMCPCall(b *testing.B) {
	const users, turns, more = 16, 10, 10
	turnCPU := func(calls int) float64 {
		g := startWithMCP(b, 1)
		return g.talk(g.socketUser, users, turns, echoes(calls))["cpu-ms/turn"]
	}
	measure(b, func() figures {
		none, one := turnCPU(0), turnCPU(1)
		call, library := (turnCPU(1+more)-one)/more, libraryCPU(b)
		// A turn's first call also brings a second request to the model.
		return figures{"cpu-ms/first-call": one - none, "cpu-ms/call": call, "library-cpu-ms/call": library, "added-cpu-ms/call": call - library}
	})
}

func libraryCPU(b *testing.B) float64 {
	const calls = 1000
	bare, err := client.NewStdioMCPClient(self(b), []string{playMCP + "=1"})
	Must(b, err)
	defer bare.Close()
	_, err = bare.Initialize(b.Context(), mcp.InitializeRequest{})
	Must(b, err)
	runtime.GC() // of what earlier scenarios left
	before := cpuTime(os.Getpid())
	for n := range calls {
		text := fmt.Sprint(n)
		result, err := bare.CallTool(b.Context(), mcp.CallToolRequest{Params: mcp.CallToolParams{Name: "echo0", Arguments: M{"text": text}}})
		Must(b, err)
		Must(b, verify(mcp.GetTextFromContent(result.Content[0]), text))
	}
	return ms(cpuTime(os.Getpid())-before) / calls
}
