package shell_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/pulsegate/pulsegate/internal/nettest"
	"github.com/pulsegate/pulsegate/tools/shell"
)

func needNetwork(t testing.TB) {
	nettest.Need(t)
	needSandbox(t)
	needProgram(t, "curl")
}

func untouchable(t *testing.T) http.HandlerFunc {
	return func(_ http.ResponseWriter, r *http.Request) { t.Errorf("got a request for %s%s", r.Host, r.URL) }
}

func says(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

// background runs a command until the test ends, or stop is called.
func (u *user) background(command string) (stop func()) {
	if _, err := u.call("background_run", args{"command": command}); err != nil {
		u.Fatal(err)
	}
	ctx, cancel := context.WithCancel(u.ctx)
	task := u.tasks[len(u.tasks)-1]
	var running sync.WaitGroup
	running.Go(func() {
		if output, err := task.Run(ctx); ctx.Err() == nil {
			u.Errorf("%s ended with %q, %v", command, output, err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	u.Cleanup(stop)
	eventually(u, func() bool { return strings.Contains(task.Recent(), "ready") })
	return stop
}

func server(t *testing.T, host string, port int, text string) string {
	return python(t, fmt.Sprintf(`import socket
s = socket.create_server((%q, %d), family=socket.AF_INET6 if ":" in %[1]q else socket.AF_INET, dualstack_ipv6=%[1]q == "::"); print("ready", flush=True)
while True:
    c = s.accept()[0]; c.recv(999); c.send(b"HTTP/1.0 200 OK\r\n\r\n%[3]s"); c.close()`, host, port, text))
}

func TestSandboxReachesNoLocalService(t *testing.T) {
	needNetwork(t)
	u := confined(t, shell.Config{Readable: []string{t.TempDir()}})
	site := nettest.Serve(t, ":8080", untouchable(t))
	for _, options := range []string{"127.0.0.1:8080", "localhost:8080", "0.0.0.0:8080 --noproxy '*'", "[::ffff:127.0.0.1]:8080 --noproxy '*'", "127.0.0.1:8080 --noproxy ''", "-p localhost:8080 --noproxy ''"} {
		if got, err := u.exec("curl -fsSg " + options); err == nil || !strings.Contains(got, "allow_networks") {
			t.Errorf("%s: got %q, %v", options, got, err)
		}
	}
	u.failsAll(attempts(t, "", `socket.socket().sendto(b"GET / HTTP/1.0\\r\\n\\r\\n", socket.MSG_FASTOPEN, ("127.0.0.1", 8080))`))
	site.Close()
	if got, _ := u.exec("curl -s 127.0.0.1:8080"); strings.Contains(got, "allow_networks") {
		t.Errorf("a port that nobody has is blamed on the sandbox: %q", got)
	}

	nettest.Serve(t, "127.0.0.1:8080", says("allowed"))
	confined(t, shell.Config{AllowNetworks: []string{"127.0.0.1/32"}}).succeeds("curl -sS localhost:8080; curl -sS --noproxy '' 127.0.0.1:8080", "allowedallowed")
}

func TestSandboxReachesOnlyItsOwnUnixSockets(t *testing.T) {
	nettest.Need(t)
	dir := t.TempDir()
	u := confined(t, shell.Config{Readable: []string{dir}})
	for _, address := range [][2]string{{"unix", dir + "/stream"}, {"unix", "@abstract"}} {
		listener, err := net.Listen(address[0], address[1])
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
	}
	datagrams, err := net.ListenPacket("unixgram", dir+"/datagrams")
	if err != nil {
		t.Fatal(err)
	}
	defer datagrams.Close()
	unix := "unix = lambda kind=socket.SOCK_STREAM: socket.socket(socket.AF_UNIX, kind)\n"
	u.failsAll(attempts(t, unix+fmt.Sprintf("dir = %q; os.symlink(dir + '/stream', 'link')", dir),
		`unix().connect(dir + "/stream")`, `unix().connect("link")`, `unix().connect(chr(0) + "abstract")`,
		`unix(socket.SOCK_DGRAM).sendto(b"a", dir + "/datagrams")`, `s = unix(); s.bind(chr(0) + "own"); s.listen()`))
	u.worksAll(attempts(t, unix+`s = unix(); s.bind("own"); s.listen(); s.listen(5)`, `unix().connect("own")`, `unix().connect(os.path.abspath("own"))`), 2)
}

func TestSandboxReachesTheServersOfItsWorkspace(t *testing.T) {
	needNetwork(t)
	s := newShell(t, shell.Config{})
	owner, neighbour := newUser(t, s), newUser(t, s)
	stop := owner.background(server(t, "0.0.0.0", 3000, "mine"))
	owner.succeeds("curl -sS localhost:3000; curl -sS --noproxy '' 127.0.0.1:3000", "minemine")
	neighbour.denied("curl -sS localhost:3000")
	response, err := http.Get("http://127.0.0.1:3000") // as the owner's browser does
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	http.DefaultClient.CloseIdleConnections()

	stop()
	nettest.Serve(t, "127.0.0.1:3000", untouchable(t))
	owner.denied("curl -sS localhost:3000")
}

func TestSandboxGivesGuestsPortsOfTheirOwn(t *testing.T) {
	needNetwork(t)
	s := newShell(t, shell.Config{}).Guest()
	guests := map[string]*user{"127.0.0.1": newUser(t, s), "::": newUser(t, s)}
	for host, guest := range guests {
		guest.background(server(t, host, 3000, "at "+host))
	}
	for host, guest := range guests {
		guest.succeeds("curl -sS localhost:3000", "at "+host)
	}
	if conn, err := net.Dial("tcp", "127.0.0.1:3000"); err == nil {
		conn.Close()
		t.Error("a guest's server stands where others would look for a local service")
	}
}

func TestSandboxKeepsServersOnLoopback(t *testing.T) {
	nettest.Need(t)
	confined(t, shell.Config{OpenPorts: []int{4001}}).succeeds(python(t, `import socket
def device(port):
    s = socket.socket()
    if port: s.bind(("", port))
    s.listen()
    return s.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16).rstrip(b"\0").decode()
print([device(port) for port in (4000, 0, 4001)])`), "['lo', 'lo', '']")
}

func TestSandboxSocketsBehaveAsUsual(t *testing.T) {
	nettest.Need(t)
	confined(t, shell.Config{}).succeeds(python(t, `import errno, select, socket, threading
probe = socket.socket(); probe.bind(("127.0.0.1", 0)); address = probe.getsockname(); probe.close()
s = socket.socket(); s.bind(address); s.listen(0)
early = socket.socket(); early.setblocking(False); early.setsockopt(socket.SOL_TCP, socket.TCP_NODELAY, 1)
events = select.epoll(); events.register(early, select.EPOLLOUT)
assert early.connect_ex(address) in (0, errno.EINPROGRESS) and events.poll(30) and early.getsockopt(socket.SOL_TCP, socket.TCP_NODELAY)
early.close(); assert s.accept()[0].recv(1) == b""
for _ in range(1500): socket.socket().close()
full = socket.socket(socket.AF_UNIX); full.bind("s"); full.listen(0); socket.socket(socket.AF_UNIX).connect("s")
waiting = threading.Thread(target=socket.socket(socket.AF_UNIX).connect, args=["s"]); waiting.start()
full.accept(); full.accept(); waiting.join(); print("fine")`), "fine")
}

func TestSandboxTakesNoLocalServicesPlace(t *testing.T) {
	nettest.Need(t)
	if listener, err := net.Listen("tcp", "[::1]:0"); err != nil || listener.Close() != nil {
		t.Skip("there is no IPv6")
	}
	nettest.Serve(t, "127.0.0.1:8080", untouchable(t))
	nettest.Serve(t, "[::1]:8081", untouchable(t))
	u := confined(t, shell.Config{})
	const serve = `serve = lambda host, port: socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)`
	u.failsAll(attempts(t, serve, `serve("::1", 8080)`, `serve("::", 8080)`, `serve("127.0.0.1", 8081)`, `serve("0.0.0.0", 8081)`))
	u.worksAll(attempts(t, serve, `a = serve("::1", 8082)`, `b = serve("127.0.0.1", 8082)`), 2)
}

func TestSandboxJudgesEachAttemptToConnect(t *testing.T) {
	nettest.Need(t)
	u := confined(t, shell.Config{})
	u.background(python(t, `import os, socket, time
full = socket.create_server(("127.0.0.1", 3000), backlog=0); first = socket.create_connection(("127.0.0.1", 3000))
s = socket.socket(); s.setblocking(False); s.connect_ex(("127.0.0.1", 3000))
s.shutdown(socket.SHUT_RDWR); full.close(); print("ready", flush=True)
while not os.path.exists("go"): time.sleep(0.01)
s.setblocking(True); print("connected" if s.connect_ex(("127.0.0.1", 3000)) == 0 else "refused", flush=True); time.sleep(600)`))
	nettest.Serve(t, "127.0.0.1:3000", untouchable(t))
	writeFile(t, u.workspace+"/go", "")
	eventually(t, func() bool { return strings.Contains(u.tasks[0].Recent(), "ed\n") })
	if got := u.tasks[0].Recent(); !strings.Contains(got, "refused") {
		t.Errorf("a socket that once led to the command's own server: %q", got)
	}
}

func TestSandboxLimitsSocketsOverAllCommands(t *testing.T) {
	nettest.Need(t)
	u := confined(t, shell.Config{})
	const hold = "import socket, time\nheld = [socket.socket() for _ in range(600)]; print('ready', flush=True)\n"
	stop := u.background(python(t, hold+"time.sleep(600)"))
	u.denied(python(t, hold))
	confined(t, shell.Config{}).succeeds(python(t, hold), "ready")
	stop()
	u.succeeds(python(t, hold), "ready")
}
