package schema

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Convert returns args with each value in the type that schema wants, where only one
// meaning is possible: "2" for a number, "true" for a boolean, a list written as a string.
// An optional argument that is null or "" and may not be is dropped. The rest stays as
// it is, for the tool to refuse. Arguments that need no change keep their bytes.
func Convert(schema, args json.RawMessage) json.RawMessage {
	root, _ := decode(schema)
	value, _ := decode(args)
	c := converter{}
	c.root, _ = root.(object)
	if _, isObject := value.(object); !isObject || c.root == nil {
		return args
	}
	value = c.convert(value, c.root, true)
	if !c.changed {
		return args
	}
	return encode(value)
}

type converter struct {
	root    object
	changed bool
}

// shape is what a schema allows, with its references and alternatives merged.
type shape struct {
	types      []any // none: any
	open       bool  // an alternative takes any value of any type
	enum       []any
	freeText   bool // an alternative takes strings outside enum
	properties map[string][]any
	others     []any // the schemas of further properties
	required   []any
	items      []any
	left       int // how many more schemas may be merged
}

func (c *converter) shapeOf(schema any) *shape {
	s := &shape{properties: map[string][]any{}, left: 256}
	c.merge(s, schema, 0)
	return s
}

func (c *converter) merge(into *shape, schema any, depth int) {
	s, _ := schema.(object)
	into.left--
	if s == nil || depth > maxDepth || into.left < 0 {
		into.open = true
		return
	}
	own := types(s)
	parts := slices.Concat(list(s["anyOf"]), list(s["oneOf"]), list(s["allOf"]))
	if ref, ok := s["$ref"]; ok {
		parts = append(parts, follow(c.root, ref))
	}
	enum := list(s["enum"])
	if value, ok := s["const"]; ok {
		enum = []any{value}
	}
	for _, value := range enum {
		own = append(slices.Clip(own), typeOf(value))
	}
	into.open = into.open || len(own)+len(parts) == 0
	into.freeText = into.freeText || enum == nil && slices.Contains(own, "string")
	if s["nullable"] == true {
		own = append(slices.Clip(own), "null")
	}
	into.types, into.enum = append(into.types, own...), append(into.enum, enum...)
	into.required = append(into.required, list(s["required"])...)
	properties, _ := s["properties"].(object)
	for name, property := range properties {
		into.properties[name] = append(into.properties[name], property)
	}
	if others, ok := s["additionalProperties"].(object); ok {
		into.others = append(into.others, others)
	}
	patterned, _ := s["patternProperties"].(object)
	into.others = slices.AppendSeq(into.others, maps.Values(patterned))
	if items, ok := s["items"].(object); ok {
		into.items = append(into.items, items)
	}
	into.items = append(into.items, list(s["prefixItems"])...)
	for _, part := range parts {
		c.merge(into, part, depth+1)
	}
}

func (s *shape) takes(value any) bool {
	kind := typeOf(value)
	return s.open || slices.Contains(s.types, any(kind)) || kind == "integer" && slices.Contains(s.types, "number")
}

func typeOf(value any) string {
	switch value := value.(type) {
	case bool:
		return "boolean"
	case string:
		return "string"
	case json.Number:
		if strings.ContainsAny(value.String(), ".eE") {
			return "number"
		}
		return "integer"
	case []any:
		return "array"
	case object:
		return "object"
	}
	return "null"
}

func anyOf(schemas []any) object { return object{"anyOf": schemas} }

// convert returns value as schema wants it. With mayWrap, one item can stand for a list.
func (c *converter) convert(value, schema any, mayWrap bool) any {
	s := c.shapeOf(schema)
	if !s.takes(value) {
		if other, ok := s.reading(value); ok {
			value, c.changed = other, true
		} else if mayWrap && s.takes([]any{}) && isOneItem(value) {
			c.changed = true
			return []any{c.convert(value, anyOf(s.items), false)}
		}
	}
	switch value := value.(type) {
	case string:
		return c.spell(value, s)
	case []any:
		for i, item := range value {
			value[i] = c.convert(item, anyOf(s.items), true)
		}
	case object:
		for _, name := range slices.Collect(maps.Keys(value)) {
			c.convertProperty(value, name, s)
		}
	}
	return value
}

// isOneItem reports whether value cannot be meant as several items, or as none.
func isOneItem(value any) bool {
	switch value := value.(type) {
	case string:
		return value != "" && value != "null" && !strings.ContainsAny(value, ",;[ \t\n")
	case object:
		return len(value) > 0
	case json.Number:
		return true
	}
	return false
}

func (c *converter) convertProperty(parent object, name string, s *shape) {
	value, schemas := parent[name], s.properties[name]
	if schemas == nil {
		parent[name] = c.convert(value, anyOf(s.others), true)
		return
	}
	unset := value == nil || value == "" || value == "null"
	if unset && !slices.Contains(s.required, any(name)) && !c.shapeOf(anyOf(schemas)).takes(value) {
		delete(parent, name)
		c.changed = true
		return
	}
	parent[name] = c.convert(value, anyOf(schemas), true)
}

// reading returns the same value in another type that s takes.
func (s *shape) reading(value any) (other any, ok bool) {
	switch value := value.(type) {
	case string:
		if lower := strings.ToLower(strings.TrimSpace(value)); lower == "true" || lower == "false" {
			value = lower
		}
		other, ok = decode([]byte(value))
		if ok && typeOf(other) == "number" && !s.takes(other) {
			return s.reading(other)
		}
		return other, ok && s.takes(other)
	case json.Number:
		if whole, fraction, _ := strings.Cut(value.String(), "."); fraction != "" && strings.Trim(fraction, "0") == "" && s.takes(json.Number(whole)) {
			return json.Number(whole), true
		}
		return value.String(), s.takes("")
	case bool:
		return fmt.Sprint(value), s.takes("")
	}
	return nil, false
}

// spell returns the one value of an enum that text is, apart from its case.
func (c *converter) spell(text string, s *shape) any {
	if s.open || s.freeText || slices.Contains(s.enum, any(text)) {
		return text
	}
	matches := slices.DeleteFunc(slices.Clone(s.enum), func(value any) bool {
		option, ok := value.(string)
		return !ok || !strings.EqualFold(option, text)
	})
	if len(matches) != 1 {
		return text
	}
	c.changed = true
	return matches[0]
}
