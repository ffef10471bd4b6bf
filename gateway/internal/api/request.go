package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/pulsegate/pulsegate/session"
)

// maxBody is the most that a frame or a request's body may hold.
const maxBody = 16 << 20

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		return nil, badBody(err)
	}
	return bytes.TrimPrefix(data, []byte("\uFEFF")), nil
}

func badBody(err error) error {
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return fmt.Errorf("%w: this body holds at most %d MiB", errTooLarge, tooLarge.Limit>>20)
	}
	return fmt.Errorf("%w: reading the body: %w", session.ErrInvalid, err)
}

func readJSON(w http.ResponseWriter, r *http.Request, v any) error {
	data, err := readBody(w, r)
	if err != nil {
		return err
	}
	return decode(data, v)
}

// decode reads what a client sent. It uses the standard library, whose errors name the field at fault.
func decode(data []byte, v any) error {
	err := json.Unmarshal(data, v)
	switch wrong, wrongType := errors.AsType[*json.UnmarshalTypeError](err); {
	case err == nil:
		return nil
	case !wrongType:
		return fmt.Errorf("%w: cannot read the JSON: %w", session.ErrInvalid, err)
	case wrong.Field == "":
		return fmt.Errorf("%w: expected a JSON object, not a JSON %s", session.ErrInvalid, wrong.Value)
	default:
		field := wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:]
		return fmt.Errorf("%w: %q cannot be a JSON %s", session.ErrInvalid, field, wrong.Value)
	}
}

// number reads a query parameter that is a whole number of at least 0.
func number(query url.Values, name string, missing int64) (int64, error) {
	text := query.Get(name)
	if text == "" {
		return missing, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%w: %s is a whole number of at least 0", session.ErrInvalid, name)
	}
	return n, nil
}
