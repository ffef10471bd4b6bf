package search_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pulsegate/pulsegate/internal/search"
	"github.com/pulsegate/pulsegate/session"
)

func BenchmarkMillion(b *testing.B) { benchmarkMillion(b, onSQLite(b)) }

// benchmarkMillion searches a million events of one user: 250,000 turns in 5,000 sessions, each
// with a question of 8 words and an answer of 24. The words' frequencies follow Zipf's law.
func benchmarkMillion(b *testing.B, f *fixture) {
	random := rand.New(rand.NewPCG(1, 2))
	vocabulary := make([]string, 50_000)
	for i := range vocabulary {
		for range 2 + min(i/100, 1) + random.IntN(2) {
			vocabulary[i] += string("bcdfghklmnprstvw"[random.IntN(16)]) + string("aeiou"[random.IntN(5)])
		}
	}
	zipf := rand.NewZipf(random, 1.1, 2, uint64(len(vocabulary)-1))
	text := func(words int) string {
		var text strings.Builder
		for range words {
			text.WriteString(vocabulary[zipf.Uint64()] + " ")
		}
		return text.String()
	}
	var stored time.Duration
	f.restart(func() {
		for i := range 5000 {
			var events []*session.Event
			for range 50 {
				events = append(events, &session.Event{Type: session.TypeMessage, Source: session.SourceUser, Text: text(8)},
					&session.Event{Type: session.TypeTurnStart}, &session.Event{Type: session.TypeAssistant, Text: text(24)}, &session.Event{Type: session.TypeTurnEnd})
			}
			f.add(fmt.Sprint(i), session.KindChat, events...)
		}
		stored = cpuTime()
	})
	f.find(f.Exact, search.Query{Text: "wait for the index"})
	b.Logf("indexing took %v of this process's CPU a turn", (cpuTime()-stored)/250_000)
	if info, err := os.Stat(f.url); err == nil {
		b.Logf("the index has %d MB", info.Size()>>20)
	}

	for name, query := range map[string]func() string{
		"common":   func() string { return vocabulary[random.IntN(10)] },
		"rare":     func() string { return vocabulary[10_000+random.IntN(10_000)] },
		"miss":     func() string { return vocabulary[random.IntN(100)] + vocabulary[random.IntN(100)] },
		"question": func() string { return text(8) },
		"phrase":   func() string { return `"` + text(2) + `"` },
	} {
		for order, by := range map[string]finder{"rank": f.Rank, "exact": f.Exact} {
			b.Run(order+"/"+name, func(b *testing.B) {
				var wall, cpu []time.Duration
				var most uint64
				for b.Loop() {
					var before, after runtime.MemStats
					runtime.ReadMemStats(&before)
					q, start, used := search.Query{Text: query(), Limit: 20}, time.Now(), cpuTime()
					f.find(by, q)
					wall, cpu = append(wall, time.Since(start)), append(cpu, cpuTime()-used)
					runtime.ReadMemStats(&after)
					most = max(most, after.TotalAlloc-before.TotalAlloc)
				}
				b.ReportMetric(medianMillis(wall), "median-ms")
				b.ReportMetric(medianMillis(cpu), "median-cpu-ms")
				b.ReportMetric(float64(most)/1e6, "most-MB-allocated")
			})
		}
	}
}

func medianMillis(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for a wrong argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
