package wire

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/goccy/go-json"
	sdk "github.com/sashabaranov/go-openai"
)

const maxErrorBody = 64 << 10

// BrokenError is an answer that went wrong on the way. Another attempt may go better.
type BrokenError string

func (e BrokenError) Error() string { return string(e) }

// ErrCutOff is a stream without its last event.
const ErrCutOff BrokenError = "the stream ended before the answer did"

// Unreadable is the error for an event that cannot be decoded.
func Unreadable(err error) error { return BrokenError("the answer is unreadable: " + err.Error()) }

// Refusal is a provider's own report of a failure.
type Refusal struct {
	Status int
	Header http.Header
	Body   []byte
}

// InStream returns the refusal in an event of an answer that began well.
// Its status is 200, unless the event names another.
func InStream(event []byte) error {
	var named struct {
		Code  any
		Error struct{ Code any }
	}
	_ = json.Unmarshal(event, &named) // other shapes name none
	r := &Refusal{Status: http.StatusOK, Body: bytes.Clone(event[:min(len(event), maxErrorBody)])}
	for _, code := range []any{named.Code, named.Error.Code} {
		if status, _ := code.(float64); status >= 400 && status < 600 {
			r.Status = int(status)
		}
	}
	return r
}

func (r *Refusal) Error() string {
	if r.IsPage() {
		return fmt.Sprintf("HTTP %d, with a web page", r.Status)
	}
	if r.Status == http.StatusOK {
		return r.Reason()
	}
	return fmt.Sprintf("HTTP %d: %s", r.Status, r.Reason())
}

// IsPage reports whether a web page came in place of an API's answer.
func (r *Refusal) IsPage() bool { return bytes.HasPrefix(bytes.TrimSpace(r.Body), []byte("<")) }

// Says reports whether the refusal holds any of the lower-case phrases.
func (r *Refusal) Says(phrases ...string) bool {
	return ContainsAny(strings.ToLower(string(r.Body)), phrases...)
}

// Reason returns the words of the refusal that are meant for people.
func (r *Refusal) Reason() string {
	return cmp.Or(reason(r.Body), r.Header.Get("Location"), http.StatusText(r.Status))
}

// reason knows the many shapes of an error.
func reason(body []byte) string {
	var (
		list   []json.RawMessage
		text   string
		apiErr sdk.APIError
		outer  struct {
			Error, Detail json.RawMessage
			Metadata      struct{ Raw json.RawMessage } // OpenRouter quotes its own provider here
		}
	)
	_ = json.Unmarshal(body, &outer) // other shapes leave it empty
	for _, inner := range []json.RawMessage{outer.Error, outer.Metadata.Raw} {
		if bytes.HasPrefix(inner, []byte("{")) {
			return reason(inner)
		}
	}
	switch {
	case json.Unmarshal(body, &list) == nil && len(list) == 1: // Gemini
		return reason(list[0])
	case json.Unmarshal(outer.Metadata.Raw, &text) == nil && text != "":
		return reason([]byte(text))
	case json.Unmarshal(body, &apiErr) == nil && apiErr.Message != "":
		return apiErr.Message
	case json.Unmarshal(outer.Error, &text) == nil && text != "", json.Unmarshal(outer.Detail, &text) == nil && text != "":
		return text
	}
	return string(bytes.TrimSpace(body))
}
