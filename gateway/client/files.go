package client

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"

	"github.com/pulsegate/pulsegate/session"
)

// Upload streams a file to the gateway. Its id then goes into [Message.Files].
func (c *Client) Upload(ctx context.Context, name string, content io.Reader) (file session.File, err error) {
	body, err := c.do(ctx, http.MethodPost, "/api/files?name="+url.QueryEscape(name), io.NopCloser(content))
	if err != nil {
		return file, err
	}
	defer body.Close()
	err = json.NewDecoder(body).Decode(&file)
	return file, err
}

// Download streams a file to w, such as one of [session.Answer.Files]. It fails if the file is cut short.
func (c *Client) Download(ctx context.Context, id string, w io.Writer) error {
	body, err := c.do(ctx, http.MethodGet, "/api/files/"+url.PathEscape(id), nil)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(w, body)
	return err
}

// Client returns the client that opened s.
func (s *Session) Client() *Client { return s.client }
