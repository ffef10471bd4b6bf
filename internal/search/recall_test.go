package search_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/internal/search"
	"github.com/pulsegate/pulsegate/session"
)

// BenchmarkRecall measures how often a conversation with the evidence is among the first five for a whole question.
// BEAM names the folder chats/100K of github.com/mohammadtavakoli78/BEAM. With EMBEDDINGS_URL and EMBEDDINGS_MODEL, meaning counts too.
func BenchmarkRecall(b *testing.B) {
	chats, _ := filepath.Glob(filepath.Join(os.Getenv("BEAM"), "*/chat.json"))
	if len(chats) == 0 {
		b.Skip("BEAM names no folder of chats")
	}
	// A chat is one person's three to five long sittings, each of some dozens of exchanges.
	layouts := map[string]func(chat string, sitting, exchange int) string{
		"exchanges": func(chat string, sitting, exchange int) string { return fmt.Sprint(chat, "/", sitting, "-", exchange) },
		"sittings":  func(chat string, sitting, _ int) string { return fmt.Sprint("all/", chat, "-", sitting) },
	}
	for name, layout := range layouts {
		b.Run(name, func(b *testing.B) {
			f := onSQLite(b)
			baseline, questions := bm25{}, []question{}
			for _, path := range chats {
				questions = append(questions, f.loadChat(filepath.Dir(path), layout, baseline)...)
			}
			f.find(f.Exact, search.Query{Text: "wait for the index"})
			report(b, "bm25", questions, baseline.rank)
			report(b, "words", questions, f.conversations)
			if url := os.Getenv("EMBEDDINGS_URL"); url != "" {
				f.restart(func() {
					f.embedder = search.Embeddings{Model: os.Getenv("EMBEDDINGS_MODEL"), BaseURL: url}.Embedder(os.Getenv)
				})
				for f.count(`SELECT count(*) FROM search_state WHERE model <> '' AND NOT EXISTS (SELECT 1 FROM search_unembedded)`) != 1 {
					time.Sleep(time.Second)
				}
				report(b, "meaning", questions, f.conversations)
			}
			b.ReportMetric(float64(len(questions)), "questions")
		})
	}
}

type question struct {
	user, text string
	evidence   []string // the names of conversations
	heldOut    bool     // the ranking's constants were chosen without it
}

func report(b *testing.B, method string, questions []question, rank func(question) []string) {
	var found, asked [2]float64
	for _, q := range questions {
		names, half := rank(q), 0
		if q.heldOut {
			half = 1
		}
		if asked[half]++; slices.ContainsFunc(names[:min(len(names), 5)], func(name string) bool { return slices.Contains(q.evidence, name) }) {
			found[half]++
		}
	}
	b.ReportMetric(100*(found[0]+found[1])/(asked[0]+asked[1]), "%"+method)
	b.ReportMetric(100*found[1]/asked[1], "%"+method+"-held-out")
}

func (f *fixture) conversations(q question) (names []string) {
	for _, hit := range f.find(f.Rank, search.Query{User: q.user, Text: q.text, Limit: 50}).Hits {
		if !slices.Contains(names, hit.Key.Name) {
			names = append(names, hit.Key.Name)
		}
	}
	return names
}

// loadChat stores a chat, and returns those of its questions that name their evidence.
func (f *fixture) loadChat(dir string, layout func(string, int, int) string, baseline bm25) (questions []question) {
	var sittings []struct {
		Turns [][]struct {
			ID            int
			Role, Content string
		}
	}
	var probes map[string][]struct {
		Question string
		Evidence json.RawMessage `json:"source_chat_ids"`
	}
	for name, into := range map[string]any{"chat.json": &sittings, "probing_questions/probing_questions.json": &probes} {
		data, err := os.ReadFile(filepath.Join(dir, name))
		gt.Must(f, cmp.Or(err, json.Unmarshal(data, into)))
	}
	chat, placeOf := filepath.Base(dir), map[string]session.Key{}
	for i, sitting := range sittings {
		for j, exchange := range sitting.Turns {
			var events []*session.Event
			name := layout(chat, i, j)
			for _, m := range exchange {
				e := &session.Event{Type: session.TypeAssistant, Text: m.Content}
				if m.Role == "user" {
					e.Type, e.Source = session.TypeMessage, session.SourceUser
				}
				events, placeOf[fmt.Sprint(m.ID)] = append(events, e), key(name)
				baseline.add(key(name), m.Content)
			}
			f.add(name, session.KindChat, events...)
		}
	}
	for _, probe := range slices.Concat(slices.Collect(maps.Values(probes))...) {
		q := question{text: probe.Question, heldOut: chat[len(chat)-1]%2 == 0}
		for _, id := range regexp.MustCompile(`\b\d+\b`).FindAllString(string(probe.Evidence), -1) {
			if place, ok := placeOf[id]; ok {
				q.user, q.evidence = place.User, append(q.evidence, place.Name)
			}
		}
		if len(q.evidence) > 0 {
			questions = append(questions, q)
		}
	}
	return questions
}

// bm25 is the baseline: the words of whole conversations in lower case, by user and name. "" counts them all.
type bm25 map[string]map[string]map[string]float64

var word = regexp.MustCompile(`[\pL\pN]+`)

func (m bm25) add(key session.Key, text string) {
	if m[key.User] == nil {
		m[key.User] = map[string]map[string]float64{}
	}
	if m[key.User][key.Name] == nil {
		m[key.User][key.Name] = map[string]float64{}
	}
	for _, w := range word.FindAllString(strings.ToLower(text), -1) {
		m[key.User][key.Name][w]++
		m[key.User][key.Name][""]++
	}
}

func (m bm25) rank(q question) []string {
	const k1, b = 1.2, 0.75
	all, scores := m[q.user], map[string]float64{}
	for _, w := range word.FindAllString(strings.ToLower(q.text), -1) {
		var having, length float64
		for _, counts := range all {
			having, length = having+min(counts[w], 1), length+counts[""]
		}
		n := float64(len(all))
		for name, counts := range all {
			scores[name] += math.Log(1+(n-having+0.5)/(having+0.5)) * counts[w] * (k1 + 1) / (counts[w] + k1*(1-b+b*counts[""]*n/length))
		}
	}
	return slices.SortedFunc(maps.Keys(scores), func(x, y string) int { return cmp.Or(cmp.Compare(scores[y], scores[x]), cmp.Compare(x, y)) })
}
