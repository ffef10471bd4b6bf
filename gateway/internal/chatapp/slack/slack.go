// Package slack is the [channel.Channel] of a Slack app. It uses Socket Mode,
// so it needs no public address.
//
// A direct chat goes by the person's id, to which Slack lets a bot post. In a
// channel the bot answers in a thread, and each thread is a session.
package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/internal/chatapp"
)

// Bot is a [channel.Channel], a [channel.Editor], a [channel.Typist] and a [channel.Uploader].
type Bot struct {
	cfg   Config
	http  *http.Client
	api   *slack.Client
	files *slack.Client // with no time limit of its own
}

// New checks cfg and returns its bot. It does not use the network.
func New(cfg Config) (*Bot, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	client := chatapp.NewHTTPClient()
	client.Timeout = 30 * time.Second
	address := strings.TrimRight(cmp.Or(cfg.APIURL, slack.APIURL), "/") + "/"
	api := slack.New(cfg.BotToken, slack.OptionAppLevelToken(cfg.AppToken), slack.OptionAPIURL(address), slack.OptionHTTPClient(client))
	files := slack.New(cfg.BotToken, slack.OptionAPIURL(address), slack.OptionHTTPClient(&http.Client{Transport: client.Transport}))
	return &Bot{cfg, client, api, files}, nil
}

// Info implements [channel.Channel]. Slack allows a post a second in a channel,
// and 50 edits a minute in a workspace.
func (b *Bot) Info() channel.Info {
	return channel.Info{
		Name: "slack", Access: b.cfg.Access, IsPerson: isUserID, Secrets: []string{b.cfg.BotToken, b.cfg.AppToken},
		MaxText: 3000, Calls: 5, Edits: 0.8,
		Pace: func(string) time.Duration { return 1100 * time.Millisecond },
	}
}

// Send implements [channel.Channel]. The id holds the conversation, which an edit needs in place of a person's id.
func (b *Bot) Send(ctx context.Context, chat channel.Chat, post channel.Post) (string, error) {
	// Unfurling would have Slack fetch the addresses that a model writes, which could carry data out.
	options := append(content(post), slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl())
	if chat.Thread != "" {
		options = append(options, slack.MsgOptionTS(chat.Thread))
	}
	conversation, ts, err := b.api.PostMessageContext(ctx, chat.ID, options...)
	return conversation + "/" + ts, classify(err)
}

// Upload implements [channel.Uploader].
func (b *Bot) Upload(ctx context.Context, chat channel.Chat, file channel.Upload) error {
	if file.Size == 0 {
		return fmt.Errorf("%w: Slack takes no empty file", channel.ErrRefused)
	}
	err := b.upload(ctx, chat, file)
	// Other posts wait for a missing scope. An app that was made without these must still talk.
	if refusal, ok := errors.AsType[slack.SlackErrorResponse](err); ok && refusal.Err == "missing_scope" {
		return fmt.Errorf("%w: the Slack app needs the scopes files:write and im:write", channel.ErrRefused)
	}
	return classify(err)
}

func (b *Bot) upload(ctx context.Context, chat channel.Chat, file channel.Upload) error {
	if isUserID(chat.ID) { // a file needs the conversation's own id
		direct, _, _, err := b.api.OpenConversationContext(ctx, &slack.OpenConversationParameters{Users: []string{chat.ID}})
		if err != nil {
			return err
		}
		chat.ID = direct.ID
	}
	_, err := b.files.UploadFileContext(ctx, slack.UploadFileParameters{
		Filename: file.Name, FileSize: int(file.Size), Reader: file.Content, Channel: chat.ID, ThreadTimestamp: chat.Thread,
	})
	return err
}

// Edit implements [channel.Editor].
func (b *Bot) Edit(ctx context.Context, _ channel.Chat, id string, post channel.Post) error {
	conversation, ts, _ := strings.Cut(id, "/")
	_, _, _, err := b.api.UpdateMessageContext(ctx, conversation, ts, content(post)...)
	return classify(err)
}

// Delete implements [channel.Editor].
func (b *Bot) Delete(ctx context.Context, _ channel.Chat, id string) error {
	conversation, ts, _ := strings.Cut(id, "/")
	_, _, err := b.api.DeleteMessageContext(ctx, conversation, ts)
	return classify(err)
}

// Typing implements [channel.Typist]. Slack shows a bot's status in threads only.
func (b *Bot) Typing(ctx context.Context, chat channel.Chat) error {
	if chat.Thread == "" || isUserID(chat.ID) {
		return errors.ErrUnsupported
	}
	err := b.api.SetAssistantThreadsStatusContext(ctx, slack.AssistantThreadsSetStatusParameters{ChannelID: chat.ID, ThreadTS: chat.Thread, Status: "is typing…"})
	if err = classify(err); errors.Is(err, channel.ErrRefused) {
		return errors.ErrUnsupported
	}
	return err
}

var (
	tokenFaults   = []string{"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive", "not_allowed_token_type"}
	passingFaults = []string{
		"ratelimited", "rate_limited", "message_limit_exceeded", "internal_error", "fatal_error",
		"service_unavailable", "request_timeout", "team_added_to_org", "org_login_required", "accesslimited",
	}
)

// classify tells the hub what an error means. Slack's many error codes are
// refusals, but for its own faults and for those that a change of the set-up mends: then the posts wait.
func classify(err error) error {
	if limited, ok := errors.AsType[*slack.RateLimitedError](err); ok {
		return channel.RetryAfter(limited.RetryAfter)
	}
	refusal, ok := errors.AsType[slack.SlackErrorResponse](err)
	if !ok {
		return err
	}
	if refusal.Err == "missing_scope" {
		return fmt.Errorf("the Slack app lacks the scope %s", refusal.Needed)
	}
	if slices.Contains(tokenFaults, refusal.Err) || slices.Contains(passingFaults, refusal.Err) {
		return err
	}
	return fmt.Errorf("%w: %w", channel.ErrRefused, err)
}
