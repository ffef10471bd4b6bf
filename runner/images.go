package runner

import (
	"context"
	"fmt"
	"slices"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

// maxImageBytes bounds the images of a history, which take few tokens but
// much memory. In base64 it is 20 MB, which leaves room in a request of 32 MB.
const maxImageBytes = 4 * tools.MaxImage

// clearImages clears the oldest images, but not their captions, once there are more than
// maxImageBytes. It spares the newest of them and the turn's request.
func (t *turn) clearImages(ctx context.Context) error {
	state := t.session.State()
	size, newest := 0, 0
	for i, m := range state.History {
		if len(m.Images) > 0 {
			size, newest = size+session.ImageBytes(m.Images), i
		}
	}
	if size <= maxImageBytes {
		return nil
	}
	seen := seenByModel(state.History)
	var picked []*session.Message
	for i, m := range state.History[:newest] {
		limit := maxImageBytes
		if i < seen {
			limit /= 2 // so that the next image does not spoil the provider's cache again
		}
		if size > limit && len(m.Images) > 0 && !slices.Contains(state.Request, m.Seq) {
			picked, size = append(picked, m), size-session.ImageBytes(m.Images)
		}
	}
	if len(picked) == 0 {
		return nil
	}
	if err := t.recordCompaction(ctx, session.Event{Cleared: seqs(picked), ImagesOnly: true}); err != nil {
		return err
	}
	return t.tell(ctx, Notice{Text: fmt.Sprintf("The model no longer sees the images of %d old messages, since a conversation keeps only %d MB of them.",
		len(picked), maxImageBytes/1_000_000)})
}
