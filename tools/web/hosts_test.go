package web_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/pulsegate/pulsegate/internal/nettest"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
	"github.com/pulsegate/pulsegate/tools/web"
)

// person has not answered yet.
type person struct {
	tools.Host
	asked []string
}

func (p *person) Ask(_ context.Context, q tools.Question) (tools.Answer, error) {
	p.asked = append(p.asked, q.Host)
	return tools.Answer{}, tools.ErrWaiting
}

// logs are sessions by name. The parent of "child" is "a".
type logs map[string][]session.Event

func (l logs) Heads(_ context.Context, keys ...session.Key) ([]session.Head, error) {
	return []session.Head{{Key: keys[0], Seq: int64(len(l[keys[0].Name])), Parent: map[string]string{"child": "a"}[keys[0].Name]}}, nil
}

func (l logs) Read(_ context.Context, key session.Key, after int64, _ int) ([]session.Entry, error) {
	data, err := json.Marshal(l[key.Name][after])
	return []session.Entry{{Seq: after + 1, JSON: data}}, err
}

func urlArgs(url string) json.RawMessage { return fmt.Appendf(nil, `{"url":%q}`, url) }

func result(tool, url, output string, status session.Status) []session.Event {
	return []session.Event{
		{Type: session.TypeAssistant, Calls: []session.Call{{ID: "c", Name: tool, Args: urlArgs(url)}}},
		{Type: session.TypeToolResult, Call: "c", Name: tool, Output: output, Status: status},
	}
}

func TestOnlyGivenURLsAndAllowedHostsNeedNoApproval(t *testing.T) {
	resolver := nettest.Resolve(t)
	nettest.Serve(t, nettest.Address+":80", func(w http.ResponseWriter, r *http.Request) {
		if r.Host == "new.example" {
			t.Errorf("got a request for %s", r.URL)
		}
		if r.URL.Path == "/away" {
			http.Redirect(w, r, "http://"+r.URL.RawQuery, http.StatusFound)
		}
	})
	log := logs{"a": slices.Concat(
		[]session.Event{
			{Type: session.TypeMessage, Source: session.SourceUser, Text: "See http://user.example/a?b=1&c=2, user.example/bare. (http://user.example/away?moved.example) http://user.example/é"},
			{Type: session.TypeMessage, Source: session.SourceBackground, Text: "http://new.example/task"},
			{Type: session.TypeAssistant, Text: "http://new.example/said"},
		},
		result("web_fetch", "http://user.example/bare", "[a](http://page.example/link#part), [b](http://page.example/long/path)", session.StatusOK),
		result("web_fetch", "http://ok.example/?q=http%3A%2F%2Fnew%2Eexample%2Fecho", "http://new.example/echo", session.StatusOK),
		result("web_fetch", "http://ok.example/?q=new.exa%00mple/mended", "http://new.example/mended", session.StatusOK),
		result("web_fetch", "http://localhost:3000/", "http://new.example/own", session.StatusOK),
		result("web_fetch", "http://ok.example/", "http://new.example/failed", session.StatusError),
		result("exec", "http://ok.example/", "http://new.example/printed", session.StatusOK),
		[]session.Event{
			{Type: session.TypeAssistant, Calls: []session.Call{{ID: "s", Name: "web_search", Args: []byte(`{"query":"site:page.example new.example/asked"}`)}}},
			{Type: session.TypeToolResult, Call: "s", Status: session.StatusOK, Output: "http://page.example/found\nhttp://new.example/asked"},
		},
	)}
	tool := web.Fetch(web.Config{AllowNetworks: []string{nettest.Network}}, web.Options{
		AllowHosts: []string{"ok.example"}, Log: log,
		Configured: func(string) []string { return []string{"Watch http://config.example."} },
	})
	for url, asks := range map[string]string{
		"ok.example/any?thing": "", "config.example/": "", "user.example/a?b=1&c=2": "", "user.example/bare": "", "user.example/%C3%A9": "",
		"user.example/away?moved.example": "", "page.example/link": "", "page.example/found": "", "new.example/asked": "new.example",
		"user.example/a?b=1&c=2&notes": "user.example", "user.example/": "user.example", "notes@user.example/bare": "user.example",
		"ser.example/bare": "ser.example", "page.example/long": "page.example", "ok.example/away?new.example/notes": "new.example",
		"new.example/task": "new.example", "new.example/said": "new.example", "new.example/echo": "new.example",
		"new.example/mended": "new.example", "new.example/own": "new.example", "new.example/failed": "new.example", "new.example/printed": "new.example",
	} {
		for _, name := range []string{"a", "child"} {
			p := new(person)
			_, err := tool.Run(t.Context(), tools.Call{Call: session.Call{Args: urlArgs("http://" + url)}, Session: session.Key{Name: name}, Host: p})
			if asks == "" && err != nil || asks != "" && (!errors.Is(err, tools.ErrWaiting) || !slices.Equal(p.asked, []string{asks})) {
				t.Errorf("%s in %s: asked for %q and got %v; want a question for %q", url, name, p.asked, err, asks)
			}
		}
	}
	if resolver.Saw("new.example") {
		t.Error("a host was looked up before its approval")
	}
}

func TestOperatorsProxyIsUsedButOpensNothing(t *testing.T) {
	nettest.Resolve(t)
	proxy := nettest.Serve(t, "127.0.0.1:0", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "proxied ", r.URL) })
	for name, value := range map[string]string{"HTTP_PROXY": proxy.URL, "http_proxy": proxy.URL, "NO_PROXY": "", "no_proxy": ""} {
		t.Setenv(name, value)
	}
	tool := web.Fetch(web.Config{AllowNetworks: []string{nettest.Network}}, web.Options{AllowHosts: []string{"*"}})
	for url, want := range map[string]string{"http://a.example/b": "proxied http://a.example/b", "http://private.example/": "", proxy.URL: ""} {
		if got, err := tool.Run(t.Context(), tools.Call{Call: session.Call{Args: urlArgs(url)}, Host: new(person)}); got.Text != want || (err == nil) != (want != "") {
			t.Errorf("%s: got %q, %v", url, got.Text, err)
		}
	}
}
