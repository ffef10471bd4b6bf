package provider

import (
	"errors"
	"hash/crc32"
	"net/http"
	"slices"
	"sync"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
)

// quirks is a set of ways in which a server departs from the rest. They are
// learned from its refusals, since a URL says little of what is behind it.
type quirks uint32

const (
	otherLimitKey     quirks = 1 << iota // wants max_completion_tokens for max_tokens, or the reverse
	noStreamOptions                      // refuses stream_options
	needsReasoning                       // wants reasoning_content on every assistant message
	needsSignature                       // wants a thought signature on every batch of calls
	noReasoning                          // takes no reasoning back
	needsTools                           // refuses calls in the history of a request without tools
	plainIDs                             // refuses other providers' call ids
	strictTurns                          // refuses a user message after a tool's
	noSystem                             // has no system role
	shortDescriptions                    // refuses a tool's description of more than maxDescription characters

	// These may be the fault of one history, so they are not held against the server.
	staleReasoning // cannot verify reasoning that it once wrote
	noOldImages    // takes the images of the newest message that has any, but not all
	noImages
)

const maxDescription = 1024

func (q quirks) has(some quirks) bool { return q&some != 0 }

// withoutImages returns the start of history whose images q leaves out.
func (q quirks) withoutImages(history []*session.Message) []*session.Message {
	if q.has(noImages) {
		return history
	}
	if q.has(noOldImages) {
		for i, m := range slices.Backward(history) {
			if len(m.Images) > 0 {
				return history[:i]
			}
		}
	}
	return nil
}

// search looks for a way of asking that the server accepts. It tries each quirk once at most.
type search struct {
	quirks, tried, latest quirks
	complaint             string // that the latest was to mend
}

// adapt changes s.quirks after p has failed with err, and reports whether to ask again.
func (s *search) adapt(err error, p prompt) bool {
	r, ok := errors.AsType[*refusal](err)
	if !ok {
		return false
	}
	if r.Error() == s.complaint {
		s.quirks &^= s.latest // a wrong guess, which must not be learned
	}
	s.latest, s.complaint = r.remedy(p, s.tried), r.Error()
	s.quirks |= s.latest
	s.tried |= s.latest
	return s.latest != 0
}

// remedy returns an untried quirk that would explain the refusal of p, or 0.
func (r *refusal) remedy(p prompt, tried quirks) quirks {
	invalid := r.status == http.StatusBadRequest || r.status == http.StatusUnprocessableEntity
	fewerImages := noImages
	if p.withImages > 1 && !tried.has(noOldImages) {
		fewerImages = noOldImages
	}
	if p.withImages > 0 && r.status == http.StatusRequestEntityTooLarge {
		return fewerImages &^ tried
	}
	// llama.cpp reports a template's complaint as 500, and OpenRouter a lack of vision as 404.
	possible := invalid || r.status == http.StatusOK || r.status == http.StatusNotFound || r.status == http.StatusInternalServerError
	if !possible || r.tooLong() {
		return 0
	}
	says := r.says
	for _, sign := range []struct {
		quirk quirks
		seen  bool
	}{
		{shortDescriptions, r.longDescription()},
		{otherLimitKey, says("max_completion_tokens")},
		{noStreamOptions, says("stream_options", "include_usage")},
		{needsReasoning, says("reasoning_content") && says("passed back", "missing")},
		{needsSignature, says("thought_signature") && says("missing")},
		{staleReasoning, says("signature", "encrypted_content", "of type 'reasoning'")},
		{noReasoning, says("reasoning", "extra_content", "encrypted content") && says("unsupported", "not supported", "not permitted", "unknown", "unrecognized")},
		{needsTools, len(p.tools) == 0 && says("tools", "toolconfig")},
		{plainIDs, says("call id", "call_id", "tool_use.id", "tool_use_id", "].id")},
		{strictTurns, says("alternate", "after role", "first message")},
		{noSystem, says("system role", "developer instruction")},
		// Some refusals of an image name only the type of the content.
		{fewerImages, p.withImages > 0 && (invalid || says("image", "vision", "multimodal"))},
	} {
		if sign.seen && !tried.has(sign.quirk) {
			return sign.quirk
		}
	}
	return 0
}

// learn remembers the new quirks with which req got its answer.
func (m *Model) learn(q quirks, req runner.Request, out runner.Stream) {
	if q == 0 {
		return
	}
	m.learned.Or(uint32(q &^ (staleReasoning | noOldImages | noImages)))
	switch {
	case q.has(noImages):
		out.Notice(m.Name() + " refused the images, so it answered without them.")
	case q.has(noOldImages):
		out.Notice(m.Name() + " refused the images, so it answered with only the newest.")
	}
	m.refused.add(q.withoutImages(req.Messages))
}

// maxRefused bounds refusedImages. Forgetting one costs a refused request.
const maxRefused = 4096

// refusedImages remembers the messages whose images were refused. Later requests
// leave those out, but still try new ones: the fault may have been in the picture.
type refusedImages struct {
	mu   sync.Mutex
	seen map[imageKey]bool
}

type imageKey struct {
	seq int64
	sum uint32
}

func keyOf(m *session.Message) imageKey {
	key := imageKey{seq: m.Seq}
	for _, image := range m.Images {
		key.sum = crc32.Update(key.sum, crc32.IEEETable, image.Data)
	}
	return key
}

func (r *refusedImages) has(m *session.Message) bool {
	key := keyOf(m)
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.seen[key]
}

func (r *refusedImages) add(history []*session.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.seen == nil || len(r.seen) >= maxRefused {
		r.seen = map[imageKey]bool{}
	}
	for _, m := range history {
		if len(m.Images) > 0 {
			r.seen[keyOf(m)] = true
		}
	}
}
