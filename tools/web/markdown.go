package web

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// markdown converts a page, and reports whether it left out the end.
func markdown(ctx context.Context, page string, address *url.URL) (text string, cut bool, err error) {
	simple := simplify(ctx, page, address)
	doc, err := html.Parse(strings.NewReader(simple.html.String()))
	if err != nil {
		return "", false, fmt.Errorf("the page cannot be read: %w", err)
	}
	cut = prune(doc, 0, maxWork) < 0 || simple.full()
	converted, err := newConverter(ctx).ConvertNode(doc)
	if err := cmp.Or(context.Cause(ctx), err); err != nil {
		return "", false, err
	}
	if simple.title != "" {
		text = "Title: " + simple.title + "\n\n"
	}
	if len(bytes.TrimSpace(converted)) == 0 && strings.Contains(page, "<script") {
		text += "[The page has no text without JavaScript, which is not run here.]"
	}
	return text + string(converted), cut, nil
}

// hidden elements are passed over. Having the converter remove them would take quadratic time.
func hidden(tag atom.Atom) bool {
	return tag == atom.Nav || tag == atom.Svg || tag == atom.Select || tag == atom.Template
}

// newConverter escapes nothing, since a model reads the text and nothing renders it. It skips the rest once ctx ends.
func newConverter(ctx context.Context) *converter.Converter {
	conv := converter.NewConverter(converter.WithEscapeMode(converter.EscapeModeDisabled), converter.WithPlugins(
		base.NewBasePlugin(),
		commonmark.NewCommonmarkPlugin(
			commonmark.WithLinkEmptyHrefBehavior(commonmark.LinkBehaviorSkip),
			commonmark.WithLinkEmptyContentBehavior(commonmark.LinkBehaviorSkip),
			commonmark.WithListEndComment(false),
		),
	))
	brackets := strings.NewReplacer("&lt;", "<", "&gt;", ">") // which the base plugin escapes in any mode
	conv.Register.TextTransformer(func(_ converter.Context, text string) string { return brackets.Replace(text) }, converter.PriorityLate)
	conv.Register.RendererFor("tr", converter.TagTypeBlock, renderRow, converter.PriorityEarly)
	conv.Register.Renderer(func(_ converter.Context, _ converter.Writer, n *html.Node) converter.RenderStatus {
		if ctx.Err() != nil || hidden(n.DataAtom) {
			return converter.RenderSuccess
		}
		return converter.RenderTryNext
	}, converter.PriorityEarly-1)
	return conv
}

// renderRow writes a table row with just the cells that it has. The library's
// table plugin fills in every row to the width of the widest.
func renderRow(ctx converter.Context, w converter.Writer, row *html.Node) converter.RenderStatus {
	var cells []string
	for cell := range row.ChildNodes() {
		if cell.Type == html.ElementNode {
			var text bytes.Buffer
			ctx.RenderChildNodes(ctx, &text, cell)
			cells = append(cells, strings.TrimSpace(text.String()))
		}
	}
	line := strings.Join(cells, " | ")
	if strings.Contains(line, "\n\n") { // a table that lays out a page
		fmt.Fprintf(w, "\n\n%s\n\n", strings.Join(cells, "\n\n"))
		return converter.RenderSuccess
	}
	fmt.Fprintf(w, "| %s |\n", strings.ReplaceAll(line, "\n", " "))
	if row.PrevSibling == nil {
		fmt.Fprintf(w, "|%s\n", strings.Repeat("---|", len(cells)))
	}
	return converter.RenderSuccess
}
