package proxy

import (
	"context"
	"errors"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"

	"github.com/pulsegate/pulsegate/tools/egress"
)

const largeDownload = 1 << 20 // bytes

// route is where a request goes.
type route struct {
	egress.Target
	encrypted bool
}

// quiet drops the libraries' own reports. The command and the model hear of each failure.
func quiet() *log.Logger { return slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) }

// serveHTTP forwards the requests on conn, which is c or TLS over it, and returns when that is closed.
func (p *Proxy) serveHTTP(c *client, conn net.Conn, routeOf func(*http.Request) (route, error)) {
	listener := &oneConn{conn: conn, done: make(chan struct{})}
	var handlers sync.WaitGroup // one that has upgraded the connection outlasts the server
	defer handlers.Wait()
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			handlers.Add(1)
			defer handlers.Done()
			if to, err := routeOf(r); err != nil || r.Method == http.MethodConnect {
				http.Error(w, "This is a proxy for http:// and https:// URLs.", http.StatusBadRequest)
			} else {
				p.forward(c, w, r, to)
			}
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed || state == http.StateHijacked {
				close(listener.done)
			}
		},
		BaseContext:    func(net.Listener) context.Context { return p.ctx },
		MaxHeaderBytes: maxHead,
		ErrorLog:       quiet(),
	}
	_ = server.Serve(listener) // it ends with the listener's error
}

func (p *Proxy) forward(c *client, w http.ResponseWriter, r *http.Request, to route) {
	egress.KeepToCache(to.Target, r)
	if !p.access.IsDownload(to.Target, r) {
		if err := p.admit(to.Target); err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
	}
	exchange := exchangeFor(p.access.Caller().Secrets, to)
	reverse := httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			to.address(r)
			if len(exchange) > 0 {
				exchange.putIn(r.Out)
			} else if r.Out.Header.Get("Accept-Encoding") == "" {
				r.Out.Header.Set("Accept-Encoding", "identity") // or the transport would unpack what it gets
			}
		},
		ModifyResponse: func(response *http.Response) error {
			if to.encrypted && response.ContentLength > largeDownload {
				c.startBatch()
			}
			exchange.takeOut(response)
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if len(exchange) > 0 {
				err = errors.New(exchange.masker().String(err.Error()))
			}
			p.failed(to.Target, err)
			http.Error(w, err.Error(), http.StatusBadGateway)
		},
		Transport:  p.transport(),
		BufferPool: buffers{},
		ErrorLog:   quiet(),
	}
	_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/1 always can
	defer c.endBatch()
	reverse.ServeHTTP(w, r)
}

// address sends a request to the route's host, whichever its Host header names.
func (to route) address(r *httputil.ProxyRequest) {
	scheme, usualPort := "http", ":80"
	if to.encrypted {
		scheme, usualPort = "https", ":443"
	}
	r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.Opaque = scheme, to.String(), ""
	r.Out.URL.RawQuery = r.In.URL.RawQuery
	r.Out.Host = strings.TrimSuffix(to.String(), usualPort)
}

// oneConn is a listener that has one connection to give.
type oneConn struct {
	conn  net.Conn
	given bool
	done  chan struct{}
}

func (l *oneConn) Accept() (net.Conn, error) {
	if !l.given {
		l.given = true
		return l.conn, nil
	}
	<-l.done
	return nil, net.ErrClosed
}

func (l *oneConn) Close() error { return nil }

func (l *oneConn) Addr() net.Addr { return l.conn.LocalAddr() }

// buffers are larger than the library's, which makes downloads cheaper.
type buffers struct{}

const bufferSize = 128 << 10

var bufferPool = sync.Pool{New: func() any { return new([bufferSize]byte) }}

func (buffers) Get() []byte { return bufferPool.Get().(*[bufferSize]byte)[:] }

func (buffers) Put(p []byte) { bufferPool.Put((*[bufferSize]byte)(p)) }
