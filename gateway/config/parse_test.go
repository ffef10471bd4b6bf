package config_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/pulsegate/pulsegate/gateway/config"
)

// A reload must outlast any file, so no mix of YAML's signs may cause a panic.
func TestAnySyntaxIsReadOrRefused(t *testing.T) {
	pieces := strings.Split("a,1, ,  ,\n,\n  ,\t,: ,:,- ,? ,[,],{,},&a ,&,*a,*,!,!!str ,!!map ,<<: ,|,>,|2,',\",\\,#,---,...,%,%TAG ,~,é", ",")
	pieces = append(pieces, ",")
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		var text strings.Builder
		for range random.IntN(12) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		err := config.Decode([]byte(text.String()), new(any))
		if e, ok := errors.AsType[*config.Error](err); err != nil && (!ok || e.Line == 0) {
			t.Fatalf("%q: the error has no place: %v", text.String(), err)
		}
	}
}

func TestTextWithoutQuotesIsReadAsWritten(t *testing.T) {
	home(t)
	c := valid(t, "mcpServers: {s: {command: a\tb, args: [-p, 8080:80, x:y:z, http://h:80/a, 007:1.10, /a:/b, a:true]}}")
	same(t, c.MCPServers["s"].Command, "a\tb")
	same(t, c.MCPServers["s"].Args, []string{"-p", "8080:80", "x:y:z", "http://h:80/a", "007:1.10", "/a:/b", "a:true"})

	var pairs any
	must(t, config.Decode([]byte(`{k: [a: b, "c":d, {e: f}]}`), &pairs))
	same(t, fmt.Sprint(pairs), "map[k:[map[a:b] map[c:d] map[e:f]]]")
}

func TestSecondsWithAnExponent(t *testing.T) {
	home(t)
	same(t, valid(t, `{"shutdown_grace": 1.5E+00}`).ShutdownGrace, 1500*time.Millisecond)
}

func TestSyntaxErrorsGiveARemedyAndNoSecret(t *testing.T) {
	home(t)
	cases := map[string]string{
		"```yaml\nlisten: a:1\n```":              "remove the ``` lines",
		"model:\n\tname: m":                      "indent with spaces",
		`data_dir: "C:\Users"`:                   "in single quotes",
		"\"mcpServers\": {},\nlisten: a:1":       "remove the comma",
		"{" + secret + ": 1, " + secret + ": 2}": "is given twice",
	}
	for _, sign := range "|>&*!@`" {
		cases["model:\n  api_key: "+string(sign)+secret] = "in quotes"
		cases["model:\n  api_key: "+string(sign)+secret+"\n"] = "in quotes"
	}
	for text, want := range cases {
		_, err := load(t, text)
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%q:\ngot  %s\nwant %s", text, got, want)
		}
	}
}
