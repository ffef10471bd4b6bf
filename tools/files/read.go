package files

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/pulsegate/pulsegate/internal/text"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
	"github.com/pulsegate/pulsegate/tools/document"
)

const (
	headBytes = 1024 // tell what kind a file is
	maxScans  = 4    // pictures of pages in a result
)

type readArgs struct {
	Path     string `json:"path"`
	Page     int    `json:"page,omitempty" jsonschema:"first page, sheet or slide"`
	Offset   int    `json:"offset,omitempty" jsonschema:"first line, from 1"`
	Limit    int    `json:"limit,omitempty" jsonschema:"lines"`
	Skip     int    `json:"skip,omitempty" jsonschema:"bytes of the first line"`
	Numbers  bool   `json:"line_numbers,omitempty"`
	Encoding string `json:"encoding,omitempty"`
}

func (a readArgs) path() string { return a.Path }

func (r reader) readFile(ctx context.Context, root *os.Root, name string, args readArgs) (tools.Result, error) {
	if min(args.Page, args.Offset, args.Limit, args.Skip) < 0 {
		return tools.Result{}, errors.New("page, offset, limit and skip cannot be negative")
	}
	if info, err := root.Stat(name); err == nil && !info.Mode().IsRegular() {
		return textf("[A %s, not a regular file.]", kind(info.Mode())), nil
	}
	f, info, err := openFile(root, name)
	if err != nil {
		return tools.Result{}, err
	}
	defer f.Close()

	head, err := readHead(f)
	switch mime := http.DetectContentType(head); {
	case err != nil:
		return tools.Result{}, err
	case len(head) == 0:
		return textf("[An empty file.]"), nil
	case document.Is(name, head):
		return r.readDocument(ctx, f, args)
	case args.Page > 1:
		return tools.Result{}, errors.New("only documents have pages; use offset")
	case document.IsPhoto(head):
		photo, err := r.documents.Photo(ctx, stoppable{ctx, f})
		if err != nil {
			return tools.Result{}, err
		}
		result := textf("[An image: %s, %d bytes.]", photo.MIME, info.Size())
		result.Images = []session.Image{photo}
		return result, nil
	default:
		return readText(stoppable{ctx, f}, args, fmt.Sprintf("%s, %d bytes", mime, info.Size()))
	}
}

// readHead returns a file's first bytes, and leaves its position alone.
func readHead(f *os.File) ([]byte, error) {
	head := make([]byte, headBytes)
	n, err := f.ReadAt(head, 0)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return head[:n], err
}

// readText returns a page of a text, or the description of a file that is none.
func readText(file io.Reader, args readArgs, description string) (tools.Result, error) {
	encoding, err := text.Lookup(args.Encoding)
	if err != nil {
		return tools.Result{}, err
	}
	r := bufio.NewReaderSize(text.NewReader(file, encoding), pageBytes+1)
	start, err := r.Peek(text.SniffBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return tools.Result{}, err
	}
	if text.IsBinary(start) {
		return textf("[A binary file: %s.]", description), nil
	}
	p, err := readPage(r, args, pageBytes)
	return tools.Result{Text: p.show("")}, err
}

// readDocument returns as many whole pages as fit, or a part of the first. A limit ends it with that page.
func (r reader) readDocument(ctx context.Context, f *os.File, args readArgs) (result tools.Result, _ error) {
	for p, err := range r.documents.Pages(ctx, f, document.Options{First: args.Page, Pictures: true}) {
		if err != nil {
			return result, err
		}
		room := pageBytes - len(result.Text)
		part, err := readPage(bufio.NewReaderSize(strings.NewReader(p.Text), pageBytes+1), args, room)
		if err != nil {
			return result, err
		}
		if part.next != "" && result.Text != "" {
			result.Text += fmt.Sprintf("[More follows: page=%d]", p.Number)
			break
		}
		result.Text += p.Heading() + part.show(fmt.Sprintf("page=%d ", p.Number))
		if p.Picture != nil {
			result.Images = append(result.Images, *p.Picture)
		}
		if part.next != "" || p.Last {
			break
		}
		if args.Limit > 0 || len(result.Images) == maxScans || len(result.Text) > pageBytes-headBytes {
			result.Text += fmt.Sprintf("[More follows: page=%d]", p.Number+1)
			break
		}
		args.Offset, args.Skip = 0, 0
	}
	return result, nil
}
