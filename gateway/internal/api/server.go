// Package api is the gateway's network edge: the WebSocket, the HTTP routes and the OpenAI API.
package api

import (
	"context"
	_ "embed"
	"fmt"
	"log/slog"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/rs/cors"
	"golang.org/x/sync/semaphore"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/gateway/internal/auth"
	"github.com/pulsegate/pulsegate/gateway/internal/delivery"
	"github.com/pulsegate/pulsegate/gateway/internal/quota"
	"github.com/pulsegate/pulsegate/gateway/internal/web"
	"github.com/pulsegate/pulsegate/heartbeat"
	"github.com/pulsegate/pulsegate/internal/search"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools/mcp"
)

//go:embed openapi.yaml
var openAPI []byte

// Parts are what a [Server] serves. All are required.
type Parts struct {
	Policy   func() *Policy // the one in force
	Loop     *agentloop.Loop
	Store    session.Store
	Search   *search.Index
	Wake     *heartbeat.Service
	MCP      *mcp.Pool
	Channels *delivery.Hub
	Quota    *quota.Keeper
	Metrics  *Metrics
	Log      *slog.Logger
}

// Server handles the gateway's requests.
type Server struct {
	Parts
	http.Handler

	conns     connSet
	rendering *semaphore.Weighted // Markdown may have half of the cores
	chores    sync.WaitGroup
}

// New returns a server for parts.
func New(parts Parts) *Server {
	s := &Server{Parts: parts, conns: connSet{all: map[*conn]bool{}, perUser: map[string]int{}}}
	s.rendering = semaphore.NewWeighted(int64(max(1, runtime.GOMAXPROCS(0)/2)))
	mux := http.NewServeMux()
	for _, r := range s.routes() {
		mux.Handle(r.pattern, s.guard(r))
	}
	page := web.Files()
	mux.Handle("GET /{$}", page)
	mux.Handle("GET /static/", page)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { fail(w, unrouted(mux, w, r)) })
	s.Handler = boundBodies(cors.New(cors.Options{
		AllowOriginFunc: s.listed,
		AllowedMethods:  methods,
		AllowedHeaders:  []string{"*"},
		ExposedHeaders:  []string{"Retry-After", "X-Should-Retry"},
		MaxAge:          600,
	}).Handler(mux))
	return s
}

var methods = []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}

func (s *Server) guard(r route) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		who, err := s.identify(auth.Offered(req)...)
		switch {
		case r.audience == anyone:
			err = nil
		case err != nil:
		case r.audience == ownerOnly && !who.owner():
			err = fmt.Errorf("%w: this is for the gateway's owner alone", errForbidden)
		default:
			err = s.checkOrigin(req)
		}
		if err == nil {
			err = r.check(w, req)
		}
		if err == nil {
			err = r.handler(w, req, who)
		}
		if err != nil {
			s.Log.Debug("request refused", "route", r.pattern, "code", explain(err).Code)
			fail(w, err)
		}
	}
}

// unrouted explains a request that no route takes.
func unrouted(mux *http.ServeMux, w http.ResponseWriter, r *http.Request) error {
	allowed := slices.DeleteFunc(slices.Clone(methods), func(method string) bool {
		_, pattern := mux.Handler(&http.Request{Method: method, Host: r.Host, URL: r.URL})
		return pattern == "/"
	})
	if len(allowed) == 0 {
		return fmt.Errorf("%w: there is no such route", errNotFound)
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return fmt.Errorf("%w: this route takes %s", errMethod, strings.Join(allowed, ", "))
}

func serveOpenAPI(w http.ResponseWriter, _ *http.Request, _ caller) error {
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = patient(w).Write(openAPI)
	return nil
}

// CloseWebSockets sends each its last frames and closes it with 1001. Those that have not gone when ctx ends are dropped.
func (s *Server) CloseWebSockets(ctx context.Context) { s.conns.close(ctx) }

// Wait returns when the clean-up after requests is done. Call it once they and the agent loop have ended.
func (s *Server) Wait() { s.chores.Wait() }
