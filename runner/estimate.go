package runner

import (
	"slices"
	"unicode/utf8"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

// Tokens are estimated from bytes, on the high side for prose and code, since no
// one tokenizer fits all models. The provider's own count then gives the scale.
const (
	bytesPerToken    = 3
	tokensPerMessage = 8
	tokensPerImage   = 1500

	// A count outside these multiples of its estimate is taken for a count of something else.
	minScale, maxScale = 0.4, 4
)

// Tokens estimates how much of a context window messages take.
func Tokens(messages ...*session.Message) (n int) {
	for _, m := range messages {
		n += tokensPerMessage + m.TextSize()/bytesPerToken + len(m.Images)*tokensPerImage
	}
	return n
}

// fixedTokens estimates what a request takes beside its history.
func (t *turn) fixedTokens(offered []tools.Tool) int {
	size := len(t.system)
	for _, tool := range offered {
		size += toolSize(tool)
	}
	return size / bytesPerToken
}

func toolSize(tool tools.Tool) int {
	const wrapping = 64
	size := wrapping + len(tool.Name) + len(tool.Description)
	if tool.Schema != nil {
		size += len(tool.Schema())
	}
	return size
}

// scale returns how many of the model's tokens go to an estimated one in the next
// request. What the model has seen goes by the provider's last count of it. What
// is new gets a closer look, since digits take three times the tokens of prose.
func (t *turn) scale() float64 {
	history := t.session.State().History
	seen := seenByModel(history)
	old := float64(t.fixedTokens(t.offered) + Tokens(history[:seen]...))
	counted, estimated := old*t.lastScale(history), old
	for _, m := range history[seen:] {
		counted += float64(Tokens(m) + max(0, denseTokens(m.Text)-len(m.Text)/bytesPerToken))
		estimated += float64(Tokens(m))
	}
	if estimated == 0 {
		return 1
	}
	return counted / estimated
}

// lastScale returns the scale that this model's newest count showed, or 1.
func (t *turn) lastScale(history []*session.Message) float64 {
	for _, m := range slices.Backward(history) {
		if m.Usage == nil || m.Usage.Estimate == 0 || m.Model != t.ModelName {
			continue
		}
		if scale := float64(m.Usage.Input) / float64(m.Usage.Estimate); scale >= minScale && scale <= maxScale {
			return scale
		}
		break
	}
	return 1
}

// denseTokens estimates text for a tokenizer that gives each digit and most signs a token of their own.
func denseTokens(text string) int {
	quarters := 0
	for i := range len(text) {
		switch c := text[i]; {
		case c == ' ' || 'a' <= c && c <= 'z':
			quarters++
		case c >= utf8.RuneSelf || 'A' <= c && c <= 'Z':
			quarters += 2
		default:
			quarters += 4
		}
	}
	return quarters / 4
}
