// Package web holds web_fetch, the tool that reads a page from the public internet.
package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/pulsegate/pulsegate/internal/proc/sandbox"
	"github.com/pulsegate/pulsegate/tools"
	"github.com/pulsegate/pulsegate/tools/document"
	"github.com/pulsegate/pulsegate/tools/egress"
)

const (
	maxBody      = 5 << 20 // after decompression
	maxRedirects = 10
	cutNote      = "\n\n[The page is too large; the rest is left out.]"
)

// Config sets up web_fetch. The zero value is safe.
type Config struct {
	// AllowNetworks lists local or private networks that may be reached all the same, such as 10.1.0.0/16.
	AllowNetworks []string `yaml:"allow_networks"`
	// Timeout bounds a whole call. The default is 30 seconds.
	Timeout time.Duration `yaml:"timeout"`
}

// Validate returns an error that names the key that is wrong, if any.
func (c Config) Validate() error {
	if c.Timeout < 0 {
		return errors.New("timeout cannot be negative")
	}
	for _, network := range c.AllowNetworks {
		if _, err := egress.ParseNetwork(network); err != nil {
			return fmt.Errorf("allow_networks: %w", err)
		}
	}
	return nil
}

// Options are what web_fetch needs beside its [Config]. With the zero value it asks for every host.
type Options struct {
	AllowHosts []string // as for [egress.ParsePattern]
	Approvals  egress.Approvals
	Documents  document.Reader
	// A URL needs no approval if it stands, as it is, in the log or in what the config says to the agent.
	Log        Log
	Configured func(agent string) []string
}

type fetchArgs struct {
	URL string `json:"url"`
}

// Fetch returns the web_fetch tool.
func Fetch(c Config, opts Options) tools.Tool {
	policy := egress.New(egress.Config{Hosts: opts.AllowHosts, Networks: c.AllowNetworks, Approvals: opts.Approvals, Env: os.Environ()})
	tool := tools.New("web_fetch", "Get a public web page or document as text.", func(ctx context.Context, call tools.Call, args fetchArgs) (string, error) {
		address := strings.TrimSpace(args.URL)
		u, err := url.Parse(address)
		if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return "", fmt.Errorf("%.200q is not a URL that starts with https:// or http://", address)
		}
		u.Fragment, u.RawFragment = "", "" // it is never sent, but the page's links could repeat it
		caller := egress.Caller{User: call.Session.User, Ask: call.Host.Ask}
		// No page may redirect to the model's own server, whose answer would then pass for that page's.
		if first, _ := egress.TargetOf(u); first.IsLoopback() {
			caller.Own = func(to netip.AddrPort) (netip.AddrPort, bool) { return sandbox.Server(call.Workspace, to) }
		}
		f := fetch{Options: opts, call: call, first: u, access: policy.For(caller)}
		f.Documents = opts.Documents.For(call.Session.User)
		timeout := cmp.Or(c.Timeout, 30*time.Second)
		ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the page took longer than %v", timeout))
		defer cancel()
		text, err := f.run(ctx)
		if err != nil && ctx.Err() != nil {
			return "", context.Cause(ctx)
		}
		return text, err
	})
	tool.Concurrent = true
	return tool
}

// fetch is one call of the tool.
type fetch struct {
	Options
	call   tools.Call
	first  *url.URL
	access *egress.Access
}

func (f fetch) run(ctx context.Context) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, f.first.String(), nil)
	if err != nil {
		return "", err
	}
	req.Header.Set("User-Agent", "Mozilla/5.0 (compatible; Pulsegate)")
	req.Header.Set("Accept", "text/markdown, text/html;q=0.9, */*;q=0.8")
	if err := f.admit(req); err != nil {
		return "", err
	}
	client := &http.Client{Transport: f.access.Transport(nil), CheckRedirect: f.redirect}
	defer client.CloseIdleConnections()
	resp, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()

	text, err := f.read(ctx, resp)
	if resp.StatusCode >= http.StatusMultipleChoices {
		return fmt.Sprintf("%.2000s", text), fmt.Errorf("the server answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	if err != nil {
		return "", err
	}
	text = cmp.Or(text, "[The page has no text.]")
	if resp.Request.Response != nil {
		text = fmt.Sprintf("[Redirected to %s]\n\n%s", resp.Request.URL.Redacted(), text)
	}
	return text, nil
}

func (f fetch) redirect(req *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return fmt.Errorf("more than %d redirects", maxRedirects)
	}
	req.Header.Del("Referer") // the first URL may hold a secret
	return f.admit(req)
}

// admit lets a given URL lead wherever it does. One that the model made could have an allowed host redirect it to any other.
func (f fetch) admit(req *http.Request) error {
	target, err := egress.TargetOf(req.URL)
	if err != nil {
		return err
	}
	if allowed, err := f.access.Allows(req.Context(), target); allowed || err != nil || f.access.IsDownload(target, req) {
		return err
	}
	if t, _ := egress.TargetOf(f.first); !t.IsLoopback() { // the model may run that server
		if given, err := f.given(req.Context(), f.call, f.first); given || err != nil {
			return err
		}
	}
	return f.access.Admit(req.Context(), target)
}
