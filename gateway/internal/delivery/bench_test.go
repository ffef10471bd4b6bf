package delivery_test

import (
	"fmt"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/internal/chattest"
	"github.com/pulsegate/pulsegate/session"
)

// BenchmarkTurnsOutsideChatApps shows what a bot's reading of the journal adds to the turns that are none of its business.
func BenchmarkTurnsOutsideChatApps(b *testing.B) {
	for bots, channels := range [][]channel.Channel{nil, {&app{}}} {
		b.Run(fmt.Sprint("bots=", bots), func(b *testing.B) {
			g := chattest.Start(b, b.TempDir(), channels...)
			var turns atomic.Int64
			b.SetParallelism(8)
			before := cpuNanos(b)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					key := session.Key{Name: fmt.Sprint("web", turns.Add(1))}
					if _, err := g.Loop.Ask(b.Context(), agentloop.Input{Key: key, Text: "say hi"}, nil); err != nil {
						b.Error(err)
					}
				}
			})
			b.ReportMetric(float64(cpuNanos(b)-before)/float64(b.N), "cpu-ns/op")
		})
	}
}

func cpuNanos(b *testing.B) int64 {
	var usage syscall.Rusage
	chattest.Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}
