// Package nettest gives tests of network guards a network that has only loopback,
// so that a guard which fails lets nothing out, and a resolver of their own.
package nettest

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

// Every name has this address, but for those that start with "private.".
const (
	Address = "127.0.0.2"
	Network = Address + "/32"
)

var isolated bool

// Isolated reports whether [Isolate] has succeeded.
func Isolated() bool { return isolated }

// Need skips a test unless [Isolate] has succeeded.
func Need(t testing.TB) {
	if !isolated {
		t.Skip("no network namespace could be made")
	}
}

// Resolver answers this process's lookups.
type Resolver struct {
	mu    sync.Mutex
	names []string
}

// Resolve installs a resolver until the test ends. The test must not be parallel.
func Resolve(t testing.TB) *Resolver {
	Need(t)
	r, before := new(Resolver), net.DefaultResolver
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		go r.serve(far) // until the lookup closes its end
		return near, nil
	}}
	t.Cleanup(func() { net.DefaultResolver = before })
	return r
}

// Saw reports whether a name has been looked up.
func (r *Resolver) Saw(name string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Contains(r.names, name+".")
}

func (r *Resolver) serve(conn net.Conn) {
	defer conn.Close()
	var size uint16
	_ = binary.Read(conn, binary.BigEndian, &size) // an empty packet does not unpack
	packet := make([]byte, size)
	var m dnsmessage.Message
	if _, err := io.ReadFull(conn, packet); err != nil || m.Unpack(packet) != nil {
		return
	}
	q, ip := m.Questions[0], [4]byte{127, 0, 0, 2}
	r.mu.Lock()
	r.names = append(r.names, q.Name.String())
	r.mu.Unlock()
	if strings.HasPrefix(q.Name.String(), "private.") {
		ip[3] = 3
	}
	if m.Response, m.RecursionAvailable, m.Additionals = true, true, nil; q.Type == dnsmessage.TypeA {
		m.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: &dnsmessage.AResource{A: ip}}}
	}
	packet, _ = m.Pack()
	_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(packet))), packet...))
}

// Serve serves plain HTTP on an address until the test ends.
func Serve(t testing.TB, address string, handler http.HandlerFunc) *httptest.Server {
	server := unstarted(t, address, handler)
	server.Start()
	return server
}

// ServeTLS serves HTTPS for some names on [Address], and returns a file with the certificate to trust.
func ServeTLS(t testing.TB, handler http.HandlerFunc, names ...string) (certificateFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{DNSNames: names, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	template.Subject.CommonName = "test"
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	certificateFile = filepath.Join(t.TempDir(), "site.pem")
	must(t, os.WriteFile(certificateFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	server := unstarted(t, Address+":443", handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
	server.StartTLS()
	return certificateFile
}

func unstarted(t testing.TB, address string, handler http.HandlerFunc) *httptest.Server {
	Need(t)
	listener, err := net.Listen("tcp", address)
	must(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, 0)}}
	t.Cleanup(server.Close)
	return server
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
