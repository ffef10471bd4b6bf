package richtext_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/internal/chattest"
	"github.com/pulsegate/pulsegate/gateway/internal/delivery/richtext"
)

func ExampleMarkdown() {
	for _, part := range richtext.Split(richtext.Markdown("Run **this**:\n```sh\nmake\nmake test\n```"), 18) {
		fmt.Printf("%q, ends in code: %v\n", part, part[len(part)-1].Style == channel.CodeBlock)
	}
	// Output:
	// "Run this:\n\nmake", ends in code: true
	// "make test", ends in code: true
}

func TestMarkdown(t *testing.T) {
	for source, want := range map[string]channel.Text{
		"a < b && snake_case_name <b>x</b> @channel <!here> 2 * 3": nil,
		"<div>\nhtml\n</div>":         nil,
		"[1]: https://example.com":    nil,
		"```":                         nil,
		"one\ntwo\n\nthree":           nil,
		"> a\n> b":                    nil,
		"3. a\n4. b":                  nil,
		`\*a\* &amp;`:                 channel.Plain("*a* &"),
		"- a\n  - b\n- c":             channel.Plain("• a\n    • b\n• c"),
		"[f](src/f.go) <https://a.b>": channel.Plain("f (src/f.go) https://a.b"),
		"[x](tg://user?id=1)":         channel.Plain("x (tg://user?id=1)"),
		"# Title":                     {{Text: "Title", Style: channel.Bold}},
		"***a*** ~~b~~":               {{Text: "a", Style: channel.Bold | channel.Italic}, {Text: " "}, {Text: "b", Style: channel.Strike}},
		"**`a\\*&amp;`**":             {{Text: `a\*&amp;`, Style: channel.Code}},
		"[`a`](https://a.b/?c&d)":     {{Text: "a", URL: "https://a.b/?c&d"}},
		"```go\n\tif a_b {\n\n":       {{Text: "\tif a_b {", Style: channel.CodeBlock, Lang: "go"}},
		"|a|b|\n|-|-|\n|**ccc**|d|":   {{Text: "a    b\nccc  d", Style: channel.CodeBlock}},
	} {
		if want == nil {
			want = channel.Plain(source)
		}
		if got := richtext.Markdown(source); !slices.Equal(got, want) {
			t.Errorf("%q gives %#v, want %#v", source, got, want)
		}
	}
}

// visible returns each character that is no space, with its style.
func visible(text channel.Text) (all []channel.Span) {
	for _, span := range text {
		for _, r := range span.Text {
			if span.Text = string(r); !unicode.IsSpace(r) {
				all = append(all, span)
			}
		}
	}
	return all
}

func TestSplitKeepsEveryCharacterAndItsStyle(t *testing.T) {
	pieces := []string{"word", " ", "\n", "\n\n", "😀", "é", "**", "_", "`", "\n```go\n", "\n- ", "\n> ", "[a](http://b.c)", "|a|\n|-|\n", "<", "&", "\t", strings.Repeat("x", 70)}
	chattest.Must(t, flag.Set("rapid.seed", "1"))
	rapid.Check(t, func(t *rapid.T) {
		text := richtext.Markdown(strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 200).Draw(t, "pieces"), ""))
		limit := rapid.IntRange(2, 300).Draw(t, "limit")
		parts := richtext.Split(text, limit)
		for _, part := range parts {
			empty := slices.ContainsFunc(part, func(s channel.Span) bool { return s.Text == "" })
			if s := part.String(); empty || strings.TrimSpace(s) == "" || channel.Units(s) > limit || !utf8.ValidString(s) {
				t.Fatalf("bad part %#v", part)
			}
		}
		if got := slices.Concat(parts...); !slices.Equal(visible(got), visible(text)) {
			t.Fatalf("%#v became %#v", text, parts)
		}
	})
}

func BenchmarkMarkdownAndSplit(b *testing.B) {
	for _, size := range []int{4 << 10, 1 << 20} {
		const sample = "Some **bold** text with `code` and a [link](https://example.com).\n\n```go\nfunc main() {}\n```\n\n"
		source := strings.Repeat(sample, size/len(sample))
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			b.SetBytes(int64(len(source)))
			for b.Loop() {
				richtext.Split(richtext.Markdown(source), 4096)
			}
		})
	}
}

func TestMarkupThatWouldGrowOutOfProportionStaysAsItIs(t *testing.T) {
	lines := strings.Repeat("b\n", 500)
	for name, source := range map[string]string{
		"quotes": strings.Repeat(">", 500) + "a\n" + lines,
		"lists":  strings.Repeat("- ", 500) + "a\n" + lines,
		"table":  strings.Repeat("a", 2000) + "|b\n-|-\n" + strings.Repeat("a|b\n", 500),
		"link":   "[" + strings.Repeat("*a* ", 500) + "](https://example.com/" + strings.Repeat("a", 900) + ")",
	} {
		if got := richtext.Markdown(source).String(); got != source {
			t.Errorf("%s: %d bytes have become %d", name, len(source), len(got))
		}
	}
}
