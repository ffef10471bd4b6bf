package runner_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

// pictures returns n images of the largest size that a tool may return.
func pictures(n int) []session.Image {
	return slices.Repeat([]session.Image{{MIME: "image/png", Data: make([]byte, tools.MaxImage)}}, n)
}

func countImages(messages []*session.Message) (n int) {
	for _, m := range messages {
		n += len(m.Images)
	}
	return n
}

func (m *memory) show(text string, images int) {
	m.add(session.Event{Type: session.TypeMessage, Source: session.SourceUser, Text: text, Images: pictures(images)})
}

func TestOldImagesAreClearedInBatches(t *testing.T) {
	var m memory
	var sent []int
	c := &chatty{}
	for _, images := range []int{1, 1, 1, 1, 1, 1, 5, 0, 1} {
		m.show("see", images)
		if _, err := m.turn(t.Context(), runner.Agent{Model: c}); err != nil {
			t.Fatal(err)
		}
		sent = append(sent, countImages(c.others[len(c.others)-1].Messages))
	}
	if kept := countImages(m.State().History); !slices.Equal(sent, []int{1, 2, 3, 4, 2, 3, 5, 5, 1}) || kept != 1 {
		t.Errorf("the requests had %v images, and the history has %d", sent, kept)
	}
}

func TestImagesOfOneRoundFillTheBudgetAndSpareTheRequest(t *testing.T) {
	var m memory
	var last runner.Request
	shoot := tools.NewRich("shoot", "", func(context.Context, tools.Call, struct{}) (tools.Result, error) {
		return tools.Result{Text: "shot", Images: pictures(1)}, nil
	})
	agent := runner.Agent{Tools: []tools.Tool{shoot}, Model: model(func(req runner.Request) (runner.Reply, error) {
		last = req
		return calling(slices.Repeat([]session.Call{call("shoot", "")}, 10)...)(req)
	})}
	m.show("the task", 1)
	answer, err := m.turn(t.Context(), agent)
	if n := countImages(last.Messages); err != nil || n != 4 || !strings.Contains(textOf(last), "the task") || !strings.HasSuffix(answer, "] shot shot shot") {
		t.Errorf("%d images, %v:\n%s", n, err, textOf(last))
	}
}
