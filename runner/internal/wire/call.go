package wire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
)

// Call is a tool call that is being put together.
type Call struct {
	ID, Name string
	Args     []byte
	Extra    json.RawMessage
	Joiner   Joiner // of the arguments
}

// finish returns the call in a form that every provider takes back.
func (c *Call) finish(end runner.End, last bool) session.Call {
	result := session.Call{ID: c.ID, Name: toolName(c.Name), Args: json.RawMessage("{}"), Extra: c.Extra}
	text := bytes.TrimSpace(bytes.ToValidUTF8(c.Args, []byte("\uFFFD")))
	if Present(text) == nil {
		text = result.Args
	}
	text = unwrap(text)
	var args bytes.Buffer
	err := json.Compact(&args, text)
	switch {
	case end == runner.EndFilter:
		result.Fault = "the provider's content filter ended the reply, so the call was not run"
	case end == runner.EndBadCall:
		result.Fault = "the provider found a call of this reply malformed, so none was run"
	case end != runner.EndWhole && (last || err != nil):
		result.Fault = "the reply was cut short within the call, so it was not run; do the work in smaller pieces"
	case c.Name == "":
		result.Fault = "the call names no tool"
	case err != nil:
		result.Fault = "the arguments are not valid JSON: " + err.Error()
	case text[0] != '{':
		result.Fault = "the arguments must be a JSON object"
	default:
		result.Args = args.Bytes()
	}
	return result
}

// unwrap takes off a code fence, or tags of the model's own, around a JSON object.
func unwrap(text []byte) []byte {
	start, end := bytes.IndexByte(text, '{'), bytes.LastIndexByte(text, '}')+1
	if start < 0 || end <= start || !isWrapping(text[:start]) || !isWrapping(text[end:]) {
		return text
	}
	return text[start:end]
}

func isWrapping(s []byte) bool {
	s = bytes.TrimSpace(s)
	isTag := bytes.HasPrefix(s, []byte("<")) && bytes.HasSuffix(s, []byte(">"))
	return len(s) == 0 || isTag || string(s) == "```" || string(s) == "```json"
}

// toolName takes the scraps of a model's own syntax off a name, and makes it fit
// ^[A-Za-z0-9_-]{1,64}$, as real names do. Providers refuse a history with any other.
func toolName(name string) string {
	name = strings.TrimSpace(name)
	for _, prefix := range []string{"<tool_call>", "[TOOL_CALLS]", "functions.", "default_api.", "default_api:"} {
		name = strings.TrimSpace(strings.TrimPrefix(name, prefix))
	}
	if end := strings.IndexAny(name, "<[(:\n"); end > 0 {
		name = strings.TrimSpace(name[:end])
	}
	name = strings.Map(func(r rune) rune {
		if IsNameRune(r) {
			return r
		}
		return '_'
	}, name)
	return cmp.Or(name[:min(len(name), 64)], "unnamed")
}

// IsNameRune reports whether every provider takes r in a tool's name or a call's id.
func IsNameRune(r rune) bool {
	return r == '-' || r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}
