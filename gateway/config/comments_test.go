package config_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const pasted = `{
  "mcpServers": {
    "files": {
      "command": "npx",
      "args": [
        "-y",
        "server"
      ],
      "env": {
        "PORT": 80
      },
      "disabled": false
    },
    "web": {"url": "https://example.com//mcp"}
  }
}`

const typed = `mcpServers:
  files: {
    "command": "npx"
  }
  web: {"url": "https://example.com//mcp"}`

func TestCommentsOfJSONAreRefusedWithTheRemedy(t *testing.T) {
	home(t)
	for _, text := range []string{pasted, typed} {
		want, lines := valid(t, text), strings.Split(text, "\n")
		for i := range lines {
			for _, comment := range []string{"// a comment", "//note", `// "old": {"command": "rm"},`, "// it's: here, too", "/* a comment */", "/*\n * old\n */"} {
				above, beside := slices.Insert(slices.Clone(lines), i, "  "+comment), slices.Clone(lines)
				beside[i] += " " + comment
				for _, changed := range []string{strings.Join(above, "\n"), strings.Join(beside, "\n")} {
					if _, err := load(t, changed); !strings.Contains(fmt.Sprint(err), "begin each of its lines with #") {
						t.Errorf("%s\ngot %v, want the remedy", changed, err)
					}
				}
			}
			remedied := slices.Clone(lines)
			remedied[i] += ` # "old": {"command": "rm"},`
			same(t, valid(t, strings.Join(remedied, "\n")), want)
		}
	}
	if _, err := load(t, `{"mcpServers": {"// old": {"command": "rm"}}}`); !strings.Contains(fmt.Sprint(err), ":1:17: // and /*") {
		t.Errorf("a server named like a comment: %v", err)
	}
}

func TestSlashesInTextStay(t *testing.T) {
	home(t)
	for value, want := range map[string]string{
		"use // for comments": "use // for comments",
		"//host/share":        "//host/share",
		"&a /*.txt":           "/*.txt",
		`"// a"`:              "// a",
		"|\n      // a: b":    "// a: b",
		">-\n      /* a */\n": "/* a */",
	} {
		same(t, valid(t, "agents:\n  default:\n    prompt: "+value).Agents["default"].Prompt, want)
	}
	c := valid(t, "mcpServers: {s: {command: x, args: [https://a.example//b, src/*, '// c']}}")
	same(t, c.MCPServers["s"].Args, []string{"https://a.example//b", "src/*", "// c"})
}
