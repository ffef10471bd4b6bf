//go:build linux

package soak_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
)

// visit is what leaves nothing behind: a stateless request, and a session with a sub-agent that is then deleted.
func visit(g *gt.Gateway, n int) {
	g.T.Helper()
	text, key := strings.Repeat("lorem ipsum ", 200), fmt.Sprint("visit-", n)
	control(g, "POST", "/v1/chat/completions", M{"model": "default", "stream": n%2 == 0, "messages": []M{{"role": "user", "content": text}}})
	watcher, err := dial(g.T.Context(), g.Addr, "session="+key)
	gt.Must(g.T, err)
	defer watcher.Close()
	c := &gt.Client{Conn: watcher, T: g.T}
	c.Say(gt.Calls(gt.Call("spawn_agent", M{"task": text})))
	c.Until("task_end")
	control(g, "DELETE", "/api/sessions/"+key, nil)
}

// No new session stays, since it would have its place in the cache of states, which is bounded but large.
func TestMemoryStaysFlat(t *testing.T) {
	lasts, samples := size(2*time.Second, 20*time.Minute), size(12, 1200)
	g := newWorld(t).start(M{
		"agents":    M{"default": M{"heartbeat": M{"interval": "100ms", "check": "true", "mission": "@say[HEARTBEAT_OK]"}}},
		"schedules": M{"tick": M{"every": "1s", "prompt": "@say[Tick.]", "notify": "reports"}},
	})
	l := startLoad(plan{jobs: work(), sessions: 16, stops: 0.2}, g)
	var heap, resident []float64
	visits := 0
	for range samples {
		for next := time.Now().Add(lasts / time.Duration(samples)); time.Now().Before(next); visits++ {
			visit(g, visits)
			l.endure(0)
		}
		control(g, "DELETE", "/api/sessions/reports", nil) // with no turn, it would never compact
		// The collector's goal is twice what it last found in use.
		heap = append(heap, metric(g, "go_memstats_next_gc_bytes")/2e6)
		resident = append(resident, metric(g, "process_resident_memory_bytes")/1e6)
	}
	for _, source := range []string{"heartbeat", "schedule"} {
		gt.Eventually(t, "a "+source+" has acted", func() bool { return metric(g, `pulsegate_messages_total{source="`+source+`"}`) > 0 })
	}
	control(g, "POST", "/api/heartbeats/default/pause", nil)
	control(g, "DELETE", "/api/sessions/heartbeat:default", nil) // it is trimmed, and the audit needs whole logs
	l.verify(g)

	flat := func(name string, mb []float64, allowed float64) {
		early, late := median(mb[samples/4:samples/2]), median(mb[samples*3/4:])
		t.Logf("%s: %.1f MB in the second quarter of %v, and %.1f MB in the last, with %d visits", name, early, lasts, late, visits)
		gt.Check(t, late < early+allowed, "%s grows: %.1f", name, mb)
	}
	if lasts < 2*time.Minute { // the process is still warming up, and the samples are few
		flat("heap", heap, 4)
		return
	}
	flat("heap", heap, 1)
	flat("resident memory", resident, 4)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
