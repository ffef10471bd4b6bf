package provider_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pulsegate/pulsegate/runner/provider"
	"github.com/pulsegate/pulsegate/session"
)

// fn is the function of a call's fragment.
func fn(name, args string) string {
	return `"function":{"name":` + quote(name) + `,"arguments":` + quote(args) + `}`
}

func pieces(fragments ...string) string {
	var stream strings.Builder
	for _, f := range fragments {
		stream.WriteString(piece("{" + f + "}"))
	}
	return stream.String()
}

// list shows calls as id:name{args}, with a "!" after those that must not run.
func list(calls []session.Call) string {
	var shown []string
	for _, c := range calls {
		shown = append(shown, fmt.Sprintf("%s:%s%s%s", c.ID, c.Name, c.Args, strings.Repeat("!", min(1, len(c.Fault)))))
	}
	return strings.Join(shown, " ")
}

var callCases = map[string]struct{ stream, want string }{
	"no index":            {pieces(`"id":"a",`+fn("f", "{}"), `"id":"b",`+fn("f", "{}")) + done, `a:f{} b:f{}`},
	"one index":           {pieces(`"index":0,"id":"a",`+fn("f", ""), `"index":0,"id":"b",`+fn("f", "")) + done, `a:f{} b:f{}`},
	"one id":              {pieces(`"id":"a",`+fn("f", "{}"), `"id":"a",`+fn("f", "{}")) + done, `a:f{} a:f{}`},
	"no id":               {pieces(fn("f", `{"x":1}`), fn("f", ""), fn("", `{"x":2}`), fn("g", "")) + done, `:f{"x":1} :f{"x":2} :g{}`},
	"interleaved":         {pieces(`"index":1,"id":"a",`+fn("f", `{"x"`), `"index":2,"id":"b",`+fn("g", `{"y"`), `"index":1,`+fn("", ":1}"), `"index":2,`+fn("", ":2}")) + done, `a:f{"x":1} b:g{"y":2}`},
	"interleaved by id":   {pieces(`"id":"a",`+fn("f", ""), `"id":"b",`+fn("g", ""), `"id":"a",`+fn("", `{"x":1}`), `"id":"b",`+fn("", `{"y":2}`)) + done, `a:f{"x":1} b:g{"y":2}`},
	"index only at first": {pieces(`"index":1,"id":"a",`+fn("f", `{"x"`), fn("", ":1}")) + done, `a:f{"x":1}`},
	"name repeats":        {pieces(`"id":"a",`+fn("f", `{"x":`), fn("f", `{}`), `"id":"a",`+fn("f", "}"), fn("f", "")) + done, `a:f{"x":{}}`},
	"fresh ids":           {pieces(`"id":"a",`+fn("f", ""), `"id":"b",`+fn("", `{"x"`), `"id":"c",`+fn("f", ":1}")) + done, `a:f{"x":1}`},
	"name comes late":     {pieces(`"id":"a"`, fn("f", "{}")) + done, `a:f{}`},
	"placeholder":         {pieces(`"id":"a",`+fn("f", "{}"), fn("", `{"x":1}`)) + done, `a:f{"x":1}`},
	"no arguments":        {pieces(`"id":"a",`+fn("f", ""), `"id":"b",`+fn("g", "null"), `"function":{"name":"h","arguments":null}`) + done, `a:f{} b:g{} :h{}`},
	"an object":           {pieces(`"id":"a","function":{"name":"f","arguments":{"x": [1]}}`) + done, `a:f{"x":[1]}`},
	"finished by stop":    {pieces(`"id":"a",`+fn("f", "{}")) + finish("stop"), `a:f{}`},
	"cut by length":       {pieces(`"id":"a",`+fn("f", `{"x":1}`), `"id":"b",`+fn("f", `{"x":"cu`)) + finish("length"), `a:f{"x":1} b:f{}!`},
	"cut after the name":  {pieces(`"id":"a",`+fn("f", "")) + finish("length"), `a:f{}!`},
	"filtered":            {pieces(`"id":"a",`+fn("f", `{"x":1}`), `"id":"b",`+fn("f", "{}")) + finish("content_filter"), `a:f{}! b:f{}!`},
	"not JSON":            {pieces(`"id":"a",`+fn("f", `{"x":`)) + finish("tool_calls"), `a:f{}!`},
	"not an object":       {pieces(`"id":"a",`+fn("f", `[1]`)) + done, `a:f{}!`},
	"no name":             {pieces(`"id":"a",`+fn("", `{}`)) + done, `a:unnamed{}!`},
	"an odd name":         {pieces(`"id":"a",`+fn("x.y<|z", `{}`)) + done, `a:x_y{}`},
	"scraps in names":     {pieces(`"id":"a",`+fn("f<|channel|>commentary", "{}"), `"id":"b",`+fn("functions.g:0", "{}"), `"id":"c",`+fn("<tool_call>h\n", "{}")) + done, `a:f{} b:g{} c:h{}`},
	"wrapped arguments":   {pieces(`"id":"a",`+fn("f", `{"x":1}<|call|>`), `"id":"b",`+fn("g", "```json\n{\"y\":2}\n```")) + done, `a:f{"x":1} b:g{"y":2}`},
	"words after them":    {pieces(`"id":"a",`+fn("f", `{"x":1} or rather not`)) + done, `a:f{}!`},
	"found malformed":     {pieces(`"id":"a",`+fn("f", "{}")) + finish("MALFORMED_FUNCTION_CALL"), `a:f{}!`},
	"an empty fragment":   {pieces(``) + answer("a"), ``},
	"plain JSON":          {`{"choices":[{"message":{"content":null,"tool_calls":[{` + fn("f", "") + `},{` + fn("f", "") + `}]}}]}`, `:f{} :f{}`},
}

func TestCallsAreAssembled(t *testing.T) {
	for name, c := range callCases {
		t.Run(name, func(t *testing.T) {
			reply := complete(t, serve(t, always(c.stream)).model(t, provider.Config{}), hello())
			if got := list(reply.Calls); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

// However a server labels and splits its calls, they come out as they went in.
func TestCallsSurviveAnySplit(t *testing.T) {
	m, setAnswer := canned(t, provider.Config{})
	rapid.Check(t, func(rt *rapid.T) {
		indexes, ids, repeats := rapid.Bool().Draw(rt, "indexes"), rapid.Bool().Draw(rt, "ids"), rapid.Bool().Draw(rt, "repeats")
		var fragments, want []string
		for i := range rapid.IntRange(1, 4).Draw(rt, "calls") {
			name, id, label := rapid.SampledFrom([]string{"f", "g"}).Draw(rt, "name"), "", ""
			args := `{"x":{"y":` + quote(rapid.StringMatching(`[{}" a\\]{0,8}`).Draw(rt, "text")) + `}}`
			if indexes {
				label += fmt.Sprintf(`"index":%d,`, i)
			}
			if ids {
				id = fmt.Sprint("c", i)
				label += `"id":"` + id + `",`
			}
			want = append(want, id+":"+name+args)
			for least := 0; args != ""; least = 1 {
				n := rapid.IntRange(least, len(args)).Draw(rt, "length")
				fragments, args = append(fragments, label+fn(name, args[:n])), args[n:]
				if !repeats {
					name = ""
				}
			}
		}
		setAnswer(pieces(fragments...)+finish("tool_calls"), rapid.IntRange(1, 200).Draw(rt, "packet"))
		if got := list(complete(t, m, hello()).Calls); got != strings.Join(want, " ") {
			rt.Errorf("got %s, want %s", got, want)
		}
	})
}
