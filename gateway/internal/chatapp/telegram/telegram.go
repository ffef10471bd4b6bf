// Package telegram is the [channel.Channel] of a Telegram bot. It uses long
// polling, so it needs no public address.
package telegram

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"

	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/internal/chatapp"
)

// Bot is a [channel.Channel], a [channel.Editor], a [channel.Typist] and a [channel.Uploader].
type Bot struct {
	cfg  Config
	http *http.Client
	api  *bot.Bot
}

// New checks cfg and returns its bot. It does not use the network.
func New(cfg Config) (*Bot, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	cfg.APIURL = strings.TrimRight(cmp.Or(cfg.APIURL, "https://api.telegram.org"), "/")
	cfg.PollTimeout = cmp.Or(cfg.PollTimeout, 30*time.Second)
	client := chatapp.NewHTTPClient()
	api, err := newAPI(cfg, client)
	if err != nil {
		return nil, err
	}
	return &Bot{cfg, client, api}, nil
}

func newAPI(cfg Config, client bot.HttpClient) (*bot.Bot, error) {
	return bot.New(cfg.Token, bot.WithSkipGetMe(), bot.WithServerURL(cfg.APIURL), bot.WithHTTPClient(cfg.PollTimeout, client))
}

// Info implements [channel.Channel]. Telegram allows a message a second in a
// chat, 20 a minute in a group, and about 30 a second in all.
func (b *Bot) Info() channel.Info {
	_, secret, _ := strings.Cut(b.cfg.Token, ":")
	return channel.Info{
		Name: "telegram", Access: b.cfg.Access, IsPerson: isUserID, Secrets: []string{b.cfg.Token, secret},
		MaxText: 4096, Calls: 25,
		Pace: func(chat string) time.Duration {
			if isUserID(chat) {
				return 1100 * time.Millisecond
			}
			return 3100 * time.Millisecond
		},
	}
}

// Send implements [channel.Channel].
func (b *Bot) Send(ctx context.Context, chat channel.Chat, post channel.Post) (string, error) {
	sent, err := b.api.SendMessage(ctx, &bot.SendMessageParams{
		ChatID: chat.ID, MessageThreadID: number(chat.Thread),
		Text: post.Text.String(), Entities: entities(post.Text), ReplyMarkup: keyboard(post.Buttons),
		LinkPreviewOptions: noPreview(),
	})
	if err != nil {
		return "", classify(err)
	}
	return strconv.Itoa(sent.ID), nil
}

// Edit implements [channel.Editor].
func (b *Bot) Edit(ctx context.Context, chat channel.Chat, id string, post channel.Post) error {
	_, err := b.api.EditMessageText(ctx, &bot.EditMessageTextParams{
		ChatID: chat.ID, MessageID: number(id),
		Text: post.Text.String(), Entities: entities(post.Text), ReplyMarkup: keyboard(post.Buttons),
		LinkPreviewOptions: noPreview(),
	})
	if err != nil && strings.Contains(err.Error(), "message is not modified") {
		return nil
	}
	return classify(err)
}

// Delete implements [channel.Editor].
func (b *Bot) Delete(ctx context.Context, chat channel.Chat, id string) error {
	_, err := b.api.DeleteMessage(ctx, &bot.DeleteMessageParams{ChatID: chat.ID, MessageID: number(id)})
	return classify(err)
}

// Typing implements [channel.Typist].
func (b *Bot) Typing(ctx context.Context, chat channel.Chat) error {
	_, err := b.api.SendChatAction(ctx, &bot.SendChatActionParams{ChatID: chat.ID, MessageThreadID: number(chat.Thread), Action: models.ChatActionTyping})
	return classify(err)
}

// number returns an id as Telegram has it, and 0 for none.
func number(id string) int {
	n, _ := strconv.Atoi(id)
	return n
}

// noPreview keeps Telegram from fetching the addresses that a model writes, which could carry data out.
func noPreview() *models.LinkPreviewOptions {
	return &models.LinkPreviewOptions{IsDisabled: bot.True()}
}

// entities gives the styles beside the text. With no parse mode, nothing needs escaping.
func entities(text channel.Text) (all []models.MessageEntity) {
	kinds := [...]models.MessageEntityType{ // in the order of the styles' bits
		models.MessageEntityTypeBold, models.MessageEntityTypeItalic, models.MessageEntityTypeStrikethrough,
		models.MessageEntityTypeCode, models.MessageEntityTypePre,
	}
	offset := 0
	for _, span := range text {
		length := channel.Units(span.Text)
		if span.URL != "" {
			all = append(all, models.MessageEntity{Type: models.MessageEntityTypeTextLink, Offset: offset, Length: length, URL: span.URL})
		}
		for bit, kind := range kinds {
			if span.Style&(1<<bit) != 0 {
				all = append(all, models.MessageEntity{Type: kind, Offset: offset, Length: length, Language: span.Lang})
			}
		}
		offset += length
	}
	return all
}

func keyboard(buttons []channel.Button) models.ReplyMarkup {
	if len(buttons) == 0 {
		return nil
	}
	var row []models.InlineKeyboardButton
	for _, button := range buttons {
		row = append(row, models.InlineKeyboardButton{Text: button.Label, CallbackData: button.Value})
	}
	return &models.InlineKeyboardMarkup{InlineKeyboard: [][]models.InlineKeyboardButton{row}}
}

// classify tells the hub what an error means. A wrong token is no refusal: the posts wait for the right one.
func classify(err error) error {
	if limited, ok := errors.AsType[*bot.TooManyRequestsError](err); ok {
		return retryAfter(limited.RetryAfter)
	}
	if moved, ok := errors.AsType[*bot.MigrateError](err); ok {
		return fmt.Errorf("%w: the group is now telegram:%d", channel.ErrRefused, moved.MigrateToChatID)
	}
	switch {
	case errors.Is(err, bot.ErrorUnauthorized), errors.Is(err, bot.ErrorNotFound):
		return fmt.Errorf("channels.telegram.token is not accepted; copy it again from @BotFather (%w)", err)
	case errors.Is(err, bot.ErrorBadRequest), errors.Is(err, bot.ErrorForbidden):
		return fmt.Errorf("%w: %w", channel.ErrRefused, err)
	}
	return err
}

func retryAfter(seconds int) error {
	return channel.RetryAfter(time.Duration(max(seconds, 1)) * time.Second)
}
