package e2e_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	. "github.com/pulsegate/pulsegate/internal/gatewaytest" //nolint:revive // the words that these tests are written in
)

func TestHTTPPostsListsAndDeletes(t *testing.T) {
	g := start(t, nil)
	const name = "ci/build #1 é"
	path, c := "/api/sessions/"+url.PathEscape(name), g.Dial(name)
	contains(t, expect(g, Token, 202, "POST "+path+"/messages", M{"text": "build failed @say[on it]", "id": "hook-1"}), `"seq":1`)
	Check(t, c.Until("turn_end").Answer() == "on it", "got %s", c.Seen)
	contains(t, get(g, Token, path), `"title":"build failed`, `"waiting":[]`, `"input_tokens"`)
	Check(t, get(g, Token, path+"/events?since=1&until=2") == c.Seen.Stored()[1].Raw+"\n", "since and until select other events")

	g.Dial("b").Turn("hello")
	g.Dial("c").Turn("hello")
	type page struct {
		Sessions []struct{ Key string }
		Next     string
	}
	first := decode[page](t, get(g, Token, "/api/sessions?limit=2"))
	second := decode[page](t, get(g, Token, "/api/sessions?limit=2&cursor="+url.QueryEscape(first.Next)))
	Check(t, fmt.Sprint(first.Sessions, second) == "[{c} {b}] {[{"+name+"}] }", "pages: %v, %v", first, second)

	contains(t, get(g, Token, "/api/search?q=FAILED+build"), `"seq":1`)
	expect(g, Token, 204, "DELETE "+path, nil)
	expect(g, Token, 404, "GET "+path, nil)
	contains(t, get(g, Token, "/api/search?q=failed"), `"matches":[]`)
	contains(t, expect(g, Token, 200, "POST /api/render", M{"texts": []string{"**a**"}}), "strong")
	contains(t, get(g, "", "/"), "<")
}

func TestHTTPCanWaitForTheAnswer(t *testing.T) {
	g := start(t, nil)
	for range 2 {
		reply := expect(g, Token, 200, "POST /api/sessions/a/messages", M{"text": "@say[on it]", "id": "once", "wait": true})
		contains(t, reply, `"text":"on it"`, `"status":"done"`, `"seq":1`)
	}
	Check(t, g.Model.Total.Load() == 1, "the repeat was run")
}

func TestHTTPRefusesBadInputAndChangesNothing(t *testing.T) {
	g := start(t, nil)
	const post = "POST /api/sessions/a/messages"
	for _, try := range []struct {
		route, body string
		status      int
		cause       string
	}{
		{post, ``, 400, "JSON"},
		{post, `{"text":"a"} more`, 400, "JSON"},
		{post, `["a"]`, 400, "not a JSON array"},
		{post, `null`, 400, "needs a text"},
		{post, `{"text":7}`, 400, `text\" cannot be a JSON number`},
		{post, `{"text":"a","agent":"nobody"}`, 400, "nobody"},
		{post, `{"text":"a","id":"` + strings.Repeat("i", 257) + `"}`, 400, "256"},
		{post, strings.Repeat(" ", 16<<20+1), 413, "16 MiB"},
		{"POST /api/sessions/a%0Ab/messages", `{"text":"a"}`, 400, "control"},
		{"POST /api/render", JSON(M{"texts": make([]string, 501)}), 413, "500"},
		{"GET /api/sessions?cursor=made-up", ``, 400, "cursor"},
		{"GET /api/sessions?limit=many", ``, 400, "limit"},
		{"GET /api/sessions/a/events?since=-1", ``, 400, "since"},
		{"GET /api/sessions/a/events", ``, 404, "no session"},
		{"GET /api/search", ``, 400, "q holds"},
		{"GET /api/export?session=a", ``, 400, "no session"},
		{"GET /ws", ``, 400, "websocket"},
		{"GET /api/nothing", ``, 404, "no such route"},
		{"PUT /api/sessions/a", ``, 405, "GET, PATCH, DELETE"},
	} {
		contains(t, expect(g, Token, try.status, try.route, try.body), try.cause)
	}
	contains(t, get(g, Token, "/api/sessions"), `"sessions":[]`)
}

func TestMetrics(t *testing.T) {
	g := start(t, nil)
	c := g.Dial("a")
	c.Use("list_dir", M{"path": "."})
	hang(c).Command("/stop")
	hang(c)
	contains(t, get(g, Token, "/metrics"), "# TYPE", "go_goroutines",
		`pulsegate_messages_total{source="user"} 3`, `pulsegate_turns_total{status="done"} 1`, `pulsegate_turns_total{status="stopped"} 1`,
		`pulsegate_tool_calls_total{status="ok"} 1`, `pulsegate_tokens_total{kind="output"} 10`, "pulsegate_tool_call_seconds_count 1",
		"pulsegate_slot_wait_seconds_count 3", "pulsegate_first_token_seconds_count 3", "pulsegate_stop_seconds_count 1",
		"pulsegate_connections 1", "pulsegate_turns_open 1")
	c.Close()
	Eventually(t, "the connection is let go", func() bool { return strings.Contains(get(g, Token, "/metrics"), "pulsegate_connections 0") })
}

func TestExportAndImport(t *testing.T) {
	from, to := start(t, M{"users": M{"ann": M{"token": ann}}}), Start(t, M{"users": M{"ann": M{"token": ann}}})
	from.Dial("a").Turn("my colour is teal")
	from.DialAs(ann, "a").Use("schedule", M{"action": "add", "cron": "0 9 1 1 *", "prompt": "water the plants"})
	archive := get(from, Token, "/api/export")
	Check(t, !strings.Contains(get(from, Token, "/api/export?session=a"), "water"), "one session's export holds more")

	expect(to, Token, 400, "POST /api/import", archive[:len(archive)-20])
	contains(t, get(to, Token, "/api/sessions"), `"sessions":[]`)
	watcher := to.Dial("a")
	contains(t, expect(to, Token, 200, "POST /api/import", archive), `{"name":"a"}`, `{"user":"ann","name":"a"}`)
	contains(t, expect(to, Token, 200, "POST /api/import", archive), `"imported":[]`)
	Check(t, get(to, Token, "/api/export") == archive, "the archive does not round-trip")
	contains(t, get(to, ann, "/api/schedules"), "water the plants")
	watcher.Until("turn_end")
	watcher.Turn("which colour?")
	Check(t, to.LastRequest().Contains("teal"), "the imported history is not used")

	from.Dial("a").Turn("something else")
	contains(t, expect(to, Token, 400, "POST /api/import", get(from, Token, "/api/export")), "other content")
}

func TestCORS(t *testing.T) {
	g := start(t, M{"allowed_origins": []string{"https://app.example"}})
	for origin, allowed := range map[string]bool{"https://app.example": true, "https://other.example": false} {
		preflight := request(g, "OPTIONS /api/sessions/a", "", "Origin", origin, "Access-Control-Request-Method", "DELETE", "Access-Control-Request-Headers", "authorization")
		preflight.Header.Del("Authorization")
		res := do(t, request(g, "GET /api/me", "", "Origin", origin))
		Check(t, (res.status == 200) == allowed, "%s: status %d", origin, res.status)
		for _, header := range []http.Header{do(t, preflight).header, res.header} {
			Check(t, (header.Get("Access-Control-Allow-Origin") == origin) == allowed, "%s: %v", origin, header)
		}
	}
}

func TestOriginWithASlashAndTheWildcard(t *testing.T) {
	g := start(t, M{"allowed_origins": []string{"https://app.example/"}})
	status := func(origin string) int { return do(t, request(g, "GET /api/me", "", "Origin", origin)).status }
	Check(t, status("https://app.example") == 200 && status("https://other.example") == 403, "a trailing slash changes an origin")
	g.Config["allowed_origins"] = []string{"*"}
	Check(t, reload(g) && status("https://other.example") == 200, "* does not admit every site")
}

// certify writes a new certificate for gateway.example, and returns the settings of a client that trusts only it.
func certify(t *testing.T, certFile, keyFile string) *tls.Config {
	public, private, err := ed25519.GenerateKey(nil)
	Must(t, err)
	template := &x509.Certificate{DNSNames: []string{"gateway.example"}, NotAfter: time.Now().Add(time.Hour)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	Must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	Must(t, err)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
	Must(t, os.WriteFile(certFile, certPEM, 0o600))
	Must(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certPEM)
	return &tls.Config{RootCAs: roots, ServerName: "gateway.example"}
}

func TestTLSWithARenewedCertificate(t *testing.T) {
	dir := t.TempDir()
	cert, key := filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	trust := certify(t, cert, key)
	g := start(t, M{"tls": M{"cert": cert, "key": key}})
	dial := func(trust *tls.Config) *Client {
		header := http.Header{"Authorization": {"Bearer " + Token}, "Host": {"gateway.example"}, "Origin": {"https://gateway.example"}}
		conn, res, err := (&websocket.Dialer{TLSClientConfig: trust}).Dial("wss://"+g.Addr+"/ws", header)
		Must(t, err)
		t.Cleanup(func() { res.Body.Close(); conn.Close() })
		return &Client{Conn: conn, T: t}
	}
	old := dial(trust)
	trust = certify(t, cert, key)
	Check(t, reload(g), "the new certificate was refused")
	old.Turn("hello")
	Must(t, os.WriteFile(key, nil, 0o600))
	Check(t, !reload(g), "a broken key was taken")
	dial(trust).Turn("hello")
}
