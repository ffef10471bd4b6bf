package config_test

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/pulsegate/pulsegate/gateway/config"
)

// lines joins n lines, each made from its index.
func lines(n int, end string, line func(i int) string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(line(i) + end)
	}
	return text.String()
}

// costlyBodies returns bodies that are built to be expensive, with a part of the error for each.
func costlyBodies() map[string]string {
	bodies := map[string]string{
		strings.Repeat("<", 5000):                                                     "more than 200 <",
		strings.Repeat("#", 257<<10):                                                  "larger than 256 KiB",
		"[" + strings.Repeat("a,", 100_000) + "]":                                     "more than 2000 keys, values",
		strings.Repeat("[", 1000):                                                     "nested more than 64",
		strings.Repeat("- ", 1000):                                                    "nested more than 64",
		strings.Repeat("k", 200_000) + ": [a, b]":                                     "a key is longer",
		"? " + strings.Repeat("k", 200_000) + "\n# c\n: [a, b]":                       "a key is longer",
		"- &a " + strings.Repeat("x", 200_000) + "\n" + strings.Repeat("- *a\n", 500): "each alias written out",
	}
	for _, end := range []string{"\n", "\r\n", "\r"} {
		bodies["a: |"+end+" b"+strings.Repeat(end, 5000)] = "more than 50 blank lines"
		bodies[strings.Repeat("---"+end+"a"+end, 10_000)] = "more than 2000 keys, values"
		bodies[lines(10_000, end, func(i int) string { return fmt.Sprintf("k%d: v", i) })] = "more than 500 keys"
		bodies[lines(400, end, func(i int) string { return strings.Repeat(" ", i) + "k:" })] = "nested more than 64"
		for _, form := range []string{"a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]", "a%d: &a%[1]d {<<: [*a%d, *a%[2]d, *a%[2]d]}"} {
			bodies["a0: &a0 {k: v}"+end+lines(50, end, func(i int) string { return fmt.Sprintf(form, i+1, i) })] = "each alias written out"
		}
	}
	return bodies
}

// decodeCheaply fails the test if a body allocates too much, which also stands for the time that it takes.
func decodeCheaply(t *testing.T, body string) error {
	const maxAllocated = 256 << 20
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := config.Decode([]byte(body), new(any))
	runtime.ReadMemStats(&after)
	if n := after.TotalAlloc - before.TotalAlloc; n > maxAllocated {
		t.Errorf("%.60q allocated %d MiB", body, n>>20)
	}
	return err
}

func TestCostlyBodiesAreRefused(t *testing.T) {
	for body, want := range costlyBodies() {
		if got := fmt.Sprint(decodeCheaply(t, body)); !strings.Contains(got, want) {
			t.Errorf("%.60q:\ngot  %.200s\nwant %s", body, got, want)
		}
	}
}

func TestBodiesNearTheLimitsAreRead(t *testing.T) {
	for _, body := range []string{
		`{"prompt": "` + strings.Repeat(`é\n`, 60_000) + `"}`,
		"prompt: |\n" + strings.Repeat("  - a: [b\n", 25_000),
		"prompt: |\n " + strings.Repeat("x", 250_000) + strings.Repeat("\n", 51),
		lines(500, "\n", func(i int) string { return fmt.Sprintf("k%d: v", i) }),
		strings.Repeat("{"+strings.Repeat("k", 1024)+": ", 63) + "[" + strings.Repeat("a,", 850) + "]" + strings.Repeat("}", 63),
	} {
		if err := decodeCheaply(t, body); err != nil {
			t.Errorf("%.60q: %v", body, err)
		}
	}
}

// FuzzDecode repeats a piece between a start and an end, since cost shows only at size.
func FuzzDecode(f *testing.F) {
	f.Add("a: &a [x, x]\r", "b: &a [*a, *a]\r", "", uint16(1))
	f.Add("- &a {k: v}\n", "- &a [*a, {<<: *a}]\r", "", uint16(100))
	f.Add(`{"a": "`, `\ud83d\ude00 `, `"} // c`, uint16(9000))
	f.Add("a: >\n", "  b\n\n", "c: !!str 1", uint16(9000))
	f.Add("a: |\n b", "\n", "", uint16(5000))
	f.Add("", "? ", "[{a: b}]", uint16(60))
	f.Fuzz(func(t *testing.T, start, piece, end string, count uint16) {
		repeats := min(int(count), 256<<10/max(1, len(piece)))
		err := decodeCheaply(t, start+strings.Repeat(piece, repeats)+end)
		if _, ok := errors.AsType[*config.Error](err); err != nil && !ok {
			t.Errorf("got a %T, want a *config.Error: %v", err, err)
		}
	})
}
