package api

import (
	"context"
	"fmt"

	"github.com/gorilla/websocket"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/gateway/internal/attach"
	"github.com/pulsegate/pulsegate/session"
)

// message is what a client says, in a frame or a request's body.
type message struct {
	ID       string   `json:"id"`
	Text     string   `json:"text"`
	Images   []image  `json:"images"`
	Files    []string `json:"files"` // ids
	Timezone string   `json:"timezone"`
}

type image struct {
	MIME string `json:"mime"`
	Data []byte `json:"data"`
}

func (m message) input(key session.Key, agent string) agentloop.Input {
	in := agentloop.Input{Key: key, Agent: agent, ID: m.ID, Text: m.Text, Timezone: m.Timezone}
	for _, id := range m.Files {
		in.Files = append(in.Files, session.File{ID: id})
	}
	for _, i := range m.Images {
		in.Images = append(in.Images, session.Image{MIME: i.MIME, Data: i.Data})
	}
	return in
}

func stopInput(key session.Key, id string, keepTasks bool) agentloop.Input {
	return agentloop.Input{Key: key, ID: id, Text: "/stop", KeepTasks: keepTasks}
}

// question names an approval or request: by its call, and by its seq too where a call has several.
type question struct {
	Call string `json:"call"`
	Seq  int64  `json:"seq"`
}

// verdict answers an approval.
type verdict struct {
	Allow  *bool `json:"allow"`
	Always bool  `json:"always"`
}

// result answers a request.
type result struct {
	Output *string `json:"output"`
}

func (s *Server) approve(ctx context.Context, key session.Key, q question, v verdict) error {
	if q.Call == "" || v.Allow == nil {
		return fmt.Errorf("%w: an approval needs call and allow", session.ErrInvalid)
	}
	return s.Loop.Decide(ctx, key, agentloop.Decision{Call: q.Call, Seq: q.Seq, Allow: *v.Allow, Always: v.Always})
}

func (s *Server) answer(ctx context.Context, key session.Key, q question, r result) error {
	if q.Call == "" || r.Output == nil {
		return fmt.Errorf("%w: an answer needs call and output", session.ErrInvalid)
	}
	return s.Loop.Decide(ctx, key, agentloop.Decision{Call: q.Call, Seq: q.Seq, Output: r.Output})
}

type clientFrame struct {
	Type string `json:"type"`
	message
	question
	verdict
	result
	KeepTasks bool   `json:"keep_tasks"`
	Task      string `json:"task"`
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

// handle acts on one frame, at once unless it has files or must wait behind one that has.
func (c *conn) handle(kind int, data []byte) {
	frame, err := parseFrame(kind, data)
	serve := func(ctx context.Context) { c.serve(ctx, frame, err) }
	if c.backlog == nil || c.backlog.isEmpty() {
		c.backlog = nil
		if len(frame.Files)+len(frame.Images) == 0 {
			serve(context.Background()) // closing a connection stops nothing
			return
		}
		c.backlog = newBacklog()
	}
	if frame.Type != "stop" && !attach.IsStop(frame.Text) {
		c.backlog.add(len(data), serve)
		return
	}
	c.backlog.hurry()
	<-c.backlog.done
	serve(c.backlog.ctx)
}

// serve acts on a frame, or reports why it could not be parsed. Whatever is wrong with it, the connection stays open.
func (c *conn) serve(ctx context.Context, frame clientFrame, err error) {
	if c.checkToken() != nil {
		return
	}
	if err == nil {
		err = c.act(ctx, frame)
	}
	if err != nil {
		c.reply(struct {
			Type string `json:"type"`
			ID   string `json:"id,omitempty"`
			problem
		}{"error", frame.ID, explain(err)})
	}
}

func (c *conn) act(ctx context.Context, frame clientFrame) error {
	loop, id := c.server.Loop, frame.ID
	acknowledge := func(r agentloop.Receipt) { c.acknowledge(id, r) }
	switch frame.Type {
	case "message":
		in := frame.input(c.key, c.agent)
		in.KeepTasks = frame.KeepTasks
		return loop.Send(ctx, in, acknowledge)
	case "stop":
		return loop.Send(ctx, stopInput(c.key, id, frame.KeepTasks), acknowledge)
	case "cancel":
		return loop.Send(ctx, agentloop.Input{Key: c.key, ID: id, Text: "/tasks cancel " + frame.Task}, acknowledge)
	case "withdraw":
		return loop.Withdraw(ctx, c.key, frame.Seq)
	case "approve":
		return c.server.approve(ctx, c.key, frame.question, frame.verdict)
	case "answer":
		return c.server.answer(ctx, c.key, frame.question, frame.result)
	}
	return fmt.Errorf("%w: a frame's type is message, stop, cancel, withdraw, approve or answer, not %q",
		session.ErrInvalid, session.Excerpt(frame.Type, 40))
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
