package api

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	fastjson "github.com/goccy/go-json"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/gateway/internal/attach"
	"github.com/pulsegate/pulsegate/gateway/internal/quota"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

var (
	errUnauthorized = errors.New("unauthorized")
	errForbidden    = errors.New("forbidden")
	errNotFound     = session.ErrNotFound
	errMethod       = errors.New("method not allowed")
	errTooLarge     = errors.New("too large")
	errModel        = errors.New("the turn failed")
)

// problem is an error as clients get it, over HTTP and WebSocket alike.
type problem struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	status  int
}

func explain(err error) problem {
	for _, kind := range []struct {
		err    error
		code   string
		status int
	}{
		{agentloop.ErrUnavailable, "unavailable", http.StatusServiceUnavailable},
		{quota.ErrExceeded, "too_large", http.StatusRequestEntityTooLarge},
		{session.ErrInvalid, "bad_request", http.StatusBadRequest},
		{agentloop.ErrBusy, "busy", http.StatusTooManyRequests},
		{errUnauthorized, "unauthorized", http.StatusUnauthorized},
		{errForbidden, "forbidden", http.StatusForbidden},
		{errNotFound, "not_found", http.StatusNotFound},
		{session.ErrConflict, "conflict", http.StatusConflict},
		{tools.ErrStillRunning, "still_running", http.StatusConflict},
		{session.ErrNotFound, "not_found", http.StatusNotFound},
		{errMethod, "bad_request", http.StatusMethodNotAllowed},
		{errTooLarge, "too_large", http.StatusRequestEntityTooLarge},
		{attach.ErrTooLarge, "too_large", http.StatusRequestEntityTooLarge},
		{errModel, "turn_failed", http.StatusBadGateway},
	} {
		if errors.Is(err, kind.err) {
			return problem{kind.code, strings.TrimPrefix(err.Error(), kind.err.Error()+": "), kind.status}
		}
	}
	return problem{"unavailable", err.Error(), http.StatusServiceUnavailable}
}

func fail(w http.ResponseWriter, err error) {
	p := explain(err)
	switch p.status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	_ = respond(w, p.status, object{"error": p})
}

type object = map[string]any

// respond sends a JSON body. It returns no error that could still be told to the client.
func respond(w http.ResponseWriter, status int, body any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = patient(w).Write(append(data, '\n'))
	return nil
}

// encode is for values that always have a JSON form.
func encode(v any) []byte {
	data, _ := fastjson.MarshalWithOption(v, fastjson.DisableHTMLEscape())
	return data
}

// done answers a request that has no result but its success.
func done(w http.ResponseWriter, err error) error {
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func orEmpty[T any](list []T) []T { return append([]T{}, list...) }

// each maps a list, to an empty one rather than to JSON's null.
func each[T, U any](list []T, f func(T) U) []U {
	out := make([]U, len(list))
	for i, item := range list {
		out[i] = f(item)
	}
	return out
}
