package schema_test

import (
	"cmp"
	"encoding/json"
	"testing"

	"github.com/pulsegate/pulsegate/internal/schema"
)

const everyKind = `{"type":"object","required":["must"],"$defs":{"line":{"type":"object","properties":{"n":{"type":"integer"}}},"loop":{"$ref":"#/$defs/loop"}},"properties":{
	"must":{"type":"integer"}, "int":{"type":"integer"}, "num":{"type":"number"}, "bool":{"type":"boolean"}, "text":{"type":"string"},
	"maybe":{"anyOf":[{"type":"integer"},{"type":"null"}]}, "either":{"type":["string","integer"]}, "any":{}, "loop":{"$ref":"#/$defs/loop"},
	"mode":{"enum":["Fast","slow"]}, "ids":{"type":"array","items":{"type":"integer"}}, "tags":{"type":"array","items":{"type":"string"}},
	"row":{"type":"array","prefixItems":[{"type":"string"}],"items":{"type":"integer"}},
	"env":{"type":"object","patternProperties":{"^s":{"type":"string"}},"additionalProperties":{"type":"integer"}},
	"line":{"$ref":"#/$defs/line"}, "counts":{"type":"object","additionalProperties":{"type":"integer"}}}}`

func TestOnlyWhatIsUnambiguousIsConverted(t *testing.T) {
	for args, want := range map[string]string{
		`{"int":"2","num":" 1.5","bool":"True"}`:        `{"bool":true,"int":2,"num":1.5}`,
		`{"int":"9007199254740993","maybe":"3.0"}`:      `{"int":9007199254740993,"maybe":3}`,
		`{"text":12.50,"mode":"fast"}`:                  `{"mode":"Fast","text":"12.50"}`,
		`{"int":null,"bool":"","num":"null","text":""}`: `{"text":""}`,
		`{"ids":"[1,\"2\"]","tags":"a<b"}`:              `{"ids":[1,2],"tags":["a<b"]}`,
		`{"line":"{\"n\":\"1\"}","counts":{"a":"2"}}`:   `{"counts":{"a":2},"line":{"n":1}}`,

		`{"must":null, "maybe":null}`:                        "",
		`{"text":"2", "either":"2", "any":"2", "other":"2"}`: "",
		`{"int":"1.5", "num":"1,5", "bool":"yes"}`:           "",
		`{"int":"007", "bool":1, "mode":"quick"}`:            "",
		`{"tags":"ls -l", "ids":false, "row":{}}`:            "",
		`{"row":["1",2], "env":{"s":"2"}}`:                   "",
		`{"tags":"a, b", "ids":"[1,", "loop":"2"}`:           "",
	} {
		if got := schema.Convert([]byte(everyKind), []byte(args)); string(got) != cmp.Or(want, args) {
			t.Errorf("%s: got %s, want %s", args, got, cmp.Or(want, args))
		}
	}
}

var repairs = map[string]string{
	`null`: `{"properties":{},"type":"object"}`,
	`{"anyOf":[{"properties":{"id":{"type":"integer"},"a":{}},"required":["id","a"]},{"properties":{"id":{"type":"string"}},"required":["id"]}]}`: `{"description":"Give one of these sets of arguments: [[\"id\",\"a\"],[\"id\"]]",` +
		`"properties":{"a":{},"id":{"anyOf":[{"type":"integer"},{"type":"string"}]}},"required":["id"],"type":"object"}`,
	`{"allOf":[{"$ref":"#/$defs/a"}],"$defs":{"a":{"properties":{"x":{}},"required":["x"]}}}`: `{"$defs":{"a":{"properties":{"x":{}},"required":["x"]}},"properties":{"x":{}},"required":["x"],"type":"object"}`,
	`{"$ref":"#"}`: `{"properties":{},"type":"object"}`,
	`{"properties":{"a":{"type":["array","null"]},"b":{"anyOf":[{"type":"list"}]}}}`:                  `{"properties":{"a":{"items":{},"type":["array","null"]},"b":{"anyOf":[{"items":{},"type":"array"}]}},"type":"object"}`,
	`{"required":null,"properties":{"type":{"type":"int","required":true,"description":null}}}`:       `{"properties":{"type":{"type":"integer"}},"type":"object"}`,
	`{"properties":{"p":{"type":"array","items":[{"type":"number"}],"default":null,"maxItems":1e3}}}`: `{"properties":{"p":{"default":null,"items":{"anyOf":[{"type":"number"}]},"maxItems":1e3,"type":"array"}},"type":"object"}`,
}

func TestRepair(t *testing.T) {
	for faulty, want := range repairs {
		if got := schema.Repair([]byte(faulty)); string(got) != want {
			t.Errorf("%s:\ngot  %s\nwant %s", faulty, got, want)
		}
	}
}

func FuzzSchema(f *testing.F) {
	f.Add(everyKind, `{"ids":"[1]","line":{"n":"1"}}`)
	for faulty := range repairs {
		f.Add(faulty, `{"a":"1"}`)
	}
	f.Fuzz(func(t *testing.T, text, args string) {
		if repaired := schema.Repair([]byte(text)); !json.Valid(repaired) {
			t.Errorf("repaired to %s", repaired)
		}
		if got := schema.Convert([]byte(text), []byte(args)); json.Valid(got) != json.Valid([]byte(args)) {
			t.Errorf("converted to %s", got)
		}
	})
}
