package text_test

import (
	"io"
	"strings"
	"testing"

	"github.com/pulsegate/pulsegate/internal/text"
)

func TestDecode(t *testing.T) {
	late := strings.Repeat("a", 5000) + "é"
	for data, want := range map[string]string{
		"":                        "",
		"é":                       "é",
		late:                      late,
		"\xef\xbb\xbfthé":         "thé",
		"\xff\xfet\x00\xe9\x00":   "té",
		"\xfe\xff\x00t\x00\xe9":   "té",
		"\xff\xfe=\xd8\x00\xde\n": "😀\uFFFD",
		"th\xe9":                  "th\uFFFD",
	} {
		if got := text.Decode([]byte(data)); got != want {
			t.Errorf("Decode(%.20q) = %.20q, want %.20q", data, got, want)
		}
	}
}

func TestNamedEncodings(t *testing.T) {
	for _, c := range []struct{ name, data, want string }{
		{"latin1", "th\xe9 \x80", "thé €"},
		{"Shift_JIS", "\x93\xfa\x96\x7b", "日本"},
		{"latin1", "\xef\xbb\xbfthé", "thé"},
		{"UTF-8", "th\xe9", "th\xe9"},
	} {
		enc, err := text.Lookup(c.name)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(text.NewReader(strings.NewReader(c.data), enc)); string(got) != c.want || err != nil {
			t.Errorf("%q in %s = %q, %v; want %q", c.data, c.name, got, err, c.want)
		}
	}
	if _, err := text.Lookup("klingon"); err == nil {
		t.Error("an unknown name was accepted")
	}
}
