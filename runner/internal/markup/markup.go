// Package markup finds a model's own syntax in its text: reasoning in tags, tool
// calls, and special tokens. A server lets these through when it lacks the right
// template or parser. What is quoted, or only mentioned in a sentence, stays.
package markup

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

type kind int

const (
	thought kind = iota
	opening      // a thought only at the start of a reply, since documents have such tags too
	call
	token
)

// tag is a piece of markup. One that is no token reaches up to close, or to the end of the text.
type tag struct {
	kind        kind
	open, close string
}

// tags lists the longer of two that begin alike first. All begin with one of starts.
var tags = []tag{
	{thought, "<think>", "</think>"},
	{opening, "<thinking>", "</thinking>"},
	{opening, "<thought>", "</thought>"},
	{thought, "<seed:think>", "</seed:think>"},
	{thought, "[THINK]", "[/THINK]"},
	{thought, "<|channel>thought", "<channel|>"},
	{thought, "<|channel|>analysis<|message|>", "<|end|>"},

	{call, "<tool_call>", "</tool_call>"},
	{call, "<tool_calls>", "</tool_calls>"},
	{call, "<function_calls>", "</function_calls>"},
	{call, "<function=", "</function>"},
	{call, "<invoke name=", "</invoke>"},
	{call, "<minimax:tool_call>", "</minimax:tool_call>"},
	{call, "<|tool_call>", "<tool_call|>"},
	{call, "<|tool_calls_section_begin|>", "<|tool_calls_section_end|>"},
	{call, "<|channel|>commentary to=", "<|call|>"},
	{call, "<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>"},
	{call, "<｜DSML｜", ""},
	{call, "<|python_tag|>", ""},
	{call, "[TOOL_CALLS]", ""},

	{token, endOfThought, ""},
	{token, "</tool_call>", ""},
	{token, "<|channel|>final<|message|>", ""},
	{token, "<|start|>assistant", ""},
	{token, "<|im_start|>assistant", ""},
	{token, "<|im_start|>", ""},
	{token, "<|im_end|>", ""},
	{token, "<|endoftext|>", ""},
	{token, "<|eot_id|>", ""},
	{token, "<|eom_id|>", ""},
	{token, "<|end|>", ""},
	{token, "<|return|>", ""},
	{token, "<|assistant|>", ""},
	{token, "<|begin_of_box|>", ""},
	{token, "<|end_of_box|>", ""},
	{token, "<end_of_turn>", ""},
	{token, "<｜end▁of▁sentence｜>", ""},
}

const (
	starts = "<["
	// endOfThought comes alone where the template has opened the thought for the model.
	endOfThought = "</think>"
)

func tagAt(text string) (tag, bool) {
	i := slices.IndexFunc(tags, func(t tag) bool { return strings.HasPrefix(text, t.open) })
	if i < 0 {
		return tag{}, false
	}
	return tags[i], true
}

// split returns what t encloses and what follows it, given the text after its opening.
func (t tag) split(text string) (inside, after string, closed bool) {
	if t.close == "" {
		return text, "", false
	}
	return strings.Cut(text, t.close)
}

// Clean separates a reply's answer from the reasoning in it, and drops special tokens.
// A thought that is never closed stays in the answer if the model meant the text as complete.
func Clean(text string, complete bool) (answer, reasoning string) {
	if !strings.ContainsAny(text, starts) {
		return text, ""
	}
	var thoughts strings.Builder
	unclosed := map[string]bool{} // so that an end that is missing is sought only once
	s := scanner{rest: text}
	for t, ok := s.next(); ok; t, ok = s.next() {
		after := s.rest[len(t.open):]
		switch {
		case s.beginsThought(t) && !unclosed[t.open]:
			if inside, rest, closed := t.split(after); closed || !complete && s.atStart() {
				thoughts.WriteString(inside)
				s.rest = strings.TrimLeft(rest, space)
				continue
			}
			unclosed[t.open] = true
		case t.open == endOfThought && thoughts.Len() == 0 && !s.mentions(after) && !s.closes(t) && !isBlank(after):
			thoughts.Write(s.kept)
			s = scanner{rest: strings.TrimLeft(after, space)}
			continue
		case t.kind == token && !s.mentions(after) && !s.closes(t):
			s.rest = after
			continue
		}
		s.keep(len(t.open))
	}
	if len(s.kept) == len(text) {
		return text, ""
	}
	return strings.TrimSpace(string(s.kept)), strings.TrimSpace(thoughts.String())
}

// CutCalls returns text without the tool calls that are written in it, and whether there were any.
func CutCalls(text string, isTool func(name string) bool) (rest string, found bool) {
	if isBareCall(text, isTool) {
		return "", true
	}
	if !strings.ContainsAny(text, starts) {
		return text, false
	}
	s := scanner{rest: text}
	for t, ok := s.next(); ok; t, ok = s.next() {
		after := s.rest[len(t.open):]
		if t.kind == call && !s.quotes() && beginsCall(after) {
			_, s.rest, _ = t.split(after)
			found = true
		} else {
			s.keep(len(t.open))
		}
	}
	if !found {
		return text, false
	}
	return strings.TrimSpace(string(s.kept)), true
}

// beginsCall tells the inside of a call from the rest of a sentence about its tag: the first word has a call's punctuation.
func beginsCall(text string) bool {
	word, _, _ := strings.Cut(strings.TrimLeft(text, space), " ")
	return strings.ContainsAny(word, `{[<>(="`) || strings.HasPrefix(word, "functions.")
}

// isBareCall reports whether text is nothing but the JSON of a call.
func isBareCall(text string, isTool func(string) bool) bool {
	if !strings.HasPrefix(strings.TrimLeft(text, space), "{") {
		return false
	}
	var c struct {
		Name                  string
		Arguments, Parameters json.RawMessage
	}
	return json.Unmarshal([]byte(text), &c) == nil && len(c.Arguments)+len(c.Parameters) > 0 && isTool(c.Name)
}

// InArguments returns a scrap of call syntax that a server's parser has left at the end of an argument, or "".
func InArguments(args json.RawMessage) string {
	var values map[string]any
	if !bytes.Contains(args, []byte(`>"`)) && !bytes.Contains(args, []byte(`\u003e"`)) || json.Unmarshal(args, &values) != nil {
		return ""
	}
	for _, value := range values {
		text, _ := value.(string)
		for _, scrap := range scraps {
			before, ends := strings.CutSuffix(text, scrap.close)
			if ends && before != "" && (scrap.open == "" || !strings.Contains(before, scrap.open)) {
				return scrap.close
			}
		}
	}
	return ""
}

// scraps end an argument in some model's syntax. One that the argument has opened itself is content.
var scraps = []struct{ open, close string }{
	{"<arg_value", "</arg_value>"},
	{"<parameter", "</parameter>"},
	{"<tool_call", "</tool_call>"},
	{"", `<|"|>`},
}
