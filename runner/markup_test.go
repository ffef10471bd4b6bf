package runner_test

import (
	"context"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

// replies gives the answer and the reasoning in each text. With no answer, the text stays as it is.
var replies = map[string][2]string{
	"<think>plan</think>\n\nHello.":             {"Hello.", "plan"},
	"\n<thinking>a < b</thinking>Hello.":        {"Hello.", "a < b"},
	"[THINK]plan[/THINK]Hello.":                 {"Hello.", "plan"},
	"plan\n</think>\n\nHello.":                  {"Hello.", "plan"},
	"Hello.\n<think>plan</think>\nBye.":         {"Hello.\nBye.", "plan"},
	"Hello.<|im_end|>":                          {"Hello."},
	"**Done.**<|im_end|>":                       {"**Done.**"},
	"你好<|im_end|>":                              {"你好"},
	"Hello.</think>":                            {"Hello."},
	"It is <|begin_of_box|>4<|end_of_box|>.":    {"It is 4."},
	"<think>a</think>Write `<think>b</think>`.": {"Write `<think>b</think>`.", "a"},
	"<|channel|>analysis<|message|>plan<|end|><|start|>assistant<|channel|>final<|message|>Hello.": {"Hello.", "plan"},

	"Qwen puts it between <think> and </think>, as a rule.": {},
	"Write <think>a</think> for that.":                      {},
	"<think> is a tag.":                                     {},
	"The <|im_end|> token ends a turn.":                     {},
	"Its end is </think>\n\nThat is all.":                   {},
	"Tokens:\n- <|im_end|>\n- <|eot_id|>":                   {},
	`It ends in "<|im_end|>".`:                              {},
	"A <tool_call> tag holds JSON, up to </tool_call>.":     {},
	"```\n<tool_call>{\"name\":\"f\"}</tool_call>\n```":     {},
	"> <tool_call>{\"name\":\"f\"}</tool_call>":             {},
	`{"name":"Ann","arguments":["none"]}`:                   {},
	"a[0] < b, see [this](x) <":                             {},
	"  indented <b>text</b>\n":                              {},
	"<diary>\n<thought>Rain.</thought>\n</diary>":           {},
	"Use this:\n<thinking>\nsteps\n</thinking>":             {},
	"Like so:\n\n    <think>plan</think>":                   {},
	"The token is <|im_end|>":                               {},
	"It is **<|im_end|>**, or “<|eot_id|>”.":                {},
	"模型用</think>结束思考。":                                      {},
	"结束标记是 <|im_end|>。":                                     {},
}

func TestMarkupLeavesTheAnswerHoweverItIsSplit(t *testing.T) {
	for text, want := range replies {
		if want[0] == "" {
			want[0] = text
		}
		for _, split := range []string{text, strings.Join(strings.Split(text, ""), "¦"), text[:4] + "¦" + text[4:]} {
			var m memory
			answer := m.answer(t, runner.Agent{Model: saying(split)}, "go")
			if got := [2]string{answer, m.of(session.TypeAssistant)[0].Reasoning}; got != want || m.text != answer || m.told() != "" {
				t.Errorf("%q: stored %q and showed %q, with the notices %q; want %q", split, got, m.text, m.told(), want)
			}
		}
	}
}

func TestAThoughtIsNeverShownAsTheAnswer(t *testing.T) {
	var m memory
	m.answer(t, runner.Agent{Model: slowModel(func(out runner.Stream) {
		for _, piece := range []string{"<thi", "nk>pl", "an</th", "ink>\n", "do"} {
			out.Text(piece)
		}
		if m.text != "do" || m.reasoning != "plan" {
			t.Errorf("so far the answer is %q, and the reasoning %q", m.text, m.reasoning)
		}
	})}, "go")

	cut := &says{replies: []runner.Reply{{Text: "<think>and so on and", End: runner.EndLength}}}
	holds(t, new(memory).answer(t, runner.Agent{Model: cut}, "go"), "max_tokens", "!and so on")
}

func TestACallWrittenAsTextIsAskedAgainAndNeverRuns(t *testing.T) {
	for _, bad := range []runner.Reply{
		{Text: "On it.\n<tool¦_call>\n{\"name\":\"f\",\"arguments\":{}}\n</tool_call>"},
		{Text: "<tool_call>f\n<arg_key>a</arg_key></tool_call>"},
		{Text: "On it. <function=f><parameter=a>1</parameter></function>"},
		{Text: `[TOOL_CALLS]f[ARGS]{}`},
		{Text: `<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>f`},
		{Text: `{"name": "f", "arguments": {}}`},
		{End: runner.EndBadCall},
	} {
		runs := 0
		agent := runner.Agent{Tools: []tools.Tool{tool("f", func(context.Context, tools.Call) (string, error) { runs++; return "", nil })}}
		var m memory
		learns := &says{replies: []runner.Reply{bad, calls("f", "{}"), {Text: "done"}}}
		agent.Model = learns
		if answer := m.answer(t, agent, "go"); answer != "done" || m.text != "done" || runs != 1 {
			t.Errorf("%q: answered %q and showed %q after %d runs", bad.Text, answer, m.text, runs)
		}
		holds(t, textOf(learns.requests[1]), "nothing ran")

		m, agent.Model = memory{}, &says{replies: []runner.Reply{bad}}
		holds(t, m.answer(t, agent, "go")+m.told(), "call", "!<", "![", "!{")
		if runs != 1 {
			t.Errorf("%q was run", bad.Text)
		}
	}
}

func TestWhatIsShownEndsAsWhatIsStored(t *testing.T) {
	words := []string{"<think>", "</think>", "<tool_call>", "</tool_call>", "<|im_end|>", "<", "<thi", "[", "`", "```", ">", "\n", " ", "a", "{", "é", "¦", "¦"}
	rapid.Check(t, func(rt *rapid.T) {
		var m memory
		text := "¦" + strings.Join(rapid.SliceOfN(rapid.SampledFrom(words), 1, 12).Draw(rt, "words"), "")
		answer := m.answer(t, runner.Agent{Model: saying(text)}, "go")
		if !strings.Contains(answer, "closed") && strings.TrimSpace(m.text) != strings.TrimSpace(answer) {
			rt.Errorf("%q: showed %q and stored %q", text, m.text, answer)
		}
	})
}
