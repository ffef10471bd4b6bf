package api

import (
	"fmt"
	"net/http"

	"github.com/pulsegate/pulsegate/gateway/internal/web"
)

// Limits of one request to render.
const (
	maxRenderTexts = 500
	maxRenderBytes = 2 << 20
)

// render turns Markdown into HTML for the web page.
func (s *Server) render(w http.ResponseWriter, r *http.Request, _ caller) error {
	var body struct {
		Texts []string `json:"texts"`
	}
	if err := readJSON(w, r, &body); err != nil {
		return err
	}
	size := 0
	for _, text := range body.Texts {
		size += len(text)
	}
	if len(body.Texts) > maxRenderTexts || size > maxRenderBytes {
		return fmt.Errorf("%w: at most %d texts and %d MiB are rendered at once", errTooLarge, maxRenderTexts, maxRenderBytes>>20)
	}
	html := make([]string, len(body.Texts))
	for i, text := range body.Texts { // one at a time, so that other requests get their turn in between
		if err := s.rendering.Acquire(r.Context(), 1); err != nil {
			return err
		}
		func() {
			defer s.rendering.Release(1)
			html[i] = web.Render(text)
		}()
	}
	return respond(w, http.StatusOK, object{"html": html})
}
