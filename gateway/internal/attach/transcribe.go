package attach

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/gabriel-vasile/mimetype"

	"github.com/pulsegate/pulsegate/gateway/internal/form"
	"github.com/pulsegate/pulsegate/session"
)

const (
	openAI       = "https://api.openai.com/v1"
	maxRecording = 25 << 20 // as at OpenAI and Groq
	maxReply     = 1 << 20
	hearingTime  = 2 * time.Minute
)

// Transcription is a model behind OpenAI's audio/transcriptions route. Only Name is required.
type Transcription struct {
	BaseURL  string `yaml:"base_url"`
	APIKey   string `yaml:"api_key"`
	Name     string `yaml:"name"`
	Language string `yaml:"language"` // such as "de"; by default the model finds it out
}

// WithDefaults returns t with OpenAI's address, and there with the key that its SDKs use, unless it has its own.
func (t Transcription) WithDefaults(getenv func(name string) string) Transcription {
	if t.BaseURL = strings.TrimRight(cmp.Or(t.BaseURL, openAI), "/"); t.BaseURL == openAI && t.APIKey == "" {
		t.APIKey = getenv("OPENAI_API_KEY")
	}
	return t
}

// Validate returns an error that names the key at fault.
func (t Transcription) Validate() error {
	if t.Name == "" {
		return errors.New("name is missing: set it to a model such as whisper-1")
	}
	if u, err := url.Parse(cmp.Or(t.BaseURL, openAI)); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("base_url is a URL such as " + openAI)
	}
	return nil
}

// hear returns what a recording adds to its message: its words, or why there are none.
func (s Service) hear(ctx context.Context, file session.File, content io.Reader) string {
	words, err := s.Transcription.transcribe(ctx, file, content)
	if err != nil {
		return fmt.Sprintf("%s%s: %s]", untranscribed, file.Name, session.Excerpt(err.Error(), 300))
	}
	return fmt.Sprintf("[Heard in %s:] %s", file.Name, words)
}

func (t *Transcription) transcribe(ctx context.Context, file session.File, content io.Reader) (string, error) {
	switch {
	case t == nil:
		return "", errors.New("the gateway has no model for speech; its owner can add one to the config, such as transcription: {name: whisper-1}")
	case file.Size > maxRecording:
		return "", fmt.Errorf("it has more than %d MB", maxRecording>>20)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, hearingTime, fmt.Errorf("the transcription model took longer than %v", hearingTime))
	defer cancel()
	words, err := t.ask(ctx, file, content)
	if err != nil && ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	return words, err
}

// ask leaves the address, and whatever may repeat the key, out of its errors, since any user sees them.
func (t *Transcription) ask(ctx context.Context, file session.File, content io.Reader) (string, error) {
	const noAnswer = "the transcription model gave no answer; check transcription.base_url"
	resp, err := t.post(ctx, file, content)
	if err != nil {
		return "", errors.New(noAnswer)
	}
	defer resp.Body.Close()
	var reply struct {
		Text  string
		Error struct{ Message string }
	}
	err = json.NewDecoder(io.LimitReader(resp.Body, maxReply)).Decode(&reply)
	switch status, words := resp.StatusCode, strings.TrimSpace(reply.Text); {
	case status == http.StatusBadRequest && reply.Error.Message != "":
		return "", fmt.Errorf("the transcription model refused it: %s", reply.Error.Message)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return "", errors.New("the transcription model refused the key; check transcription.api_key")
	case status == http.StatusNotFound:
		return "", fmt.Errorf("the transcription model %s was not found; check transcription.name and base_url", t.Name)
	case status != http.StatusOK:
		return "", fmt.Errorf("the transcription model answered %d %s", status, http.StatusText(status))
	case err != nil:
		return "", errors.New(noAnswer)
	case words == "":
		return "", errors.New("no speech was heard")
	default:
		return words, nil
	}
}

func (t *Transcription) post(ctx context.Context, file session.File, content io.Reader) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, cmp.Or(t.BaseURL, openAI)+"/audio/transcriptions", nil)
	if err != nil {
		return nil, err
	}
	form.Form{
		Fields:    map[string]string{"model": t.Name, "language": t.Language, "response_format": "json"},
		FileField: "file", FileName: "audio" + extension(file), Size: file.Size, Content: content,
	}.Fill(req)
	req.Close = true // recordings are too rare to keep a connection for
	if t.APIKey != "" {
		req.Header.Set("Authorization", "Bearer "+t.APIKey)
	}
	return http.DefaultClient.Do(req)
}

// extension returns the ending by which servers tell a recording's format.
func extension(file session.File) string {
	if strings.Contains(file.MIME, "ogg") || strings.Contains(file.MIME, "opus") { // not all know .oga and .opus
		return ".ogg"
	}
	if known := mimetype.Lookup(file.MIME); known != nil {
		return known.Extension()
	}
	return path.Ext(file.Name)
}
