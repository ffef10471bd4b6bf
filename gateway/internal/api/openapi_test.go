package api_test

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/pulsegate/pulsegate/internal/gatewaytest"
)

type spec struct {
	Paths map[string]map[string]struct {
		Audience   string `yaml:"x-audience"`
		Summary    string
		Security   []any
		Responses  map[string]any
		Parameters []struct {
			Ref string `yaml:"$ref"`
		}
	}
	Components map[string]map[string]any
}

func TestOpenAPIMatchesTheRoutes(t *testing.T) {
	s := newServer(t, script{"ok"})
	text := call(s, gatewaytest.Token, "GET", "/api/openapi.yaml", "").Body.String()
	var doc spec
	must(t, yaml.Unmarshal([]byte(text), &doc))

	described, parameter := map[string]string{}, regexp.MustCompile(`\{(\w+)\}`)
	for path, operations := range doc.Paths {
		for method, op := range operations {
			method = strings.ToUpper(method)
			route := method + " " + path
			described[route] = op.Audience
			check(t, op.Summary != "" && len(op.Responses) > 0, "%s lacks a summary or responses", route)
			check(t, (op.Security != nil) == (op.Audience == "anyone"), "%s: security and x-audience disagree", route)
			for _, name := range parameter.FindAllStringSubmatch(path, -1) {
				check(t, strings.Contains(fmt.Sprint(op.Parameters), "/parameters/"+name[1]), "%s does not describe %s", route, name[0])
			}
			if op.Audience != "anyone" {
				status := call(s, "wrong", method, parameter.ReplaceAllString(path, "a"), "").Code
				check(t, status == http.StatusUnauthorized, "%s gives a stranger %d", route, status)
			}
		}
	}
	check(t, maps.Equal(described, s.Routes()), "described:\n%v\nserved:\n%v", described, s.Routes())
	for _, ref := range regexp.MustCompile(`#/components/(\w+)/(\w+)`).FindAllStringSubmatch(text, -1) {
		check(t, doc.Components[ref[1]][ref[2]] != nil, "%s is not defined", ref[0])
	}
}
