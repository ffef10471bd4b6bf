package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/pulsegate/pulsegate/session"
)

// Message is what a user says.
type Message struct {
	ID     string          `json:"id,omitempty"` // the gateway runs a repeated one only once
	Text   string          `json:"text"`
	Images []session.Image `json:"images,omitempty"`
	Files  []string        `json:"files,omitempty"` // ids from [Client.Upload]
}

// sendable returns m without what only the store knows of an image, which the gateway would refuse.
func (m Message) sendable() Message {
	m.Images = slices.Clone(m.Images)
	for i, image := range m.Images {
		m.Images[i] = session.Image{MIME: image.MIME, Data: image.Data}
	}
	return m
}

// Receipt says what became of a posted message.
type Receipt struct {
	Seq       int64  `json:"seq"` // 0 for a command
	Duplicate bool   `json:"duplicate"`
	Notice    string `json:"notice"` // a command's reply
}

// Info describes a session.
type Info struct {
	Key        string       `json:"key"`
	Kind       session.Kind `json:"kind"`
	Parent     string       `json:"parent,omitempty"` // a fork's original, or the session that started a sub-agent
	Agent      string       `json:"agent"`
	Title      string       `json:"title"`
	Seq        int64        `json:"seq"`
	Running    bool         `json:"running"`
	Updated    time.Time    `json:"updated"`
	Generation int64        `json:"generation"`
}

// Post returns once a message is stored, or a command carried out.
func (c *Client) Post(ctx context.Context, key string, m Message) (receipt Receipt, err error) {
	err = c.Call(ctx, http.MethodPost, sessionPath(key)+"/messages", m.sendable(), &receipt)
	return receipt, err
}

// Stop returns once all that a session had going is gone.
func (c *Client) Stop(ctx context.Context, key string) error {
	return c.Call(ctx, http.MethodPost, sessionPath(key)+"/stop", nil, nil)
}

// StopTurn returns once a session's turn has ended. Its background tasks go on.
func (c *Client) StopTurn(ctx context.Context, key string) error {
	return c.Call(ctx, http.MethodPost, sessionPath(key)+"/stop?keep_tasks=true", nil, nil)
}

// CancelTask returns once a background task or sub-agent is gone.
func (c *Client) CancelTask(ctx context.Context, key, task string) error {
	return c.Call(ctx, http.MethodDelete, sessionPath(key)+"/tasks/"+segment(task), nil, nil)
}

// Withdraw takes back a message that waits or is held. Once a turn has
// taken it up, Withdraw returns an [*Error] with the code not_found.
func (c *Client) Withdraw(ctx context.Context, key string, seq int64) error {
	return c.Call(ctx, http.MethodDelete, fmt.Sprintf("%s/messages/%d", sessionPath(key), seq), nil, nil)
}

// Rename sets a session's title. It creates a missing session.
func (c *Client) Rename(ctx context.Context, key, title string) (info Info, err error) {
	err = c.Call(ctx, http.MethodPatch, sessionPath(key), map[string]any{"title": title}, &info)
	return info, err
}

// Fork copies a session's events up to seq at into the new session newKey. It runs nothing.
func (c *Client) Fork(ctx context.Context, key string, at int64, newKey string) (info Info, err error) {
	err = c.Call(ctx, http.MethodPost, sessionPath(key)+"/fork", map[string]any{"at": at, "key": newKey}, &info)
	return info, err
}

// Delete stops a session and removes it.
func (c *Client) Delete(ctx context.Context, key string) error {
	return c.Call(ctx, http.MethodDelete, sessionPath(key), nil, nil)
}

// Info describes one session. For a missing one it returns an [*Error] with the code not_found.
func (c *Client) Info(ctx context.Context, key string) (info Info, err error) {
	err = c.Call(ctx, http.MethodGet, sessionPath(key), nil, &info)
	return info, err
}

// Sessions yields the user's sessions, the last updated first.
func (c *Client) Sessions(ctx context.Context) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		for cursor, more := "", true; more; more = cursor != "" {
			var page struct {
				Sessions []Info
				Next     string
			}
			if err := c.Call(ctx, http.MethodGet, "/api/sessions?limit=1000&cursor="+url.QueryEscape(cursor), nil, &page); err != nil {
				yield(Info{}, err)
				return
			}
			for _, info := range page.Sessions {
				if !yield(info, nil) {
					return
				}
			}
			cursor = page.Next
		}
	}
}

// Events yields a session's stored events after a seq.
func (c *Client) Events(ctx context.Context, key string, since int64) iter.Seq2[*session.Event, error] {
	return c.events(ctx, key, since, math.MaxInt64)
}

func (c *Client) events(ctx context.Context, key string, since, until int64) iter.Seq2[*session.Event, error] {
	return func(yield func(*session.Event, error) bool) {
		body, err := c.do(ctx, http.MethodGet, fmt.Sprintf("%s/events?since=%d&until=%d", sessionPath(key), since, until), nil)
		if err != nil {
			yield(nil, err)
			return
		}
		defer body.Close()
		for lines := json.NewDecoder(body); ; {
			var line json.RawMessage
			var e *session.Event
			if err = lines.Decode(&line); errors.Is(err, io.EOF) {
				return
			} else if err == nil {
				e, err = session.Decode(line)
			}
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
}
