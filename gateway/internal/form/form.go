// Package form posts a file in a multipart form without holding it in memory.
package form

import (
	"bytes"
	"io"
	"mime/multipart"
	"net/http"
)

// Form is some fields and one file.
type Form struct {
	Fields    map[string]string // empty ones are left out
	FileField string
	FileName  string
	Size      int64 // of Content
	Content   io.Reader
}

// Fill makes the form a request's body. Its length is stated, since not every server takes chunks.
func (f Form) Fill(req *http.Request) {
	var frame bytes.Buffer // all but the content; writing to it cannot fail
	w := multipart.NewWriter(&frame)
	for name, value := range f.Fields {
		if value != "" {
			_ = w.WriteField(name, value)
		}
	}
	_, _ = w.CreateFormFile(f.FileField, f.FileName)
	split := frame.Len()
	_ = w.Close()

	before, after := frame.Bytes()[:split], frame.Bytes()[split:]
	req.Body, req.GetBody = io.NopCloser(io.MultiReader(bytes.NewReader(before), f.Content, bytes.NewReader(after))), nil
	req.ContentLength = int64(frame.Len()) + f.Size
	req.Header.Set("Content-Type", w.FormDataContentType())
}
