package session_test

import (
	"strings"
	"testing"

	"github.com/pulsegate/pulsegate/session"
)

func TestClearingImagesKeepsTheCaptionAndTheFiles(t *testing.T) {
	var s session.State
	for i, e := range []session.Event{
		{Type: session.TypeMessage, Source: session.SourceUser, Text: "my receipt", Images: []session.Image{{File: "1", Size: 9}},
			Files: []session.File{{ID: "0123456789", Name: "receipt.jpg"}}},
		{Type: session.TypeTurnStart, Messages: []int64{1}},
		{Type: session.TypeCompacted, Cleared: []int64{1}, ImagesOnly: true},
	} {
		e.Seq = int64(i + 1)
		s.Apply(&e)
	}
	for _, want := range []string{"my receipt", `"uploads/01234567/receipt.jpg"`, "images were removed"} {
		if m := s.History[0]; !strings.Contains(m.Text, want) || m.Images != nil {
			t.Errorf("the model sees %q and %d images; want %s and none", m.Text, len(m.Images), want)
		}
	}
}
