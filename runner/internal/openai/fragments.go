package openai

import (
	"bytes"
	"cmp"
	strict "encoding/json"
	"slices"
	"strings"

	"github.com/goccy/go-json"

	"github.com/pulsegate/pulsegate/runner/internal/wire"
)

// fragment is a piece of a tool call. Servers omit or repeat any of its fields.
type fragment struct {
	Index    *int   `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string     `json:"name"`
		Arguments wire.Piece `json:"arguments"`
	} `json:"function"`
	Extra json.RawMessage `json:"extra_content"`
}

// call is a call with what tells its fragments from those of others.
type call struct {
	wire.Call
	index *int
	named bool // the latest fragment had the name and no arguments
}

// addFragment extends the call that f belongs to, or starts one.
func (d *chatDecoder) addFragment(f *fragment) {
	name := f.Function.Name
	c := d.callFor(f)
	if c == nil || c.endsBefore(f) {
		next := &call{index: f.Index}
		if c != nil {
			next.Name = cmp.Or(name, c.Name)
		}
		c, d.calls, d.Calls = next, append(d.calls, next), append(d.Calls, &next.Call)
		d.Size++
	}
	args := c.Joiner.Next(f.Function.Arguments)
	if string(c.Args) == "{}" && strings.HasPrefix(args, "{") {
		c.Args = c.Args[:0] // that was a placeholder
	}
	c.ID, c.Name = cmp.Or(c.ID, f.ID), cmp.Or(c.Name, name)
	c.Args, c.named = append(c.Args, args...), name != "" && args == ""
	if extra := wire.Present(f.Extra); extra != nil && c.Extra == nil {
		c.Extra = extra
		d.Size += len(extra)
	}
	d.Size += len(args)
}

// callFor returns the latest call with f's index, if it has one, or among several the one with its id.
func (d *chatDecoder) callFor(f *fragment) (latest *call) {
	for _, c := range slices.Backward(d.calls) {
		if f.Index != nil && (c.index == nil || *c.index != *f.Index) {
			continue
		}
		if f.ID == "" || c.ID == f.ID {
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
	case c.Name == "":
		return false
	case name != "" && name != c.Name:
		return true
	case name != "" && f.ID != "" && c.ID != "" && f.ID != c.ID:
		return len(c.Args) == 0 || c.whole()
	}
	// Nothing tells the calls apart, but a second object cannot continue the first.
	return (name != "" || c.named) && bytes.HasPrefix(f.Function.Arguments, []byte("{")) && c.whole()
}

func (c *call) whole() bool {
	return bytes.HasSuffix(bytes.TrimSpace(c.Args), []byte("}")) && strict.Valid(c.Args)
}
