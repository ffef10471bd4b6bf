package delivery_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/internal/chattest"
	"github.com/pulsegate/pulsegate/internal/released"
	"github.com/pulsegate/pulsegate/session/archive"
	"github.com/pulsegate/pulsegate/session/sqlite"
)

// telegram is the app under the name and the owner that it has in the released stores.
type telegram struct{ *app }

func (telegram) Info() channel.Info {
	return channel.Info{Name: "telegram", Access: channel.Access{Owner: "11"}}
}

func TestAChatOfTheFirstReleaseGoesOnFromItsPosition(t *testing.T) {
	for name, fill := range map[string]func(t *testing.T, dir string){
		"store":             func(t *testing.T, dir string) { released.SQLite(t, dir) },
		"SQLite export":     func(t *testing.T, dir string) { importInto(t, dir, released.SQLiteExport) },
		"PostgreSQL export": func(t *testing.T, dir string) { importInto(t, dir, released.PostgresExport) },
	} {
		t.Run(name, func(t *testing.T) {
			a, dir := newApp(t), t.TempDir()
			fill(t, dir)
			g := chattest.Start(t, dir, telegram{a})
			g.Report("telegram:11", "news")
			a.shows(channel.Chat{ID: "11"}, "news")

			// Old events are passed over by their age too, so only this shows that the position was kept.
			record, err := g.Store.Get(t.Context(), "channel/telegram/position/telegram:11")
			if chattest.Must(t, err); !strings.Contains(string(record.Value), `"from":"2027-01-03T15:4`) {
				t.Errorf("the position was begun anew: %s", record.Value)
			}
		})
	}
}

func importInto(t *testing.T, dir, export string) {
	t.Helper()
	store, err := sqlite.Open(t.Context(), dir)
	chattest.Must(t, err)
	_, err = archive.Import(t.Context(), store, strings.NewReader(export))
	chattest.Must(t, errors.Join(err, store.Close()))
}
