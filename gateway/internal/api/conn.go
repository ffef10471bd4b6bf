package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/session"
)

const (
	pingEvery = 30 * time.Second
	// silence is how long a client may send nothing, not even a pong.
	silence = 75 * time.Second
	// linger is how long a closing connection waits for the client to read the reason.
	linger = 2 * time.Second
)

var errGone = errors.New("the client has gone")

// conn is one WebSocket. It has a goroutine that reads and, only while there is something to send, one that writes.
type conn struct {
	server *Server
	key    session.Key
	agent  string
	socket socket
	ws     *websocket.Conn
	feed   *agentloop.Feed

	backlog *backlog // the reader's; nil while frames are acted on as they come

	pingDue atomic.Bool
	writer  sync.WaitGroup

	mu      sync.Mutex
	who     caller
	pinger  *time.Timer
	writing bool // a writer runs, or none may start
	woken   bool // since the writer last looked
	closing bool
}

func (c *conn) start(since int64) {
	c.ws.SetReadLimit(maxBody)
	c.ws.SetPongHandler(func(string) error { c.expect(silence); return nil })
	c.mu.Lock()
	c.pinger = time.AfterFunc(pingEvery, c.tick)
	c.mu.Unlock()
	c.server.conns.started(c)
	c.writer.Go(func() { c.write(func() error { return c.greet(since) }) })
	c.listen()
}

// listen waits for the client's next frame on a new goroutine. That one does
// nothing else first, so an idle connection holds Go's smallest stack.
func (c *conn) listen() {
	c.expect(silence)
	go func() { c.receive(c.ws.NextReader()) }()
}

// receive handles a frame before the next is read, which keeps them in order.
func (c *conn) receive(kind int, frame io.Reader, err error) {
	var data []byte
	if err == nil {
		data, err = io.ReadAll(patientReader{frame, func() { c.expect(silence) }})
	}
	if err != nil {
		c.release(err)
		return
	}
	c.handle(kind, data)
	c.listen()
}

// release ends the connection once reading has failed.
func (c *conn) release(why error) {
	if errors.Is(why, websocket.ErrReadLimit) {
		c.expect(linger)
		_, _ = io.Copy(io.Discard, c.socket.Conn) // closing with unread data would lose the 1009
	}
	c.feed.Close()
	c.feed.End(errGone)
	c.socket.Close()
	c.mu.Lock()
	c.closing = true
	c.pinger.Stop()
	c.mu.Unlock()
	c.writer.Wait()
	if c.backlog != nil {
		if c.server.Loop.Draining() {
			c.backlog.hurry() // its messages will be refused
		}
		<-c.backlog.done
	}
	c.server.conns.remove(c)
}

// expect gives the client this long to be heard from.
func (c *conn) expect(within time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closing {
		_ = c.ws.SetReadDeadline(time.Now().Add(within))
	}
}

func (c *conn) tick() {
	c.pingDue.Store(true)
	c.wake()
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closing {
		c.pinger.Reset(pingEvery)
	}
}

// checkToken ends the connection if its token no longer counts.
// It is called before each frame is acted on, and before any are sent.
func (c *conn) checkToken() error {
	c.mu.Lock()
	who := c.who
	c.mu.Unlock()
	who, err := c.server.renew(who)
	if err != nil {
		c.feed.End(err)
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.who = who
	return nil
}

// wake sees to it that a writer looks at the feed.
func (c *conn) wake() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.woken = true; !c.writing && !c.closing {
		c.writing = true
		c.writer.Go(func() { c.write(nil) })
	}
}

// write sends what first writes, and then frames until none is left.
func (c *conn) write(first func() error) {
	for more := true; more; first = nil {
		c.socket.cork()
		var err error
		if first != nil {
			err = first()
		}
		if err == nil {
			err = c.sendWaiting()
		}
		if err != nil {
			c.sendClose(err)
		}
		if flushed := c.socket.flush(); flushed != nil {
			c.socket.Close()
			return
		} else if err != nil {
			return
		}
		c.mu.Lock()
		more, c.writing = c.woken, c.woken
		c.mu.Unlock()
	}
}

// greet sends ready and the replay. Live frames wait in the feed meanwhile.
func (c *conn) greet(since int64) error {
	head := c.feed.Head
	err := c.send(encode(struct {
		Type       string `json:"type"`
		Session    string `json:"session"`
		Agent      string `json:"agent"`
		Seq        int64  `json:"seq"`
		Running    bool   `json:"running"`
		Generation int64  `json:"generation"`
	}{"ready", c.key.Name, cmp.Or(head.Agent, c.agent, agentloop.DefaultAgent), head.Seq, head.Running, head.Generation}))
	if err != nil || since < 0 {
		return err
	}
	for entry, err := range session.Entries(context.Background(), c.server.Store, c.key, since, head.Seq) {
		if err != nil {
			return fmt.Errorf("%w: %w", agentloop.ErrUnavailable, err)
		}
		if err := cmp.Or(c.sendEvent(entry.JSON), c.sendPing()); err != nil {
			return err
		}
	}
	return nil
}

func (c *conn) sendWaiting() error {
	c.mu.Lock()
	c.woken = false
	c.mu.Unlock()
	frames, ended := c.feed.Take()
	if err := c.checkToken(); err != nil {
		return err
	}
	for _, frame := range frames {
		send := c.send
		if frame.Seq != 0 {
			send = c.sendEvent
		}
		if err := send(frame.JSON); err != nil {
			return err
		}
	}
	return cmp.Or(ended, c.sendPing())
}

func (c *conn) send(frame []byte) error { return c.ws.WriteMessage(websocket.TextMessage, frame) }

// sendEvent streams the images of a stored event from their files.
func (c *conn) sendEvent(stored []byte) error {
	if !session.HasStoredImages(stored) {
		return c.send(stored)
	}
	frame, err := c.ws.NextWriter(websocket.TextMessage)
	if err != nil {
		return err
	}
	if err := session.WriteEvent(context.Background(), frame, c.server.Store, c.key.User, stored); err != nil {
		c.socket.Close() // since any further write would pass the part off as a whole frame
		return err
	}
	return frame.Close()
}

func (c *conn) sendPing() error {
	if !c.pingDue.Swap(false) {
		return nil
	}
	return c.ws.WriteMessage(websocket.PingMessage, nil)
}

// sendClose tells the client why the connection ends, and gives it a moment to answer.
func (c *conn) sendClose(why error) {
	code := websocket.CloseTryAgainLater
	switch {
	case errors.Is(why, agentloop.ErrShutdown):
		code = websocket.CloseGoingAway
	case errors.Is(why, agentloop.ErrDeleted):
		code = websocket.CloseNormalClosure
	case errors.Is(why, errUnauthorized):
		code = websocket.ClosePolicyViolation
	}
	reason := session.Excerpt(explain(why).Message, 100)
	if len(reason) > 120 { // more than a close frame holds
		reason = ""
	}
	_ = c.ws.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(code, reason))
	c.expect(linger)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closing = true
}
