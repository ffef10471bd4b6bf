// Package websearch holds web_search, which asks Brave, Tavily or a SearXNG server.
package websearch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/pulsegate/pulsegate/internal/wait"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

const (
	maxQuery   = 400 // characters, as at Brave and Tavily
	maxResults = 20
	maxReply   = 4 << 20
	attempts   = 4 // a second apart, which is Brave's lowest rate
	timeout    = 30 * time.Second
)

// Config says whom to ask.
type Config struct {
	Provider string `yaml:"provider"` // "brave", "tavily" or "searxng"
	APIKey   string `yaml:"api_key"`  // for Brave and Tavily
	URL      string `yaml:"url"`      // of a SearXNG server, or of a stand-in for the others
}

// Validate returns an error that names the key at fault.
func (c Config) Validate() error {
	p, known := providerNamed(c.Provider)
	if !known {
		return errors.New("provider is brave, tavily or searxng")
	}
	if u, err := url.Parse(cmp.Or(c.URL, p.url)); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("url is the server's address, such as http://localhost:8888")
	}
	if p.url != "" && c.APIKey == "" {
		return fmt.Errorf("api_key is missing, which %s needs", c.Provider)
	}
	return nil
}

type args struct {
	Query string `json:"query"`
	Count int    `json:"count,omitempty" jsonschema:"default 8"`
}

// Tool returns web_search for a valid config.
func Tool(c Config) tools.Tool {
	tool := tools.New("web_search", "Search the web.", func(ctx context.Context, _ tools.Call, a args) (string, error) {
		if strings.TrimSpace(a.Query) == "" || utf8.RuneCountInString(a.Query) > maxQuery {
			return "", fmt.Errorf("the query must have 1 to %d characters", maxQuery)
		}
		if a.Count = min(a.Count, maxResults); a.Count <= 0 {
			a.Count = 8
		}
		ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the search took longer than %v", timeout))
		defer cancel()
		found, err := c.search(ctx, a)
		for attempt := 1; errors.Is(err, errRate) && attempt < attempts && wait.Sleep(ctx, time.Second); attempt++ {
			found, err = c.search(ctx, a)
		}
		if err != nil {
			return "", cmp.Or(context.Cause(ctx), err)
		}
		return found.text(a.Count)
	})
	tool.Concurrent = true
	return tool
}

var errRate = errors.New("the search provider's rate limit or quota is used up")

// client follows no redirect, which could take the key elsewhere.
var client = http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func (c Config) search(ctx context.Context, a args) (found reply, err error) {
	p, _ := providerNamed(c.Provider)
	req, err := p.request(ctx, strings.TrimSuffix(strings.TrimRight(cmp.Or(c.URL, p.url), "/"), "/search"), c.APIKey, a)
	if err != nil {
		return found, err
	}
	req.Header.Set("Accept", "application/json")
	req.Close = true
	resp, err := client.Do(req)
	if err != nil {
		return found, fmt.Errorf("%s cannot be reached: %w", c.Provider, errors.Unwrap(err)) // without the URL
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
	case http.StatusTooManyRequests:
		return found, errRate
	default:
		return found, fmt.Errorf("%s answered %s; %s", c.Provider, resp.Status, cmp.Or(p.hints[resp.StatusCode], "the owner can check tools.web_search"))
	}
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxReply)).Decode(&found); err != nil {
		return found, fmt.Errorf("%s did not answer with results (%w); the owner can check tools.web_search.url", c.Provider, err)
	}
	return found, nil
}

// reply has the fields of all providers' answers.
type reply struct {
	Web struct {
		Results []result `json:"results"`
	} `json:"web"` // Brave's
	Results []result `json:"results"`
	Failed  [][]any  `json:"unresponsive_engines"` // SearXNG's: a name and a cause for each
}

type result struct {
	Title       string `json:"title"`
	URL         string `json:"url"`
	Content     string `json:"content"`
	Description string `json:"description"` // Brave's, in HTML
}

func (r reply) text(count int) (string, error) {
	results := slices.Concat(r.Web.Results, r.Results)
	switch {
	case len(results) == 0 && len(r.Failed) > 0:
		return "", fmt.Errorf("no results, and some of the server's engines failed: %.500s", fmt.Sprint(r.Failed))
	case len(results) == 0:
		return "[No results.]", nil
	}
	var out strings.Builder
	for i, found := range results[:min(len(results), count)] {
		summary := cmp.Or(found.Content, html.UnescapeString(found.Description))
		fmt.Fprintf(&out, "%d. %s\n%.2000s\n%s\n\n", i+1, session.Excerpt(found.Title, 200), found.URL, session.Excerpt(summary, 600))
	}
	return strings.TrimSpace(out.String()), nil
}
