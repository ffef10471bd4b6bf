package slack_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/internal/chatapp/slack"
	"github.com/pulsegate/pulsegate/gateway/internal/chattest"
	"github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/session"
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

var (
	ownersChat = session.Key{Name: "slack:U1"}
	thread     = session.Key{User: "slack:C1", Name: "slack:C1/1.1"}
)

type hastened struct{ *slack.Bot }

func (h hastened) Info() channel.Info { return chattest.Hasten(h.Bot.Info(), faster) }

func (s *server) startWith(dir, botToken, appToken string) *chattest.Gateway {
	bot, err := slack.New(slack.Config{BotToken: botToken, AppToken: appToken, APIURL: s.URL + "/api", Access: channel.Access{Owner: "U1"}})
	chattest.Must(s.t, err)
	return chattest.Start(s.t, dir, hastened{bot})
}

func (s *server) start(dir string) *chattest.Gateway { return s.startWith(dir, botToken, appToken) }

func TestAPostThatComesAsTwoEventsAndAfterARestartRunsOnce(t *testing.T) {
	s, dir := newServer(t), t.TempDir()
	g := s.start(dir)
	s.event("message", "C1", "1.0", "say chatter")
	for _, kind := range []string{"message", "app_mention"} {
		s.event(kind, "C1", "1.1", "<@UBOT> say once")
	}
	s.shows("C1", "once")
	for _, kind := range []string{"app_mention", "message"} {
		s.event(kind, "C1", "1.2", "<@UBOT> /tasks", "thread_ts", "1.1")
	}
	s.shows("C1", "once", "No tasks.")
	s.awaitAcks()
	g.Stop()

	s.event("app_mention", "C1", "1.1", "<@UBOT> say once")
	s.event("message", "C1", "1.3", "<@UBOT> say next", "thread_ts", "1.1")
	g = s.start(dir)
	posts := s.shows("C1", "once", "No tasks.", "next")
	if got := g.Messages(thread); len(got) != 2 || got[0].ID != "1.1" || posts[0].thread != "1.1" || posts[2].thread != "1.1" {
		t.Errorf("the session has %v, and the first post is %+v", got, posts[0])
	}
}

func TestAnEventIsAcknowledgedOnlyOnceStored(t *testing.T) {
	s := newServer(t)
	g := s.start(t.TempDir())
	g.Store.Full.Store(true)
	s.event("message", "D1", "1.1", "say kept")
	chattest.Await(t, g.Store.Refused.Load, func(n int64) bool { return n >= 2 })
	if s.waiting() != 1 {
		t.Fatal("an event was acknowledged that is not stored")
	}
	g.Store.Full.Store(false)
	s.shows("D1", "kept")
	s.awaitAcks()
}

func TestTextStaysTextInBothDirections(t *testing.T) {
	s := newServer(t)
	g := s.start(t.TempDir())
	const prose = "a < b & c_d_ 2 * 3 * 4 @channel <!channel> <@U1>"
	code := strings.Repeat("if a < b && c_d { é }\n", 230) + "done()"
	g.Report("slack:U1", prose+" **bold** [here](https://a.example) https://b.example/x_y.\n```\n"+code+"\n```")
	posts := s.shows("D1", prose, "done()")
	if got := textOf(find(posts[0].blocks, "rich_text_preformatted")) + "\n" + textOf(find(posts[1].blocks, "rich_text_preformatted")); got != code {
		t.Errorf("the code blocks hold %q", got)
	}
	links, bold := find(posts[0].blocks, "link"), find(posts[0].blocks, "text")[1]
	if len(links) != 2 || links[0].Text != "here" || links[1].URL != "https://b.example/x_y" || !bold.Style["bold"] || strings.Contains(posts[0].fallback, "<") {
		t.Errorf("the first post is %+v", posts[0])
	}

	s.event("message", "D1", "1.1", "a &lt;b&gt; &amp;lt; <http://a.example|a.example> <https://b.example?x&amp;y|there> <#C1|general> <@U2>")
	s.awaitAcks()
	if got := g.Messages(ownersChat)[0].Text; got != "a <b> &lt; a.example there (https://b.example?x&y) #general @U2" {
		t.Errorf("stored %q", got)
	}
}

func TestRateLimitsAndFaultsAreWaitedOutAndRefusalsPassedOver(t *testing.T) {
	s := newServer(t)
	s.faults = []string{"is_archived", "", "429", "internal_error"}
	g := s.start(t.TempDir())
	g.Report("slack:C1", "refused")
	g.Report("slack:C1", strings.Repeat("a", 3000)+strings.Repeat("b", 3000)+"c")
	if posts := s.shows("C1", "aaa", "bbb", "c"); posts[1].at.Sub(posts[0].at) < time.Second || !strings.Contains(g.Log(), "is_archived") {
		t.Errorf("the second part came %v after the first", posts[1].at.Sub(posts[0].at))
	}
}

func TestADirectChatShowsAPlaceholderThenStreams(t *testing.T) {
	s := newServer(t)
	g := s.start(t.TempDir())
	s.event("message", "D1", "1.1", "stream")
	s.shows("D1", "…")
	g.Model.Chunks <- "One"
	s.shows("D1", "One")
	g.Model.Chunks <- " two"
	g.Model.Chunks <- chattest.End
	s.shows("D1", "One two")
}

func TestAThreadShowsAStatusAndStopsWithoutASlash(t *testing.T) {
	s := newServer(t)
	s.start(t.TempDir())
	s.event("app_mention", "C1", "1.1", "<@UBOT> stream")
	chattest.Await(t, func() (statuses []string) {
		s.locked(func() { statuses = slices.Clone(s.statuses) })
		return statuses
	}, func(statuses []string) bool { return slices.Contains(statuses, "C1/1.1") })
	s.event("message", "C1", "1.2", "!stop", "thread_ts", "1.1", "user", "U2")
	s.shows("C1", "/admit slack:U2")
	s.event("message", "C1", "1.3", "!stop", "thread_ts", "1.1")
	s.shows("C1", "private", "Stopped.")
}

func TestApprovalButtons(t *testing.T) {
	s := newServer(t)
	s.start(t.TempDir())
	s.event("app_mention", "C1", "1.1", "<@UBOT> deploy")
	approve := find(s.shows("C1", `{"target":"<prod>"}`)[0].blocks, "button")[0]
	s.push("interactive", object{
		"type": "block_actions", "user": object{"id": "U1", "username": "owner"},
		"container": object{"type": "message", "channel_id": "C1", "message_ts": "2.0", "thread_ts": "1.1"},
		"actions":   []object{{"type": "button", "block_id": "b", "action_id": "choice0", "value": approve.Value, "action_ts": "3.1"}},
	})
	posts := s.shows("C1", "Allow", "", "")
	s.awaitAcks()
	if all := posts[1].text() + posts[2].text(); !strings.Contains(all, "result: deployed") || !strings.Contains(all, "Approved by owner.") || find(posts[0].blocks, "button") != nil {
		t.Errorf("the posts are %+v, %+v and %+v", posts[0], posts[1], posts[2])
	}
}

func TestWhatCanArrive(t *testing.T) {
	s := newServer(t)
	g := s.start(t.TempDir())
	file := func(name, mime string) []object {
		return []object{{"name": name, "mimetype": mime, "url_private": s.URL + "/api/files/" + name}}
	}
	s.event("message", "D1", "1.1", "say echo", "user", "UBOT", "bot_id", "B1")
	s.event("message", "D1", "1.2", "say edit", "subtype", "message_changed")
	s.event("a_kind_from_the_future", "D1", "1.3", "say what")
	s.push("slash_commands", object{"command": "/other", "user_id": "U1"})
	s.event("message", "D1", "1.4", "", "subtype", "file_share", "files", file("a.png", "image/png"))
	s.shows("D1", "1 images")
	s.event("message", "D1", "1.5", "", "subtype", "file_share", "files", file("b.pdf", "application/pdf"))
	s.shows("D1", "1 images", "Cannot read b.pdf")
	s.event("message", "D1", "1.6", "say salvaged", "blocks", 7)
	s.shows("D1", "1 images", "b.pdf", "salvaged")
	s.awaitAcks()
	if got := g.Messages(ownersChat); len(got) != 2 {
		t.Errorf("the session has %v", got)
	}
}

func TestTheSocketComesBack(t *testing.T) {
	s := newServer(t)
	g := s.start(t.TempDir())
	g.AwaitStatus("Bot:@pulse")
	s.locked(func() { s.write(object{"type": "disconnect", "reason": "refresh_requested"}) })
	s.event("message", "D1", "1.1", "say one")
	s.shows("D1", "one")
	s.locked(func() { s.socket.Close() })
	s.event("message", "D1", "1.2", "say two")
	s.shows("D1", "one", "two")
}

func TestAWrongTokenIsNamedAndNotShown(t *testing.T) {
	s := newServer(t)
	for key, tokens := range map[string][2]string{"bot_token": {"xoxb-mistyped", appToken}, "app_token": {botToken, "xapp-mistyped"}} {
		g := s.startWith(t.TempDir(), tokens[0], tokens[1])
		g.AwaitStatus("channels.slack." + key + " is not accepted")
		if g.Stop(); strings.Contains(g.Log(), "mistyped") || strings.Contains(g.Log(), "secret") {
			t.Errorf("a token is in the log:\n%s", g.Log())
		}
	}
}

func TestConfig(t *testing.T) {
	for want, cfg := range map[string]slack.Config{
		"bot_token: is required":       {AppToken: appToken},
		"app_token: is required":       {BotToken: botToken},
		`owner: "C1" is not a user id`: {BotToken: botToken, AppToken: appToken, Access: channel.Access{Owner: "C1"}},
	} {
		if _, err := slack.New(cfg); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
