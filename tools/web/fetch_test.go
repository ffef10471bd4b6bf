package web_test

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/pulsegate/pulsegate/internal/nettest"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
	"github.com/pulsegate/pulsegate/tools/web"
)

func TestMain(m *testing.M) {
	nettest.Isolate(0)
	goleak.VerifyTestMain(m)
}

var loopback = web.Config{AllowNetworks: []string{"127.0.0.1/32"}, Timeout: 5 * time.Minute}

func fetch(ctx context.Context, c web.Config, url string) (string, error) {
	args, err := json.Marshal(map[string]string{"url": url})
	if err != nil {
		return "", err
	}
	result, err := web.Fetch(c, web.Options{}).Run(ctx, tools.Call{Call: session.Call{Args: args}, Host: new(person)})
	return result.Text, err
}

func serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func page(t testing.TB, contentType, body string) string {
	return serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = []string{contentType}
		_, _ = io.WriteString(w, body)
	})
}

func untouchable(t *testing.T) string {
	return serve(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("got a request for %s", r.URL) })
}

func refused(t *testing.T, c web.Config, url, want string) {
	t.Helper()
	if text, err := fetch(t.Context(), c, url); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %.100q, %v; want an error with %q", url, text, err, want)
	}
}

func TestMarkdown(t *testing.T) {
	url := page(t, "text/html", `<!doctype html><meta charset=utf-8><title>A &amp; B</title><style>p{}</style>
		<nav><a href=/>Home</a></nav><script>if (a<b) alert("<p>no")</script><svg><title>icon</title><text>no</text></svg>
		<h1>Head<span>ing</span></h1><p>Some <b>bold</b> snake_case, 1 &lt; 2 and a <a href="../next?a=1&amp;b=2">link</a>.<img src="data:image/png;base64,AAAA">
		<ul><li>one<li>two</ul>
		<pre><code class="language-go">if a &lt; b {
	return
}</code></pre>
		<table><thead><tr><th>Name<th>Size<tbody><tr><td>a<td>1<tr><td>b<td>2</table>`)
	want := "Title: A & B\n\n# Heading\n\nSome **bold** snake_case, 1 < 2 and a [link](" + url + "/a/next?a=1&b=2).\n\n- one\n- two\n\n" +
		"```go\nif a < b {\n\treturn\n}\n```\n\n| Name | Size |\n|---|---|\n| a | 1 |\n| b | 2 |"
	if got, err := fetch(t.Context(), loopback, url+"/a/b/page"); got != want || err != nil {
		t.Errorf("got %v:\n%s\nwant:\n%s", err, got, want)
	}
}

func sample(t *testing.T, name string) string {
	data, err := os.ReadFile("../document/testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestContentTypes(t *testing.T) {
	const (
		feed = `<?xml version="1.0" encoding="Shift_JIS"?><rss version="2.0"><channel><title>`
		lost = "\n\n[The page does not say its right encoding; each \ufffd stands for characters that were lost.]"
	)
	ascii := "<style>" + strings.Repeat("p{}", 700) + "</style>"
	late := strings.Repeat(" ", 2000) + `{"a":"<b>é</b>"}`
	for _, c := range [][3]string{
		{"text/html; charset=iso-8859-1", "<p>caf\xe9", "café"},
		{"text/html", "<meta charset=shift_jis><p>\x93\xfa\x96\x7b", "日本"},
		{"text/html", "<meta charset=iso-8859-1>" + ascii + "<p>caf\xe9", "café"},
		{"text/html", ascii + "<p>café", "café"},
		{"text/html", ascii + "<p>caf\xe9", "caf\ufffd" + lost},
		{"text/html", strings.Repeat("\n", 2000) + "<p>café", "café"},
		{"text/html", "<p>caf\xe9 noir", "café noir"},
		{"text/html", "\xff\xfe<\x00p\x00>\x00\xe9\x00", "é"},
		{"", "<html><p><i>sniffed</i>", "*sniffed*"},
		{"text/html", `<base href="https://example.com/a/"><a href=b>c</a>`, "[c](https://example.com/a/b)"},
		{"text/html", "<table><tr><td><h1>a</h1><p>b<td>c</table>", "# a\n\nb\n\nc"},
		{"application/json", late, late},
		{"text/plain", "\ufeffa\xffb", "a\ufffdb" + lost},
		{"application/rss+xml", feed + "\x93\xfa\x96\x7b", feed + "日本"},
		{"text/html", "<p>10<sup>3</sup> H<sub>2</sub>O <del>$9</del> $5", "10<sup>3</sup> H<sub>2</sub>O <del>$9</del> $5"},
		{"text/html", "<div id=app></div><script src=app.js></script>", "[The page has no text without JavaScript, which is not run here.]"},
		{"text/plain", "\xff\xfeh\x00i\x00", "hi"},
		{"text/html", "", "[The page has no text.]"},
		{"image/png", "\x89PNG\r\n\x1a\n\x00", "[Not text, but image/png.]"},
		{"application/vnd.openxmlformats-officedocument.presentationml.presentation", sample(t, "plan.pptx"), sample(t, "plan.pptx.txt")},
	} {
		if got, err := fetch(t.Context(), loopback, page(t, c[0], c[1])); got != c[2] || err != nil {
			t.Errorf("%s %.50q: got %q, %v", c[0], c[1], got, err)
		}
	}
}

func TestFailuresAreExplained(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "try /v2", http.StatusNotFound) })
	if text, err := fetch(t.Context(), loopback, url); text != "try /v2\n" || err == nil || !strings.Contains(err.Error(), "404 Not Found") {
		t.Errorf("got %q, %v", text, err)
	}
	for _, url := range []string{"", "words", "file://" + t.TempDir(), "http://"} {
		refused(t, loopback, url, "starts with https://")
	}
	refused(t, loopback, serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, "cut short")
	}), "unexpected EOF")
}

func TestRedirects(t *testing.T) {
	end := page(t, "text/html", "<a href=next>on</a>")
	start := serve(t, http.RedirectHandler(end+"/a/", http.StatusFound).ServeHTTP)
	if got, err := fetch(t.Context(), loopback, start); got != fmt.Sprintf("[Redirected to %s/a/]\n\n[on](%[1]s/a/next)", end) {
		t.Errorf("got %q, %v", got, err)
	}
	refused(t, loopback, serve(t, http.RedirectHandler("/", http.StatusFound).ServeHTTP), "more than 10 redirects")
}

func TestLocalServersAreRefused(t *testing.T) {
	nettest.Need(t)
	url := untouchable(t)
	refused(t, web.Config{}, url, "local or private address")
	refused(t, web.Config{}, strings.Replace(url, "127.0.0.1", "localhost", 1), "local or private address")
}

func TestRedirectsAreChecked(t *testing.T) {
	nettest.Need(t)
	listener, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skipf("no second loopback address: %v", err)
	}
	defer listener.Close()
	start := serve(t, http.RedirectHandler("http://"+listener.Addr().String(), http.StatusFound).ServeHTTP)
	refused(t, loopback, start, "local or private address")
}

func TestValidate(t *testing.T) {
	for key, c := range map[string]web.Config{"allow_networks": {AllowNetworks: []string{"intranet"}}, "timeout": {Timeout: -1}} {
		if err := c.Validate(); err == nil || !strings.HasPrefix(err.Error(), key) {
			t.Errorf("%s: %v", key, err)
		}
	}
	if err := errors.Join(web.Config{}.Validate(), loopback.Validate()); err != nil {
		t.Error(err)
	}
}

func TestStalledServer(t *testing.T) {
	stopped := errors.New("stopped")
	ctx, stop := context.WithCancelCause(t.Context())
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		stop(stopped)
		<-r.Context().Done()
	})
	if _, err := fetch(ctx, loopback, url); !errors.Is(err, stopped) {
		t.Errorf("got %v", err)
	}
	refused(t, web.Config{AllowNetworks: loopback.AllowNetworks, Timeout: 20 * time.Millisecond}, url, "longer than 20ms")
}

func TestEndlessCompressedBody(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		zip, block := gzip.NewWriter(w), []byte(strings.Repeat("a", 1<<16))
		for err := error(nil); err == nil; {
			_, err = zip.Write(block)
			err = errors.Join(err, zip.Flush())
		}
	})
	got, err := fetch(t.Context(), loopback, url)
	if rest := strings.TrimLeft(got, "a"); len(got)-len(rest) != 5<<20 || !strings.Contains(rest, "the rest is left out") {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

// awkwardPages have shapes that cost a parser or a converter far more than their size.
func awkwardPages(n int) map[string]string {
	var formats strings.Builder
	for i := range 400 {
		fmt.Fprintf(&formats, "<b id=%d><i id=%[1]d>", i)
	}
	many := func(s string) string { return strings.Repeat(s, n) }
	return map[string]string{
		"nested divs":    many("<div>"),
		"nested quotes":  many("<blockquote>a<ul><li>b"),
		"nested tables":  many("<table><tr><td>a"),
		"open formats":   "<p>" + formats.String() + many("<p>a"),
		"open link":      "<p><a href=" + strings.Repeat("a", 1900) + ">" + many("<p>a"),
		"ragged table":   "<table><tr>" + many("<td>a") + many("<tr><td>b") + "</table>",
		"many bolds":     many("<b>some words in bold</b>"),
		"many codes":     many("<code>some words of code</code>"),
		"many comments":  many("some words<!-- -->"),
		"many breaks":    many("<br>"),
		"many empties":   many("some words <code></code><b> </b>"),
		"many items":     "<ol>" + many("<li>some words"),
		"many lists":     many("<ul><li>a</ul>"),
		"many links":     many("<a href=a><h1>a</h1></a>"),
		"stray items":    "<ul><li>" + many("</li><p>some words</p>"),
		"indented lines": strings.Repeat("<blockquote><ul><li><ol start=999999><li>", 20) + "<pre>" + many("a\n\n\n\n\n"),
		"deep text":      strings.Repeat("<blockquote><ul><li><table><td>", 20) + many("some more words, and more"),
		"deep headings":  strings.Repeat("<h1><div>", 100) + many("some more words, and more"),
		"stray cells":    many("some more words <td>"),
		"empty codes":    many("some more words <code></code>"),
		"spaced bolds":   many("<b>some more words</b> "),
		"code in bolds":  many("<b><code>some more words</code></b>"),
		"stray text":     "<table>" + many("some more words <tr>") + "</table>",
		"removed things": many("some more words <svg/>"),
	}
}

func TestAwkwardPages(t *testing.T) {
	for name, body := range awkwardPages(1000) {
		got, err := fetch(t.Context(), loopback, page(t, "text/html", "<p>first</p>"+body+"last"))
		if err != nil || !strings.HasPrefix(got, "first") || !strings.Contains(got, "last") {
			t.Errorf("%s: got %d bytes, %v", name, len(got), err)
		}
	}
}

func TestDeepPagesAreCutBeforeTheyCostMuch(t *testing.T) {
	pages := awkwardPages(200_000)
	for _, name := range []string{"indented lines", "deep text", "deep headings"} {
		url := page(t, "text/html", "<p>first</p>"+pages[name])
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got, err := fetch(t.Context(), loopback, url)
		runtime.ReadMemStats(&after)
		if !strings.HasPrefix(got, "first") || !strings.HasSuffix(got, "the rest is left out.]") || len(got) < 10_000 {
			t.Errorf("%s: got %d bytes, %v", name, len(got), err)
		}
		if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; allocated > 400 {
			t.Errorf("%s: allocated %d MiB", name, allocated)
		}
	}
}

func TestTooManyTags(t *testing.T) {
	got, err := fetch(t.Context(), loopback, page(t, "text/html", "first<nav>"+strings.Repeat("<br>", 200_000)+"</nav>last"))
	if got != "first\n\n[The page is too large; the rest is left out.]" {
		t.Errorf("got %.100q, %v", got, err)
	}
}

func BenchmarkAwkwardPages(b *testing.B) {
	for name, body := range awkwardPages(200_000) {
		url := page(b, "text/html", body)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := fetch(b.Context(), loopback, url); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
