package telegram_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goccy/go-yaml"

	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/internal/chatapp/telegram"
	"github.com/pulsegate/pulsegate/gateway/internal/chattest"
	"github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/session"
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

const (
	owner    = 11
	stranger = 22
	group    = -100123
)

var ownersChat = session.Key{Name: "telegram:11"}

type hastened struct {
	*telegram.Bot
	factor int
}

func (h hastened) Info() channel.Info { return chattest.Hasten(h.Bot.Info(), h.factor) }

func (s *server) bot(token string) hastened {
	bot, err := telegram.New(telegram.Config{Token: token, APIURL: s.URL + "/", PollTimeout: time.Second, Access: channel.Access{Allow: []string{"11"}}})
	chattest.Must(s.t, err)
	return hastened{bot, s.faster}
}

func (s *server) start(dir string) *chattest.Gateway { return chattest.Start(s.t, dir, s.bot(token)) }

func TestALongAnswerIsSplitWithItsCodeBlockIntactAndTextStaysText(t *testing.T) {
	s := newServer(t)
	s.start(t.TempDir())
	const prose = "a < b && c_d_e <b> @channel 😀"
	code := strings.Repeat("if a < b && c_d { 😀 }\n", 230) + "done()"
	s.message(owner, owner, "say "+prose+" **bold**\n```go\n"+code+"\n```\n[The end](https://example.com)")
	posts := s.shows(owner, prose+" bold\n", "done()\n\nThe end")
	if got := strings.Join(slices.Concat(posts[0].styled("pre"), posts[1].styled("pre")), "\n"); got != code {
		t.Errorf("the code blocks hold %q", got)
	}
	if posts[1].entities[0].Language != "go" || posts[0].styled("bold")[0] != "bold" || posts[1].styled("text_link")[0] != "The end" {
		t.Errorf("the entities are %+v and %+v", posts[0].entities, posts[1].entities)
	}
}

func TestAnAnswerWithManyStylesKeepsThemAll(t *testing.T) {
	s := newServer(t)
	s.start(t.TempDir())
	s.message(owner, owner, "say "+strings.Repeat("`x` ", 150)+"end")
	if posts := s.shows(owner, "x", "end"); len(posts[0].entities)+len(posts[1].entities) != 150 {
		t.Errorf("the posts are %+v and %+v", posts[0], posts[1])
	}
}

func TestA429OnTheSecondPartIsWaitedOut(t *testing.T) {
	s := newServer(t)
	limited := false
	s.intercept = func(method string, _ *http.Request) *reply {
		if method == "sendMessage" && len(s.posts) == 1 && !limited {
			limited = true
			return tooMany()
		}
		return nil
	}
	s.start(t.TempDir())
	s.message(owner, owner, "say "+strings.Repeat("a", 4096)+strings.Repeat("b", 4096)+"c")
	s.shows(owner, "aaa", "bbb", "c")
	if calls := s.callsOf("sendMessage"); calls[1].code != 429 || calls[2].at.Sub(calls[1].at) < time.Second {
		t.Errorf("the calls were %+v", calls)
	}
}

func TestStreamingAtTelegramsOwnRate(t *testing.T) {
	s := newServer(t)
	s.faster = 1
	g := s.start(t.TempDir())
	s.message(owner, owner, "stream")
	chattest.Await(t, func() []call { return s.callsOf("sendChatAction") }, func(c []call) bool { return len(c) > 0 })
	began := time.Now()
	for len(s.callsOf("editMessageText")) == 0 {
		g.Model.Chunks <- "word "
		time.Sleep(20 * time.Millisecond) // a model's pace
	}
	g.Model.Chunks <- "end"
	g.Model.Chunks <- chattest.End
	s.shows(owner, "word end")
	if n := len(s.callsOf("editMessageText")); n > int(time.Since(began).Seconds()) {
		t.Errorf("%d edits in %v", n, time.Since(began))
	}
}

func TestAnUpdateIsConfirmedOnlyOnceStoredAndRunsOnce(t *testing.T) {
	s, dir := newServer(t), t.TempDir()
	g := s.start(dir)
	g.Store.Full.Store(true)
	body := s.message(owner, owner, "say once")
	chattest.Await(t, g.Store.Refused.Load, func(n int64) bool { return n >= 2 })
	if s.unconfirmed() != 1 {
		t.Fatal("an update was confirmed that is not stored")
	}
	g.Store.Full.Store(false)
	s.shows(owner, "once")
	g.Stop()

	s.push(body)
	s.message(owner, owner, "say next")
	g = s.start(dir)
	s.shows(owner, "once", "next")
	if got := g.Messages(ownersChat); len(got) != 2 || got[0].ID != "99:500" {
		t.Errorf("the session has the messages %v", got)
	}
}

func TestUpdateIDsMayStartAgainLower(t *testing.T) {
	s := newServer(t)
	s.start(t.TempDir())
	s.message(owner, owner, "say before")
	s.awaitConfirmed()
	polls := len(s.callsOf("getUpdates"))
	chattest.Await(t, func() int { return len(s.callsOf("getUpdates")) }, func(n int) bool { return n > polls })
	s.locked(func() { s.nextID = 7 })
	s.message(owner, owner, "say after")
	s.shows(owner, "before", "after")
}

func TestAPollThatNeverAnswersGetsADeadlineAndANewConnection(t *testing.T) {
	s := newServer(t)
	hung := false
	s.intercept = func(method string, _ *http.Request) *reply {
		if method == "getUpdates" && !hung {
			hung = true
			return silence
		}
		return nil
	}
	g := s.start(t.TempDir())
	s.message(owner, owner, "say there")
	s.shows(owner, "there")
	if polls := s.callsOf("getUpdates"); polls[0].peer == polls[1].peer || !strings.Contains(g.Log(), "deadline") {
		t.Errorf("the polls were %+v", polls)
	}
}

func TestAStrangerIsRefusedUntilAdmitted(t *testing.T) {
	s := newServer(t)
	g := s.start(t.TempDir())
	s.message(stranger, stranger, "say early")
	s.shows(stranger, "/admit telegram:22")
	s.message(owner, owner, "/admit telegram:22")
	s.message(stranger, stranger, "say now")
	s.shows(stranger, "private", "now")
	if got := g.Messages(session.Key{User: "telegram:22", Name: "telegram:22"}); len(got) != 1 {
		t.Errorf("their own session has %v", got)
	}
}

func TestInAGroupTheBotAnswersWhenAddressed(t *testing.T) {
	s := newServer(t)
	g := s.start(t.TempDir())
	for _, text := range []string{"say chatter", "@pulse_bot2 say no", "mail@pulse_bot say no", "@Pulse_Bot say yes"} {
		s.message(group, owner, text)
	}
	s.shows(group, "yes")
	s.message(group, owner, "stream", `"message_thread_id":1`, `"reply_to_message":{"message_id":1,"from":{"id":99,"is_bot":true}}`)
	s.message(group, owner, "/stop@other_bot")
	s.awaitConfirmed()
	g.Model.Chunks <- "going"
	s.shows(group, "yes", "going")
	s.message(group, owner, "/stop@pulse_bot")
	s.shows(group, "yes", "going", "Stopped.")

	s.message(group, owner, "hey @pulse_bot say topic", `"message_thread_id":5`, `"is_topic_message":true`)
	posts := s.shows(group, "yes", "going", "Stopped.", "topic")
	if got := g.Messages(session.Key{User: "telegram:-100123", Name: "telegram:-100123/5"}); posts[3].thread != "5" || len(got) != 1 {
		t.Errorf("posted %+v; the topic's session has %v", posts[3], got)
	}
}

func TestApprovalButtons(t *testing.T) {
	s := newServer(t)
	s.start(t.TempDir())
	s.message(owner, owner, "deploy")
	approve := s.shows(owner, "Allow deploy?")[0].buttons[0]
	s.push(fmt.Sprintf(`"callback_query":{"id":"q1","from":{"id":11},"data":%q,"message":{"message_id":1,"date":1,"chat":{"id":11}}}`, approve.Data))
	posts := s.shows(owner, "Allow", "", "")
	s.awaitConfirmed()
	if !strings.Contains(posts[1].text+posts[2].text, "result: deployed") || posts[0].buttons != nil || len(s.callsOf("answerCallbackQuery")) != 1 {
		t.Errorf("the posts are %+v, %+v and %+v", posts[0], posts[1], posts[2])
	}
}

func TestWhatCanArrive(t *testing.T) {
	s := newServer(t)
	s.start(t.TempDir())
	var want []string
	for _, c := range [][3]string{
		{"", `"photo":[{"file_id":"small"},{"file_id":"large"}],"caption":"look"`, "1 images"},
		{"", `"voice":{"file_id":"v"}`, "Cannot read voice.ogg"},
		{"", `"document":{"file_id":"gone","file_name":"a.png","mime_type":"image/png"}`, "Cannot read a.png"},
		{"say salvaged", `"forward_origin":7`, "salvaged"},
		{"say here", `"entities":[{"type":"text_link","offset":4,"length":4,"url":"https://example.com"}]`, "here\nhttps://example.com"},
		{"/start", `"entities":[]`, "/stop: end the turn"},
	} {
		s.message(owner, owner, "", `"new_chat_title":"news that needs no answer"`)
		s.message(owner, owner, c[0], c[1])
		want = append(want, c[2])
		s.shows(owner, want...)
	}
}

func TestAStopGetsPastADownloadThatStaysUnconfirmed(t *testing.T) {
	s := newServer(t)
	g := s.start(t.TempDir())
	s.message(owner, owner, "stream")
	g.Model.Chunks <- "going"
	s.shows(owner, "going")
	s.message(owner, owner, "", `"photo":[{"file_id":"endless"}]`)
	chattest.Await(t, func() []call { return s.callsOf("getFile") }, func(c []call) bool { return len(c) > 0 })
	s.message(group, owner, "@pulse_bot say meanwhile")
	s.shows(group, "meanwhile")
	if n := s.unconfirmed(); n != 2 {
		t.Errorf("%d updates are unconfirmed", n)
	}
	s.message(owner, owner, "/stop")
	s.awaitConfirmed()
	s.shows(owner, "cut short", "it was stopped", "Stopped.")
	if n := len(s.callsOf("getFile")); n != 1 {
		t.Errorf("the photo was fetched %d times", n)
	}
}

type renamed struct{ hastened }

func (r renamed) Info() channel.Info {
	info := r.hastened.Info()
	info.Name = "second"
	return info
}

func TestAWrongTokenIsExplainedAndOtherChannelsGoOn(t *testing.T) {
	s := newServer(t)
	g := chattest.Start(t, t.TempDir(), renamed{s.bot("99:mistyped")}, s.bot(token))
	g.AwaitStatus("channels.telegram.token is not accepted")
	s.message(owner, owner, "say fine")
	s.shows(owner, "fine")
	if strings.Contains(g.Log(), "mistyped") {
		t.Error("the token is in the log")
	}
}

func TestFailuresShowWithoutTheTokenAndLoseNothing(t *testing.T) {
	s := newServer(t)
	failWith := func(answer func(*http.Request) *reply) {
		s.locked(func() {
			s.intercept = func(method string, r *http.Request) *reply {
				if method == "getMe" {
					return nil
				}
				return answer(r)
			}
		})
	}
	failWith(func(*http.Request) *reply { return hangUp })
	g := s.start(t.TempDir())
	g.Report("telegram:11", "Disk full.")
	g.AwaitStatus("SendError:error do request")
	g.AwaitStatus("Error:polling")
	failWith(func(r *http.Request) *reply { return fail(502, "no upstream for "+r.URL.Path) })
	g.AwaitStatus("no upstream for /bot***/")
	failWith(func(*http.Request) *reply { return fail(409, "Conflict: terminated by other getUpdates request") })
	g.AwaitStatus("another program polls")
	failWith(func(*http.Request) *reply { return nil })
	s.shows(owner, "Disk full.")
	if strings.Contains(g.Log(), secret) {
		t.Error("the token is in the log")
	}
}

func TestConfig(t *testing.T) {
	for source, want := range map[string]string{
		"{token: '1:a', owner: 11, allow: [8123456789]}": "",
		"{allow: [11]}":                        "token: is required",
		"{token: '1:a b'}":                     "token: holds a space",
		"{token: '1:a', owner: -100123}":       `owner: "-100123" is not a user id`,
		"{token: '1:a', allow: ['@name']}":     `allow: "@name" is not a user id`,
		"{token: '1:a', api_url: example.com}": "api_url:",
		"{token: '1:a', poll_timeout: 5ms}":    "poll_timeout:",
	} {
		var cfg telegram.Config
		chattest.Must(t, yaml.UnmarshalWithOptions([]byte(source), &cfg, yaml.Strict()))
		if _, err := telegram.New(cfg); (err != nil) != (want != "") || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}
