package delivery_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/internal/chattest"
	"github.com/pulsegate/pulsegate/gateway/internal/delivery"
	"github.com/pulsegate/pulsegate/session"
)

func TestOnlyTheOwnersDirectChatIsTheOwners(t *testing.T) {
	a := newApp(t)
	g := chattest.Start(t, t.TempDir(), a)
	a.write(me, "say one")
	a.write(friend, "say two")
	a.receive(channel.Message{Chat: group, Sender: "me", Name: "The\nOwner", Addressed: true, Text: "say three"})
	a.shows(me, "one")
	a.shows(friend, "two")
	a.shows(group, "three")

	for name, want := range map[string]struct{ user, agent, text string }{
		"app:me":     {session.Owner, "aide", "say one"},
		"app:friend": {"app:friend", "default", "say two"},
		"app:team/7": {"app:team", "default", "The Owner: say three"},
	} {
		key := session.Key{User: want.user, Name: name}
		state, err := g.Loop.State(t.Context(), key)
		chattest.Must(t, err)
		if got := g.Messages(key); g.Hub.Key(name) != key || state.Agent != want.agent || len(got) != 1 || got[0].Text != want.text {
			t.Errorf("%s: key %v, agent %q, messages %v; want %+v", name, g.Hub.Key(name), state.Agent, got, want)
		}
	}
	if key := g.Hub.Key("other:1"); key != (session.Key{Name: "other:1"}) {
		t.Errorf("a name of no channel's gives %#v", key)
	}
}

func TestAStrangerIsRefusedUntilTheOwnerAdmitsThem(t *testing.T) {
	a, dir, stranger := newApp(t), t.TempDir(), channel.Chat{ID: "new"}
	g := chattest.Start(t, dir, a)
	a.receive(channel.Message{Chat: stranger, Sender: "new", Name: "Newcomer", Text: "say hi", Files: []channel.File{{MIME: "image/png",
		Fetch: func(context.Context, io.Writer) error { t.Error("a stranger's file was fetched"); return nil }}}})
	a.write(stranger, "/admit app:new")
	a.write(friend, "/admit app:new")
	a.receive(channel.Message{Chat: group, Sender: "me", Addressed: true, Text: "/people"})
	a.shows(friend, "Only the owner")
	a.shows(group, "Only the owner")
	a.shows(stranger, "/admit app:new")
	if got := g.Messages(g.Hub.Key("app:new")); len(got) > 0 {
		t.Fatalf("a stranger's messages were stored: %v", got)
	}
	a.write(me, "/people")
	a.write(me, "/admit nowhere:1")
	a.write(me, "/remove app:friend")
	a.write(me, "!admit app:new")
	a.shows(me, "app:me owner\napp:new refused", "Name the person", "in the config", "is admitted")

	g.Stop()
	chattest.Start(t, dir, a)
	a.write(stranger, "say welcome")
	a.shows(stranger, "private", "welcome")
	a.write(me, "/remove app:new")
	a.write(stranger, "say again")
	a.shows(stranger, "private", "welcome", "private")
}

func TestWhoStillHasAWayIn(t *testing.T) {
	a := newApp(t)
	g := chattest.Start(t, t.TempDir(), a)
	for _, command := range []string{"/admit app:new", "/admit app:old", "/remove app:old"} {
		a.write(me, command)
	}
	for user, want := range map[string]bool{"app:friend": true, "app:new": true, "app:team": true, "app:old": false, "gone:1": false} {
		if got, err := g.Hub.Admits(t.Context(), user); got != want || err != nil {
			t.Errorf("%s: got %v, %v", user, got, err)
		}
	}
}

func TestInAGroupOnlyAdmittedPeopleStop(t *testing.T) {
	a := newApp(t)
	g := chattest.Start(t, t.TempDir(), a)
	a.receive(channel.Message{Chat: group, Sender: "friend", Text: "say chatter"})
	a.receive(channel.Message{Chat: group, Sender: "friend", Text: "/status"}) // the bot takes no part here yet
	a.receive(channel.Message{Chat: group, Sender: "friend", Addressed: true, Text: "stream"})
	g.Model.Chunks <- "So far"
	a.shows(group, "So far")
	a.receive(channel.Message{Chat: group, Sender: "passer-by", Text: "/stop"})
	g.Model.Chunks <- " so good"
	a.shows(group, "So far so good", "private")
	a.receive(channel.Message{Chat: group, Sender: "friend", Text: "!STOP"})
	a.shows(group, "So far so good\n(cut short)", "private", "Stopped.")
}

func TestAButtonAnswersOnlyItsOwnApproval(t *testing.T) {
	a, dir := newApp(t), t.TempDir()
	chattest.Start(t, dir, a)
	press := func(sender string, b channel.Button) {
		a.receive(channel.Message{Chat: group, Sender: sender, Button: b.Value})
	}
	ask := channel.Message{Chat: group, Sender: "friend", Addressed: true, Text: "deploy"}
	count := func(n int) []channel.Post {
		return chattest.Await(t, func() []channel.Post { return a.postsIn(group) }, func(p []channel.Post) bool { return len(p) == n })
	}
	a.receive(ask)
	a.shows(group, "Allow deploy?\n"+`{"target":"<prod>"}`)
	first := count(1)[0].Buttons
	press("passer-by", first[0])
	count(2)
	press("friend", first[1])
	if posts := count(4); posts[0].Buttons != nil {
		t.Error("the buttons outlast the decision")
	}

	a.receive(ask)
	second := count(5)[4].Buttons
	press("friend", first[0])
	count(6)
	press("friend", channel.Button{Value: "nonsense"})
	count(7)
	press("me", second[0])
	count(9)
	all := strings.Join(a.shows(group, "Allow", "private", "", "", "Allow", "no longer", "no longer", "", ""), "\n")
	if strings.Count(all, "result: deployed") != 1 || !strings.Contains(all, "Denied by friend.") || !strings.Contains(all, "Approved by me.") {
		t.Errorf("the chat shows:\n%s", all)
	}
}

func TestAttachments(t *testing.T) {
	a := newApp(t)
	g := chattest.Start(t, t.TempDir(), a)
	file := func(name, mime, content string, err error) channel.File {
		return channel.File{Name: name, MIME: mime, Fetch: func(_ context.Context, w io.Writer) error {
			_, tooLong := io.WriteString(w, content)
			return errors.Join(err, tooLong)
		}}
	}
	var want []string
	for says, f := range map[string]channel.File{
		"the poll: only text and files": {Name: "the poll"},
		"c.png: too large":              {Name: "c.png", Size: 2 << 20, Fetch: file("", "", "", nil).Fetch},
		"d.png: too large":              file("d.png", "image/png", strings.Repeat(" ", 2<<20), nil),
		"broke off: GET /***/":          file("e.png", "image/png", "", errors.New("GET /s3cret/")),
	} {
		a.receive(channel.Message{Chat: me, Sender: "me", Files: []channel.File{f}})
		want = append(want, says)
	}
	a.shows(me, want...)
	if got := g.Messages(g.Hub.Key("app:me")); len(got) > 0 {
		t.Errorf("messages with nothing to read were stored: %v", got)
	}

	a.receive(channel.Message{Chat: friend, Sender: "friend", Text: "look", Files: []channel.File{file("../f.png", "image/png", chattest.PNG, nil), {Name: "the poll"}}})
	a.shows(friend, "", "")
	if got := g.Messages(g.Hub.Key("app:friend"))[0]; len(got.Images) != 1 || got.Files[0].Name != ".._f.png" || !strings.HasPrefix(got.Text, "look\n\n[Cannot read the poll") {
		t.Errorf("stored %q with %d images", got.Text, len(got.Images))
	}
}

// slowImage arrives when release is closed.
func slowImage(release <-chan struct{}) []channel.File {
	return []channel.File{{Name: "a.png", MIME: "image/png", Fetch: func(ctx context.Context, w io.Writer) error {
		select {
		case <-release:
			_, err := io.WriteString(w, chattest.PNG)
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}}}
}

func TestADownloadHoldsUpOnlyItsOwnChatAndKeepsItsOrder(t *testing.T) {
	a, release := newApp(t), make(chan struct{})
	g := chattest.Start(t, t.TempDir(), a)
	first := a.hand(channel.Message{Chat: me, Sender: "me", Text: "look", Files: slowImage(release)})
	second := a.hand(channel.Message{Chat: me, Sender: "me", Text: "say later"})
	a.write(friend, "/stop")
	a.shows(friend, "Nothing is running")

	g.Store.Full.Store(true)
	close(release)
	chattest.Await(t, g.Store.Refused.Load, func(n int64) bool { return n >= 2 })
	select {
	case <-first:
		t.Error("acknowledged before it was stored")
	default:
	}
	g.Store.Full.Store(false)
	<-second
	if got := g.Messages(g.Hub.Key("app:me")); len(got) != 2 || len(got[0].Images) != 1 || got[1].Text != "say later" {
		t.Errorf("stored %v", got)
	}
}

func TestOnlyAnAdmittedPersonsStopEndsADownload(t *testing.T) {
	a := newApp(t)
	chattest.Start(t, t.TempDir(), a)
	a.hand(channel.Message{Chat: group, Sender: "me", Addressed: true, Files: slowImage(nil)})
	a.receive(channel.Message{Chat: group, Sender: "passer-by", Text: "/stop"})
	a.shows(group, "private")
	a.receive(channel.Message{Chat: group, Sender: "friend", Text: "!stop"})
	a.shows(group, "private", "a.png: the download failed: it was stopped", "Nothing is running")
}

func TestACommandThatFailsIsAnsweredAndHoldsUpNoOther(t *testing.T) {
	a := newApp(t)
	g := chattest.Start(t, t.TempDir(), a)
	chattest.Must(t, g.Store.Put(t.Context(), session.Record{Name: "channel/app/people", Value: []byte("[]")}))
	a.write(me, "/people")
	a.shows(me, "That command failed")
}

func TestAnInvalidMessageIsAnsweredAndHoldsUpNoOther(t *testing.T) {
	a := newApp(t)
	chattest.Start(t, t.TempDir(), a)
	a.write(me, " ")
	a.shows(me, "not taken")
	a.write(me, "fail")
	a.shows(me, "not taken", "The turn failed: the model is out of credit")
}

type withAccess struct {
	channel.Channel
	access channel.Access
}

func (w withAccess) Info() channel.Info { return channel.Info{Name: "app", Access: w.access} }

func TestWhoIsTheOwner(t *testing.T) {
	g := chattest.Start(t, t.TempDir())
	for _, c := range []struct {
		access       channel.Access
		owner, fault string
	}{
		{access: channel.Access{}},
		{access: channel.Access{Allow: []string{"1"}}, owner: "1"},
		{access: channel.Access{Owner: "2", Allow: []string{"1"}}, owner: "2"},
		{access: channel.Access{Owner: channel.NoOwner, Allow: []string{"1"}}},
		{access: channel.Access{Allow: []string{"1", "2"}}, fault: "owner: allow has several"},
		{access: channel.Access{Owner: "1", Allow: []string{"@name"}}, owner: "1", fault: `allow: "@name"`},
	} {
		err := c.access.Validate(func(id string) bool { return len(id) == 1 }, "1")
		if (err != nil) != (c.fault != "") || err != nil && !strings.HasPrefix(err.Error(), c.fault) {
			t.Errorf("%+v: got %v, want %q", c.access, err, c.fault)
		}
		hub := delivery.NewHub(delivery.Config{Store: g.Store, Channels: []channel.Channel{withAccess{access: c.access}}})
		for _, id := range []string{"1", "2", channel.NoOwner} {
			if user := hub.Key("app:" + id).User; (user == session.Owner) != (id == c.owner) {
				t.Errorf("%+v: %s is user %q", c.access, id, user)
			}
		}
	}
}
