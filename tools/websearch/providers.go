package websearch

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
)

const checkKey = "the owner can check tools.web_search.api_key"

type provider struct {
	url     string // "" for a server of the operator's own
	request func(ctx context.Context, base, key string, a args) (*http.Request, error)
	hints   map[int]string // by status
}

func providerNamed(name string) (p provider, ok bool) {
	switch name {
	case "brave":
		return provider{"https://api.search.brave.com", brave, map[int]string{401: checkKey, 422: "use at most 50 words, or else " + checkKey}}, true
	case "tavily":
		const spent = "the plan's credits are used up"
		return provider{"https://api.tavily.com", tavily, map[int]string{401: checkKey, 432: spent, 433: spent}}, true
	case "searxng":
		return provider{"", searxng, map[int]string{403: "the owner has to add json to search.formats in its settings.yml"}}, true
	}
	return p, false
}

func brave(ctx context.Context, base, key string, a args) (*http.Request, error) {
	query := url.Values{"q": {a.Query}, "count": {strconv.Itoa(a.Count)}, "text_decorations": {"false"}}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, base+"/res/v1/web/search?"+query.Encode(), nil)
	if err == nil {
		req.Header.Set("X-Subscription-Token", key)
	}
	return req, err
}

func tavily(ctx context.Context, base, key string, a args) (*http.Request, error) {
	body, err := json.Marshal(map[string]any{"query": a.Query, "max_results": a.Count})
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, base+"/search", bytes.NewReader(body))
	if err == nil {
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("Authorization", "Bearer "+key)
	}
	return req, err
}

func searxng(ctx context.Context, base, _ string, a args) (*http.Request, error) {
	return http.NewRequestWithContext(ctx, http.MethodGet, base+"/search?"+url.Values{"q": {a.Query}, "format": {"json"}}.Encode(), nil)
}
