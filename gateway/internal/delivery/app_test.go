package delivery_test

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/internal/chattest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// app is a chat app in memory, as a Go program would add one. Its owner is "me", and "friend" is allowed.
type app struct {
	t        *testing.T
	incoming chan func(context.Context, channel.Inbox)
	ids      atomic.Int64

	mu    sync.Mutex
	posts []*post
	fault func(channel.Post) error // decides whether a new post fails
}

type post struct {
	channel.Post
	chat channel.Chat // the zero one once it is deleted
}

var (
	me     = channel.Chat{ID: "me"}
	friend = channel.Chat{ID: "friend"}
	group  = channel.Chat{ID: "team", Thread: "7"}
)

func newApp(t *testing.T) *app {
	t.Parallel()
	return &app{t: t, incoming: make(chan func(context.Context, channel.Inbox))}
}

func (a *app) Info() channel.Info {
	return channel.Info{
		Name: "app", MaxText: 200, Secrets: []string{"s3cret"}, IsPerson: func(id string) bool { return id != group.ID },
		Access: channel.Access{Owner: "me", Allow: []string{"friend"}, Agent: "aide"},
	}
}

func (a *app) Listen(ctx context.Context, inbox channel.Inbox) error {
	for inbox.Connected("bot"); ; {
		select {
		case deliver := <-a.incoming:
			deliver(ctx, inbox)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (a *app) Send(_ context.Context, chat channel.Chat, p channel.Post) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.fault != nil {
		if err := a.fault(p); err != nil {
			return "", err
		}
	}
	a.posts = append(a.posts, &post{p, chat})
	return strconv.Itoa(len(a.posts) - 1), nil
}

func (a *app) Edit(_ context.Context, chat channel.Chat, id string, p channel.Post) error {
	return a.replace(chat, id, post{p, chat})
}

func (a *app) Delete(_ context.Context, chat channel.Chat, id string) error {
	return a.replace(chat, id, post{})
}

func (a *app) replace(chat channel.Chat, id string, p post) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	i, err := strconv.Atoi(id)
	if err != nil || a.posts[i].chat != chat {
		return channel.ErrRefused
	}
	a.posts[i] = &p
	return nil
}

func (a *app) Typing(context.Context, channel.Chat) error { return nil }

func (a *app) failWith(fault func(channel.Post) error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.fault = fault
}

// receive returns once the hub has taken m.
func (a *app) receive(m channel.Message) {
	a.t.Helper()
	<-a.hand(m)
}

// hand gives m to the hub, and returns a channel that its acknowledgement closes.
func (a *app) hand(m channel.Message) <-chan struct{} {
	a.t.Helper()
	m.ID = strconv.FormatInt(a.ids.Add(1), 10)
	done, acked := make(chan error), make(chan struct{})
	a.incoming <- func(ctx context.Context, inbox channel.Inbox) { done <- inbox.Receive(ctx, m, func() { close(acked) }) }
	chattest.Must(a.t, <-done)
	return acked
}

func (a *app) write(chat channel.Chat, text string) {
	a.t.Helper()
	a.receive(channel.Message{Chat: chat, Sender: chat.ID, Text: text})
}

func (a *app) postsIn(chat channel.Chat) (posts []channel.Post) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, p := range a.posts {
		if p.chat == chat {
			posts = append(posts, p.Post)
		}
	}
	return posts
}

// shows waits until a chat has just these posts.
func (a *app) shows(chat channel.Chat, want ...string) []string {
	a.t.Helper()
	return chattest.AwaitTexts(a.t, func() (texts []string) {
		for _, p := range a.postsIn(chat) {
			texts = append(texts, p.Text.String())
		}
		return texts
	}, want...)
}
