package mask_test

import (
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/pulsegate/pulsegate/internal/mask"
)

func TestPiecesAreMaskedLikeTheWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secrets := rapid.SliceOfN(rapid.StringMatching(`[ab\n]{1,5}`), 0, 3).Draw(t, "secrets")
		pieces := rapid.SliceOf(rapid.StringMatching(`[ab\n-]{0,7}`)).Draw(t, "pieces")
		whole, m := strings.Join(pieces, ""), mask.Hide(secrets)
		slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
		var pairs []string
		for _, secret := range secrets {
			pairs = append(pairs, secret, mask.Hidden)
		}
		want := strings.NewReplacer(pairs...).Replace(whole)

		var written strings.Builder
		w := m.Writer(&written)
		for _, piece := range pieces {
			_, _ = w.Write([]byte(piece))
		}
		_ = w.Flush()
		read, _ := io.ReadAll(m.Reader(iotest.OneByteReader(strings.NewReader(whole))))
		for way, got := range map[string]string{"String": m.String(whole), "Writer": written.String(), "Reader": string(read)} {
			if got != want {
				t.Errorf("%s gave %q, want %q", way, got, want)
			}
		}
	})
}

func TestEscapedSecretsAreMasked(t *testing.T) {
	if got := mask.Hide([]string{`a"b/c d`}).String(`a"b/c d, a\"b/c d, a%22b%2Fc+d`); got != "[secret], [secret], [secret]" {
		t.Errorf("got %q", got)
	}
}

func TestSecretsIn(t *testing.T) {
	for _, c := range []struct{ name, value, want string }{
		{"GH_TOKEN", "supersecret", "supersecret"},
		{"apiKey", " supersecret\n", "supersecret"},
		{"Authorization", "Bearer supersecret", "Bearer supersecret,supersecret"},
		{"postgres", "postgres://me:super%20secret@db/pulsegate", "super secret"},
		{"nats", "nats://supersecret@host", "supersecret"},
		{"url", "https://example.com/hooks/a1b2c3d4e5f6g7h8?key=supersecret&language=portuguese", "supersecret,a1b2c3d4e5f6g7h8"},
		{"TOKEN_URL", "https://example.com/oauth/token", ""},
		{"api_key", "ollama", ""},
		{"api_key", "not-needed", ""},
		{"public_key", "supersecret", ""},
		{"GIT_AUTHOR_NAME", "Ada Lovelace", ""},
		{"TOKENIZERS_PARALLELISM", "production", ""},
		{"key", os.TempDir() + "/././.", ""},
	} {
		if got := strings.Join(mask.SecretsIn(c.name, c.value), ","); got != c.want {
			t.Errorf("%s=%s: got %q, want %q", c.name, c.value, got, c.want)
		}
	}
}

func TestWhatIsHeldBackTellsNothingOfASecret(t *testing.T) {
	passed := func(text string) int {
		var out strings.Builder
		_, _ = io.WriteString(mask.Hide([]string{"supersecret"}).Writer(&out), text)
		return out.Len()
	}
	for _, before := range []string{"", "a line\n", "a line that is not finished "} {
		if right, wrong := passed(before+"supe"), passed(before+"supx"); right != wrong {
			t.Errorf("after %q, %d bytes pass with a right guess and %d with a wrong one", before, right, wrong)
		}
	}
}
