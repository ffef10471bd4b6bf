package api_test

import (
	"bufio"
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/gorilla/websocket"
	"go.uber.org/goleak"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/gateway/internal/api"
	"github.com/pulsegate/pulsegate/gateway/internal/auth"
	"github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/sqlite"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var check, must = gatewaytest.Check, gatewaytest.Must

// script is a model that streams its pieces, starts over at each empty one, and answers with what is left.
type script []string

func (s script) Complete(_ context.Context, _ runner.Request, out runner.Stream) (reply runner.Reply, err error) {
	for _, piece := range s {
		if piece == "" {
			out.Reset()
			reply.Text = ""
			continue
		}
		out.Text(piece)
		reply.Text += piece
	}
	return reply, nil
}

// newServer returns a server with a real store and agent loop, and no heartbeats, MCP servers or chat apps.
func newServer(t testing.TB, model runner.Model) *api.Server {
	store, err := sqlite.Open(t.Context(), t.TempDir())
	must(t, err)
	keys, err := new(auth.Keyring).Next(map[string]string{session.Owner: gatewaytest.Token}, nil)
	must(t, err)
	log := slog.New(slog.DiscardHandler)
	loop := agentloop.New(agentloop.Config{Store: store, Log: log, Agent: func(context.Context, *session.State) (runner.Agent, error) {
		return runner.Agent{Model: model}, nil
	}})
	policy := &api.Policy{Keys: keys, Config: &config.Config{Agents: map[string]config.Agent{"default": {}}}}
	s := api.New(api.Parts{Policy: func() *api.Policy { return policy }, Loop: loop, Store: store, Metrics: api.NewMetrics(), Log: log})
	t.Cleanup(func() {
		s.CloseWebSockets(t.Context())
		s.Wait()
		loop.Shutdown()
		must(t, store.Close())
	})
	return s
}

func call(s *api.Server, token, method, path, body string) *httptest.ResponseRecorder {
	req, res := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	req.Header.Set("Authorization", "Bearer "+token)
	s.ServeHTTP(res, req)
	return res
}

// piped hands over one end of a pipe, on which a fake clock can run.
type piped struct {
	http.ResponseWriter
	conn net.Conn
}

func (p piped) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return p.conn, bufio.NewReadWriter(bufio.NewReader(p.conn), bufio.NewWriter(p.conn)), nil
}

// dial connects over a pipe, and reads the first frame.
func dial(t *testing.T, s *api.Server, name string) *gatewaytest.Client {
	near, far := net.Pipe()
	var handshake sync.WaitGroup
	defer handshake.Wait()
	handshake.Go(func() {
		if req, err := http.ReadRequest(bufio.NewReader(far)); err == nil {
			s.ServeHTTP(piped{httptest.NewRecorder(), far}, req)
		}
	})
	dialer := websocket.Dialer{NetDial: func(string, string) (net.Conn, error) { return near, nil }}
	conn, res, err := dialer.Dial("ws://pipe/ws?session="+name, http.Header{"Authorization": {"Bearer " + gatewaytest.Token}})
	must(t, err)
	t.Cleanup(func() { res.Body.Close(); conn.Close() })
	c := &gatewaytest.Client{Conn: conn, T: t}
	c.Ready = c.Next()
	return c
}
