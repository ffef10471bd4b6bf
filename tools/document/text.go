package document

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/pulsegate/pulsegate/internal/text"
)

// ErrNoText means that a file is neither a document nor plain text.
var ErrNoText = errors.New("the file is not text")

// Text returns the first limit bytes of the text in a document or a plain file with a name.
func (r Reader) Text(ctx context.Context, name string, file io.Reader, limit int) (string, error) {
	buffered := bufio.NewReader(file)
	if head, _ := buffered.Peek(1024); !Is(name, head) { // the next read repeats an error
		data, err := io.ReadAll(io.LimitReader(text.NewReader(buffered, text.UTF8), int64(limit)))
		if text.IsBinary(data) {
			return "", ErrNoText
		}
		return strings.ToValidUTF8(strings.ReplaceAll(string(data), "\x00", " "), ""), err
	}
	var all strings.Builder
	for page, err := range r.Pages(ctx, buffered, Options{}) {
		if err != nil {
			return "", err
		}
		if all.WriteString(page.Text); all.Len() >= limit {
			return strings.ToValidUTF8(all.String()[:limit], ""), nil
		}
	}
	return all.String(), nil
}
