package heartbeat_test

import (
	"fmt"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/pulsegate/pulsegate/heartbeat"
)

// BenchmarkIdleHeartbeats measures the whole process, agent loop and store
// included, while 10,000 heartbeats tick once a second. An op is one second.
func BenchmarkIdleHeartbeats(b *testing.B) {
	w, blocks := newWorld(b), map[string]heartbeat.Config{}
	for i := range 10_000 {
		blocks[fmt.Sprint("agent", i)] = with(func(c *heartbeat.Config) { c.Interval, c.ActEveryNTicks, c.Mission = time.Second, 0, "wait" })
	}
	w.must(w.wake.Update(blocks, nil))
	w.run(w.wake)
	w.eventually("they tick", func() bool { time.Sleep(time.Second); return w.state().Ticks > 1 })
	usage := func() (cpu time.Duration, peak, ticks int64) {
		var u syscall.Rusage
		w.must(syscall.Getrusage(syscall.RUSAGE_SELF, &u))
		for _, s := range w.wake.States(b.Context()) {
			ticks += s.Ticks
		}
		if peak = u.Maxrss; runtime.GOOS != "darwin" {
			peak <<= 10
		}
		return time.Duration(u.Utime.Nano() + u.Stime.Nano()), peak, ticks
	}
	cpuBefore, _, ticksBefore := usage()
	for b.Loop() {
		time.Sleep(time.Second)
	}
	cpu, peak, ticks := usage()
	b.ReportMetric(100*(cpu-cpuBefore).Seconds()/b.Elapsed().Seconds(), "%core")
	b.ReportMetric(float64(peak)/1e6, "peak-MB")
	b.ReportMetric(float64(ticks-ticksBefore)/b.Elapsed().Seconds(), "ticks/s")
}
