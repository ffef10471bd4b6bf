package runner

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/pulsegate/pulsegate/internal/schema"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

// Past these limits, the tools that come in groups are offered on demand: the prompt
// lists them, find_tools describes them in its result, and call_tool calls them.
// What the model finds thus lands at the end of the history, and no request's start changes.
const (
	maxDescribed      = 100      // tools; some providers take only 128
	maxDescribedBytes = 16 << 10 // of the grouped tools, and at most an eighth of the window

	catalogueBytes    = 3000 // of names in the prompt
	briefBytes        = 1500 // of all groups' instructions in the prompt, while their tools are on demand
	instructionsBytes = 8000 // of one group's instructions
)

const (
	findTools = "find_tools"
	callTool  = "call_tool"
)

// The model is asked for the arguments as text, since an object with no properties is one that
// some providers refuse and others leave empty. An object is understood as well.
var (
	callToolSchema = json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"},` +
		`"arguments":{"type":"string","description":"a JSON object, as the tool's schema says"}},"required":["name","arguments"]}`)
	innerCallSchema = json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"},"arguments":{"type":"object"}}}`)
)

// group is a [tools.Group] with those of its tools that the agent has.
type group struct {
	*tools.Group
	tools []tools.Tool
}

// offerTools decides which tools the turn's requests describe, and what the prompt says of them.
func (t *turn) offerTools() {
	t.system, t.offered = t.Prompt, t.Tools
	groups, size := groupsOf(t.Tools)
	if len(groups) == 0 {
		return
	}
	if len(t.Tools) <= maxDescribed && size <= min(maxDescribedBytes, t.Window/8*bytesPerToken) {
		for _, g := range groups {
			t.system += g.instructions(instructionsBytes)
		}
		return
	}
	t.system += catalogue(groups)
	t.offered = slices.DeleteFunc(slices.Clone(t.Tools), func(tool tools.Tool) bool { return tool.Group != nil })
	for _, own := range []tools.Tool{finder(groups), caller} {
		if !slices.ContainsFunc(t.offered, named(own.Name)) { // providers refuse two tools of one name
			t.offered = append(t.offered, own)
		}
	}
}

// caller describes call_tool. It has no Run, since unwrapCall replaces each of its calls.
var caller = tools.Tool{
	Name:        callTool,
	Description: "Call a tool that " + findTools + " has described.",
	Schema:      func() json.RawMessage { return callToolSchema },
}

// groupsOf returns the groups of tools in their order, and the bytes that it takes to describe them.
func groupsOf(all []tools.Tool) (groups []group, size int) {
	for _, tool := range all {
		if tool.Group == nil {
			continue
		}
		i := slices.IndexFunc(groups, func(g group) bool { return g.Name == tool.Group.Name })
		if i < 0 {
			i, groups = len(groups), append(groups, group{Group: tool.Group})
		}
		groups[i].tools = append(groups[i].tools, tool)
		size += toolSize(tool)
	}
	return groups, size
}

// instructions returns a paragraph of at most about limit bytes on how to use the group's tools, if it has any.
func (g group) instructions(limit int) string {
	text := strings.TrimSpace(g.Instructions)
	if text == "" {
		return ""
	}
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + " […]"
	}
	return fmt.Sprintf("\n\nThe server %q says of its tools:\n> %s", g.Name, strings.ReplaceAll(text, "\n", "\n> "))
}

// catalogue lists each group with as many names as its share of the space holds.
func catalogue(groups []group) string {
	var text strings.Builder
	text.WriteString("\n\nYou have more tools, by server. Get their arguments from " + findTools + ", then use " + callTool + ".")
	left := catalogueBytes
	for i, g := range groups {
		fmt.Fprintf(&text, "\n- %s (%d tools):", g.Name, len(g.tools))
		start, share := text.Len(), left/(len(groups)-i)
		for _, tool := range g.tools {
			if text.Len()-start+len(tool.Name) >= share {
				text.WriteString(" …")
				break
			}
			text.WriteString(" " + tool.Name)
		}
		left -= text.Len() - start
	}
	for _, g := range groups {
		text.WriteString(g.instructions(briefBytes / len(groups)))
	}
	return text.String()
}

// unwrapCall turns a call of call_tool into the call that it names.
func unwrapCall(call session.Call) session.Call {
	var inner struct {
		Name      string
		Arguments json.RawMessage
	}
	err := json.Unmarshal(schema.Convert(innerCallSchema, call.Args), &inner)
	if len(inner.Arguments) == 0 {
		inner.Arguments = json.RawMessage("{}")
	}
	if err != nil || inner.Name == "" || inner.Name == callTool || inner.Arguments[0] != '{' {
		call.Fault = callTool + " takes another tool's name, and its arguments as a JSON object"
		return call
	}
	call.Name, call.Args = session.Excerpt(inner.Name, 64), inner.Arguments
	return call
}
