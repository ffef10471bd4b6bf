package api

import (
	"bytes"
	"cmp"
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

// readOptionalJSON is readJSON for a route whose body may be empty.
func readOptionalJSON(w http.ResponseWriter, r *http.Request, v any) error {
	if r.ContentLength == 0 {
		return nil
	}
	data, err := readBody(w, r)
	if err != nil || len(bytes.TrimSpace(data)) == 0 {
		return err
	}
	return decode(data, v)
}

// decode reads what a client sent, and refuses fields that v lacks.
func decode(data []byte, v any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(v)
	if err == nil && len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		err = errors.New("there is more after the object")
	}
	return badJSON(err)
}

// badJSON explains an error of the standard library's decoder, which names the field at fault.
func badJSON(err error) error {
	switch wrong, wrongType := errors.AsType[*json.UnmarshalTypeError](err); {
	case err == nil:
		return nil
	case !wrongType:
		return fmt.Errorf("%w: cannot read the JSON: %.200s", session.ErrInvalid, strings.TrimPrefix(err.Error(), "json: "))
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

// flag reads a query parameter that is true or false.
func flag(query url.Values, name string) (bool, error) {
	on, err := strconv.ParseBool(cmp.Or(query.Get(name), "false"))
	if err != nil {
		return false, fmt.Errorf("%w: %s is true or false", session.ErrInvalid, name)
	}
	return on, nil
}
