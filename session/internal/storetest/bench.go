package storetest

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pulsegate/pulsegate/session"
)

// Benchmark measures plain turns of two appends each, and reads of a large store.
// cpu-ns/op is the time of this process, the kernel's share included.
func Benchmark(b *testing.B, fresh func(testing.TB) Database) {
	for _, c := range []struct {
		sessions int
		pause    time.Duration // before each append, on average
	}{{1, 0}, {64, 0}, {1000, 0}, {64, time.Second * 64 / 2400}, {1000, time.Second * 1000 / 2400}} {
		b.Run(fmt.Sprintf("Append/sessions=%d/paced=%t", c.sessions, c.pause > 0), func(b *testing.B) {
			benchmarkAppend(b, newFixture(b, fresh(b)), c.sessions, c.pause)
		})
	}
	b.Run("Append/sessions=64/followers=10000", func(b *testing.B) {
		f := newFixture(b, fresh(b))
		f.follow(10_000)
		benchmarkAppend(b, f, 64, 0)
	})
	b.Run("AppendBesideUpload", func(b *testing.B) { benchmarkUpload(b, newFixture(b, fresh(b))) })
	b.Run("MillionEvents", func(b *testing.B) { benchmarkReads(b, newFixture(b, fresh(b))) })
}

func benchmarkAppend(b *testing.B, f *fixture, sessions int, pause time.Duration) {
	var done atomic.Int64
	var writers errgroup.Group
	b.ReportAllocs()
	b.ResetTimer()
	start := cpuTime(f)
	for i := range sessions {
		writers.Go(func() error {
			for head := (session.Head{Key: named(fmt.Sprint("session-", i))}); done.Add(1) <= int64(b.N); {
				if pause > 0 {
					time.Sleep(rand.N(2 * pause))
				}
				batch := halfTurn(f.store, head)
				if err := f.append(batch); err != nil {
					return err
				}
				head = batch.Head
			}
			return nil
		})
	}
	f.ok(writers.Wait())
	b.StopTimer()
	b.ReportMetric(float64(cpuTime(f)-start)/float64(b.N), "cpu-ns/op")
}

// follow starts one follower of all events, and one for each of n users who write nothing.
func (f *fixture) follow(n int) {
	ctx, cancel := context.WithCancel(f.Context())
	var started, followers sync.WaitGroup
	f.Cleanup(func() { cancel(); followers.Wait() })
	for i := range n + 1 {
		filter := session.Filter{Events: true, Records: true, Prefix: "started"}
		if i > 0 {
			filter.User = new(fmt.Sprint(i))
		}
		started.Add(1)
		followers.Go(func() {
			for c, err := range f.store.Follow(ctx, "", filter) {
				if err == nil && c.Record != "" {
					started.Done()
				}
			}
		})
	}
	f.ok(f.put("started", []byte{}, 0))
	started.Wait()
}

// benchmarkUpload stores 100 MB, and reports how long another session's appends take meanwhile.
func benchmarkUpload(b *testing.B, f *fixture) {
	var waits []time.Duration
	for i := byte(0); b.Loop(); i++ {
		done := make(chan error, 1)
		go func() {
			_, err := f.store.PutFile(f.Context(), "ann", "", "", io.LimitReader(rand.NewChaCha8([32]byte{i}), 100e6))
			done <- err
		}()
		for head := f.head(named("main")); len(done) == 0; {
			batch, start := halfTurn(f.store, head), time.Now()
			f.ok(f.append(batch))
			head, waits = batch.Head, append(waits, time.Since(start))
		}
		f.ok(<-done)
	}
	slices.Sort(waits)
	b.ReportMetric(waits[len(waits)/2].Seconds()*1e3, "append-p50-ms")
	b.ReportMetric(waits[len(waits)*99/100].Seconds()*1e3, "append-p99-ms")
}

// halfTurn returns the batch that starts a turn, or ends the running one.
func halfTurn(s session.Store, head session.Head) *session.Batch {
	head.Agent, head.Title, head.Running = "default", "What is the weather like today?", !head.Running
	if !head.Running {
		return Next(s, head, time.Now(),
			&session.Event{Type: session.TypeAssistant, Text: strings.Repeat("word ", 50)},
			&session.Event{Type: session.TypeTurnEnd, Status: session.StatusDone, Usage: &session.Usage{Input: 1000, Output: 50}})
	}
	b := Next(s, head, time.Now(), message(fmt.Sprintf("%x", rand.Uint64()), strings.Repeat("word ", 20)),
		&session.Event{Type: session.TypeTurnStart, Messages: []int64{head.Seq + 1}})
	b.Holders = []session.Node{b.Writer}
	return b
}

func cpuTime(f *fixture) int64 {
	var usage syscall.Rusage
	f.ok(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}

// benchmarkReads reads from 100,000 sessions of 10 events each, all of them due in an hour.
func benchmarkReads(b *testing.B, f *fixture) {
	var writers errgroup.Group
	writers.SetLimit(512)
	for i := range 100_000 {
		writers.Go(func() error {
			batch := Next(f.store, session.Head{Key: named(fmt.Sprint(i))}, time.Now(), messages(strings.Fields("a b c d e f g h i j")...)...)
			batch.Due = time.Now().Add(time.Hour)
			return f.append(batch)
		})
	}
	f.ok(writers.Wait())
	_, middle, err := f.store.List(f.Context(), session.Query{Limit: 50_000})
	f.ok(err)
	for name, read := range map[string]func() error{
		"Reopen":  func() error { f.reopen(); return nil },
		"Orphans": func() error { _, err := f.store.Orphans(f.Context()); return err },
		"Head":    func() error { _, err := f.store.Heads(f.Context(), named("7")); return err },
		"Read":    func() error { _, err := f.store.Read(f.Context(), named("7"), 0, 1000); return err },
		"Users":   func() error { _, err := f.store.Users(f.Context()); return err },
		"List": func() error {
			_, _, err := f.store.List(f.Context(), session.Query{Cursor: middle, Limit: 100})
			return err
		},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := read(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
