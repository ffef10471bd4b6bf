package egress_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/pulsegate/pulsegate/session/sqlite"
	"github.com/pulsegate/pulsegate/tools"
	"github.com/pulsegate/pulsegate/tools/egress"
)

// These tests only ask the policy. They make no lookup and no connection.

func outcome(t *testing.T, c egress.Config, address string) string {
	target, err := egress.ParseTarget(address)
	if err != nil {
		return "malformed"
	}
	switch allowed, err := egress.New(c).For(egress.Caller{}).Allows(t.Context(), target); {
	case err != nil:
		return "refused"
	case allowed:
		return "reached"
	}
	return "asked"
}

func TestOutcomes(t *testing.T) {
	listed := egress.Config{Hosts: []string{"API.example.com", "*.wiki.example", "git.example:22", "bücher.example", "10.2.0.1"}, Networks: []string{"10.1.0.0/16", "fd00:1::/32"}}
	private := []string{
		"127.0.0.2:80", "0.0.0.0:80", "10.2.0.1:80", "172.16.0.1:80", "192.168.0.1:80", "169.254.0.1:80", "100.64.0.1:80", "198.18.0.1:80", "224.0.0.1:80", "168.63.129.16:80",
		"[::1]:80", "[::]:80", "[fd00:2::1]:80", "[fe80::1]:80", "[::ffff:127.0.0.1]:80", "[64:ff9b::a00:1]:80", "[2002:a00:1::]:80", "LOCALHOST.:80",
	}
	for _, c := range []struct {
		config    egress.Config
		want      string
		addresses []string
	}{
		{listed, "reached", []string{"api.example.com:443", "Api.Example.Com.:8080", "en.m.wiki.example:443", "git.example:22", "xn--bcher-kva.example:443",
			"10.1.2.3:80", "[::ffff:10.1.2.3]:80", "[fd00:1::1]:80", "db:5432"}},
		{listed, "asked", []string{"example.com:443", "a.api.example.com:443", "wiki.example:443", "badwiki.example:443", "git.example:443", "pypi.org:443", "8.8.8.8:53"}},
		{listed, "refused", private},
		{listed, "malformed", []string{"2130706433:80", "0x7f.1:80", "127.1:80", "[fe80::1%eth0]:80", "a b.example:80", "a..example:80", ":80", "a.example:0", "a.example", "*.example:80"}},
		{egress.Config{Hosts: []string{"*"}}, "reached", []string{"any.example:1", "8.8.8.8:443", "[2606:4700::1]:443"}},
		{egress.Config{Hosts: []string{"*"}}, "refused", append(private, "db:5432", "printer.local:80", "service.internal:80")},
	} {
		for _, address := range c.addresses {
			if got := outcome(t, c.config, address); got != c.want {
				t.Errorf("%s with %v is %s, want %s", address, c.config.Hosts, got, c.want)
			}
		}
	}
}

func TestMalformedPatterns(t *testing.T) {
	for _, text := range []string{"", "https://a.example", "a.example/path", "a.*.example", "*a.example", "*.", "a.example:", "a.example:99999", "10.0.0.0/8", "*.10.0.0.1", "a b"} {
		if _, err := egress.ParsePattern(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestApprovalsLastAsTheUserSays(t *testing.T) {
	store, err := sqlite.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	approvals := egress.Approvals{Records: store}
	policy := egress.New(egress.Config{Approvals: approvals})
	asks := func(user string, always bool) (asked bool) {
		access := policy.For(egress.Caller{User: user, Ask: func(context.Context, tools.Question) (tools.Answer, error) {
			asked = true
			return tools.Answer{Always: always}, nil
		}})
		if err := access.Admit(t.Context(), egress.Target{Host: "a.example", Port: 443}); err != nil {
			t.Error(err)
		}
		return asked
	}
	if got := []bool{asks("ann", false), asks("ann", true), asks("ann", false), asks("bob", false)}; !slices.Equal(got, []bool{true, true, false, true}) {
		t.Errorf("after once, always, nothing and another user, the questions were %v", got)
	}
	if err := approvals.Withdraw(t.Context(), "bob", "a.example"); !errors.Is(err, egress.ErrNotApproved) {
		t.Errorf("withdrawing another user's host gave %v", err)
	}
	if err := approvals.Withdraw(t.Context(), "ann", "A.example"); err != nil || !asks("ann", false) {
		t.Errorf("a withdrawn host was not asked for; withdrawing gave %v", err)
	}
}

func TestOneCallCannotAskWithoutEnd(t *testing.T) {
	asked := 0
	access := egress.New(egress.Config{}).For(egress.Caller{Ask: func(context.Context, tools.Question) (tools.Answer, error) {
		asked++
		return tools.Answer{}, tools.ErrDenied
	}})
	for i := range 100 {
		if access.Admit(t.Context(), egress.Target{Host: fmt.Sprint("h", i, ".example"), Port: 443}) == nil {
			t.Fatal("a denied host was admitted")
		}
	}
	if asked != 20 {
		t.Errorf("asked %d times", asked)
	}
}

func TestGoModulePathsCarryNothingToStrangers(t *testing.T) {
	policy := egress.New(egress.Config{})
	for url, want := range map[string]string{
		"proxy.golang.org/github.com/a/b/@v/list":                         "download",
		"proxy.golang.org/sumdb/sum.golang.org/supported":                 "download",
		"sum.golang.org/lookup/golang.org/x/text@v0.3.0":                  "download",
		"sum.golang.org/tile/8/0/1":                                       "download",
		"proxy.golang.org/a.example/notes/@v/list":                        "from the cache",
		"proxy.golang.org/github.com.a.example/notes/@v/list":             "from the cache",
		"proxy.golang.org/github.com/../a.example/notes/@v/list":          "asked",
		"proxy.golang.org/sumdb/sum.golang.org/lookup/a.example/n@v1.0.0": "asked",
		"sum.golang.org/lookup/a.example/notes@v1.0.0":                    "asked",
	} {
		r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+url, nil)
		r.Header.Set("Connection", "Disable-Module-Fetch")
		target, _ := egress.TargetOf(r.URL)
		got := "download"
		if !policy.IsDownload(target, r) {
			got = "asked"
			egress.KeepToCache(target, r)
			if policy.IsDownload(target, r) && r.Header.Get("Disable-Module-Fetch") == "true" && r.Header.Get("Connection") == "" {
				got = "from the cache"
			}
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", url, got, want)
		}
	}
}
