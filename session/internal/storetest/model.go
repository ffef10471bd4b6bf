package storetest

import (
	"fmt"
	"maps"
	"math/rand/v2"

	"github.com/pulsegate/pulsegate/session"
)

// A model is what one session should hold.
type model struct {
	head  session.Head
	texts []string
	ids   map[string]int64
	views []session.Head // every head that a writer may have seen
}

// Seeded appends from fresh and stale views, trims and deletions leave what a map would hold.
func testAgreesWithModel(f *fixture) {
	random := rand.New(rand.NewPCG(1, 2))
	models := make([]*model, 3)
	for i := range models {
		models[i] = &model{head: f.head(named(fmt.Sprint(i))), ids: map[string]int64{}}
	}
	for step := range 300 {
		m := models[random.IntN(len(models))]
		m.views = append(m.views, m.head)
		id := fmt.Sprint(random.IntN(12))
		switch random.IntN(10) {
		case 0:
			f.ok(f.store.Delete(f.Context(), m.head.Key))
			m.head, m.texts, m.ids = f.head(m.head.Key), nil, map[string]int64{}
		case 1, 2:
			m.append(f, m.views[random.IntN(len(m.views))], message(id, fmt.Sprint(step)), false)
		default:
			m.append(f, m.head, message(id, fmt.Sprint(step)), random.IntN(5) == 0)
		}
		f.equal("head", f.head(m.head.Key), m.head)
		f.equal("log", f.texts(m.head.Key), m.texts)
		f.equal("id", max(f.find(m.head.Key, id), 0), m.ids[id])
	}
}

func (m *model) append(f *fixture, view session.Head, e *session.Event, trim bool) {
	f.Helper()
	b := Next(f.store, view, f.now, e)
	if trim {
		b.TrimTo = b.After
	}
	if view != m.head || m.ids[e.ID] != 0 {
		f.fails(f.append(b), session.ErrConflict)
		return
	}
	f.ok(f.append(b))
	if trim {
		m.texts = nil
		clear(m.ids)
	}
	m.head, m.texts = b.Head, append(m.texts, e.Text)
	maps.Copy(m.ids, b.IDs)
}
