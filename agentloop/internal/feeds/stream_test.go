package feeds_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/pulsegate/pulsegate/agentloop/internal/feeds"
	"github.com/pulsegate/pulsegate/session"
)

// A turn streams, resets and stores replies, while a bus loses or delays its frames and readers come and go.
func TestDeltasAddUpToEachReply(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var stream feeds.Stream
		var inFlight []feeds.Live
		var draft string
		head, readers := session.Head{Seq: 1, Running: true}, map[*feeds.Feed]string{}
		send := func(offset int, text string) {
			inFlight = append(inFlight, feeds.Live{Type: session.TypeDelta, Text: text, Offset: offset, After: head.Seq})
		}
		t.Repeat(map[string]func(*rapid.T){
			"text": func(t *rapid.T) {
				text := rapid.StringMatching(`[ab]{1,3}`).Draw(t, "text")
				send(len(draft), text)
				draft += text
			},
			"reset": func(*rapid.T) { draft = ""; send(0, "") },
			"deliver or lose": func(t *rapid.T) {
				if len(inFlight) == 0 {
					t.Skip()
				}
				if rapid.Bool().Draw(t, "arrives") && stream.Show(inFlight[0]) {
					send(0, draft)
				}
				inFlight = inFlight[1:]
			},
			"store": func(*rapid.T) {
				head.Seq++
				stream.Stored(&session.Event{Type: session.TypeAssistant, Seq: head.Seq, Text: draft})
				draft = ""
			},
			"open": func(*rapid.T) {
				feed, _ := stream.Open(head, func() {}, func() {})
				readers[feed] = ""
			},
			"close all": func(*rapid.T) {
				for feed := range readers {
					feed.Close()
				}
				clear(readers)
			},
			"": func(t *rapid.T) {
				for feed := range readers {
					readers[feed] = read(t, feed, readers[feed])
				}
			},
		})
	})
}

// read goes on from the text that a feed has shown, as a client does.
func read(t *rapid.T, feed *feeds.Feed, shown string) string {
	frames, _ := feed.Take()
	for _, frame := range frames {
		switch {
		case frame.Type == session.TypeAssistant && frame.Text != shown:
			t.Fatalf("the deltas add up to %q, and the reply is %q", shown, frame.Text)
		case frame.Type == session.TypeAssistant:
			shown = ""
		case frame.Reset:
			shown = frame.Text
		default:
			shown += frame.Text
		}
	}
	return shown
}
