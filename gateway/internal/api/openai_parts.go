package api

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/pulsegate/pulsegate/gateway/internal/attach"
	"github.com/pulsegate/pulsegate/session"
)

// maxParts bounds the files that one request brings, with those of its history.
const maxParts = 10 * attach.MaxFiles

// part is a piece of a message's content.
type part struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	ImageURL struct {
		URL string `json:"url"`
	} `json:"image_url"`
	File struct {
		ID   string `json:"file_id"`
		Name string `json:"filename"`
		Data string `json:"file_data"`
	} `json:"file"`
	Audio struct {
		Data   string `json:"data"`
		Format string `json:"format"`
	} `json:"input_audio"`
}

// contentReader reads the messages of one request, and stores their files.
type contentReader struct {
	service   attach.Service
	user      string
	stateless bool
	files     int // so far
}

func (c *contentReader) read(ctx context.Context, content json.RawMessage) (m session.Message, err error) {
	if len(content) == 0 || json.Unmarshal(content, &m.Text) == nil {
		return m, nil
	}
	var parts []part
	if json.Unmarshal(content, &parts) != nil {
		return m, fmt.Errorf("%w: content is a string or a list of parts", session.ErrInvalid)
	}
	var texts []string
	for _, p := range parts {
		switch p.Type {
		case "text":
			texts = append(texts, p.Text)
		case "file", "input_audio":
			file, err := c.file(ctx, p)
			if err != nil {
				return m, err
			}
			m.Files = append(m.Files, file)
		default:
			mime, encoded := splitDataURL(p.ImageURL.URL)
			data, err := base64.StdEncoding.DecodeString(encoded)
			if mime == "" || err != nil {
				return m, fmt.Errorf("%w: a part is text, a file, input_audio, or an image_url with a base64 data: URL", session.ErrInvalid)
			}
			m.Images = append(m.Images, session.Image{MIME: mime, Data: data})
		}
	}
	m.Text = strings.Join(texts, "\n")
	return m, nil
}

func (c *contentReader) file(ctx context.Context, p part) (session.File, error) {
	if c.files++; c.files > maxParts {
		return session.File{}, fmt.Errorf("%w: a request takes at most %d files", session.ErrInvalid, maxParts)
	}
	if p.File.ID != "" {
		file, err := c.uploaded(ctx, p.File.ID)
		if errors.Is(err, session.ErrNotFound) {
			return file, fmt.Errorf("%w: there is no file %.40q; a file_id comes from POST /api/files", session.ErrInvalid, p.File.ID)
		}
		return file, err
	}
	name := cmp.Or(p.File.Name, "file")
	mime, encoded := splitDataURL(p.File.Data)
	if p.Type == "input_audio" {
		name, mime, encoded = "audio."+p.Audio.Format, "audio/"+p.Audio.Format, p.Audio.Data
	}
	if encoded == "" && mime == "" {
		return session.File{}, fmt.Errorf("%w: a file part needs file_data or file_id", session.ErrInvalid)
	}
	return c.service.Put(ctx, c.user, name, mime, base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)))
}

// uploaded returns an earlier upload. It must outlast a stateless request's session, since the next request names it again.
func (c *contentReader) uploaded(ctx context.Context, id string) (session.File, error) {
	if c.stateless {
		return c.service.Store.KeepFile(ctx, c.user, id)
	}
	file, content, err := c.service.Store.OpenFile(ctx, c.user, id)
	if err != nil {
		return file, err
	}
	return file, content.Close()
}

// splitDataURL returns the type and the base64 of a data: URL. Any other text is taken for base64 with no type.
func splitDataURL(url string) (mime, encoded string) {
	kind, encoded, isBase64 := strings.Cut(url, ";base64,")
	if mime, isData := strings.CutPrefix(kind, "data:"); isData && isBase64 {
		return mime, encoded
	}
	return "", url
}

var linkEscaper = strings.NewReplacer("[", `\[`, "]", `\]`, "<", `\<`, "`", "\\`", "*", `\*`)

// handOver ends a reply with a link to each file that was sent. Those of a session that is about to go are kept for a day.
func (s *Server) handOver(r *http.Request, c *completion, key session.Key, temporary bool, files []session.File) error {
	scheme := "http"
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		scheme = "https"
	}
	for _, file := range files {
		if temporary {
			if _, err := s.Store.KeepFile(r.Context(), key.User, file.ID); err != nil {
				return err
			}
		}
		c.say(fmt.Sprintf("\n\n[%s](%s://%s/api/files/%s)", linkEscaper.Replace(file.Name), scheme, r.Host, file.ID))
	}
	return nil
}
