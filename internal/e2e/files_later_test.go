package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/pulsegate/pulsegate/internal/gatewaytest" //nolint:revive // the words that these tests are written in
)

// slowEars starts a gateway whose transcriptions each wait to be given their words.
func slowEars(t *testing.T) (g *Gateway, words chan<- string) {
	said := make(chan string, 1)
	speech := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		select {
		case text := <-said:
			fmt.Fprint(w, JSON(M{"text": text}))
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(speech.Close)
	return start(t, M{"transcription": M{"base_url": speech.URL, "name": "ears"}}), said
}

func TestAStopWaitsForNoTranscription(t *testing.T) {
	g, _ := slowEars(t)
	voice := M{"type": "message", "files": []string{upload(g, "note.oga", voiceNote).ID}}
	for i, stop := range []M{{"type": "stop"}, {"type": "message", "text": "/stop"}} {
		c := g.Dial(fmt.Sprint("session", i))
		c.Say("@hang[]")
		c.Until("turn_start")
		c.Send(voice)
		c.Send(voice)
		c.Say("behind them")
		c.Send(stop)
		before := c.Until("stop").Of("message")
		Check(t, len(before) == 3, "before the stop came %v", before)
		contains(t, before[1].Text, "note.oga: it was stopped")
		contains(t, before[2].Text, "behind them")
		contains(t, c.Until("notice").Last().Text, "Stopped.", "3 messages are held")
	}
}

func TestFramesKeepTheirOrderBehindATranscription(t *testing.T) {
	g, words := slowEars(t)
	c := g.Dial("a")
	c.Send(M{"type": "message", "files": []string{upload(g, "note.oga", voiceNote).ID}})
	c.Say("second")
	c.Close() // which stops nothing
	watcher := g.Dial("a", "since=0")
	words <- "first"
	contains(t, watcher.Until("message").Last().Text, "first")
	contains(t, watcher.Until("message").Last().Text, "second")
}

func TestScheduleSendsFiles(t *testing.T) {
	g := start(t, M{"schedules": M{"daily": M{"every": "1s", "prompt": Calls(Exec("echo figures > daily.txt"), sendFile("daily.txt")), "notify": "a"}}})
	sent := filesOf(t, g.Dial("a", "since=0").Until("report").Last().Raw)
	Check(t, len(sent) == 1 && get(g, Token, "/api/files/"+sent[0].ID) == "figures\n", "the report has %+v", sent)
}
