package web

import (
	"context"
	"net/url"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

const (
	maxTags      = 100_000 // start and end tags that are kept
	maxAttribute = 2000
	maxText      = 2 * maxBody // of a page once its links are absolute
)

// maxOpen returns how many elements of a kind may lie inside each other, and 0 for a kind that Markdown has no use for.
func maxOpen(tag atom.Atom) int {
	switch tag {
	case atom.B, atom.Strong, atom.I, atom.Em, atom.Code:
		return 1 // the parser copies open ones into each later paragraph
	case atom.Div:
		return 64
	case atom.Ul, atom.Ol, atom.Blockquote:
		return 8
	case atom.Dl, atom.Table, atom.Pre, atom.Main, atom.Article, atom.Section,
		atom.Header, atom.Footer, atom.Aside, atom.Figure, atom.Figcaption, atom.Details, atom.Summary, atom.Address,
		atom.Nav, atom.Svg, atom.Select, atom.Template:
		return 12
	case atom.A, atom.P, atom.Li, atom.Dt, atom.Dd, atom.Caption, atom.Tr, atom.Td, atom.Th, atom.Br, atom.Hr, atom.Img,
		atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		return maxTags // the parser closes these by itself
	}
	return 0
}

// marksMeaning reports whether a tag stays in the text. Without them 10³ reads as 103, and an old price as the present one.
func marksMeaning(tag atom.Atom) bool {
	return tag == atom.Sup || tag == atom.Sub || tag == atom.Del || tag == atom.S || tag == atom.Strike
}

// simplifier reduces a page to its text and the tags that shape it. The parser
// and the converter take more than linear time and memory on some shapes of
// page, so they are given none with unbounded depth or numbers of tags.
type simplifier struct {
	base  *url.URL // of relative links
	title string
	html  strings.Builder
	tags  int
	open  map[atom.Atom]int
}

// simplify reads a page until the result is full.
func simplify(ctx context.Context, page string, base *url.URL) *simplifier {
	s := &simplifier{base: base, open: map[atom.Atom]int{}}
	tokens := html.NewTokenizer(strings.NewReader(page))
	for !s.full() && ctx.Err() == nil {
		switch kind := tokens.Next(); kind {
		case html.ErrorToken:
			return s
		case html.TextToken:
			s.text(string(tokens.Text()))
		case html.StartTagToken, html.SelfClosingTagToken:
			s.start(tokens, kind)
		case html.EndTagToken:
			name, _ := tokens.TagName()
			s.end(atom.Lookup(name))
		}
	}
	return s
}

func (s *simplifier) full() bool { return s.tags >= maxTags || s.html.Len() >= maxText }

func (s *simplifier) text(text string) {
	for line := range strings.Lines(text) {
		if s.full() {
			return
		}
		if s.open[atom.Pre] > 0 && strings.HasSuffix(line, "\n") {
			s.tags++ // as costly as a <br>: each list around it indents it
		}
		s.html.WriteString(html.EscapeString(line))
	}
}

func (s *simplifier) start(tokens *html.Tokenizer, kind html.TokenType) {
	name, _ := tokens.TagName()
	tag := atom.Lookup(name)
	switch tag {
	case atom.Script, atom.Style, atom.Noscript, atom.Iframe, atom.Noembed, atom.Noframes, atom.Title:
		if kind == html.SelfClosingTagToken {
			tokens.NextIsNotRawText()
		} else if tokens.Next() == html.TextToken && tag == atom.Title && s.title == "" && s.open[atom.Svg] == 0 {
			s.title = strings.Join(strings.Fields(string(tokens.Text())), " ")
		}
	case atom.Base:
		s.attributes(tokens, tag)
	case atom.Button, atom.Label:
		s.html.WriteByte(' ')
	default:
		if marksMeaning(tag) {
			s.text("<" + tag.String() + ">")
		}
		limit := maxOpen(tag)
		if limit == 0 {
			return
		}
		depth := s.open[tag] + 1
		if kind == html.StartTagToken {
			s.open[tag] = depth
		}
		if depth <= limit {
			s.write(html.Token{Type: kind, Data: tag.String(), Attr: s.attributes(tokens, tag)})
		} else if limit > 1 {
			s.html.WriteByte('\n')
		}
	}
}

func (s *simplifier) end(tag atom.Atom) {
	if marksMeaning(tag) {
		s.text("</" + tag.String() + ">")
	}
	depth := s.open[tag]
	if depth == 0 {
		return
	}
	if s.open[tag]--; depth <= maxOpen(tag) {
		s.write(html.Token{Type: html.EndTagToken, Data: tag.String()})
	}
}

func (s *simplifier) write(tag html.Token) {
	s.tags++
	s.html.WriteString(tag.String())
}

// attributes returns those that Markdown shows, with links made absolute.
func (s *simplifier) attributes(tokens *html.Tokenizer, tag atom.Atom) (kept []html.Attribute) {
	for more := true; more && len(kept) < 4; {
		var key, value []byte
		key, value, more = tokens.TagAttr()
		text := string(value)
		switch atom.Lookup(key) {
		case atom.Href, atom.Src:
			link, err := s.base.Parse(strings.TrimSpace(text))
			if err != nil || link.Scheme == "data" || link.Scheme == "javascript" {
				continue
			}
			if text = link.String(); tag == atom.Base && len(text) <= maxAttribute {
				s.base = link
			}
		case atom.Class:
			if tag != atom.Code && tag != atom.Pre { // where it names the language
				continue
			}
		case atom.Start:
			if len(text) > 6 { // it sets the indent of every line
				continue
			}
		case atom.Alt:
		default:
			continue
		}
		if len(text) <= maxAttribute {
			kept = append(kept, html.Attribute{Key: string(key), Val: text})
		}
	}
	return kept
}
