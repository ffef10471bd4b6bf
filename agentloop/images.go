package agentloop

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/pulsegate/pulsegate/agentloop/internal/replica"
	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

// An image is a file of the store, which events and states only name. Its bytes
// are in memory on their way in, and during a request to the model.

const maxImages = 20 // in a message

// checkImages returns a message's images with the types that their bytes show.
func checkImages(images []session.Image) (checked []session.Image, err error) {
	if len(images) > maxImages {
		return nil, fmt.Errorf("%w: a message takes at most %d images", session.ErrInvalid, maxImages)
	}
	for i, image := range images {
		mime := http.DetectContentType(image.Data)
		if !tools.IsImage(mime) {
			return nil, fmt.Errorf("%w: image %d is not a PNG, JPEG, GIF or WebP", session.ErrInvalid, i+1)
		}
		checked = append(checked, session.Image{MIME: mime, Data: image.Data})
	}
	return checked, nil
}

// storeImages stores the images of an event, and returns the event with their names in place of their bytes.
func (l *Loop) storeImages(ctx context.Context, user string, e session.Event) (session.Event, error) {
	store := func(images []session.Image) ([]session.Image, error) {
		stored, err := session.StoreImages(ctx, l.cfg.Store, user, images)
		return stored, replica.Unavailable(err)
	}
	var err error
	if e.Options != nil {
		e.Options = new(*e.Options)
		if e.Options.History, err = mapImages(e.Options.History, store); err != nil {
			return e, err
		}
	}
	if len(e.Images) > 0 {
		e.Images, err = store(e.Images)
	}
	return e, err
}

// withImages is a model that gets the bytes of a request's images.
type withImages struct {
	runner.Model
	files session.Files
	user  string
}

func (m withImages) Complete(ctx context.Context, req runner.Request, out runner.Stream) (_ runner.Reply, err error) {
	req.Messages, err = mapImages(req.Messages, func(images []session.Image) ([]session.Image, error) {
		loaded, err := session.LoadImages(ctx, m.files, m.user, images)
		if errors.Is(err, session.ErrNotFound) { // a damaged store must not wedge the session
			out.Notice("An earlier image is missing from the store, so the model does not see it.")
			return nil, nil
		}
		return loaded, replica.Unavailable(err)
	})
	if err != nil {
		return runner.Reply{}, err
	}
	return m.Model.Complete(ctx, req, out)
}

// mapImages returns messages with their images converted. It copies only what changes.
func mapImages(messages []*session.Message, convert func([]session.Image) ([]session.Image, error)) ([]*session.Message, error) {
	hasImages := func(m *session.Message) bool { return m != nil && len(m.Images) > 0 }
	if !slices.ContainsFunc(messages, hasImages) {
		return messages, nil
	}
	messages = slices.Clone(messages)
	for i, m := range messages {
		if !hasImages(m) {
			continue
		}
		images, err := convert(m.Images)
		if err != nil {
			return nil, err
		}
		messages[i] = new(*m)
		messages[i].Images = images
	}
	return messages, nil
}
