package web

import (
	"bytes"
	"strings"
	"sync"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// Render returns GitHub's Markdown as HTML that is safe to put in a page.
//
// Raw HTML and link definitions stay visible as text, an image becomes a link,
// and only http, https and mailto addresses are linked. Time and output grow in
// step with the input: what exceeds a limit, such as 256 KiB, is shown as written.
func Render(markdown string) string {
	source := []byte(markdown)
	var out strings.Builder
	if tooCostly(source) || converter().Convert(source, &out) != nil {
		return `<p class="plain">` + string(util.EscapeHTML(source)) + "</p>\n"
	}
	return out.String()
}

// converter has goldmark's parsers, but for those of raw HTML and link definitions.
var converter = sync.OnceValue(func() goldmark.Markdown {
	p := parser.NewParser(
		parser.WithBlockParsers(
			util.Prioritized(parser.NewSetextHeadingParser(), 100),
			util.Prioritized(parser.NewThematicBreakParser(), 200),
			util.Prioritized(shallow{parser.NewListParser()}, 300),
			util.Prioritized(parser.NewListItemParser(), 400),
			util.Prioritized(parser.NewCodeBlockParser(), 500),
			util.Prioritized(parser.NewATXHeadingParser(), 600),
			util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
			util.Prioritized(shallow{parser.NewBlockquoteParser()}, 800),
			util.Prioritized(parser.NewParagraphParser(), 1000),
		),
		parser.WithInlineParsers(
			util.Prioritized(markLimit{parser.NewContextKey()}, -1),
			util.Prioritized(parser.NewCodeSpanParser(), 100),
			util.Prioritized(parser.NewLinkParser(), 200),
			util.Prioritized(parser.NewAutoLinkParser(), 300),
			util.Prioritized(parser.NewEmphasisParser(), 500),
		),
		parser.WithParagraphTransformers(util.Prioritized(filledTables{extension.NewTableParagraphTransformer()}, 200)),
		parser.WithASTTransformers(util.Prioritized(extension.NewTableASTTransformer(), 0), util.Prioritized(safeLinks{}, 100)),
	)
	// The page's content security policy forbids style attributes.
	tables := extension.NewTableHTMLRenderer(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute))
	return goldmark.New(
		goldmark.WithParser(p),
		goldmark.WithExtensions(extension.Linkify, extension.Strikethrough, extension.TaskList),
		goldmark.WithRendererOptions(html.WithHardWraps(), renderer.WithNodeRenderers(util.Prioritized(tables, 500))),
	)
})

// safeLinks turns images into links, and links with other schemes than the safe ones into text.
type safeLinks struct{}

func (safeLinks) Transform(doc *ast.Document, reader text.Reader, _ parser.Context) {
	secure(doc, reader.Source(), false)
}

func secure(parent ast.Node, source []byte, inLink bool) {
	for node, next := parent.FirstChild(), ast.Node(nil); node != nil; node = next {
		next = node.NextSibling()
		switch n := node.(type) {
		case *ast.Link:
			relink(n, n.Destination, source, inLink)
		case *ast.Image:
			relink(n, n.Destination, source, inLink)
		case *ast.AutoLink:
			address := n.URL(source)
			if n.AutoLinkType == ast.AutoLinkEmail {
				address = append([]byte("mailto:"), address...)
			}
			n.AppendChild(n, verbatim(n.Label(source)))
			relink(n, address, source, inLink)
		default:
			secure(n, source, inLink)
		}
	}
}

// relink replaces n with its text, which links to address if that is safe.
func relink(n ast.Node, address, source []byte, inLink bool) {
	if !n.HasChildren() {
		n.AppendChild(n, verbatim(address))
	}
	linked := !inLink && safe(address)
	secure(n, source, inLink || linked)
	parent := n.Parent()
	adopt := func(child ast.Node) { parent.InsertBefore(parent, n, child) }
	if linked {
		link := ast.NewLink()
		link.Destination = address
		link.SetAttributeString("target", "_blank")
		link.SetAttributeString("rel", "noopener noreferrer")
		adopt(link)
		adopt = func(child ast.Node) { link.AppendChild(link, child) }
	}
	for n.HasChildren() {
		adopt(n.FirstChild())
	}
	parent.RemoveChild(parent, n)
}

func safe(address []byte) bool {
	scheme, rest, _ := bytes.Cut(address, []byte(":"))
	switch strings.ToLower(string(scheme)) {
	case "http", "https":
		return bytes.HasPrefix(rest, []byte("//"))
	case "mailto":
		return len(rest) > 0
	}
	return false
}

func verbatim(value []byte) ast.Node {
	s := ast.NewString(value)
	s.SetRaw(true) // escaped, with no entity resolved
	return s
}
