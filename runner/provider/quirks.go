package provider

import (
	"errors"
	"net/http"
	"strings"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/runner/internal/wire"
)

// search looks for a way of asking that the server accepts. It tries each quirk once at most.
type search struct {
	quirks, tried, latest wire.Quirks
	complaint             string // that the latest was to mend
}

// adapt changes s.quirks after p has failed with err, and reports whether to ask again.
func (s *search) adapt(err error, p *prompt) bool {
	r, ok := errors.AsType[*wire.Refusal](err)
	if !ok {
		return false
	}
	if r.Error() == s.complaint {
		s.quirks &^= s.latest // a wrong guess, which must not be learned
	}
	s.latest, s.complaint = refusal{r}.remedy(p, s.tried), r.Error()
	s.quirks |= s.latest
	s.tried |= s.latest
	return s.latest != 0
}

// remedy returns an untried quirk that would explain the refusal of p, or 0.
func (r refusal) remedy(p *prompt, tried wire.Quirks) wire.Quirks {
	invalid := r.Status == http.StatusBadRequest || r.Status == http.StatusUnprocessableEntity
	fewerImages := wire.NoImages
	if p.withImages > 1 && !tried.Has(wire.NoOldImages) {
		fewerImages = wire.NoOldImages
	}
	if p.withImages > 0 && r.Status == http.StatusRequestEntityTooLarge {
		return fewerImages &^ tried
	}
	// llama.cpp reports a template's complaint as 500, and OpenRouter a lack of vision as 404.
	possible := invalid || r.Status == http.StatusOK || r.Status == http.StatusNotFound || r.Status == http.StatusInternalServerError
	if !possible || r.tooLong() || r.moderated() {
		return 0
	}
	says := r.Says
	for _, sign := range []struct {
		quirk wire.Quirks
		seen  bool
	}{
		{wire.ShortDescriptions, r.longDescription()},
		{wire.OtherLimitKey, says("max_completion_tokens")},
		{wire.NoStreamOptions, says("stream_options", "include_usage")},
		{wire.NoCacheHints, says("cache_control", "prompt_cache_key", "cachepoint")},
		{wire.NeedsBudget, says("adaptive") && says("not supported") || says("not support the effort")},
		{wire.NeedsReasoning, says("reasoning_content") && says("passed back", "missing")},
		{wire.NeedsSignature, says("thought_signature") && says("missing")},
		{wire.StaleReasoning, says("signature", "encrypted_content", "of type 'reasoning'", "redacted_thinking")},
		{wire.NoReasoning, says("reasoning", "extra_content", "encrypted content") && says("unsupported", "not supported", "not permitted", "unknown", "unrecognized")},
		{wire.NeedsTools, len(p.Tools) == 0 && says("tools", "toolconfig")},
		{wire.PlainIDs, says("call id", "call_id", "tool_use.id", "tool_use_id", "].id")},
		{wire.StrictTurns, says("alternate", "after role", "first message")},
		{wire.NoSystem, says("system role", "developer instruction")},
		// Some refusals of an image name only the type of the content.
		{fewerImages, p.withImages > 0 && (invalid || says("image", "vision", "multimodal"))},
	} {
		if sign.seen && !tried.Has(sign.quirk) {
			return sign.quirk
		}
	}
	return 0
}

// learn remembers the new quirks with which req got its answer.
func (m *Model) learn(q wire.Quirks, req runner.Request) {
	if q == 0 {
		return
	}
	m.learned.Or(uint32(q &^ (wire.StaleReasoning | wire.NoOldImages | wire.NoImages)))
	for _, msg := range withoutImages(req.Messages, q) {
		if len(msg.Images) > 0 {
			m.refusedImages.add(imageKey(msg))
		}
	}
}

// notices tell what the answer to p was given without. The quirks q are those that p was the first to need.
func (m *Model) notices(p *prompt, q wire.Quirks) (notices []runner.Notice) {
	switch {
	case p.newImagesLeftOut && !q.Has(wire.NoOldImages), q.Has(wire.NoImages):
		notices = append(notices, runner.Notice{Text: m.Name() + " does not take the images, so it answered without them."})
	case q.Has(wire.NoOldImages):
		notices = append(notices, runner.Notice{Text: m.Name() + " refused so many images, so it answered with only the newest."})
	}
	if len(p.toolsLeftOut) > 0 {
		text := "These tools are left out, since the provider of " + m.Name() + " refuses their schemas: " + strings.Join(p.toolsLeftOut, ", ") + "."
		notices = append(notices, runner.Notice{Text: text, Note: "[" + text + "]"})
	}
	return notices
}
