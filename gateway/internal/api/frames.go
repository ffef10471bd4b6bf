package api

import (
	"context"
	"fmt"

	"github.com/gorilla/websocket"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/session"
)

// message is what a client says, in a frame or a request's body.
type message struct {
	ID     string          `json:"id"`
	Text   string          `json:"text"`
	Images []session.Image `json:"images"`
}

func (m message) input(key session.Key, agent string) agentloop.Input {
	return agentloop.Input{Key: key, Agent: agent, ID: m.ID, Text: m.Text, Images: m.Images}
}

// decision answers an approval.
type decision struct {
	Call  string `json:"call"`
	Allow *bool  `json:"allow"`
}

func (s *Server) decide(ctx context.Context, key session.Key, d decision) error {
	if d.Call == "" || d.Allow == nil {
		return fmt.Errorf("%w: an approval needs call and allow", session.ErrInvalid)
	}
	return s.Loop.Decide(ctx, key, d.Call, *d.Allow)
}

type clientFrame struct {
	Type string `json:"type"`
	message
	decision
}

func parseFrame(kind int, data []byte) (frame clientFrame, err error) {
	switch {
	case kind != websocket.TextMessage:
		return frame, fmt.Errorf("%w: frames are text, not binary", session.ErrInvalid)
	case len(data) == 0 || data[0] != '{':
		return clientFrame{Type: "message", message: message{Text: string(data)}}, nil
	}
	err = decode(data, &frame)
	return frame, err
}

// handle acts on one frame. Whatever is wrong with it, the connection stays open.
func (c *conn) handle(kind int, data []byte) {
	if c.checkToken() != nil {
		return
	}
	frame, err := parseFrame(kind, data)
	if err == nil {
		err = c.act(frame)
	}
	if err != nil {
		c.reply(struct {
			Type string `json:"type"`
			ID   string `json:"id,omitempty"`
			problem
		}{"error", frame.ID, explain(err)})
	}
}

func (c *conn) act(frame clientFrame) error {
	ctx := context.Background() // closing a connection stops nothing
	switch frame.Type {
	case "approve":
		return c.server.decide(ctx, c.key, frame.decision)
	case "stop":
		frame.message = message{ID: frame.ID, Text: "/stop"}
	case "message":
	default:
		return fmt.Errorf("%w: a frame's type is message, stop or approve, not %q", session.ErrInvalid, session.Excerpt(frame.Type, 40))
	}
	in, id := frame.input(c.key, c.agent), frame.ID
	return c.server.Loop.Send(ctx, in, func(r agentloop.Receipt) { c.acknowledge(id, r) })
}

func (c *conn) acknowledge(id string, r agentloop.Receipt) {
	if r.Seq == 0 {
		c.feed.Push(session.Live(session.Event{Type: session.TypeNotice, ID: id, Text: r.Notice}))
		return
	}
	c.reply(struct {
		Type      string `json:"type"`
		ID        string `json:"id"`
		Seq       int64  `json:"seq"`
		Duplicate bool   `json:"duplicate"`
	}{"ack", id, r.Seq, r.Duplicate})
}

// reply sends a frame to this client alone, in order with all others.
func (c *conn) reply(frame any) { c.feed.Push(&session.Event{JSON: encode(frame)}) }
