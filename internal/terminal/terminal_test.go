package terminal_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pulsegate/pulsegate/internal/terminal"
)

// show writes output in pieces of a size.
func show(output string, size int) string {
	var shown strings.Builder
	screen := terminal.New(&shown)
	for piece := range slices.Chunk([]byte(output), size) {
		_, _ = screen.Write(piece)
	}
	_ = screen.Flush()
	return shown.String()
}

func progressBar() string {
	var bar strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&bar, "\r\x1b[32m━━━ %d/1000\x1b[0m\x1b[K", i+1)
	}
	return bar.String() + "\n"
}

var cases = [][2]string{
	{"a\tb\n\nc", "a\tb\n\nc"},
	{"a\r\nb\r\n", "a\nb\n"},
	{progressBar() + "warning\n" + progressBar(), "━━━ 1000/1000\nwarning\n━━━ 1000/1000\n"},
	{"naïve\rcafé", "cafée"},
	{"wait |\b/\b-", "wait -"},
	{"one 1%\ntwo 1%\n\x1b[2A\x1b[2Kone done\n\x1b[2Ktwo done\n", "one done\ntwo done\n"},
	{"a\nb\nc\x1b[1F\x1b[Jd", "a\nd"},
	{"\x1b]0;title\a\x1b]8;;https://example.com\x1b\\link\x1b]8;;\x1b\\\x1b(B\x1b[?25h", "link"},
	{"error\n\x1b[H\x1b[2Jnext", "error\nnext"},
	{"a\x1b[4Gb\x1b[2;2Hc", "a  b\n c"},
	{"\x1b]never ended\nstill here", "\nstill here"},
	{"caf\xe9\x00", "caf\xe9\x00"},
}

func TestShowsWhatATerminalWould(t *testing.T) {
	for _, c := range cases {
		for _, size := range []int{1, 7, 1 << 20} {
			if got := show(c[0], size); got != c[1] {
				t.Errorf("%.60q in pieces of %d shows as %.80q, want %q", c[0], size, got, c[1])
			}
		}
	}
}

func TestLongOutputPassesWhole(t *testing.T) {
	output := strings.Repeat("line\n", 1000) + strings.Repeat("é", 50_000) + "\nend"
	if got := show(output, 1001); got != output {
		t.Errorf("%d bytes became %d", len(output), len(got))
	}
}

func FuzzScreen(f *testing.F) {
	for _, c := range cases {
		f.Add(c[0][:min(len(c[0]), 200)])
	}
	f.Fuzz(func(t *testing.T, output string) {
		got := show(output, 3)
		if strings.Contains(got, "\x1b") {
			t.Errorf("an escape is left in %q", got)
		}
		if !strings.ContainsAny(output, "\x1b\r\b\a") && got != output {
			t.Errorf("plain text became %q", got)
		}
	})
}

func TestLongOutputIsTheSameHoweverItIsWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		piece := rapid.SampledFrom([]string{strings.Repeat("y\n", 50), "\n", "word", "\r", "\b", "\x1b[3A", "\x1b[99A", "\x1b[2B", "\x1b[K"})
		output := strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")
		shown := func(size int) string {
			var passed strings.Builder
			screen := terminal.New(&passed)
			for part := range slices.Chunk([]byte(output), size) {
				_, _ = screen.Write(part)
			}
			return passed.String() + screen.String()
		}
		if whole, bytewise := shown(len(output)+1), shown(1); whole != bytewise {
			t.Fatalf("written whole: %q; byte by byte: %q", whole, bytewise)
		}
	})
}
