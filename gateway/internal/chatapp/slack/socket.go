package slack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"

	"github.com/pulsegate/pulsegate/gateway/channel"
)

const (
	maxFrameBytes = 4 << 20
	// Slack renews a connection every few hours, and the library follows at
	// once. One that ends sooner than this has failed, and the hub backs off.
	minLife = 10 * time.Second
)

// Listen implements [channel.Channel].
func (b *Bot) Listen(ctx context.Context, inbox channel.Inbox) error {
	defer b.http.CloseIdleConnections()
	me, err := b.api.AuthTestContext(ctx)
	if err != nil {
		return connectError("bot_token", err)
	}
	socket := socketmode.New(b.api, socketmode.OptionReadLimit(maxFrameBytes))
	ctx, cancel := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel(nil)
	running.Go(func() { cancel(connectError("app_token", socket.RunContext(ctx))) })

	for opened := time.Now(); err == nil; {
		var event socketmode.Event
		select {
		case event = <-socket.Events:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		switch data := event.Data.(type) {
		case *slack.ConnectionErrorEvent:
			return connectError("app_token", data.ErrorObj)
		case *slack.ConnectingEvent:
			if data.ConnectionCount > 0 && time.Since(opened) < minLife {
				return errors.New("the socket was closed")
			}
			opened = time.Now()
		case *socketmode.ErrorBadMessage: // the library cannot decode all of it, but the part that matters here may be sound
			_ = json.Unmarshal(data.Message, &event.Request)
		}
		if event.Type == socketmode.EventTypeHello {
			inbox.Connected("@" + me.User)
		}
		if request := event.Request; request != nil && request.EnvelopeID != "" {
			ack := func() { _ = socket.AckCtx(ctx, request.EnvelopeID, nil) } // fails only once ctx has ended
			if m, ok := b.message(me.UserID, request); ok {
				err = inbox.Receive(ctx, m, ack)
			} else {
				ack()
			}
		}
	}
	return err
}

// connectError names the config key of a token that Slack has turned down.
func connectError(key string, err error) error {
	if refusal, ok := errors.AsType[slack.SlackErrorResponse](err); ok && slices.Contains(tokenFaults, refusal.Err) {
		return fmt.Errorf("channels.slack.%s is not accepted; copy it again from the app's settings (%w)", key, err)
	}
	return classify(err)
}

// payload is what matters of an event or of a press of a button.
type payload struct {
	Event struct {
		Type, Subtype, Channel, User, Text, TS string
		ThreadTS                               string `json:"thread_ts"`
		ParentUser                             string `json:"parent_user_id"`
		BotID                                  string `json:"bot_id"`
		Edited                                 *struct{}
		Files                                  []struct {
			Name, Mimetype string
			Size           int64
			URL            string `json:"url_private"`
		}
	}
	User      struct{ ID, Username string }
	Container slack.Container
	Actions   []struct {
		Value string
		TS    string `json:"action_ts"`
	}
}

// message converts a request, unless it is no person's new post or press. The
// events message and app_mention of one post give the same, so it runs once.
func (b *Bot) message(me string, request *socketmode.Request) (m channel.Message, ok bool) {
	var p payload
	_ = json.Unmarshal(request.Payload, &p) // other kinds of request have other shapes, and leave p without a sender
	if len(p.Actions) > 0 {
		at := p.Container
		if at.ThreadTs == at.MessageTs { // the post is a thread's start, and not in it
			at.ThreadTs = ""
		}
		return channel.Message{ID: p.Actions[0].TS, Chat: chatOf(at.ChannelID, at.ThreadTs, p.User.ID),
			Sender: p.User.ID, Name: p.User.Username, Button: p.Actions[0].Value}, p.Actions[0].Value != ""
	}
	e := p.Event
	isPost := (e.Type == "message" || e.Type == "app_mention") && e.Edited == nil &&
		(e.Subtype == "" || e.Subtype == "file_share" || e.Subtype == "thread_broadcast" || e.Subtype == "me_message")
	if !isPost || e.User == "" || e.User == me || e.BotID != "" {
		return m, false
	}
	m = channel.Message{ID: e.TS, Chat: chatOf(e.Channel, e.ThreadTS, e.User), Sender: e.User}
	if m.Chat.Thread == "" && m.Chat.ID != e.User {
		m.Chat.Thread = e.TS
	}
	m.Text, m.Addressed = plainText(e.Text, me)
	m.Addressed = m.Addressed || e.Type == "app_mention" || e.ParentUser == me
	for _, f := range e.Files {
		// The library sends the token to Slack's own hosts only.
		fetch := func(ctx context.Context, w io.Writer) error { return b.files.GetFileContext(ctx, f.URL, w) }
		m.Files = append(m.Files, channel.File{Name: f.Name, MIME: f.Mimetype, Size: f.Size, Fetch: fetch})
	}
	return m, true
}

func chatOf(conversation, thread, sender string) channel.Chat {
	if strings.HasPrefix(conversation, "D") {
		conversation = sender
	}
	return channel.Chat{ID: conversation, Thread: thread}
}

// reference matches <target> and <target|label>, in which Slack wraps mentions and links.
var reference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`<[^<>]+>`) })

// plainText returns a post as its sender typed it, but for the mentions of the bot.
func plainText(text, me string) (plain string, mentioned bool) {
	text = reference().ReplaceAllStringFunc(text, func(ref string) string {
		switch target, label, _ := strings.Cut(ref[1:len(ref)-1], "|"); {
		case target == "@"+me:
			mentioned = true
			return ""
		case label == "":
			return target
		case strings.HasPrefix(target, "#"):
			return "#" + label
		case strings.HasSuffix(target, label): // Slack has made a link of what was typed
			return label
		default:
			return label + " (" + target + ")"
		}
	})
	return strings.TrimSpace(strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&").Replace(text)), mentioned
}
