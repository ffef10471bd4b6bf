package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/pulsegate/pulsegate/internal/wait"
	"github.com/pulsegate/pulsegate/session"
)

const (
	silence     = 75 * time.Second // the gateway pings more often than this
	retryPause  = time.Second      // before a message that met an unavailable gateway goes again
	firstPause  = 50 * time.Millisecond
	maxPause    = 3 * time.Second
	maxIncoming = 128 << 20
)

// link is one connection, and the frame that began it.
type link struct {
	ws    *websocket.Conn
	ready *Frame
}

// run serves one connection after another, and returns why there will be no more.
func (s *Session) run(l link) error {
	for {
		err := s.serve(l)
		if websocket.IsCloseError(err, websocket.CloseMessageTooBig) || errors.Is(err, websocket.ErrReadLimit) {
			return err // it would happen again
		}
		if err := s.deliver(&Frame{Event: session.Event{Type: TypeDisconnected, Error: err.Error(), Reset: true}}); err != nil {
			return err
		}
		if l, err = s.reconnect(); err != nil {
			return err
		}
	}
}

func (s *Session) reconnect() (link, error) {
	lost := time.Now()
	for pause := firstPause; ; pause = min(2*pause, maxPause) {
		if !wait.Sleep(s.ctx, pause/2+rand.N(pause/2)) { // so that clients do not all return at once
			return link{}, s.Err()
		}
		l, err := s.connect(s.ctx)
		refusal, refused := errors.AsType[*Error](err)
		forGood := refused && refusal.Code != "" && refusal.Status/100 == 4 && refusal.Status != http.StatusTooManyRequests
		if err == nil || forGood || s.opts.GiveUp > 0 && time.Since(lost) > s.opts.GiveUp {
			return l, err
		}
	}
}

// connect dials until the gateway replays from the right place, which only its ready frame can show.
func (s *Session) connect(ctx context.Context) (link, error) {
	for {
		l, err := s.dial(ctx)
		if err != nil {
			return l, err
		}
		from := s.seq
		switch {
		case s.seq < 0:
			from, s.seq = l.ready.Seq, max(0, l.ready.Seq-max(0, s.opts.History))
		case s.seq > 0 && (l.ready.Generation != s.generation || l.ready.Seq < s.seq):
			s.seq, s.restarted = 0, true
		}
		if s.generation = l.ready.Generation; from == s.seq {
			l.ready.Restarted, s.restarted = s.restarted, false
			return l, nil
		}
		l.ws.Close()
	}
}

func (s *Session) dial(ctx context.Context) (link, error) {
	c, query := s.client, url.Values{"session": {s.opts.Key}}
	if s.opts.Agent != "" {
		query.Set("agent", s.opts.Agent)
	}
	if s.seq >= 0 {
		query.Set("since", strconv.FormatInt(s.seq, 10))
	}
	dialer := websocket.Dialer{Proxy: c.transport.Proxy, TLSClientConfig: c.transport.TLSClientConfig, HandshakeTimeout: dialTimeout}
	ws, res, err := dialer.DialContext(ctx, "ws"+strings.TrimPrefix(c.base, "http")+"/ws?"+query.Encode(), c.header())
	if errors.Is(err, websocket.ErrBadHandshake) {
		return link{}, c.refusal(res)
	} else if err != nil {
		return link{}, c.unreachable(ctx, err)
	}
	defer context.AfterFunc(ctx, func() { ws.Close() })()
	ws.SetReadLimit(maxIncoming)
	pong := ws.PingHandler()
	ws.SetPingHandler(func(data string) error { return cmp.Or(ws.SetReadDeadline(time.Now().Add(silence)), pong(data)) })
	ready, err := readFrame(ws, dialTimeout)
	if err == nil && ready.Type != TypeReady {
		err = fmt.Errorf("the first frame is %q and not ready", ready.Type)
	}
	if err != nil {
		ws.Close()
		return link{}, c.unreachable(ctx, err)
	}
	return link{ws, ready}, nil
}

func readFrame(ws *websocket.Conn, within time.Duration) (*Frame, error) {
	_ = ws.SetReadDeadline(time.Now().Add(within))
	_, data, err := ws.ReadMessage()
	if err != nil {
		return nil, err
	}
	f := &Frame{Event: session.Event{JSON: data}}
	err = json.Unmarshal(data, f)
	if _, newer := errors.AsType[*json.UnmarshalTypeError](err); newer {
		err = nil // a frame from a later version may give a field another meaning
	}
	return f, err
}

// serve passes frames both ways until the connection ends.
func (s *Session) serve(l link) error {
	ctx, cancel := context.WithCancel(s.ctx)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer cancel()
	helpers.Go(func() { s.write(ctx, l.ws) })
	helpers.Go(func() { <-ctx.Done(); l.ws.Close() })

	if err := s.deliver(l.ready); err != nil {
		return err
	}
	for ; len(s.older) > 0; s.older = s.older[1:] {
		if err := s.deliver(&Frame{Event: *s.older[0]}); err != nil {
			return err
		}
	}
	for {
		f, err := readFrame(l.ws, silence)
		if err != nil {
			return err
		}
		if f.Stored() {
			s.seq = f.Seq
		}
		if s.outbox.settle(f) {
			if err := s.deliver(f); err != nil {
				return err
			}
		}
	}
}

// write leaves a broken connection for the reader to find, who may yet learn why it broke.
func (s *Session) write(ctx context.Context, ws *websocket.Conn) {
	retry := time.NewTicker(retryPause)
	defer retry.Stop()
	for all := true; ; all = false {
		for _, frame := range s.outbox.take(all) {
			if ws.WriteMessage(websocket.TextMessage, frame) != nil {
				return
			}
		}
		select {
		case <-s.outbox.due:
		case <-retry.C:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Session) deliver(f *Frame) error {
	select {
	case s.frames <- f:
		return nil
	case <-s.ctx.Done():
		return s.Err()
	}
}
