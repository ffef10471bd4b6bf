package shell_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pulsegate/pulsegate/internal/nettest"
	"github.com/pulsegate/pulsegate/tools"
	"github.com/pulsegate/pulsegate/tools/shell"
)

// internet is a site that has every name, and notes its requests and the questions about it.
type internet struct {
	*nettest.Resolver
	config shell.Config

	mu              sync.Mutex
	requests, asked []string
}

func newInternet(t testing.TB, handler http.HandlerFunc) *internet {
	needNetwork(t)
	n := &internet{Resolver: nettest.Resolve(t)}
	noting := func(w http.ResponseWriter, r *http.Request) {
		n.note(&n.requests, r.Method+" "+r.Host+r.RequestURI)
		handler(w, r)
	}
	nettest.Serve(t, nettest.Address+":80", noting)
	certificate := nettest.ServeTLS(t, noting, "a.example", "b.example", "pypi.org")
	n.config = shell.Config{AllowNetworks: []string{nettest.Network}, Env: map[string]string{"SSL_CERT_FILE": certificate}}
	return n
}

func (n *internet) note(list *[]string, entry string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	*list = append(*list, entry)
}

// expect checks a list, and empties it.
func (n *internet) expect(t *testing.T, list *[]string, want ...string) {
	t.Helper()
	n.mu.Lock()
	defer n.mu.Unlock()
	if !slices.Equal(*list, want) {
		t.Errorf("got %q, want %q", *list, want)
	}
	*list = nil
}

// user answers every question with verdict.
func (n *internet) user(t testing.TB, opts shell.Options, verdict error) *user {
	opts.Dir = t.TempDir()
	u := newUser(t, shell.New(n.config, opts))
	u.await = func(_ context.Context, q tools.Question) (tools.Answer, error) {
		n.note(&n.asked, q.Host)
		return tools.Answer{}, verdict
	}
	return u
}

var ways = []string{"curl -fsS https://", "curl -fsS http://", "curl -fsS --noproxy '*' https://", "curl -fsS --noproxy '*' http://"}

func TestSandboxAsksBeforeItLooksUpAHost(t *testing.T) {
	n := newInternet(t, says("page"))
	for _, way := range ways {
		if got, err := n.user(t, shell.Options{}, tools.ErrDenied).exec(way + "a.example"); err == nil || !strings.Contains(got, "a.example needs the user's approval") {
			t.Errorf("%s: got %q, %v", way, got, err)
		}
		n.expect(t, &n.asked, "a.example")
	}
	if n.expect(t, &n.requests); n.Saw("a.example") {
		t.Error("a host that was denied has been looked up")
	}
	u := n.user(t, shell.Options{AllowHosts: []string{"b.example"}}, nil)
	for range 2 { // "once" is for one command
		u.succeeds(strings.Join(ways, "a.example & ")+"a.example; wait; "+strings.Join(ways, "b.example; ")+"b.example", strings.Repeat("page", 8))
		n.expect(t, &n.asked, "a.example")
	}
}

func TestSandboxLetsNoAllowedHostStandForAnother(t *testing.T) {
	n := newInternet(t, says("page"))
	nettest.Serve(t, "127.0.0.3:80", untouchable(t))
	u := n.user(t, shell.Options{AllowHosts: []string{"a.example", "private.example"}}, tools.ErrDenied)
	u.denied("curl -fsS --connect-to b.example:443:a.example:443 https://b.example")
	u.denied("curl -fsS http://private.example")
	u.succeeds("curl -fsS -H 'Host: b.example' http://a.example; curl -fsSp -H 'Host: b.example' http://a.example", "pagepage")
	n.expect(t, &n.requests, "GET a.example/", "GET a.example/")
}

func TestSandboxTakesOnlyDownloadsFromRegistries(t *testing.T) {
	n := newInternet(t, says("package"))
	nettest.Serve(t, "127.0.0.1:3141", says("mirrored"))
	n.config.Env["PIP_INDEX_URL"] = "http://localhost:3141/simple"
	u := n.user(t, shell.Options{}, tools.ErrDenied)
	u.succeeds("curl -fsS https://pypi.org/simple/a/ $PIP_INDEX_URL", "packagemirrored")
	n.expect(t, &n.asked)
	u.denied("curl -fsS -X PUT -d notes https://pypi.org/a")
	u.denied("curl -fsS -X GET -d notes https://pypi.org/a")
	n.expect(t, &n.asked, "pypi.org", "pypi.org")
	n.expect(t, &n.requests, "GET pypi.org/simple/a/")
}

func TestSandboxPassesLargeDownloadsWhole(t *testing.T) {
	const size = 3<<20 + 7
	n := newInternet(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(size))
		_, _ = w.Write(make([]byte, size))
	})
	n.user(t, shell.Options{}, nil).succeeds("curl -fsS https://pypi.org/a https://pypi.org/b | wc -c", fmt.Sprint(2*size))
}

func TestSandboxGoesThroughTheOperatorsProxy(t *testing.T) {
	n := newInternet(t, says("page"))
	var proxied []string
	proxy := nettest.Serve(t, "127.0.0.1:3128", func(w http.ResponseWriter, r *http.Request) {
		n.note(&proxied, r.Method+" "+r.Host+" "+r.Header.Get("Proxy-Authorization"))
		if r.Method != http.MethodConnect {
			fmt.Fprint(w, "page")
			return
		}
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		server, err := net.Dial("tcp", r.Host)
		if err != nil {
			t.Error(err)
			return
		}
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(server, client); server.Close() }()
		_, _ = io.Copy(client, server)
	})
	n.config.Env["HTTP_PROXY"], n.config.Env["HTTPS_PROXY"] = "http://a:b@127.0.0.1:3128", "http://a:b@127.0.0.1:3128"
	u := n.user(t, shell.Options{AllowHosts: []string{"a.example"}}, tools.ErrDenied)
	u.succeeds("curl -fsS https://a.example http://a.example https://pypi.org; curl -fsS -x "+proxy.URL+" http://a.example", strings.Repeat("page", 4))
	u.denied("curl -fsS -x " + proxy.URL + " http://b.example")
	n.expect(t, &proxied, "CONNECT a.example:443 Basic YTpi", "GET a.example Basic YTpi", "CONNECT pypi.org:443 Basic YTpi", "GET a.example Basic YTpi")
}

func TestThinkingDoesNotCountAgainstTheTimeout(t *testing.T) {
	n := newInternet(t, says("page"))
	n.config.Timeout = 2 * time.Second
	u := n.user(t, shell.Options{}, nil)
	u.await = func(ctx context.Context, _ tools.Question) (tools.Answer, error) {
		select {
		case <-time.After(n.config.Timeout):
			return tools.Answer{}, nil
		case <-ctx.Done():
			return tools.Answer{}, ctx.Err()
		}
	}
	u.succeeds("curl -fsS http://a.example", "page")
	if got, _ := u.exec("curl -fsS -m 0.3 http://a.example"); !strings.Contains(got, "ended before they answered") {
		t.Errorf("a command that gave up got %q", got)
	}
}

func TestCheckReachesWhatItsScriptNames(t *testing.T) {
	n := newInternet(t, says("page"))
	nettest.Serve(t, "127.0.0.1:8080", says("local"))
	s, workspace := newShell(t, n.config), t.TempDir()
	writeFile(t, workspace+"/b.example", "curl -fsS http://b.example")
	for script, want := range map[string]string{
		"curl -fsS https://a.example/feed?a=1": "page", "curl -fsS a.example/feed": "page", "curl -fsS localhost:8080": "local",
		"sh b.example": "", "curl -fsS localhost:$((8080))": "local", ": http://localhost:81; curl -fsS local''host:8080": "",
	} {
		if got, ok, err := s.Check(t.Context(), workspace, script); ok != (want != "") || ok && got != want || !ok && err == nil {
			t.Errorf("%s: got %q, %v, %v", script, got, ok, err)
		}
	}
}

// BenchmarkDownload gets 1 GB with curl: outside the sandbox, and on each way through it.
func BenchmarkDownload(b *testing.B) {
	const size = 1 << 30
	block := make([]byte, 1<<20)
	n := newInternet(b, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(size))
		for range size / len(block) {
			_, _ = w.Write(block)
		}
	})
	confined := n.user(b, shell.Options{AllowHosts: []string{"a.example"}}, nil)
	n.config.Mode, n.config.Env["CURL_CA_BUNDLE"] = shell.ModeAllow, n.config.Env["SSL_CERT_FILE"]
	free := n.user(b, shell.Options{}, nil)
	for _, c := range []struct {
		name, url string
	}{{"allowed host", "https://a.example"}, {"registry", "https://pypi.org"}, {"plain HTTP", "http://a.example"}} {
		b.Run(c.name, func(b *testing.B) {
			var direct, through time.Duration
			download := func(u *user, options string, total *time.Duration) {
				began := time.Now()
				u.succeeds("curl -fsS -o /dev/null -w %{size_download} "+options+c.url, fmt.Sprint(size))
				*total += time.Since(began)
			}
			for b.Loop() {
				download(free, "--connect-to ::"+nettest.Address+": ", &direct)
				download(confined, "", &through)
			}
			b.ReportMetric(direct.Seconds()/float64(b.N), "direct-s/GB")
			b.ReportMetric(through.Seconds()/direct.Seconds(), "times-direct")
		})
	}
}
