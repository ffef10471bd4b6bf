// Package demo is the offline stand-in for a model, with which a newcomer can
// try streaming, tools, background tasks, heartbeats and /stop.
package demo

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulsegate/pulsegate/heartbeat"
	"github.com/pulsegate/pulsegate/internal/wait"
	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

const (
	wordPause  = 15 * time.Millisecond
	countPause = 300 * time.Millisecond
	mission    = "This is a heartbeat of the demo."
)

const menu = "I am Pulsegate's **demo**: a script, not a language model. The gateway around me is real, so try:\n\n" +
	"- `count`: a slow answer. End it with `/stop`, or kill the gateway and start it again.\n" +
	"- `files`: I write a file and list the workspace.\n" +
	"- `shell`: I run a command.\n" +
	"- `sleep`: I run a long command for `/stop` to end.\n" +
	"- `background`: I start a task, whose result wakes me five seconds later.\n" +
	"- `/heartbeat wake`: I wake by myself and report to the session `main`.\n" +
	"- `/help`: all commands.\n\n" +
	"For a real model, start the gateway with these, or run `gateway init` for a config file:\n\n" +
	"```sh\nexport OPENAI_API_KEY=sk-... OPENAI_MODEL=gpt-6.1-terra\n# or: export OPENAI_BASE_URL=http://localhost:11434/v1 OPENAI_MODEL=qwen3\n```"

// scenes are the calls that each word sets off.
var scenes = map[string][][2]string{
	"files":      {{"write_file", `{"path":"demo.txt","content":"Written by the demo.\n"}`}, {"list_dir", `{"path":"."}`}},
	"shell":      {{"exec", `{"command":"uname -sm && date"}`}},
	"sleep":      {{"exec", `{"command":"sleep 100"}`}},
	"background": {{"background_run", `{"command":"sleep 5 && date"}`}},
}

// Heartbeat is one that acts only when it is woken.
func Heartbeat() heartbeat.Config {
	cfg := heartbeat.NewConfig("")
	cfg.Mission, cfg.ActEveryNTicks = mission, 0
	return cfg
}

// Model is the demo.
type Model struct{}

// Complete implements [runner.Model].
func (Model) Complete(ctx context.Context, req runner.Request, out runner.Stream) (runner.Reply, error) {
	asked, results := lastRequest(req.Messages)
	switch word := strings.ToLower(strings.Trim(asked[strings.LastIndexByte(asked, '\n')+1:], " `.!")); {
	case len(results) > 0:
		return say(ctx, out, wordPause, "The demo's tools returned:\n\n"+quote(strings.Join(results, "\n")))
	case strings.HasPrefix(asked, "<background-results>"):
		return say(ctx, out, wordPause, "The demo was woken by its background task:\n\n"+quote(asked))
	case strings.Contains(asked, "HEARTBEAT_OK") || strings.Contains(asked, mission):
		return say(ctx, out, 0, "The demo woke by itself. A real model would follow its mission now, and stay quiet unless it had news.")
	case word == "count":
		return say(ctx, out, countPause, "Demo: "+countTo(100))
	case scenes[word] != nil:
		return call(ctx, req.Tools, out, scenes[word])
	}
	return say(ctx, out, wordPause, menu)
}

// lastRequest returns the newest message that is not one of the gateway's notes, and the tool results since.
func lastRequest(history []*session.Message) (text string, results []string) {
	for _, m := range slices.Backward(history) {
		text = strings.TrimSpace(m.Text)
		isNote := strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]")
		if m.Role == session.RoleTool {
			results = slices.Insert(results, 0, text)
		} else if m.Role == session.RoleUser && !isNote {
			break
		}
	}
	return text, results
}

func call(ctx context.Context, offered []tools.Tool, out runner.Stream, scene [][2]string) (reply runner.Reply, err error) {
	for _, c := range scene {
		if !slices.ContainsFunc(offered, func(t tools.Tool) bool { return t.Name == c[0] }) {
			return say(ctx, out, wordPause, "The demo would call "+c[0]+" now, but this agent does not have that tool.")
		}
		reply.Calls = append(reply.Calls, session.Call{Name: c[0], Args: []byte(c[1])})
	}
	return reply, nil
}

func say(ctx context.Context, out runner.Stream, pause time.Duration, text string) (runner.Reply, error) {
	for word := range strings.SplitAfterSeq(text, " ") {
		out.Text(word)
		if !wait.Sleep(ctx, pause) {
			return runner.Reply{}, context.Cause(ctx)
		}
	}
	return runner.Reply{Text: text}, nil
}

func quote(text string) string { return "    " + strings.ReplaceAll(text, "\n", "\n    ") }

func countTo(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprint(&text, i+1, " ")
	}
	return text.String() + "done."
}
