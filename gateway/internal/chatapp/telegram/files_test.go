package telegram_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/internal/chatapp/telegram"
	"github.com/pulsegate/pulsegate/internal/gatewaytest"
)

// gated is a file whose end is read only once the server has been reached.
type gated struct {
	t       *testing.T
	reached chan struct{}
}

func (g gated) Read([]byte) (int, error) {
	select {
	case <-g.reached:
	case <-time.After(gatewaytest.Patience):
		g.t.Error("the whole file was read before any of it was sent")
	}
	return 0, io.EOF
}

func TestAnUploadIsStreamed(t *testing.T) {
	const size = 1 << 20
	reached := make(chan struct{})
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		close(reached)
		_, file, err := r.FormFile("document")
		if err != nil || file.Size != size || file.Filename != `"thé".txt` || r.FormValue("chat_id") != "-5" || r.FormValue("message_thread_id") != "7" {
			t.Errorf("got the form %v, %v", r.Form, err)
		}
		fmt.Fprint(w, `{"ok":true,"result":{"message_id":1}}`)
	}))
	defer s.Close()
	bot, err := telegram.New(telegram.Config{Token: token, APIURL: s.URL})
	gatewaytest.Must(t, err)
	content := io.MultiReader(strings.NewReader(strings.Repeat("a", size)), gated{t, reached})
	gatewaytest.Must(t, bot.Upload(t.Context(), channel.Chat{ID: "-5", Thread: "7"}, channel.Upload{Name: `"thé".txt`, Size: size, Content: content}))
}

func TestAStopEndsATranscription(t *testing.T) {
	type M = gatewaytest.M
	s, asked := newServer(t), make(chan struct{}, 1)
	speech := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		asked <- struct{}{}
		<-r.Context().Done()
	}))
	t.Cleanup(speech.Close)
	gatewaytest.Start(t, M{
		"channels":      M{"telegram": M{"token": token, "owner": owner, "api_url": s.URL}},
		"transcription": M{"base_url": speech.URL, "name": "ears"},
	})
	s.message(owner, owner, "@hang[]")
	s.shows(owner, "partial")
	s.message(owner, owner, "", `"voice":{"file_id":"large"}`)
	gatewaytest.Eventually(t, "the transcription has begun", func() bool { return len(asked) > 0 })
	s.message(owner, owner, "/stop")
	s.shows(owner, "cut short", "Stopped. 1 message is held")
}
