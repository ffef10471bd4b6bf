package telegram

import (
	"context"
	"fmt"
	"net/http"

	"github.com/go-telegram/bot"

	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/internal/form"
)

// Upload implements [channel.Uploader]. A picture goes as a document too, which Telegram does not compress.
func (b *Bot) Upload(ctx context.Context, chat channel.Chat, file channel.Upload) error {
	if file.Size > 50_000_000 {
		return fmt.Errorf("%w: Telegram lets a bot send at most 50 MB", channel.ErrRefused)
	}
	api, err := newAPI(b.cfg, streaming{b.http, form.Form{
		Fields:    map[string]string{"chat_id": chat.ID, "message_thread_id": chat.Thread},
		FileField: "document", FileName: file.Name, Size: file.Size, Content: file.Content,
	}})
	if err != nil {
		return err
	}
	_, err = api.SendDocument(ctx, nil)
	return classify(err)
}

// streaming gives a request its body. The library would hold the whole file in memory.
type streaming struct {
	client bot.HttpClient
	body   form.Form
}

func (s streaming) Do(req *http.Request) (*http.Response, error) {
	s.body.Fill(req)
	return s.client.Do(req)
}
