package delivery_test

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/internal/chattest"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/archive"
)

func failOn(text string) func(channel.Post) error {
	return func(p channel.Post) error {
		if p.Text.String() == text {
			return errors.New("no route")
		}
		return nil
	}
}

func TestAStuckChatHoldsUpNoOtherAndIsNotForgotten(t *testing.T) {
	a, dir := newApp(t), t.TempDir()
	a.failWith(failOn("stuck"))
	g := chattest.Start(t, dir, a)
	g.Report("app:friend", "stuck")
	g.Report("app:me", "free")
	a.shows(me, "free")
	g.Stop() // the stored cursor is now past both

	a.failWith(nil)
	chattest.Start(t, dir, a)
	a.shows(friend, "stuck")
	a.shows(me, "free")
}

func TestAPositionFromBeforeTheBookmarkIsHonoured(t *testing.T) {
	a, dir := newApp(t), t.TempDir()
	g := chattest.Start(t, dir)
	key := session.Key{User: "app:friend", Name: "app:friend"}
	for _, text := range []string{"posted", page("a") + page("b")} {
		chattest.Must(t, g.Loop.Report(t.Context(), key, session.SourceSchedule, "", text))
	}
	position := fmt.Sprintf(`{"generation":0,"from":%q,"seq":1,"parts":1}`, time.Now().Add(-time.Hour).Format(time.RFC3339))
	chattest.Must(t, g.Store.Put(t.Context(), session.Record{Name: "channel/app/position/" + key.String(), Value: []byte(position)}))
	g.Stop()
	chattest.Start(t, dir, a)
	a.shows(friend, "bbb")
}

func TestAnImportPostsOnlyWhatWasPending(t *testing.T) {
	for _, running := range []bool{false, true} {
		t.Run(fmt.Sprint("running ", running), func(t *testing.T) {
			a, dir := newApp(t), t.TempDir()
			a.failWith(failOn("pending"))
			g := chattest.Start(t, t.TempDir(), a)
			g.Report("app:friend", "posted")
			g.Report("app:friend", "pending")
			g.AwaitStatus("no route")
			var export bytes.Buffer
			chattest.Must(t, archive.Export(t.Context(), g.Store, &export))
			g.Stop()
			a.failWith(nil)
			anHourAgo := fmt.Sprintf(`"time":%q`, time.Now().Add(-time.Hour).Format(time.RFC3339))
			exported := regexp.MustCompile(`"time":"[^"]*"`).ReplaceAllString(export.String(), anHourAgo)

			if running {
				g = chattest.Start(t, dir, a)
				a.write(me, "say up")
				a.shows(me, "up")
				_, err := archive.Import(t.Context(), g.Store, strings.NewReader(exported))
				chattest.Must(t, err)
			} else {
				importInto(t, dir, exported)
				chattest.Start(t, dir, a)
			}
			a.shows(friend, "posted", "pending")
		})
	}
}
