package schema

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Repair returns a tool's schema in a form that providers accept: a plain object at the
// top, and no array without items. It refuses no arguments that the original allows.
func Repair(schema json.RawMessage) json.RawMessage {
	value, _ := decode(schema)
	root, _ := value.(object)
	if root == nil {
		root = object{}
	}
	original, _ := decode(schema) // what references point into while root changes
	source, _ := original.(object)
	flatten(root, source, new(256))
	root["type"] = "object"
	for _, key := range []string{"enum", "const", "not"} {
		delete(root, key)
	}
	repair(root)
	if root["properties"] == nil {
		root["properties"] = object{}
	}
	var written map[string]json.RawMessage
	_ = json.Unmarshal(schema, &written) // if it is no object, nothing of it is kept
	for key, text := range written {
		if kept, ok := root[key]; ok && reflect.DeepEqual(kept, source[key]) {
			root[key] = text // in its author's order, which models tend to follow
		}
	}
	return encode(root)
}

// flatten merges the properties of s's reference and alternatives into s. left counts down, to end a cycle.
func flatten(s, root object, left *int) {
	properties, _ := s["properties"].(object)
	properties = maps.Collect(maps.All(properties))
	required := slices.Clone(list(s["required"]))
	for _, key := range []string{"$ref", "allOf", "anyOf", "oneOf"} {
		parts := list(s[key])
		if target := follow(root, s[key]); target != nil {
			parts = []any{target}
		}
		delete(s, key)
		var needs [][]any // what each part requires
		for _, part := range parts {
			part, _ := part.(object)
			*left--
			if part == nil || *left < 0 {
				continue
			}
			part = maps.Clone(part)
			flatten(part, root, left)
			addProperties(properties, part["properties"].(object))
			needs = append(needs, list(part["required"]))
		}
		if key == "anyOf" || key == "oneOf" {
			describeAlternatives(s, needs)
			required = append(required, common(needs)...)
		} else {
			required = append(required, slices.Concat(needs...)...)
		}
	}
	s["properties"] = properties
	if len(required) > 0 {
		s["required"] = required
	}
}

// addProperties adds more to properties. One that they have in two forms may take either.
func addProperties(properties, more object) {
	for name, property := range more {
		if known, ok := properties[name]; ok && !reflect.DeepEqual(known, property) {
			property = anyOf([]any{known, property})
		}
		properties[name] = property
	}
}

func common(lists [][]any) []any {
	if len(lists) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(lists[0]), func(name any) bool {
		_, isName := name.(string)
		return !isName || slices.ContainsFunc(lists, func(names []any) bool { return !slices.Contains(names, name) })
	})
}

// describeAlternatives keeps in words what merging them loses.
func describeAlternatives(s object, needs [][]any) {
	if len(needs) < 2 || slices.ContainsFunc(needs, func(names []any) bool { return len(names) == 0 }) {
		return
	}
	description, _ := s["description"].(string)
	s["description"] = strings.TrimSpace(description + " Give one of these sets of arguments: " + string(encode(needs)))
}

// typeNames maps the names that servers use for types to JSON Schema's.
var typeNames = map[string]string{
	"string": "string", "str": "string", "integer": "integer", "int": "integer", "number": "number", "float": "number",
	"boolean": "boolean", "bool": "boolean", "array": "array", "list": "array", "object": "object", "dict": "object", "null": "null",
}

// repair mends a schema and all within it.
func repair(schema any) {
	s, _ := schema.(object)
	if s == nil {
		return
	}
	maps.DeleteFunc(s, func(key string, value any) bool { return value == nil && key != "default" && key != "const" })
	if name, ok := s["type"].(string); ok {
		s["type"] = typeNames[strings.ToLower(name)]
		if s["type"] == "" {
			delete(s, "type")
		}
	}
	if tuple, ok := s["items"].([]any); ok {
		s["items"] = anyOf(tuple)
		if len(tuple) == 0 {
			delete(s, "items")
		}
	}
	if _, ok := s["items"].(object); !ok && slices.Contains(types(s), "array") {
		s["items"] = object{}
	}
	if _, ok := s["required"]; ok {
		s["required"] = names(list(s["required"]))
		if len(list(s["required"])) == 0 {
			delete(s, "required")
		}
	}
	for _, key := range []string{"properties", "$defs", "definitions", "patternProperties"} {
		named, ok := s[key].(object)
		if !ok {
			delete(s, key)
		}
		for _, inner := range named {
			repair(inner)
		}
	}
	for _, inner := range slices.Concat(list(s["anyOf"]), list(s["oneOf"]), list(s["allOf"]), list(s["prefixItems"]), []any{s["items"], s["additionalProperties"]}) {
		repair(inner)
	}
}

// names returns the strings among values, each once.
func names(values []any) (unique []any) {
	seen := map[string]bool{}
	for _, value := range values {
		if name, ok := value.(string); ok && !seen[name] {
			unique, seen[name] = append(unique, name), true
		}
	}
	return unique
}
