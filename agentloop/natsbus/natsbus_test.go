package natsbus_test

import (
	"bufio"
	"fmt"
	"log/slog"
	"net"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/agentloop/internal/feeds"
	"github.com/pulsegate/pulsegate/agentloop/natsbus"
	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/internal/natstest"
	"github.com/pulsegate/pulsegate/session"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var mainKey = session.Key{Name: "main"}

func connect(t *testing.T, server *natstest.Server) *natsbus.Bus {
	t.Helper()
	bus, err := natsbus.Connect(server.URL(), slog.New(slog.DiscardHandler))
	gt.Must(t, err)
	t.Cleanup(bus.Close)
	return bus
}

// inbox is a subscriber. It tells probes, which have a negative Seq, from other signals.
type inbox struct {
	*testing.T
	key     session.Key
	signals chan agentloop.Signal
	probed  chan int64
	probes  int64
	cancel  func()
}

func listen(t *testing.T, bus *natsbus.Bus, key session.Key) *inbox {
	in := &inbox{T: t, key: key, signals: make(chan agentloop.Signal, 2000), probed: make(chan int64, 10_000)}
	in.cancel = bus.Subscribe(key, func(s agentloop.Signal) {
		if s.Seq < 0 {
			in.probed <- s.Seq
		} else {
			in.signals <- s
		}
	})
	return in
}

// hear returns once a new signal from bus has arrived, and so all that it sent before and did not lose.
func (in *inbox) hear(bus *natsbus.Bus) *inbox {
	in.Helper()
	in.probes--
	again := time.NewTicker(10 * time.Millisecond)
	defer again.Stop()
	for deadline := time.After(gt.Patience); ; {
		select {
		case <-again.C:
			bus.Publish(in.key, agentloop.Signal{Seq: in.probes})
		case probe := <-in.probed:
			if probe == in.probes {
				return in
			}
		case <-deadline:
			in.Fatal("no signal gets through")
		}
	}
}

func (in *inbox) expect(want agentloop.Signal) {
	in.Helper()
	select {
	case got := <-in.signals:
		if !reflect.DeepEqual(got, want) {
			in.Fatalf("got %+v, want %+v", got, want)
		}
	case <-time.After(gt.Patience):
		in.Fatalf("%+v did not come", want)
	}
}

func (in *inbox) expectNothing() {
	in.Helper()
	if len(in.signals) > 0 {
		in.Fatalf("%q got %+v", in.key, <-in.signals)
	}
}

func TestSignalsReachTheOtherNodesWholeAndInOrder(t *testing.T) {
	server := natstest.Start(t)
	a, b, c := connect(t, server), connect(t, server), connect(t, server)
	own, others := listen(t, a, mainKey), []*inbox{listen(t, b, mainKey).hear(a), listen(t, c, mainKey).hear(a)}
	signal := func(i int) agentloop.Signal {
		return agentloop.Signal{Generation: 3, Seq: int64(i), WantAnswer: i%2 == 0,
			Frame: feeds.Live{Type: session.TypeDelta, Text: "<鷺>\x00\r\n", Offset: i}}
	}
	for i := range 1000 {
		a.Publish(mainKey, signal(i))
	}
	for _, in := range others {
		for i := range 1000 {
			in.expect(signal(i))
		}
	}
	own.hear(b).expectNothing()
}

func TestKeysStayApart(t *testing.T) {
	server := natstest.Start(t)
	a, b := connect(t, server), connect(t, server)
	var inboxes []*inbox
	for _, key := range []session.Key{{}, {Name: ">"}, {Name: "*"}, {Name: "a b.c"}, {Name: "ab"}, {User: "a", Name: "b"}, {User: "ab"}} {
		inboxes = append(inboxes, listen(t, b, key).hear(a))
	}
	for i, in := range inboxes {
		a.Publish(in.key, agentloop.Signal{Seq: int64(i)})
	}
	for i, in := range inboxes {
		in.expect(agentloop.Signal{Seq: int64(i)})
		in.hear(a).expectNothing()
	}
}

func TestCancelEndsASubscription(t *testing.T) {
	server := natstest.Start(t)
	a, b := connect(t, server), connect(t, server)
	witness := listen(t, b, session.Key{Name: "witness"}).hear(a)
	before := server.Subscriptions()
	old := listen(t, b, mainKey).hear(a)
	old.cancel()
	next := listen(t, b, mainKey).hear(a)
	a.Publish(mainKey, agentloop.Signal{Seq: 1})
	next.expect(agentloop.Signal{Seq: 1})
	old.expectNothing()
	next.cancel()
	for deadline := time.Now().Add(gt.Patience); server.Subscriptions() > before; witness.hear(a) {
		if time.Now().After(deadline) {
			t.Fatal("the server keeps the subscription")
		}
	}
}

func TestABlockedSubscriberDelaysNoOther(t *testing.T) {
	server := natstest.Start(t)
	a, b := connect(t, server), connect(t, server)
	blocked, release := session.Key{Name: "blocked"}, make(chan struct{})
	defer close(release)
	b.Subscribe(blocked, func(agentloop.Signal) { <-release })
	other := listen(t, b, mainKey).hear(a)
	for range 10_000 {
		a.Publish(blocked, agentloop.Signal{})
	}
	other.hear(a)
}

func TestASignalThatIsTooLargeIsDroppedAlone(t *testing.T) {
	server := natstest.Start(t)
	a := connect(t, server)
	in := listen(t, connect(t, server), mainKey).hear(a)
	a.Publish(mainKey, agentloop.Signal{Frame: feeds.Live{Text: strings.Repeat("x", 2<<20)}})
	a.Publish(mainKey, agentloop.Signal{Seq: 1})
	in.expect(agentloop.Signal{Seq: 1})
}

func TestTheServerMayComeLateAndRestart(t *testing.T) {
	server := natstest.Start(t)
	server.Stop()
	a, b := connect(t, server), connect(t, server)
	in := listen(t, b, mainKey)
	for range 2 {
		for range 100_000 { // more than any queue holds
			a.Publish(session.Key{Name: "unheard"}, agentloop.Signal{})
		}
		gt.Must(t, server.Restart())
		in.hear(a)
		server.Stop()
	}
}

func TestCloseSendsWhatWaits(t *testing.T) {
	server := natstest.Start(t)
	a := connect(t, server)
	in := listen(t, connect(t, server), mainKey).hear(a)
	a.Publish(mainKey, agentloop.Signal{Seq: 1})
	a.Close()
	in.expect(agentloop.Signal{Seq: 1})
}

func TestTheBusOutlivesAnErrorThatClosesItsConnection(t *testing.T) {
	server := natstest.Start(t)
	server.Stop()
	standIn, err := net.Listen("tcp", strings.TrimPrefix(server.URL(), "nats://"))
	gt.Must(t, err)
	var refusal errgroup.Group
	refusal.Go(func() error {
		defer standIn.Close()
		conn, err := standIn.Accept()
		if err != nil {
			return err
		}
		defer conn.Close()
		fmt.Fprint(conn, `INFO {"proto":1,"max_payload":1024}`+"\r\n")
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			if lines.Text() == "PING" {
				fmt.Fprint(conn, "PONG\r\n")
			} else if strings.HasPrefix(lines.Text(), "SUB") {
				fmt.Fprint(conn, "-ERR 'Maximum Payload Violation'\r\n")
			}
		}
		return nil
	})
	in := listen(t, connect(t, server), mainKey)
	gt.Must(t, refusal.Wait())
	gt.Must(t, server.Restart())
	in.hear(connect(t, server))
}

func TestABadAddressIsRefusedWithoutItsPassword(t *testing.T) {
	for _, address := range []string{"nats://user:hunter2@127.0.0.1:port", "nats://user:hunter2/x@127.0.0.1:4222"} {
		_, err := natsbus.Connect(address, slog.New(slog.DiscardHandler))
		if err == nil || !strings.Contains(err.Error(), "cluster.nats") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	}
}
