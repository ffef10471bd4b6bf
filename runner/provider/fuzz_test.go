package provider_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptrace"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/runner/provider"
)

// transport answers in memory, with the body that it returns.
type transport func(*http.Request) io.Reader

func (f transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method == http.MethodGet {
		return &http.Response{StatusCode: http.StatusNotFound, Body: http.NoBody}, nil
	}
	body := f(req)
	httptrace.ContextClientTrace(req.Context()).WroteRequest(httptrace.WroteRequestInfo{})
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(body)}, nil
}

// packets gives out text at most size bytes at a time, and the end with the last.
type packets struct {
	text string
	size int
}

func (p *packets) Read(b []byte) (int, error) {
	n := copy(b[:min(len(b), p.size)], p.text)
	if p.text = p.text[n:]; p.text == "" {
		return n, io.EOF
	}
	return n, nil
}

// canned returns a model and a way to set its answer, which arrives in packets of some size.
func canned(t testing.TB, c provider.Config) (*provider.Model, func(answer string, packet int)) {
	var next packets
	m := open(t, c)
	m.SetTransport(transport(func(req *http.Request) io.Reader {
		if body, _ := io.ReadAll(req.Body); !json.Valid(body) {
			panic("the request is not JSON: " + string(body))
		}
		return new(next)
	}))
	return m, func(answer string, packet int) { next = packets{answer, packet} }
}

var validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// checkAnswer requires that any stream is a failure or a reply that can be
// stored and sent back, and the same however it is split on the way.
func checkAnswer(t *testing.T, api, stream string, packet int) {
	m, setAnswer := canned(t, provider.Config{API: api})
	var out screen
	setAnswer(stream, len(stream)+1)
	whole, wholeErr := m.Complete(t.Context(), hello(), &screen{})
	setAnswer(stream, packet)
	reply, err := m.Complete(t.Context(), hello(), &out)
	if (err == nil) != (wholeErr == nil) || !reflect.DeepEqual(reply, whole) {
		t.Fatalf("whole: %+v, %v\nsplit: %+v, %v", whole, wholeErr, reply, err)
	}
	if err == nil {
		checkReply(t, reply, &out)
		setAnswer(stream, packet)
		complete(t, m, chat(user("hi"), said(reply)))
	}
}

func checkReply(t *testing.T, reply runner.Reply, out *screen) {
	if reply.Text != out.text || reply.Reasoning != out.reasoning || !utf8.ValidString(reply.Text) || reply.Extra != nil && !json.Valid(reply.Extra) {
		t.Fatalf("streamed %+v for %+v", out, reply)
	}
	for _, c := range reply.Calls {
		object := json.Valid(c.Args) && bytes.HasPrefix(c.Args, []byte("{")) && utf8.Valid(c.Args)
		if !object || !validName.MatchString(c.Name) || c.Fault != "" && string(c.Args) != "{}" || c.Extra != nil && !json.Valid(c.Extra) {
			t.Fatalf("bad call %+v", c)
		}
	}
}

func FuzzStream(f *testing.F) {
	for _, c := range callCases {
		f.Add(c.stream, uint8(7))
	}
	f.Add(": ping\r\n\r\n"+text("é\xff")+event(`{"error":{"message":"x"}}`), uint8(0))
	f.Add(openRouterAnswer, uint8(3))
	f.Add(geminiAnswer, uint8(3))
	f.Add(responsesAnswer, uint8(50))
	f.Add(claudeThinksAndCalls, uint8(9))
	f.Fuzz(func(t *testing.T, stream string, packet uint8) {
		checkAnswer(t, "chat", stream, int(packet)+1)
		checkAnswer(t, "responses", stream, int(packet)+1)
		checkAnswer(t, "anthropic", stream, int(packet)+1)
	})
}

// FuzzCalls keeps the events well formed, to reach deep into the assembly.
// Each line of script is a fragment: a byte that picks its labels, then its arguments.
func FuzzCalls(f *testing.F) {
	f.Add("\x15{\"x\":\n\x001}\n\x2a{}")
	f.Fuzz(func(t *testing.T, script string) {
		var fragments []string
		for line := range strings.Lines(script) {
			index := []string{``, `"index":0,`, `"index":1,`, `"index":-1,`}[line[0]&3]
			id := []string{``, `"id":"a",`, `"id":"b",`, `"id":"",`}[line[0]>>2&3]
			name := []string{"", "f", "g", "é "}[line[0]>>4&3]
			fragments = append(fragments, index+id+fn(name, line[1:]))
		}
		checkAnswer(t, "chat", pieces(fragments...)+finish("tool_calls"), 64)
	})
}
