package provider

import (
	"bytes"
	"cmp"
	strict "encoding/json"
	"slices"
	"strings"

	"github.com/goccy/go-json"

	"github.com/pulsegate/pulsegate/session"
)

// fragment is a piece of a tool call. Servers omit or repeat any of its fields.
type fragment struct {
	Index    *int   `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string    `json:"name"`
		Arguments arguments `json:"arguments"`
	} `json:"function"`
	Extra json.RawMessage `json:"extra_content"`
}

// arguments is JSON text, sent inside a string or, by some servers, as it is.
type arguments string

func (a *arguments) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		return json.Unmarshal(data, (*string)(a))
	}
	*a = arguments(present(data))
	return nil
}

// call is a tool call that is being put together.
type call struct {
	index    *int
	id, name string
	args     []byte
	extra    json.RawMessage
	named    bool // the latest fragment had the name and no arguments
}

// addFragment extends the call that f belongs to, or starts one.
func (r *reply) addFragment(f *fragment) {
	name, args := f.Function.Name, string(f.Function.Arguments)
	c := r.callFor(f)
	if c == nil || c.endsBefore(f) {
		next := &call{index: f.Index}
		if c != nil {
			next.name = cmp.Or(name, c.name)
		}
		c, r.calls = next, append(r.calls, next)
		r.size++
	}
	if string(c.args) == "{}" && strings.HasPrefix(args, "{") {
		c.args = c.args[:0] // that was a placeholder
	}
	c.id, c.name = cmp.Or(c.id, f.ID), cmp.Or(c.name, name)
	c.args, c.named = append(c.args, args...), name != "" && args == ""
	if extra := present(f.Extra); extra != nil && c.extra == nil {
		c.extra = extra
		r.size += len(extra)
	}
	r.size += len(args)
}

// callFor returns the latest call with f's index, if it has one, or among several the one with its id.
func (r *reply) callFor(f *fragment) (latest *call) {
	for _, c := range slices.Backward(r.calls) {
		if f.Index != nil && (c.index == nil || *c.index != *f.Index) {
			continue
		}
		if f.ID == "" || c.id == f.ID {
			return c
		}
		latest = cmp.Or(latest, c)
	}
	return latest
}

// endsBefore reports whether f starts another call, although it has c's index.
func (c *call) endsBefore(f *fragment) bool {
	name := f.Function.Name
	switch {
	case c.name == "":
		return false
	case name != "" && name != c.name:
		return true
	case name != "" && f.ID != "" && c.id != "" && f.ID != c.id:
		return len(c.args) == 0 || c.whole()
	}
	// Nothing tells the calls apart, but a second object cannot continue the first.
	return (name != "" || c.named) && strings.HasPrefix(string(f.Function.Arguments), "{") && c.whole()
}

func (c *call) whole() bool {
	return bytes.HasSuffix(bytes.TrimSpace(c.args), []byte("}")) && strict.Valid(c.args)
}

// finish returns the call in a form that every provider takes back.
func (c *call) finish(ended cut, last bool) session.Call {
	result := session.Call{ID: c.id, Name: toolName(c.name), Args: json.RawMessage("{}"), Extra: c.extra}
	text := bytes.TrimSpace(bytes.ToValidUTF8(c.args, []byte("\uFFFD")))
	if present(text) == nil {
		text = result.Args
	}
	var args bytes.Buffer
	err := strict.Compact(&args, text)
	switch {
	case ended == byFilter:
		result.Fault = "the provider's content filter ended the reply, so the call was not run"
	case ended == byLength && (last || err != nil):
		result.Fault = "the output limit cut the call short, so it was not run; do the work in smaller pieces"
	case c.name == "":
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

// toolName makes name fit ^[A-Za-z0-9_-]{1,64}$, as the names of real tools do.
// Providers refuse a history that holds any other.
func toolName(name string) string {
	name = strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, strings.TrimSpace(name))
	return cmp.Or(name[:min(len(name), 64)], "unnamed")
}
