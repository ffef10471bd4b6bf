package migrate

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A tree is a place in a peer's JSON or YAML. It forgives what the peers forgive: keys match
// in camel or snake case, numbers may be text, and what is missing reads as the zero value.
// It also keeps track of what has been read, so that the rest can be reported.
type tree struct {
	value any
	path  string
	read  map[string]bool // by path: true if all below it is dealt with, false if only a part
}

func newTree(value any) tree { return tree{value: value, read: map[string]bool{}} }

func sameKey(a, b string) bool {
	return strings.EqualFold(strings.ReplaceAll(a, "_", ""), strings.ReplaceAll(b, "_", ""))
}

// at goes down by keys.
func (t tree) at(keys ...string) tree {
	for _, key := range keys {
		fields, _ := t.value.(map[string]any)
		if _, exact := fields[key]; !exact {
			for name := range fields {
				if sameKey(name, key) {
					key = name
				}
			}
		}
		t.mark(false)
		t = tree{fields[key], strings.TrimPrefix(t.path+"."+key, "."), t.read}
	}
	return t
}

// or returns other if t is missing or empty.
func (t tree) or(other tree) tree {
	if t.empty() {
		return other
	}
	return t
}

func (t tree) mark(whole bool) {
	if t.read != nil {
		t.read[t.path] = t.read[t.path] || whole
	}
}

// ignore keeps keys out of the report.
func (t tree) ignore(keys ...string) {
	for _, key := range keys {
		t.at(key).mark(true)
	}
}

func (t tree) text() string {
	t.mark(true)
	switch v := t.value.(type) {
	case nil, map[string]any, []any:
		return ""
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return fmt.Sprint(t.value)
}

// number is 0 for anything but a number above 0.
func (t tree) number() int64 {
	if n, _ := strconv.ParseFloat(t.text(), 64); n > 0 && n < math.MaxInt64 {
		return int64(n)
	}
	return 0
}

func (t tree) isTrue() bool  { return t.text() == "true" }
func (t tree) isFalse() bool { return t.text() == "false" }

func (t tree) keys() []string {
	fields, _ := t.value.(map[string]any)
	return slices.Sorted(maps.Keys(fields))
}

// items returns the entries of a list. A single value is a list of one.
func (t tree) items() (items []tree) {
	t.mark(true)
	list, ok := t.value.([]any)
	if !ok && !t.empty() {
		list = []any{t.value}
	}
	for _, value := range list {
		items = append(items, tree{value: value})
	}
	return items
}

func (t tree) first() tree { return append(t.items(), tree{})[0] }

func (t tree) texts() (texts []string) {
	for _, item := range t.items() {
		texts = append(texts, item.text())
	}
	return texts
}

// empty reports whether t sets nothing.
func (t tree) empty() bool {
	switch v := t.value.(type) {
	case map[string]any:
		return !slices.ContainsFunc(t.keys(), func(key string) bool { return !tree{value: v[key]}.empty() })
	case []any:
		return len(v) == 0
	}
	return t.value == nil || t.value == ""
}

// unread lists the settings that nothing has looked at, a line for each block that holds some.
func (t tree) unread() (lines []string) {
	var keys []string
	for _, key := range t.keys() {
		child := t.at(key)
		switch whole, entered := t.read[child.path]; {
		case whole || child.empty():
		case entered:
			lines = append(lines, child.unread()...)
		default:
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return lines
	}
	return slices.Insert(lines, 0, strings.TrimPrefix(t.path+": ", ": ")+strings.Join(keys, ", "))
}
