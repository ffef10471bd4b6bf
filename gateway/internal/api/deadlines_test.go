package api_test

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/runner"
)

// oneConn is a listener for a single connection.
type oneConn struct{ conn net.Conn }

func (l *oneConn) Accept() (conn net.Conn, err error) {
	if conn, l.conn = l.conn, nil; conn == nil {
		err = net.ErrClosed
	}
	return conn, err
}
func (*oneConn) Close() error   { return nil }
func (*oneConn) Addr() net.Addr { return nil }

// slow is a model that answers after an hour.
type slow struct{}

func (slow) Complete(context.Context, runner.Request, runner.Stream) (runner.Reply, error) {
	time.Sleep(time.Hour)
	return runner.Reply{Text: "ok"}, nil
}

func TestABodyHasTwoMinutesAndAnAnswerAnyTime(t *testing.T) {
	const body = `{"text":"hi","wait":true}`
	for _, try := range []struct {
		path, token, sent string
		status            int // 0: the connection is closed
		after             time.Duration
	}{
		{"/api/sessions/a/messages", "wrong", "{", 0, 2 * time.Minute},
		{"/nowhere", "", "{", 0, 2 * time.Minute},
		{"/api/sessions/a/messages", gatewaytest.Token, "{", 400, 2 * time.Minute},
		{"/api/import", gatewaytest.Token, "{", 400, 2 * time.Minute},
		{"/api/sessions/a/messages", gatewaytest.Token, body, 200, time.Hour},
	} {
		synctest.Test(t, func(t *testing.T) {
			near, far := net.Pipe()
			s, began := newServer(t, slow{}), time.Now()
			s.Policy().Config.DataDir = t.TempDir()
			var serving sync.WaitGroup
			defer serving.Wait()
			defer near.Close()
			serving.Go(func() { _ = http.Serve(&oneConn{far}, s) })
			must(t, near.SetDeadline(began.Add(2*time.Hour)))
			fmt.Fprintf(near, "POST %s HTTP/1.1\r\nHost: pipe\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", try.path, try.token, len(body), try.sent)
			var status int
			if res, err := http.ReadResponse(bufio.NewReader(near), nil); err == nil {
				status = res.StatusCode
				res.Body.Close()
			}
			check(t, status == try.status && time.Since(began) == try.after, "%+v: %d after %v", try, status, time.Since(began))
		})
	}
}
