package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/pulsegate/pulsegate/tools"
)

// The limits on a search for tools.
const (
	maxQueryWords = 32
	maxFound      = 5        // tools with their schemas,
	maxFoundBytes = 12 << 10 // but at least one
	maxNamed      = 200      // further matches, by name alone
)

var findToolsSchema = json.RawMessage(`{"type":"object","properties":{"query":{"type":"string",` +
	`"description":"tool names, a server's name, or words for what you want to do"}},"required":["query"]}`)

// finder returns the tool that describes those of groups.
func finder(groups []group) tools.Tool {
	return tools.Tool{
		Name:        findTools,
		Description: "Search the further tools, and get their descriptions and argument schemas.",
		Schema:      func() json.RawMessage { return findToolsSchema },
		Concurrent:  true,
		Run: func(_ context.Context, call tools.Call) (tools.Result, error) {
			var args struct{ Query string }
			if err := json.Unmarshal(call.Args, &args); err != nil || isBlank(args.Query) {
				return tools.Result{}, fmt.Errorf("%s takes a query", findTools)
			}
			return tools.Result{Text: describe(search(groups, args.Query))}, nil
		},
	}
}

// search returns the tools that a query names, or else those that have its words, best first.
// A word counts for more in a name than in a description, and the fewer tools have it.
func search(groups []group, query string) []tools.Tool {
	var all, named []tools.Tool
	names := strings.FieldsFunc(query, func(r rune) bool { return r != '_' && r != '-' && isSeparator(r) })
	for _, g := range groups {
		all = append(all, g.tools...)
	}
	for _, tool := range all {
		if slices.Contains(names, tool.Name) {
			named = append(named, tool)
		}
	}
	if named != nil {
		return named
	}
	words := strings.FieldsFunc(strings.ToLower(query), isSeparator)
	scores := map[string]float64{}
	for _, word := range words[:min(len(words), maxQueryWords)] {
		if len(word) > len("its") {
			word = strings.TrimSuffix(word, "s")
		}
		weights := map[string]float64{}
		for _, tool := range all {
			if strings.Contains(strings.ToLower(tool.Name), word) {
				weights[tool.Name] = 3
			} else if strings.Contains(strings.ToLower(tool.Description), word) {
				weights[tool.Name] = 1
			}
		}
		for name, weight := range weights {
			scores[name] += weight * math.Log1p(float64(len(all))/float64(len(weights)))
		}
	}
	all = slices.DeleteFunc(all, func(tool tools.Tool) bool { return scores[tool.Name] == 0 })
	slices.SortStableFunc(all, func(a, b tools.Tool) int { return cmp.Compare(scores[b.Name], scores[a.Name]) })
	return all
}

func isSeparator(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

// describe gives the first tools in full, with what their servers say of them, and the others by name.
func describe(found []tools.Tool) string {
	if len(found) == 0 {
		return "No tool matches. Try other words, or a server's name for all of its tools."
	}
	var text strings.Builder
	n := 0
	for ; n < min(len(found), maxFound) && (n == 0 || text.Len()+toolSize(found[n]) <= maxFoundBytes); n++ {
		tool, arguments := found[n], json.RawMessage("{}")
		if tool.Schema != nil {
			arguments = tool.Schema()
		}
		fmt.Fprintf(&text, "## %s\n%s\nArguments: %s\n\n", tool.Name, tool.Description, arguments)
	}
	text.WriteString("Use " + callTool + " to call them.")
	if rest := found[n:]; len(rest) > 0 {
		fmt.Fprintf(&text, " %d more match; ask for them by name:", len(rest))
		for _, tool := range rest[:min(len(rest), maxNamed)] {
			text.WriteString(" " + tool.Name)
		}
	}
	groups, _ := groupsOf(found[:n])
	for _, g := range groups {
		text.WriteString(g.instructions(instructionsBytes))
	}
	return text.String()
}
