package telegram

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"

	"github.com/pulsegate/pulsegate/gateway/channel"
)

const (
	maxPollBytes = 32 << 20 // of up to 100 updates
	answerTime   = 2 * time.Second
	lookAhead    = time.Second // between polls while an update waits for its files, when Telegram holds none open
)

// Listen implements [channel.Channel]. The offset of a poll acknowledges the
// updates before it. The library's own loop moves it on before they are handled, so this one polls by itself.
func (b *Bot) Listen(ctx context.Context, inbox channel.Inbox) error {
	defer b.http.CloseIdleConnections()
	asking, cancel := b.withDeadline(ctx)
	me, err := b.api.GetMe(asking)
	if cancel(); err != nil {
		return classify(err)
	}
	acks := map[int64]chan struct{}{} // of the updates that the inbox has and Telegram will send again
	// The first poll returns at once, and shows whether this is the bot's only reader.
	for offset, wait := int64(0), time.Duration(0); ; wait = b.cfg.PollTimeout {
		updates, err := b.poll(ctx, offset, wait)
		if err != nil {
			return err
		}
		inbox.Connected("@" + me.Username)
		var ids []int64
		for _, raw := range updates {
			var update models.Update
			if json.Unmarshal(raw, &update) != nil {
				update = salvage(raw)
			}
			if ids = append(ids, update.ID); acks[update.ID] != nil {
				continue
			}
			acked := make(chan struct{})
			acks[update.ID] = acked
			if err := b.handle(ctx, inbox, me, &update, func() { close(acked) }); err != nil {
				return err
			}
		}
		offset = confirm(ctx, ids, acks)
	}
}

// confirm returns the offset past the leading ids that are acknowledged within
// lookAhead. With none it is 0, not the last one: after an idle week the ids start anywhere.
func confirm(ctx context.Context, ids []int64, acks map[int64]chan struct{}) (offset int64) {
	ctx, cancel := context.WithTimeout(ctx, lookAhead)
	defer cancel()
	for _, id := range ids {
		select {
		case <-acks[id]:
			delete(acks, id)
			offset = id + 1
		case <-ctx.Done():
			return offset
		}
	}
	return offset
}

// withDeadline gives up on a request that Telegram should have answered by now.
func (b *Bot) withDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, b.cfg.PollTimeout+min(b.cfg.PollTimeout, 15*time.Second))
}

func (b *Bot) poll(ctx context.Context, offset int64, wait time.Duration) ([]json.RawMessage, error) {
	ctx, cancel := b.withDeadline(ctx)
	defer cancel()
	query := url.Values{
		"offset":          {strconv.FormatInt(offset, 10)},
		"timeout":         {strconv.Itoa(int(wait.Seconds()))},
		"allowed_updates": {`["message","callback_query"]`},
	}
	response, err := b.get(ctx, b.cfg.APIURL+"/bot"+b.cfg.Token+"/getUpdates?"+query.Encode())
	if err != nil {
		return nil, fmt.Errorf("polling: %w", err)
	}
	defer response.Body.Close()
	var reply struct {
		OK          bool
		Result      []json.RawMessage
		Description string
		Parameters  struct {
			RetryAfter int `json:"retry_after"`
		}
	}
	switch err := json.NewDecoder(io.LimitReader(response.Body, maxPollBytes)).Decode(&reply); {
	case err != nil:
		return nil, fmt.Errorf("polling: %s: %w", response.Status, err)
	case reply.OK:
		return reply.Result, nil
	case response.StatusCode == http.StatusTooManyRequests:
		return nil, retryAfter(reply.Parameters.RetryAfter)
	case response.StatusCode == http.StatusConflict:
		return nil, fmt.Errorf("another program polls with this token, or the bot has a webhook (%s)", reply.Description)
	}
	return nil, fmt.Errorf("polling: %s: %s", response.Status, reply.Description)
}

// get returns errors without the address, which holds the token.
func (b *Bot) get(ctx context.Context, address string) (response *http.Response, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err == nil {
		response, err = b.http.Do(request)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return response, err
}

// salvage reads what matters most of an update that the library cannot decode, so that it is neither lost nor in the way.
func salvage(raw json.RawMessage) models.Update {
	var core struct {
		ID      int64 `json:"update_id"`
		Message struct {
			ID      int  `json:"message_id"`
			Thread  int  `json:"message_thread_id"`
			IsTopic bool `json:"is_topic_message"`
			From    *models.User
			Chat    models.Chat
			Text    string
		}
	}
	_ = json.Unmarshal(raw, &core) // the fields that can be read are set all the same
	m := core.Message
	return models.Update{ID: core.ID, Message: &models.Message{ID: m.ID, MessageThreadID: m.Thread, IsTopicMessage: m.IsTopic, From: m.From, Chat: m.Chat, Text: m.Text}}
}

func (b *Bot) handle(ctx context.Context, inbox channel.Inbox, me *models.User, update *models.Update, ack func()) error {
	if m, ok := b.message(me, update.Message); ok {
		return inbox.Receive(ctx, m, ack)
	}
	press := update.CallbackQuery
	if press == nil {
		ack()
		return nil
	}
	if post := press.Message.Message; post != nil && press.Data != "" {
		m := from(&press.From, post)
		m.ID, m.Button = press.ID, press.Data
		if err := inbox.Receive(ctx, m, ack); err != nil {
			return err
		}
	} else {
		ack()
	}
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	_, _ = b.api.AnswerCallbackQuery(ctx, &bot.AnswerCallbackQueryParams{CallbackQueryID: press.ID}) // it only ends the button's spinner
	return nil
}
