package web_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"
	"pgregory.net/rapid"

	"github.com/pulsegate/pulsegate/gateway/internal/web"
)

func TestRender(t *testing.T) {
	const away = `" target="_blank" rel="noopener noreferrer">`
	for markdown, want := range map[string]string{
		"**a** ~~b~~\nc":                             "<p><strong>a</strong> <del>b</del><br>\nc</p>",
		"```go\na < b\n```":                          `<pre><code class="language-go">a &lt; b` + "\n</code></pre>",
		"- [x] a":                                    `<input checked="" disabled="" type="checkbox"> a`,
		"a | b\n--|--:\n`\\|` | 2":                   "<td><code>|</code></td>\n" + `<td align="right">2</td>`,
		"<script>alert(1)</script>":                  "<p>&lt;script&gt;alert(1)&lt;/script&gt;</p>",
		"a <!-- b -->":                               "<p>a &lt;!-- b --&gt;</p>",
		"[a](HTTPS://example.com)":                   `<p><a href="HTTPS://example.com` + away + "a</a></p>",
		"see www.example.com.":                       `<a href="http://www.example.com` + away + "www.example.com</a>.",
		"<a@example.com>":                            `<a href="mailto:a@example.com` + away + "a@example.com</a>",
		"![a](http://example.com/a.png)":             `<p><a href="http://example.com/a.png` + away + "a</a></p>",
		"![](http://example.com)":                    away + "http://example.com</a>",
		"[![a](http://b.example)](http://c.example)": `<p><a href="http://c.example` + away + "a</a></p>",
		"[*a*](javascript:alert(1)) b":               "<p><em>a</em> b</p>",
		"[a](java&#115;cript:alert(1))":              "<p>a</p>",
		"<javascript:alert(1)>":                      "<p>javascript:alert(1)</p>",
		"![a](data:image/png;base64,AAAA)":           "<p>a</p>",
		"[a](/api/export) [b](//example.com)":        "<p>a b</p>",
		"[1]: https://example.com":                   `<p>[1]: <a href="https://example.com`,
	} {
		if got := web.Render(markdown); !strings.Contains(got, want) {
			t.Errorf("Render(%q) = %q, want it to hold %q", markdown, got, want)
		}
	}
}

func TestRenderMakesOnlySafeMarkup(t *testing.T) {
	tags := strings.Fields("p br hr em strong del code pre a h1 h2 h3 h4 h5 h6 blockquote ul ol li input table thead tbody tr th td")
	attribute := regexp.MustCompile(`^(?is:href=(https?://|mailto:).*|target=_blank|rel=noopener noreferrer|class=language-.*|` +
		`align=\w+|start=\d+|type=checkbox|checked=|disabled=)$`)
	pieces := []string{"[", "](", ")", "![", "<", ">", `"`, "'", "`", "```", "\n", "\n\n", " ", "\t", "*", "- ", "1. ", "# ", "|", "-|-", `\`,
		"&#", "&colon;", "javascript:", "data:", "http://a.example", "a@b.example", "<img src=x onerror=y>", "[x]", "a", "\x00", "\xff"}
	rapid.Check(t, func(t *rapid.T) {
		out := web.Render(strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 5, 60).Draw(t, "pieces"), ""))
		for z := html.NewTokenizer(strings.NewReader(out)); z.Next() != html.ErrorToken; {
			token := z.Token()
			if token.Type != html.TextToken && !slices.Contains(tags, token.Data) {
				t.Fatalf("%q holds %v", out, token)
			}
			for _, a := range token.Attr {
				if !attribute.MatchString(a.Key + "=" + a.Val) {
					t.Fatalf("%q holds %v", out, a)
				}
			}
		}
	})
}

func TestRenderShowsWhatExceedsALimitAsWritten(t *testing.T) {
	for name, c := range map[string]struct {
		markdown, part string
		count          int
	}{
		"size":            {strings.Repeat("<b> *a*\n", 40_000), "&lt;b&gt; *a*\n", 40_000},
		"depth":           {strings.Repeat(">", 1000), "&gt;", 1000 - 32},
		"marks":           {strings.Repeat("*a* ", 1000), "*a*", 1000 - 250},
		"marks per block": {strings.Repeat("*a*\n\n", 1000), "<em>", 1000},
		"padded table":    {strings.Repeat("a|", 100) + "\n" + strings.Repeat("-|", 100) + strings.Repeat("\nb", 100), "<br>\nb", 100},
		"full table":      {"a|b\n-|-" + strings.Repeat("\n**a**|b", 2000), "<strong>", 2000},
		"escaped pipes":   {"a|b\n-|-" + strings.Repeat("\n`\\|`|b", 3000), "`\\|`", 3000},
	} {
		if got := strings.Count(web.Render(c.markdown), c.part); got != c.count {
			t.Errorf("%s: %q is there %d times, want %d", name, c.part, got, c.count)
		}
	}
}

// BenchmarkRender renders 256 KiB, the most that counts as Markdown, of prose and of what is hardest to parse.
func BenchmarkRender(b *testing.B) {
	for name, unit := range map[string]string{
		"prose":      "## Title\n\nSome **bold** words, `code` and a [link](https://example.com) among plain ones.\n\n- one\n- two\n\n",
		"quotes":     ">",
		"lists":      "- ",
		"deep lines": strings.Repeat("- ", 16) + "a" + strings.Repeat("\n", 10_000),
		"emphasis":   "*a_ ",
		"brackets":   "[a](",
		"titles":     "[ (](\n",
		"angles":     "[a](<b",
		"backticks":  "a`b``c```\\",
		"addresses":  "http://a_",
		"mail":       "a@a.a_",
		"words":      "www.a ",
		"rules":      "a|a\n-|-|-\n",
		"tables":     "a|a\n-|-\n\n",
		"lines":      "a\n",
		"entities":   "&#1",
	} {
		markdown := strings.Repeat(unit, 256<<10/len(unit))
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(markdown)))
			for b.Loop() {
				web.Render(markdown)
			}
		})
	}
}
