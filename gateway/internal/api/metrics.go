package api

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/pulsegate/pulsegate/session"
)

// Metrics counts what one node does. It is the agent loop's observer.
type Metrics struct {
	registry                       *prometheus.Registry
	messages, turns, calls, tokens *prometheus.CounterVec
	waits, firstTokens, stops      prometheus.Histogram
	callTimes                      prometheus.Histogram
}

// NewMetrics returns metrics that stand at zero.
func NewMetrics() *Metrics {
	registry := prometheus.NewRegistry()
	with := promauto.With(registry)
	counter := func(name, help, label string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: "pulsegate_" + name + "_total", Help: help}, []string{label})
	}
	seconds := func(name, help string) prometheus.Histogram {
		return with.NewHistogram(prometheus.HistogramOpts{Name: "pulsegate_" + name + "_seconds", Help: help, Buckets: prometheus.ExponentialBuckets(0.001, 4, 10)})
	}
	return &Metrics{
		registry:    registry,
		messages:    counter("messages", "Messages stored.", "source"),
		turns:       counter("turns", "Turns ended.", "status"),
		calls:       counter("tool_calls", "Tool calls ended.", "status"),
		tokens:      counter("tokens", "Tokens used by turns that have ended; cached ones count as input too.", "kind"),
		waits:       seconds("slot_wait", "How long turns waited for a slot."),
		firstTokens: seconds("first_token", "Time from a turn's start to its first text."),
		stops:       seconds("stop", "Time from a stop until all was gone."),
		callTimes:   seconds("tool_call", "How long tool calls took."),
	}
}

// Stored implements agentloop.Observer.
func (m *Metrics) Stored(_ session.Key, e *session.Event) {
	switch e.Type {
	case session.TypeMessage:
		m.messages.WithLabelValues(string(e.Source)).Inc()
	case session.TypeToolResult:
		m.calls.WithLabelValues(string(e.Status)).Inc()
		m.callTimes.Observe(float64(e.Millis) / 1000)
	case session.TypeTurnEnd:
		m.turns.WithLabelValues(string(e.Status)).Inc()
		m.tokens.WithLabelValues("input").Add(float64(max(0, e.Usage.Input)))
		m.tokens.WithLabelValues("cached").Add(float64(max(0, e.Usage.Cached)))
		m.tokens.WithLabelValues("output").Add(float64(max(0, e.Usage.Output)))
	}
}

// GotSlot implements agentloop.Observer.
func (m *Metrics) GotSlot(wait time.Duration) { m.waits.Observe(wait.Seconds()) }

// FirstToken implements agentloop.Observer.
func (m *Metrics) FirstToken(wait time.Duration) { m.firstTokens.Observe(wait.Seconds()) }

// Stopped implements agentloop.Observer.
func (m *Metrics) Stopped(took time.Duration) { m.stops.Observe(took.Seconds()) }

// metrics adds what is read at each scrape to what is counted; on the first scrape, to keep start-up short.
func (s *Server) metrics() handler {
	scrape := sync.OnceValue(func() http.Handler {
		s.Metrics.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), gauges{s})
		return promhttp.HandlerFor(s.Metrics.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
	})
	return func(w http.ResponseWriter, r *http.Request, _ caller) error {
		scrape().ServeHTTP(w, r)
		return nil
	}
}

type gauges struct{ *Server }

func (gauges) Describe(chan<- *prometheus.Desc) {}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	send := func(name, help string, kind prometheus.ValueType, value int64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("pulsegate_"+name, help, nil, labels), kind, float64(value))
	}
	send("connections", "Open WebSockets.", prometheus.GaugeValue, int64(g.conns.count()), nil)
	send("turns_open", "Turns that run or wait for a slot on this node.", prometheus.GaugeValue, int64(g.Loop.Turns()), nil)
	ctx, cancel := context.WithTimeout(context.Background(), probeTime)
	defer cancel()
	for _, state := range g.Wake.States(ctx) {
		agent, running := prometheus.Labels{"agent": state.Name}, int64(0)
		if state.Running {
			running = 1
		}
		send("heartbeat_running", "1 unless the heartbeat is paused or disabled.", prometheus.GaugeValue, running, agent)
		send("heartbeat_ticks_total", "Heartbeat ticks.", prometheus.CounterValue, state.Ticks, agent)
		send("heartbeat_actions_total", "Ticks that started a turn.", prometheus.CounterValue, state.Actions, agent)
		send("heartbeat_consecutive_errors", "Errors since the last success.", prometheus.GaugeValue, int64(state.ConsecutiveErrors), agent)
	}
}
