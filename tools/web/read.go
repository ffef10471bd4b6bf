package web

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"mime"
	"net/http"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/pulsegate/pulsegate/internal/text"
	"github.com/pulsegate/pulsegate/tools/document"
)

const (
	maxDocument     = 50 << 20
	maxDocumentText = 500 << 10
)

// read returns a response as text: HTML as Markdown, a document by its pages, other text as it is, and a description of anything else.
func (o Options) read(ctx context.Context, resp *http.Response) (string, error) {
	body := bufio.NewReader(resp.Body)
	head, _ := body.Peek(1024) // a later read repeats the error
	media, params, _ := mime.ParseMediaType(cmp.Or(resp.Header.Get("Content-Type"), http.DetectContentType(head)))
	if document.Is(fileName(resp, media), head) {
		return o.readDocument(ctx, body)
	}
	isHTML := media == "text/html" || media == "application/xhtml+xml"
	name := params["charset"]
	if name == "" && (isHTML || strings.HasSuffix(media, "xml")) {
		name = text.Declared(head)
	}
	encoding, _ := text.Lookup(name) // with an unknown name it is UTF-8, and what is not gets its note
	data, err := io.ReadAll(io.LimitReader(text.NewReader(body, encoding), maxBody+1))
	if err != nil || len(data) == 0 {
		return "", err
	}
	if !isHTML && text.IsBinary(data) {
		return fmt.Sprintf("[Not text, but %.100s.]", media), nil
	}
	page, cut := strings.ToValidUTF8(string(data[:min(len(data), maxBody)]), "\uFFFD"), false
	if isHTML {
		page, cut, err = markdown(ctx, page, resp.Request.URL)
	}
	if cut || len(data) > maxBody {
		page += cutNote
	} else if !utf8.Valid(data) {
		page += "\n\n[The page does not say its right encoding; each \uFFFD stands for characters that were lost.]"
	}
	return page, err
}

// fileName returns a name whose ending tells an Office file from other archives.
func fileName(resp *http.Response, media string) string {
	if strings.HasPrefix(media, "application/vnd.openxmlformats-officedocument.") {
		return "any.docx" // the reader goes by the content
	}
	_, params, _ := mime.ParseMediaType(resp.Header.Get("Content-Disposition"))
	return cmp.Or(params["filename"], path.Base(resp.Request.URL.Path))
}

func (o Options) readDocument(ctx context.Context, body io.Reader) (string, error) {
	var out strings.Builder
	limited := &io.LimitedReader{R: body, N: maxDocument + 1}
	var failure error
	for page, err := range o.Documents.Pages(ctx, limited, document.Options{}) {
		if failure = err; err != nil {
			break
		}
		if out.WriteString(page.Heading() + page.Text); out.Len() > maxDocumentText && !page.Last {
			out.WriteString("[The later pages are left out. Download the file with a command, and use read_file.]")
			break
		}
	}
	switch {
	case limited.N == 0:
		return "", fmt.Errorf("the document has more than %d MiB", maxDocument>>20)
	case failure != nil && out.Len() > 0:
		return fmt.Sprintf("%s[The rest is left out: %v.]", &out, failure), nil
	}
	return out.String(), failure
}
