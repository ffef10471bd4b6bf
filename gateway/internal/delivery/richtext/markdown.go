package richtext

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"text/tabwriter"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	gfm "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/internal/chatapp"
)

// maxURL is the longest address that becomes a link. A longer one is spelled out.
const maxURL = 1000

// markdownParser knows no HTML and no link definitions, so both stay text.
var markdownParser = sync.OnceValue(func() parser.Parser {
	inOrder := func(parts ...any) (list []util.PrioritizedValue) {
		for i, part := range parts {
			list = append(list, util.Prioritized(part, i))
		}
		return list
	}
	return parser.NewParser(
		parser.WithBlockParsers(inOrder(parser.NewSetextHeadingParser(), parser.NewThematicBreakParser(),
			parser.NewListParser(), parser.NewListItemParser(), parser.NewCodeBlockParser(), parser.NewATXHeadingParser(),
			parser.NewFencedCodeBlockParser(), parser.NewBlockquoteParser(), parser.NewParagraphParser())...),
		parser.WithInlineParsers(inOrder(parser.NewCodeSpanParser(), parser.NewLinkParser(), parser.NewAutoLinkParser(),
			parser.NewEmphasisParser(), extension.NewStrikethroughParser())...),
		parser.WithParagraphTransformers(inOrder(extension.NewTableParagraphTransformer())...),
		parser.WithASTTransformers(inOrder(extension.NewTableASTTransformer())...),
	)
})

// Markdown converts an answer. Headings become bold, lists and quotes get
// markers, and a table becomes a code block. Markup with nothing in it stays as it
// is, and so does any that would grow out of proportion, as deep nesting or one vast cell does.
func Markdown(source string) channel.Text {
	c := converter{source: []byte(source), room: 8*len(source) + 4096}
	c.blocks(markdownParser().Parse(text.NewReader(c.source)), "\n\n", "")
	if c.flush(); c.room < 0 || strings.TrimSpace(c.out.String()) == "" {
		return channel.Plain(source)
	}
	return c.out
}

type converter struct {
	source []byte
	room   int // for further bytes; below 0 the conversion is given up
	out    channel.Text
	style  channel.Span // of the run
	run    strings.Builder
}

func (c *converter) write(style channel.Span, s string) {
	if c.room -= len(s) + len(style.URL); c.room < 0 {
		return
	}
	if style != c.style {
		c.flush()
		c.style = style
	}
	c.run.WriteString(s)
}

func (c *converter) flush() {
	if span := c.style; c.run.Len() > 0 {
		span.Text = c.run.String()
		c.out = append(c.out, span)
		c.run.Reset()
	}
}

// blocks writes the children of parent with a gap between them. indent starts each further line.
func (c *converter) blocks(parent ast.Node, gap, indent string) {
	number := 0
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		if n != parent.FirstChild() {
			c.write(channel.Span{}, gap+indent)
		}
		if list, ok := parent.(*ast.List); ok && list.IsOrdered() {
			c.write(channel.Span{}, fmt.Sprintf("%d. ", list.Start+number))
			number++
		} else if ok {
			c.write(channel.Span{}, "• ")
		}
		c.block(n, indent)
	}
}

func (c *converter) block(n ast.Node, indent string) {
	if c.room -= len(indent); c.room < 0 {
		return
	}
	switch n := n.(type) {
	case *ast.Heading:
		c.inlines(n, channel.Span{Style: channel.Bold}, indent)
	case *ast.FencedCodeBlock:
		c.codeBlock(string(n.Lines().Value(c.source)), string(n.Language(c.source)))
	case *ast.CodeBlock:
		c.codeBlock(string(n.Lines().Value(c.source)), "")
	case *gfm.Table:
		c.codeBlock(c.table(n), "")
	case *ast.ThematicBreak:
		c.write(channel.Span{}, "———")
	case *ast.Blockquote:
		c.write(channel.Span{}, "> ")
		c.blocks(n, "\n", indent+"> ")
	case *ast.List:
		c.blocks(n, "\n", indent)
	case *ast.ListItem:
		c.blocks(n, "\n", indent+"    ")
	default:
		c.inlines(n, channel.Span{}, indent)
	}
}

func (c *converter) codeBlock(code, lang string) {
	c.write(channel.Span{Style: channel.CodeBlock, Lang: lang}, strings.TrimRight(code, "\n"))
}

func (c *converter) table(table ast.Node) string {
	laid := chatapp.CappedBuffer{Room: c.room}
	columns := tabwriter.NewWriter(&laid, 0, 0, 2, ' ', 0)
	for row := table.FirstChild(); row != nil; row = row.NextSibling() {
		var cells []string
		for cell := row.FirstChild(); cell != nil; cell = cell.NextSibling() {
			content := converter{source: c.source, room: c.room}
			content.inlines(cell, channel.Span{}, "")
			content.flush()
			c.room = content.room
			cells = append(cells, Unstyled(content.out).String())
		}
		if _, err := fmt.Fprintln(columns, strings.Join(cells, "\t")); err != nil {
			c.room = -1
		}
	}
	if columns.Flush() != nil {
		c.room = -1
	}
	return laid.Data.String()
}

func (c *converter) inlines(parent ast.Node, style channel.Span, indent string) {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		inner := style
		switch n := n.(type) {
		case *ast.Text:
			if value := n.Value(c.source); n.IsRaw() {
				c.write(style, strings.ReplaceAll(string(value), "\n", " "))
			} else {
				c.write(style, unescape(value))
			}
			if n.SoftLineBreak() || n.HardLineBreak() {
				c.write(style, "\n"+indent)
			}
		case *ast.AutoLink:
			c.write(style, string(n.Label(c.source))) // the platforms link an address by themselves
		case *ast.Link:
			c.link(n, unescape(n.Destination), style, indent)
			continue
		case *ast.Image:
			c.link(n, unescape(n.Destination), style, indent)
			continue
		case *ast.CodeSpan:
			if style.URL == "" {
				inner = channel.Span{Style: channel.Code}
			}
		case *ast.Emphasis:
			inner.Style |= [...]channel.Style{1: channel.Italic, 2: channel.Bold}[n.Level]
		case *gfm.Strikethrough:
			inner.Style |= channel.Strike
		}
		c.inlines(n, inner, indent)
	}
}

// link writes a link, or spells out an address that cannot be one, such as a file's.
func (c *converter) link(n ast.Node, address string, style channel.Span, indent string) {
	if n.HasChildren() && chatapp.IsWebURL(address) && len(address) <= maxURL {
		style.URL = cmp.Or(style.URL, address)
		c.inlines(n, style, indent)
		return
	}
	c.inlines(n, style, indent)
	c.write(style, linkSuffix(channel.Span{URL: address}))
}

func unescape(s []byte) string {
	return string(util.UnescapePunctuations(util.ResolveEntityNames(util.ResolveNumericReferences(s))))
}
