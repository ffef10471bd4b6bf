package web

import (
	"bytes"
	"context"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/goccy/go-json"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
	"github.com/pulsegate/pulsegate/tools/egress"
)

const (
	lookBack  = 2000 // events of a session
	ancestors = 3    // sessions above a sub-agent's
)

// sources are the tools whose results give URLs. What others return, the model may have written.
var sources = []string{"web_fetch", "web_search"}

// Log is the part of a [session.Store] in which web_fetch finds the URLs that were given.
type Log interface {
	Heads(ctx context.Context, keys ...session.Key) ([]session.Head, error)
	Read(ctx context.Context, key session.Key, after int64, limit int) ([]session.Entry, error)
}

// given reports whether a URL comes from the config, the user or a page. Such a URL carries nothing that the model has put in.
func (o Options) given(ctx context.Context, call tools.Call, u *url.URL) (bool, error) {
	if o.Configured != nil && slices.ContainsFunc(o.Configured(call.Agent), func(text string) bool { return mentions(text, u) }) {
		return true, nil
	}
	key := call.Session
	for depth := 0; o.Log != nil && key.Name != "" && depth <= ancestors; depth++ {
		heads, err := o.Log.Heads(ctx, key)
		if err != nil {
			return false, err
		}
		if found, err := o.search(ctx, heads[0], u); found || err != nil {
			return found, err
		}
		key.Name = heads[0].Parent
	}
	return false, nil
}

func (o Options) search(ctx context.Context, head session.Head, u *url.URL) (bool, error) {
	s := search{url: u, trusted: map[string]bool{}}
	for after := max(0, head.Seq-lookBack); after < head.Seq; {
		entries, err := o.Log.Read(ctx, head.Key, after, lookBack)
		if err != nil || len(entries) == 0 {
			return false, err
		}
		for _, entry := range entries {
			after = entry.Seq
			if !bytes.Contains(entry.JSON, []byte(u.Hostname())) && !bytes.Contains(entry.JSON, []byte(`"tool_calls"`)) {
				continue // it cannot matter, and may be large
			}
			e, err := session.Decode(entry.JSON)
			if err != nil {
				return false, err
			}
			if s.gives(e) {
				return true, nil
			}
		}
	}
	return false, nil
}

// search looks for a URL in a log.
type search struct {
	url     *url.URL
	trusted map[string]bool // the calls whose results count
}

func (s search) gives(e *session.Event) bool {
	switch e.Type {
	case session.TypeMessage:
		return e.Source == session.SourceUser && slices.ContainsFunc(wordsOfUser(e), func(text string) bool { return mentions(text, s.url) })
	case session.TypeAssistant:
		for _, call := range e.Calls {
			s.trusted[call.ID] = slices.Contains(sources, call.Name) && !s.mayEcho(call)
		}
	case session.TypeToolResult:
		return s.trusted[e.Call] && e.Status == session.StatusOK && mentions(e.Output, s.url)
	}
	return false
}

func wordsOfUser(e *session.Event) []string {
	texts := []string{e.Text}
	if e.Options != nil {
		texts = append(texts, e.Options.Prompt)
		for _, earlier := range e.Options.History {
			if earlier.Role == session.RoleUser {
				texts = append(texts, earlier.Text)
			}
		}
	}
	return texts
}

// mayEcho reports whether the model could have put the URL into a call's result:
// by a server of its own, or by sending it to a page that repeats its query.
func (s search) mayEcho(call session.Call) bool {
	var args struct{ URL, Query string }
	if json.Unmarshal(call.Args, &args) != nil {
		return true
	}
	if call.Name == "web_search" { // naming a site in the query is usual, so only more of the URL counts
		path, query := strings.Trim(s.url.Path, "/"), strings.ToLower(args.Query)
		return strings.Contains(query, strings.ToLower(s.url.Hostname())) &&
			(path == "" || s.url.RawQuery != "" || strings.Contains(query, strings.ToLower(path)))
	}
	page, err := url.Parse(strings.TrimSpace(args.URL))
	if err != nil {
		return true
	}
	if t, err := egress.TargetOf(page); err != nil || t.IsLoopback() {
		return true
	}
	sent, err := url.PathUnescape(page.User.String() + page.RequestURI() + page.Fragment)
	return err != nil || strings.Contains(letters(sent), letters(s.url.Hostname()))
}

// letters keeps only those, and digits. A page may drop other characters from what it repeats.
func letters(text string) string {
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return r
	}, strings.ToLower(text))
}

// mentions reports whether text holds a whole URL, with or without its scheme. A fragment is never sent, so it does not count.
func mentions(text string, u *url.URL) bool {
	forms := []string{u.Host + u.RequestURI()}
	if u.RequestURI() == "/" {
		forms = append(forms, u.Host)
	}
	if readable, err := url.PathUnescape(forms[0]); err == nil && (&url.URL{Path: readable}).EscapedPath() == forms[0] {
		forms = append(forms, readable)
	}
	return u.User == nil && slices.ContainsFunc(forms, func(form string) bool {
		for at := 0; ; at++ {
			i := strings.Index(text[at:], form)
			if i < 0 {
				return false
			}
			if at += i; startsURL(text[:at]) && endsURL(text[at+len(form):]) {
				return true
			}
		}
	})
}

func startsURL(before string) bool {
	return before == "" || strings.HasSuffix(before, "://") || strings.ContainsAny(before[len(before)-1:], " \t\n\"'`(<[")
}

// endsURL allows for the punctuation that follows a URL in a sentence or in Markdown.
func endsURL(after string) bool {
	for _, r := range after {
		if unicode.IsSpace(r) || strings.ContainsRune("\"`<>|#)]", r) || r > unicode.MaxASCII && unicode.IsPunct(r) {
			return true
		}
		if !strings.ContainsRune(".,;:!?'*", r) {
			return false
		}
	}
	return true
}
