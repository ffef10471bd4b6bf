//go:build linux

package soak_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
)

// fillDisk has the gateway's writes fail, by a limit on the size of its files.
func fillDisk(g *gt.Gateway) (makeRoom func()) {
	var roomy unix.Rlimit
	gt.Must(g.T, unix.Prlimit(g.Pid(), unix.RLIMIT_FSIZE, nil, &roomy))
	gt.Must(g.T, unix.Prlimit(g.Pid(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1, Max: roomy.Max}, nil))
	return func() { gt.Must(g.T, unix.Prlimit(g.Pid(), unix.RLIMIT_FSIZE, &roomy, nil)) }
}

func TestAFullDisk(t *testing.T) {
	g, d := newWorld(t).start(), newDice(0)
	l := startLoad(plan{jobs: talk(), sessions: 8, stops: 0.1, faults: true}, g)
	for range size(2, 100) {
		l.serve(16)
		c, sleeper := g.Dial("command"), gt.NewSleeper(t)
		c.Say(gt.Calls(gt.Exec(sleeper.String())))
		sleeper.Await(1)

		makeRoom := fillDisk(g)
		c.Say("This finds no room.")
		refusal := c.Until("error").Last()
		gt.Check(t, refusal.Code == "unavailable" && strings.Contains(refusal.Message, "the disk is full"), "the refusal: %s", refusal)
		c.Say("/stop")
		sleeper.Await(0)
		gt.Check(t, len(g.Events("command")) > 0, "the log cannot be read")
		l.endure(d.upTo(300 * time.Millisecond))

		makeRoom()
		gt.Check(t, c.Until("turn_end").Outcome() == "stopped", "the stop was forgotten: %s", c.Seen)
		c.Close()
	}
	l.serve(16)
	l.verify(g)
}

const page = 4096 // bytes, in the database

func garbage() []byte { return bytes.Repeat([]byte{0xA5}, page) }

func databaseOf(g *gt.Gateway) string {
	return filepath.Join(g.Config["data_dir"].(string), "pulsegate.db")
}

func TestADamagedDatabase(t *testing.T) {
	g, d := newWorld(t).start(), newDice(0)
	l := startLoad(plan{jobs: talk(), sessions: 4}, g)
	l.serve(24)
	l.verify(g)
	shutDown(g)
	path := databaseOf(g)
	whole, err := os.ReadFile(path)
	gt.Must(t, err)

	for i := range size(3, 300) {
		damaged := bytes.Clone(whole)
		switch at := page * d.IntN(len(whole)/page); i % 3 {
		case 0:
			copy(damaged, "not a database at all")
		case 1:
			damaged = damaged[:max(at, page)]
		case 2: // the first pages are the tables' roots, and so never free
			copy(damaged[page*(1+d.IntN(6)):], garbage())
		}
		gt.Must(t, os.WriteFile(path, damaged, 0o600))
		var output bytes.Buffer
		serve := g.Command("serve", "--config", g.ConfigPath)
		serve.Stderr = &output
		gt.Must(t, serve.Start())
		watchdog := time.AfterFunc(gt.Patience, func() { _ = serve.Process.Kill() })
		_ = serve.Wait()
		watchdog.Stop()
		gt.Check(t, serve.ProcessState.ExitCode() > 0 && strings.Contains(output.String(), path) && strings.Contains(output.String(), "damaged"),
			"damage %d: %v, with %q", i, serve.ProcessState, &output)
		after, _ := os.ReadFile(path)
		gt.Check(t, bytes.Equal(after, damaged), "damage %d: the file was changed", i)
	}
	gt.Must(t, os.WriteFile(path, whole, 0o600))
	g.Run()
	l.verify(g)
}

// A database over 1 MiB is not checked at the start.
func TestDamageInALargeDatabase(t *testing.T) {
	g, d := newWorld(t).start(), newDice(0)
	post(g, "padding", "", strings.Repeat("x", 1<<20))
	settle(g, "padding")
	c := g.Dial("old")
	for i := range 7 { // each fills most of a page, and all fit the context
		c.Turn(strings.Repeat(fmt.Sprintf("part-%d ", i), 350))
	}
	c.Close()
	old := g.Events("old")
	shutDown(g)

	path := databaseOf(g)
	whole, err := os.ReadFile(path)
	gt.Must(t, err)
	part := fmt.Sprintf(`"text":"part-%d `, 2+d.IntN(3)) // not at an end, where other sessions share the page
	at := bytes.Index(whole, []byte(part)) / page * page
	gt.Check(t, len(whole) > 1<<20 && at > 0, "the file has %d bytes, and %s at %d", len(whole), part, at)
	overwrite := func(with []byte) (was []byte) {
		data, err := os.ReadFile(path)
		gt.Must(t, err)
		gt.Must(t, os.WriteFile(path, slices.Concat(data[:at], with, data[at+page:]), 0o600))
		return data[at : at+page]
	}
	sound := overwrite(garbage())

	g.Run()
	l := startLoad(plan{jobs: talk(), sessions: 4, stops: 0.2}, g)
	for range size(2, 100) {
		status, reply := g.HTTP("POST", "/api/sessions/old/messages", M{"text": "Are you there?"})
		gt.Check(t, status == http.StatusServiceUnavailable && strings.Contains(reply, "damaged"), "the damaged session gives %d %s", status, reply)
		l.serve(12)
	}
	l.halt()
	shutDown(g)

	gt.Check(t, bytes.Equal(overwrite(sound), garbage()), "the damaged page was changed")
	g.Run()
	gt.Check(t, slices.EqualFunc(g.Events("old"), old, func(a, b gt.Frame) bool { return a.Raw == b.Raw }), "the mended log differs")
	l.errors = true // the padding is too large for the model
	l.verify(g)
}

// An outage is one way for the provider to be down.
type outage struct {
	reason string // that a turn must give
	model  M
	begin  func(*world) (end func())
}

func TestAProviderThatIsDown(t *testing.T) {
	t.Parallel() // it mostly waits
	raise := func(flag *atomic.Bool) func() {
		flag.Store(true)
		return func() { flag.Store(false) }
	}
	var all sync.WaitGroup // rather than t.Parallel, which runs only as many as there are cores
	for name, o := range map[string]outage{
		"overloaded": {"closed for repairs", nil, func(w *world) func() { return raise(&w.down) }},
		"silent":     {"stalled", M{"idle_timeout": "500ms"}, func(w *world) func() { return raise(&w.silent) }},
		"refusing": {"connection refused", nil, func(w *world) func() {
			w.close()
			return func() { w.listen(w.server.Listener.Addr().String()) }
		}},
	} {
		all.Go(func() { t.Run(name, o.test) })
	}
	all.Wait()
}

func (o outage) test(t *testing.T) {
	w := newWorld(t)
	g := w.prepare()
	maps.Copy(g.Config["model"].(M), o.model)
	g.Run()
	l := startLoad(plan{jobs: talk(), sessions: 8, stops: 0.2, errors: true}, g)
	l.serve(16)
	c := g.Dial("witness")
	c.Turn("Hello.")

	end := o.begin(w)
	began, requests, heap := time.Now(), w.model.Total.Load(), metric(g, "go_memstats_heap_alloc_bytes")
	for lasts := size(time.Second, 5*time.Minute); time.Since(began) < lasts; {
		c.Say("Is anyone there?")
		last := c.Until("turn_end").Last()
		gt.Check(t, last.Status == "error" && strings.Contains(last.Raw, o.reason), "the turn ended with %s", last)
	}
	rate := float64(w.model.Total.Load()-requests) / time.Since(began).Seconds()
	gt.Check(t, rate < 50, "the provider got %.0f requests a second", rate)
	gt.Check(t, metric(g, "go_memstats_heap_alloc_bytes") < heap+32e6, "the heap has grown by more than 32 MB")

	end()
	c.Turn("And now?")
	l.serve(16)
	l.verify(g)
	w.awaitNoRequests()
}

func TestClientsThatNeverFinishTheHandshake(t *testing.T) {
	t.Parallel() // it mostly waits
	w := newWorld(t)
	g := w.start()
	c := g.Dial("main")
	c.Turn("Hello.")
	level := w.level(g)
	var stuck []net.Conn
	for i := range size(50, 500) {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", g.Addr)
		gt.Must(t, err)
		defer conn.Close()
		if stuck = append(stuck, conn); i%2 == 0 {
			fmt.Fprint(conn, "GET /ws HTTP/1.1\r\nHost: gateway\r\nUpgrade: webs")
		}
	}
	c.Turn("Others are still served.")
	for _, conn := range stuck {
		_ = conn.SetReadDeadline(time.Now().Add(gt.Patience))
		_, err := io.Copy(io.Discard, conn)
		gt.Check(t, !os.IsTimeout(err), "a half-open connection is kept")
	}
	w.returnTo(level, g)
}

func TestClientsThatNeverRead(t *testing.T) {
	t.Parallel() // when long, it waits for the gateway's patience to end
	w := newWorld(t)
	g := w.start()
	c := g.Dial("main")
	c.Turn("Hello.")
	level := w.level(g)
	var deaf []io.Closer
	for range size(10, 100) {
		conn, err := dial(context.Background(), g.Addr, "session=main")
		gt.Must(t, err)
		defer conn.Close()
		deaf = append(deaf, conn)
	}
	// The messages are too large for the model, which spares it the work.
	text := strings.Repeat("x", 1<<20)
	for range size(6, 400) {
		c.Say(text)
		c.Until("turn_end")
		c.Seen = nil
		heap := metric(g, "go_memstats_heap_alloc_bytes")
		gt.Check(t, heap < 300e6, "the heap holds %.0f MB", heap/1e6)
	}
	c.Turn("A reader is still served.")
	if *soak == 0 {
		for _, conn := range deaf {
			conn.Close()
		}
	}
	for deadline := time.Now().Add(3 * gt.Patience); metric(g, "pulsegate_connections") > 1; c.Command("/status") {
		gt.Check(t, time.Now().Before(deadline), "clients that never read are kept")
		time.Sleep(100 * time.Millisecond)
	}
	w.returnTo(level, g)
	status, _ := g.HTTP("GET", "/ready", nil)
	gt.Check(t, status == http.StatusOK, "not ready: %d", status)
}
