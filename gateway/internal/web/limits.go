package web

import (
	"bytes"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
)

// Each limit caps a factor by which goldmark's work could otherwise grow with the square of the input.
const (
	maxSource       = 256 << 10 // bytes
	maxDepth        = 32        // open blocks, of which a list takes two
	maxMarks        = 500       // inline marks in one paragraph, heading or cell
	maxEscapedPipes = 2000
)

func tooCostly(source []byte) bool {
	return len(source) > maxSource || bytes.Count(source, []byte(`\|`)) > maxEscapedPipes
}

// shallow opens no block below maxDepth.
type shallow struct{ parser.BlockParser }

func (s shallow) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	if len(pc.OpenedBlocks()) >= maxDepth {
		return nil, parser.NoChildren
	}
	return s.BlockParser.Open(parent, reader, pc)
}

// markLimit comes before all other inline parsers, and takes a block's marks as text after the first maxMarks.
type markLimit struct{ key parser.ContextKey }

type markCount struct {
	block ast.Node
	marks int
}

func (markLimit) Trigger() []byte { return []byte("*_~`[]<(") }

func (m markLimit) Parse(block ast.Node, reader text.Reader, pc parser.Context) ast.Node {
	count := pc.ComputeIfAbsent(m.key, func() any { return new(markCount) }).(*markCount)
	if count.block != block {
		*count = markCount{block: block}
	}
	if count.marks++; count.marks <= maxMarks {
		return nil
	}
	line, segment := reader.PeekLine()
	n := len(bytes.TrimRight(line, " \t\r\n"))
	reader.Advance(n)
	return ast.NewTextSegment(segment.WithStop(segment.Start + n))
}

// filledTables makes no table that would have more cells than bytes, as short rows are padded to the widest.
type filledTables struct{ parser.ParagraphTransformer }

func (t filledTables) Transform(p *ast.Paragraph, reader text.Reader, pc parser.Context) {
	lines, columns, size := p.Lines(), 0, 0
	for i := range lines.Len() {
		line := lines.At(i)
		columns, size = max(columns, bytes.Count(line.Value(reader.Source()), []byte("|"))), size+line.Len()
	}
	if columns*lines.Len() <= size {
		t.ParagraphTransformer.Transform(p, reader, pc)
	}
}
