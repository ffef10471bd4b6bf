package tools

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// argumentSchema describes and checks the arguments of a tool.
type argumentSchema struct {
	json     json.RawMessage // what models are shown
	resolved *jsonschema.Resolved
}

// schemaOf panics for a type that has no JSON form, which is a mistake in the program.
func schemaOf[A any]() argumentSchema {
	schema := must(jsonschema.For[A](nil))
	if schema.Properties == nil {
		schema.Properties = map[string]*jsonschema.Schema{} // some providers insist on the key
	}
	shown := schema.CloneSchemas()
	simplify(shown)
	return argumentSchema{must(json.Marshal(shown)), must(schema.Resolve(nil))}
}

// simplify removes what Gemini refuses: lists of types, and additionalProperties.
func simplify(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if len(s.Types) == 2 && s.Types[0] == "null" {
		s.Type, s.Types = s.Types[1], nil
	}
	s.AdditionalProperties = nil
	simplify(s.Items)
	for _, property := range s.Properties {
		simplify(property)
	}
}

func (s argumentSchema) decode(data json.RawMessage, args any) error {
	object := map[string]any{}
	if len(data) > 0 {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		if err := decoder.Decode(&object); err != nil {
			return errors.New("they must be a JSON object")
		}
	}
	normalize(object, s.resolved.Schema())
	if err := s.resolved.Validate(object); err != nil {
		return fmt.Errorf("%s. Expected: %s", explain(err), s.json)
	}
	return json.Unmarshal(must(json.Marshal(object)), args)
}

// normalize gives numbers a type that holds them exactly, and drops the nulls
// with which models fill the fields that they do not need. s may be nil.
func normalize(value any, s *jsonschema.Schema) any {
	if s == nil {
		s = new(jsonschema.Schema)
	}
	switch value := value.(type) {
	case json.Number:
		if n, err := value.Int64(); err == nil {
			return n
		}
		if n, err := strconv.ParseUint(value.String(), 10, 64); err == nil {
			return n
		}
		if n, err := value.Float64(); err == nil {
			return n
		}
	case []any:
		for i, item := range value {
			value[i] = normalize(item, s.Items)
		}
	case map[string]any:
		for name, field := range value {
			value[name] = normalize(field, s.Properties[name])
			if field == nil && s.Properties != nil {
				delete(value, name)
			}
		}
	}
	return value
}

// explain shortens a validation error, which may quote a huge value, to the field and its fault.
func explain(err error) string {
	var field string
	for inner := errors.Unwrap(err); inner != nil; err, inner = inner, errors.Unwrap(inner) {
		field, _, _ = strings.Cut(strings.TrimPrefix(err.Error(), "validating "), ": ")
	}
	fault := strings.TrimPrefix(strings.TrimPrefix(err.Error(), "type: "), "required: ")
	if len(fault) > 200 {
		fault = strings.ToValidUTF8(fault[:100]+"…"+fault[len(fault)-100:], "")
	}
	if path, ok := strings.CutPrefix(field, "/properties/"); ok {
		return strings.ReplaceAll(path, "/properties/", ".") + ": " + fault
	}
	return fault
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
