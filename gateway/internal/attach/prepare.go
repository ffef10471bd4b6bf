package attach

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

const (
	maxShown = 20 // images in a message
	// untranscribed starts a line of a message that is shown to the user as a notice too.
	untranscribed = "[Not transcribed: "
)

// Prepare completes a message whose files have only their ids. The model gets
// its photos as images that it can take, and its recordings as text.
func (s Service) Prepare(ctx context.Context, in *agentloop.Input) error {
	if len(in.Files) > MaxFiles {
		return fmt.Errorf("%w: a message takes at most %d files", session.ErrInvalid, MaxFiles)
	}
	named := in.Files
	in.Files = nil
	if err := s.fitImages(ctx, in); err != nil {
		return err
	}
	for _, file := range named {
		if slices.ContainsFunc(in.Files, func(f session.File) bool { return f.ID == file.ID }) {
			continue
		}
		if err := s.attach(ctx, in, file.ID); err != nil {
			return err
		}
	}
	if len(in.Files) > 0 {
		return context.Cause(ctx) // a sender who gave up may try again, and then gets the words
	}
	return nil
}

// fitImages scales and turns the inline images that need it, and attaches their originals as files.
func (s Service) fitImages(ctx context.Context, in *agentloop.Input) error {
	images, slow := in.Images, slowWork(ctx)
	in.Images = nil
	for i, image := range images {
		fitted, err := s.Documents.For(in.Key.User).Photo(slow, bytes.NewReader(image.Data))
		switch {
		case err != nil && slow.Err() != nil: // it may be too large to show, so it goes only as a file
		case err != nil || bytes.Equal(fitted.Data, image.Data):
			in.Images = append(in.Images, image) // a provider may read what cannot be read here, and says so if not
			continue
		default:
			in.Images = append(in.Images, fitted)
		}
		name := fmt.Sprintf("image-%d.%s", i+1, strings.TrimPrefix(image.MIME, "image/"))
		original, err := s.Put(ctx, in.Key.User, name, "", bytes.NewReader(image.Data))
		if err != nil {
			return err
		}
		in.Files = append(in.Files, original)
	}
	return nil
}

func (s Service) attach(ctx context.Context, in *agentloop.Input, id string) error {
	file, content, err := s.Store.OpenFile(ctx, in.Key.User, id)
	if errors.Is(err, session.ErrNotFound) {
		return fmt.Errorf("%w: there is no file %.40q; an upload that no message names is kept for a day", session.ErrInvalid, id)
	} else if err != nil {
		return err
	}
	defer content.Close()
	in.Files = append(in.Files, file)
	switch {
	case isAudio(file.MIME):
		in.Text = strings.TrimLeft(in.Text+"\n"+s.hear(slowWork(ctx), file, content), "\n")
	case tools.IsImage(file.MIME) && len(in.Images) < maxShown:
		if photo, err := s.Documents.For(in.Key.User).Photo(slowWork(ctx), content); err == nil { // or else read_file tells the model why not
			in.Images = append(in.Images, photo)
		}
	}
	return nil
}
