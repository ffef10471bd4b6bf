package telegram

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"

	"github.com/pulsegate/pulsegate/gateway/channel"
)

// addressee matches "/command@name" at the start of a text, and "@name" at the start of a word.
var addressee = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(^/\w+|\B)@(\w+)`) })

// from starts a message of a person's in the chat where m is.
func from(sender *models.User, m *models.Message) channel.Message {
	chat := channel.Chat{ID: strconv.FormatInt(m.Chat.ID, 10)}
	if m.IsTopicMessage { // a mere reply has a thread id too
		chat.Thread = strconv.Itoa(m.MessageThreadID)
	}
	return channel.Message{Chat: chat, Sender: strconv.FormatInt(sender.ID, 10), Name: strings.TrimSpace(sender.FirstName + " " + sender.LastName)}
}

// message converts m, unless it is a bot's, a command for another bot, or news such as a pin.
func (b *Bot) message(me *models.User, m *models.Message) (out channel.Message, ok bool) {
	if m == nil || m.From == nil || m.From.IsBot {
		return out, false
	}
	out = from(m.From, m)
	// Message ids count up in each bot's chats, so those of a new bot would pass for repeats.
	out.ID = fmt.Sprintf("%d:%d", me.ID, m.ID)
	out.Text, out.Files = cmp.Or(m.Text, m.Caption), b.files(m)
	if out.Text == "" && len(out.Files) == 0 {
		return out, false
	}
	reply := m.ReplyToMessage
	out.Addressed = reply != nil && reply.From != nil && reply.From.ID == me.ID && reply.ForumTopicCreated == nil
	text := out.Text
	for _, at := range addressee().FindAllStringSubmatchIndex(text, -1) {
		mine, command := strings.EqualFold(text[at[4]:at[5]], me.Username), text[at[2]:at[3]]
		if out.Addressed = out.Addressed || mine; mine && at[0] == 0 {
			out.Text = strings.TrimSpace(command + text[at[1]:])
		} else if command != "" && out.Chat.ID != out.Sender {
			return out, false
		}
	}
	if out.Text == "/start" { // what the Start button sends
		out.Text = "/help"
	}
	for _, entity := range append(m.Entities, m.CaptionEntities...) {
		if entity.URL != "" {
			out.Text += "\n" + entity.URL // it hides behind a text
		}
	}
	return out, true
}

func (b *Bot) files(m *models.Message) []channel.File {
	file := func(id, name, mime string, size int64) []channel.File {
		return []channel.File{{Name: name, MIME: mime, Size: size, Fetch: b.fetch(id)}}
	}
	var name string
	switch {
	case len(m.Photo) > 0:
		largest := m.Photo[len(m.Photo)-1]
		return file(largest.FileID, fmt.Sprintf("photo-%d.jpg", m.ID), "image/jpeg", int64(largest.FileSize))
	case m.Document != nil:
		return file(m.Document.FileID, m.Document.FileName, m.Document.MimeType, m.Document.FileSize)
	case m.Voice != nil:
		return file(m.Voice.FileID, "voice.ogg", cmp.Or(m.Voice.MimeType, "audio/ogg"), m.Voice.FileSize)
	case m.Audio != nil:
		return file(m.Audio.FileID, cmp.Or(m.Audio.FileName, "audio"), m.Audio.MimeType, m.Audio.FileSize)
	case m.Video != nil:
		return file(m.Video.FileID, cmp.Or(m.Video.FileName, "video.mp4"), m.Video.MimeType, m.Video.FileSize)
	case m.VideoNote != nil:
		return file(m.VideoNote.FileID, "video.mp4", "video/mp4", int64(m.VideoNote.FileSize))
	case m.Sticker != nil:
		name = "the sticker"
	case m.Location != nil, m.Contact != nil, m.Poll != nil, m.Dice != nil, m.Story != nil, m.Game != nil,
		m.Checklist != nil, m.PaidMedia != nil, m.RichMessage != nil:
		name = "this kind of message"
	default:
		return nil
	}
	return []channel.File{{Name: name}}
}

func (b *Bot) fetch(id string) func(context.Context, io.Writer) error {
	return func(ctx context.Context, w io.Writer) error {
		file, err := b.api.GetFile(ctx, &bot.GetFileParams{FileID: id})
		if err != nil {
			return err
		}
		response, err := b.get(ctx, b.api.FileDownloadLink(file))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return errors.New(response.Status)
		}
		_, err = io.Copy(w, response.Body)
		return err
	}
}
