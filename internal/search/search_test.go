package search_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/cases"
	"pgregory.net/rapid"

	"github.com/pulsegate/pulsegate/internal/search"
	"github.com/pulsegate/pulsegate/session"
)

// suite is what search does on either store.
var suite = map[string]func(*fixture){
	"Folds": testFolds, "Ranks": testRanks, "Phrases": testPhrases, "AnyText": testAnyText, "PagesAndTimes": testPagesAndTimes,
	"CommonWords": testCommonWords, "Exact": testExact, "LongMessage": testLongMessage, "OnlyOwn": testOnlyOwn, "Deleted": testDeleted,
	"Attachments": testAttachments, "Notes": testNotes, "Tool": testTool,
	"Years": testYears, "Rebuilds": testRebuilds, "Meaning": testMeaning, "ModelDown": testModelDown,
}

func TestSQLite(t *testing.T) {
	for name, test := range suite {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(onSQLite(t))
		})
	}
}

func testFolds(f *fixture) {
	queries := map[string][]string{
		"At the Café":  {"cafe", "CAFÉS", "cafe\u0301"},
		"İstanbul":     {"istanbul", "ıstanbul"},
		"I don’t know": {"don't"},
		"Straße":       {"STRASSE"},
		"Łódź, Tromsø": {"lodz", "tromso"},
		"l’été":        {"ete"},
		"She runs":     {"running"},
		"Новые книги":  {"книга"},
		"Καλημέρα":     {"καλημερα"},
		"我喜欢喝绿茶":       {"绿茶", "茶", "你喜欢什么茶？"},
		"東京でラーメンを食べた":  {"ラーメン", "ﾗｰﾒﾝ", "東京"},
		"서울에서 만나요":     {"서울"},
		"ＧＰＵ４":         {"gpu4"},
		"done 🎉":       {"🎉"},
	}
	for text := range queries {
		f.say(text, text)
	}
	for text, all := range queries {
		for _, query := range all {
			f.finds(f.Rank, query, text+":1")
		}
	}
}

func testRanks(f *fixture) {
	f.say("dentist", "My dentist is Dr. Okafor, near the station.")
	f.say("trains", "What is the name of the station?", "Where is the station?")
	f.say("other", "What is the weather like?")
	f.say("long", strings.Repeat("Filler goes here. ", 200)+"The code for the garage is 4711. "+strings.Repeat("More filler. ", 200))
	f.say("old", "I live in Oslo.")
	f.say("new", "I live in Lima.")
	f.finds(f.Rank, "What was the name of my dentist, near the station?", "dentist:1 trains:1 trains:2")
	f.finds(f.Rank, "where do I live", "new:1 old:1")
	f.finds(f.Rank, "what", "other:1 trains:1")
	hit := f.find(f.Rank, search.Query{Text: "garage code"}).Hits[0]
	if !regexp.MustCompile(`^…\w.{40,}The code for the garage is 4711.*…$`).MatchString(hit.Text) || len(hit.Text) > 450 {
		f.Errorf("the excerpt is not around the hit: %q", hit.Text)
	}
	f.equal("the hit", fmt.Sprint(hit.Title, hit.Time, hit.Speaker), fmt.Sprint("About long", day.Add(5*time.Minute), "user"))
}

func testPhrases(f *fixture) {
	f.say("a", "The red, Red Café is shut", "a cafe that is red", "to be or not to be", "北京大学", "大学在北京")
	for query, want := range map[string]string{
		`"red cafe"`: "a:1", `is the “red cafe” open?`: "a:1", `"cafe red"`: "", `"not to be"`: "a:3", `「北京大学」`: "a:4", `"shut`: "a:1", `"" shut`: "a:1",
	} {
		f.finds(f.Rank, query, want)
	}
}

func testAnyText(f *fixture) {
	f.say("a", "needle \x00 NEAR(x) 100% a_b")
	for _, text := range []string{`needle AND OR NOT`, `needle*`, `terms:needle`, `NEAR(needle`, `needle & | ! <-> :*`, `needle'; DROP TABLE search_terms; --`,
		"needle\x00\xff", `-needle ^{}\`, "needle " + strings.Repeat("x", 100_000)} {
		f.finds(f.Rank, text, "a:1")
		f.find(f.Exact, search.Query{Text: text})
	}
	for _, text := range []string{`"`, `*`, " ", `""""`, "\xff"} {
		f.finds(f.Rank, text, "")
		f.finds(f.Exact, text, "")
	}
	f.finds(f.Exact, "0% _ \x00", "a:1")
}

func testPagesAndTimes(f *fixture) {
	for i := range 5 {
		f.say(fmt.Sprint(i), "tea")
	}
	f.add("imported", session.KindChat, &session.Event{Type: session.TypeReport, Text: "tea", Time: day.AddDate(-1, 0, 0)})
	for _, by := range []finder{f.Rank, f.Exact} {
		for want, q := range map[string]search.Query{
			"4:1 3:1 true":         {Limit: 2},
			"2:1 1:1 true":         {Limit: 2, Offset: 2},
			"0:1 imported:1 false": {Limit: 2, Offset: 4},
			" false":               {Offset: 6},
			"2:1 1:1 false":        {After: day.Add(2 * time.Minute), Before: day.Add(4 * time.Minute)},
		} {
			q.Text = "tea"
			found := f.find(by, q)
			f.equal(fmt.Sprintf("%+v", q), fmt.Sprint(places(found), " ", found.More), want)
		}
	}
}

// testYears spreads messages over years, so that a search crosses each of PostgreSQL's windows of time.
func testYears(f *fixture) {
	const count, gap = 300, 41 * time.Hour
	var want []string
	for i := range count {
		f.add("a", session.KindChat, &session.Event{Type: session.TypeReport, Text: "tea", Time: day.Add(time.Duration(i-count) * gap)})
		want = slices.Insert(want, 0, fmt.Sprint("a:", i+1))
	}
	for _, skipped := range []int{0, 1, 7, 100, 299, 300} {
		q := search.Query{Text: "tea", Limit: count, Before: day.Add(-time.Duration(skipped) * gap)}
		f.equal(fmt.Sprint("the hits before ", q.Before), places(f.find(f.Exact, q)), strings.Join(want[skipped:], " "))
		q.After, q.Before = q.Before, time.Time{}
		f.equal(fmt.Sprint("the hits after ", q.After), places(f.find(f.Exact, q)), strings.Join(want[:skipped], " "))
	}
}

// testCommonWords hides a message behind more messages with each of its words than a search reads.
func testCommonWords(f *fixture) {
	f.say("old", "green tea")
	f.say("noise", slices.Repeat([]string{"green hat", "black tea"}, 4100)...)
	f.finds(f.Exact, "tea green", "old:1")
	f.equal("the best hit", places(f.find(f.Rank, search.Query{Text: "green tea", Limit: 1})), "old:1")
}

func testExact(f *fixture) {
	letters := rapid.SampledFrom([]string{"a", "b", "A", "ß", "ss", "é", "É", "e", "茶", "İ", "-", " ", "\n", "\u00a0", strings.Repeat("x", 499)})
	text := func(most int) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(letters, 1, most), func(parts []string) string { return strings.Join(parts, "") })
	}
	var texts []string
	for seed := range 150 {
		texts = append(texts, text(30).Example(seed))
	}
	f.say("a", texts...)
	for seed := range 150 {
		query := text(5).Example(1000 + seed)
		words := strings.Fields(cases.Fold().String(query))
		var want []string
		for i, text := range slices.Backward(texts) {
			text = cases.Fold().String(text)
			if len(words) > 0 && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) {
				want = append(want, fmt.Sprint("a:", i+1))
			}
		}
		f.equal(fmt.Sprintf("the hits for %.40q", query), places(f.find(f.Exact, search.Query{Text: query, Limit: 200})), strings.Join(want, " "))
	}
}

func testLongMessage(f *fixture) {
	var words []string
	for i := range 40_000 {
		words = append(words, fmt.Sprintf("w%dx", i))
	}
	f.say("a", strings.Join(words, " "))
	f.finds(f.Exact, "w0x w39999x", "a:1")
	f.finds(f.Rank, "w39999x", "a:1")
	many := search.Query{Text: strings.Join(words[30_000:], " "), Limit: 1}
	if found := f.find(f.Rank, many); places(found) != "a:1" || !strings.Contains(found.Warning, "only its start") {
		f.Errorf("a long query gave %q, with the warning %q", places(found), found.Warning)
	}
	ctx, cancel := context.WithTimeout(f.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := f.Exact(ctx, many); !errors.Is(err, context.DeadlineExceeded) {
		f.Errorf("a search that outlasts its request ended with %v", err)
	}
}
