// Package schema makes up for the faults in tools' JSON Schemas, and in the arguments that models write for them.
package schema

import (
	"bytes"
	"encoding/json"
	"strings"
)

// maxDepth bounds how many references and alternatives are followed, since a schema may refer to itself.
const maxDepth = 8

type object = map[string]any

// decode keeps numbers as they are written.
func decode(data []byte) (value any, ok bool) {
	if !json.Valid(data) {
		return nil, false
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err := decoder.Decode(&value)
	return value, err == nil
}

func encode(value any) json.RawMessage {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it has just been decoded
	return bytes.TrimSpace(data.Bytes())
}

// follow returns the schema that a reference within root points to, or nil.
func follow(root object, ref any) object {
	pointer, _ := ref.(string)
	if !strings.HasPrefix(pointer, "#") {
		return nil
	}
	node := root
	for _, step := range strings.Split(pointer, "/")[1:] {
		node, _ = node[strings.NewReplacer("~1", "/", "~0", "~").Replace(step)].(object)
	}
	return node
}

func list(value any) []any {
	items, _ := value.([]any)
	return items
}

// types returns the types that a schema names itself.
func types(s object) []any {
	if name, ok := s["type"].(string); ok {
		return []any{name}
	}
	return list(s["type"])
}
