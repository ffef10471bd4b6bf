package config

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/pulsegate/pulsegate/session"
)

// Decode reads YAML or JSON into v, a pointer to a block of the config, by the
// rules of a config file, except that ${VAR} stays text. It does not validate.
// It suits request bodies: it takes at most 256 KiB, and about 500 keys.
func Decode(data []byte, v any) error {
	root, err := bodyLimits.parse(data)
	if err != nil {
		return err
	}
	return (&decoder{}).decode(root, reflect.ValueOf(v).Elem())
}

// decoder fills Go values from nodes. The YAML libraries' own decoders will not
// do: they quote secrets in errors, name no key, or turn the name 007 into "7".
//
// Variables are expanded in a scalar after the document has been parsed, so
// their values cannot change its structure.
type decoder struct {
	env      *environment // nil: no expansion
	keys     []string     // of the value at hand
	warnings []*Error
}

// inMCPServer reports whether the value at hand may have been written for another MCP client.
func (d *decoder) inMCPServer() bool { return len(d.keys) >= 2 && d.keys[0] == "mcpServers" }

func (d *decoder) errorAt(n *node, err error) *Error {
	return &Error{Line: n.line, Column: n.column, Key: slices.Clone(d.keys), Err: err}
}

// child decodes the value under a key or an index.
func (d *decoder) child(key string, n *node, v reflect.Value) error {
	d.keys = append(d.keys, key)
	defer func() { d.keys = d.keys[:len(d.keys)-1] }()
	return d.decode(n, v)
}

// decode leaves v as it is for a key without a value.
func (d *decoder) decode(n *node, v reflect.Value) error {
	if n.kind == kindNull {
		return nil
	}
	want, fill := kindScalar, d.scalar
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		if block, ok := reflect.TypeAssert[interface{ SetDefaults() }](v); ok {
			block.SetDefaults()
		}
		return d.decode(n, v.Elem())
	case reflect.Interface:
		return d.untyped(n, v)
	case reflect.Struct:
		want, fill = kindMap, d.fields
	case reflect.Map:
		want, fill = kindMap, d.entries
	case reflect.Slice:
		want, fill = kindList, d.items
	}
	if n.kind != want {
		return d.errorAt(n, fmt.Errorf("expected %s, but found %s", want, n.kind))
	}
	return fill(n, v)
}

// untyped fills an any with a map, a list, or the scalar as YAML reads it.
func (d *decoder) untyped(n *node, v reflect.Value) error {
	var typed reflect.Value
	switch _, isText := n.value.(string); {
	case n.kind == kindMap:
		typed = reflect.ValueOf(new(map[string]any)).Elem()
	case n.kind == kindList:
		typed = reflect.ValueOf(new([]any)).Elem()
	case isText:
		typed = reflect.ValueOf(new(string)).Elem()
	default:
		v.Set(reflect.ValueOf(&n.value).Elem())
		return nil
	}
	err := d.decode(n, typed)
	v.Set(typed)
	return err
}

func (d *decoder) items(n *node, v reflect.Value) error {
	v.Set(reflect.MakeSlice(v.Type(), len(n.items), len(n.items)))
	for i, item := range n.items {
		if err := d.child(strconv.Itoa(i), item, v.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) entries(n *node, v reflect.Value) error {
	v.Set(reflect.MakeMap(v.Type()))
	for _, e := range n.entries {
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		if err := setScalar(key, e.key.text); err != nil {
			return d.errorAt(e.key, fmt.Errorf("the key %s %w", quoteKey(e.key.text), err))
		}
		if err := d.child(e.key.text, e.value, value); err != nil {
			return err
		}
		v.SetMapIndex(key, value)
	}
	return nil
}

func (d *decoder) fields(n *node, v reflect.Value) error {
	fields := fieldsOf(v)
	for _, e := range n.entries {
		field, known := fields[e.key.text]
		switch {
		case d.inMCPServer() && e.key.text == "command" && e.value.kind == kindList:
			return d.errorAt(e.key, errors.New("command is the program alone; put the rest of the list in args"))
		case known:
			if err := d.child(e.key.text, e.value, field); err != nil {
				return err
			}
		case d.inMCPServer() && mayRestrict(e.key.text):
			return d.errorAt(e.key, fmt.Errorf("%s is another client's key, and may restrict the server there; "+
				"write disabled, include, exclude, approve or sandbox in its place", quoteKey(e.key.text)))
		case d.inMCPServer():
			d.warnings = append(d.warnings, d.errorAt(e.key, foreignKey(e.key.text, fields)))
		default:
			return d.errorAt(e.key, unknownKey(e.key.text, fields))
		}
	}
	return nil
}

// fieldsOf returns a struct's fields by their keys.
func fieldsOf(v reflect.Value) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	for field, value := range v.Fields() {
		if key, option, _ := strings.Cut(field.Tag.Get("yaml"), ","); option == "inline" {
			maps.Copy(fields, fieldsOf(value))
		} else if key != "" && key != "-" {
			fields[key] = value
		}
	}
	return fields
}

// mayRestrict reports whether a server could do more than was meant if a key were ignored.
func mayRestrict(key string) bool {
	words := []string{"enable", "disable", "active", "allow", "deny", "block", "exclude", "include", "filter", "readonly", "read_only", "sandbox", "approval", "permission"}
	return key != "alwaysAllow" && slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(key), word) })
}

// foreignKey is [unknownKey] for the entry of an MCP server.
func foreignKey(key string, fields map[string]reflect.Value) error {
	if key == "autoApprove" || key == "alwaysAllow" { // the nearest key, approve, means the opposite
		return fmt.Errorf("%q has no effect: tools run without approval unless approve lists them", key)
	}
	return unknownKey(key, fields)
}

func unknownKey(key string, fields map[string]reflect.Value) error {
	typed := strings.ToLower(session.Excerpt(key, 64))
	nearest, least := "", math.MaxInt
	for _, known := range slices.Sorted(maps.Keys(fields)) {
		distance := levenshtein.ComputeDistance(typed, strings.ToLower(known))
		if strings.Contains(known, typed) {
			distance = min(distance, 2) // "timeout" for "call_timeout"
		}
		if distance < least {
			nearest, least = known, distance
		}
	}
	return fmt.Errorf("unknown key %s; the nearest known key is %q", quoteKey(key), nearest)
}

func (d *decoder) scalar(n *node, v reflect.Value) (err error) {
	text := n.text
	if d.env != nil {
		if text, err = d.env.expand(text, d.inMCPServer()); err != nil {
			return d.errorAt(n, err)
		}
	}
	if err := setScalar(v, text); err != nil {
		// Any text is a valid string, so this never quotes a token or a key.
		return d.errorAt(n, fmt.Errorf("%q %w", session.Excerpt(n.text, 40), err))
	}
	return nil
}
