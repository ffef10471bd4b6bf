package delivery_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/internal/chattest"
	"github.com/pulsegate/pulsegate/gateway/internal/delivery"
	"github.com/pulsegate/pulsegate/session"
)

// page fills most of one of the app's posts.
func page(letter string) string { return strings.Repeat(letter, 150) + "\n\n" }

func TestAnAnswerStreamsIntoItsPosts(t *testing.T) {
	a := newApp(t)
	g := chattest.Start(t, t.TempDir(), a)
	a.write(me, "stream")
	g.Model.Chunks <- page("a") + page("b")
	a.shows(me, "aaa", "bbb")
	g.Report("app:me", "Disk full.")
	a.shows(me, "aaa", "bbb", "Disk full.")
	g.Model.Chunks <- chattest.Reset
	g.Model.Chunks <- "Second try"
	g.Model.Chunks <- chattest.End
	a.shows(me, "Second try", "Disk full.")
}

func TestADeletedDraftIsPostedAgain(t *testing.T) {
	a := newApp(t)
	g := chattest.Start(t, t.TempDir(), a)
	a.write(me, "stream")
	g.Model.Chunks <- "Half"
	a.shows(me, "Half")
	chattest.Must(t, a.Delete(t.Context(), me, "0"))
	g.Model.Chunks <- " and half"
	g.Model.Chunks <- chattest.End
	a.shows(me, "Half and half")
}

func TestAChannelThatOnlySendsGetsWholeAnswers(t *testing.T) {
	a := newApp(t)
	g := chattest.Start(t, t.TempDir(), struct{ channel.Channel }{a})
	a.write(me, "stream")
	for _, chunk := range []string{page("a"), page("b"), chattest.End} {
		g.Model.Chunks <- chunk
	}
	a.shows(me, "aaa", "bbb")
}

func TestDeliveryGoesOnFromItsPartAfterAnOutageAndARestart(t *testing.T) {
	a, dir := newApp(t), t.TempDir()
	g := chattest.Start(t, dir, a)
	a.failWith(func(p channel.Post) error {
		if !strings.HasPrefix(p.Text.String(), "aaa") {
			return errors.New("POST /s3cret/send: no route")
		}
		return nil
	})
	a.write(me, "say "+page("a")+page("b")+page("c"))
	g.AwaitStatus("SendError:POST /***/send")
	g.Report("app:team/7", "to a chat that has never written")
	g.Stop()
	if log := g.Log(); strings.Contains(log, "s3cret") || strings.Contains(log, "bbb") || !strings.Contains(log, "no route") {
		t.Errorf("the log is:\n%s", log)
	}

	a.failWith(nil)
	chattest.Start(t, dir, a)
	a.shows(me, "aaa", "bbb", "ccc")
	a.shows(group, "never written")
}

func TestARefusedPostIsTriedPlainAndHoldsUpNoOther(t *testing.T) {
	a := newApp(t)
	g := chattest.Start(t, t.TempDir(), a)
	a.failWith(func(p channel.Post) error {
		if p.Text[0].URL != "" || p.Text.String() == "never" {
			return channel.ErrRefused
		}
		return nil
	})
	g.Report("app:me", "never")
	g.Report("app:me", "[odd](http://odd/)")
	a.shows(me, "odd (http://odd/)")
}

func TestShutdownDeliversWhatIsLeftAndNothingComesTwice(t *testing.T) {
	a, dir := newApp(t), t.TempDir()
	g := chattest.Start(t, dir, a)
	a.write(me, "stream")
	g.Model.Chunks <- "Last words"
	g.Stop()
	if posts := a.postsIn(me); len(posts) != 1 || posts[0].Text.String() != "Last words\n(cut short)" {
		t.Fatalf("at the end of Run the chat shows %v", posts)
	}
	chattest.Start(t, dir, a)
	a.shows(me, "Last words", "0 images") // the turn is carried on
}

func TestIdleChatsAreNotFollowedAndStillGetReports(t *testing.T) {
	a, dir := newApp(t), t.TempDir()
	g := chattest.Start(t, dir, a)
	const threads = 250
	for i := range threads {
		g.Report(fmt.Sprint("app:team/", i), "old")
	}
	a.shows(channel.Chat{ID: "team", Thread: fmt.Sprint(threads - 1)}, "old")
	g.AwaitStatus("Chats:0")
	g.Report("app:team/7", "new")
	a.shows(group, "old", "new")
	g.Stop()

	g = chattest.Start(t, dir) // with no channel, so that only the next start can find this
	chattest.Must(t, g.Loop.Report(t.Context(), session.Key{User: "app:team", Name: "app:team/7"}, session.SourceSchedule, "", "newer"))
	g.Stop()
	g = chattest.Start(t, dir, a)
	a.shows(group, "old", "new", "newer")
	if n := g.Hub.Status()[0].Chats; n > 1 {
		t.Errorf("%d chats are followed", n)
	}
}

func TestADeletedSessionBeginsAgain(t *testing.T) {
	a := newApp(t)
	g := chattest.Start(t, t.TempDir(), a)
	a.write(me, "say one")
	a.shows(me, "one")
	chattest.Must(t, g.Loop.Delete(t.Context(), g.Hub.Key("app:me")))
	a.write(me, "say two")
	a.shows(me, "one", "two")
}

// node makes a store look like one node's view of a cluster in which nobody dies.
type node struct {
	session.Store
	id session.Node
}

func (n node) Lease() session.Lease {
	return session.Lease{Node: n.id, Context: n.Store.Lease().Context, Expiry: time.Now}
}

func (node) Dead(context.Context, session.Node) (bool, error) { return false, nil }

func TestOneNodeHoldsTheBotAndHearsOfTheOthersReports(t *testing.T) {
	a := newApp(t)
	g := chattest.Start(t, t.TempDir())
	start := func(id session.Node) (*delivery.Hub, func()) {
		hub := delivery.NewHub(delivery.Config{Store: node{g.Store, id}, Channels: []channel.Channel{a}, Log: slog.New(slog.DiscardHandler)})
		stop := chattest.Run(hub, g.Loop)
		t.Cleanup(stop)
		return hub, stop
	}
	_, stopFirst := start(1001)
	a.write(me, "say first")
	a.shows(me, "first")
	second, _ := start(1002)

	key := second.Key("app:friend")
	chattest.Must(t, g.Loop.Report(t.Context(), key, session.SourceHeartbeat, "", "from afar"))
	a.shows(friend, "from afar")
	if state := second.Status()[0].State; state != delivery.StateStandby {
		t.Errorf("the second node is %s", state)
	}
	stopFirst()
	a.write(me, "say second")
	a.shows(me, "first", "second")
	a.shows(friend, "from afar")
}
