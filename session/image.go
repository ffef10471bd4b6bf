package session

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"io"

	"github.com/pulsegate/pulsegate/session/internal/eventjson"
	"github.com/pulsegate/pulsegate/session/internal/fileid"
)

// Image is a picture in a message or a tool's result. Clients, tools and models
// see it inline, with Data. In a log it is a reference, with File and Size.
type Image struct {
	MIME string `json:"mime"`
	Data []byte `json:"data,omitempty"`
	File string `json:"file,omitempty"` // the id of the [File] that holds the bytes
	Size int64  `json:"size,omitempty"`
}

// Len is the number of the image's bytes, in either form.
func (i Image) Len() int { return max(len(i.Data), int(i.Size)) }

// ImageBytes is the sum of the images' [Image.Len].
func ImageBytes(images []Image) (size int) {
	for _, image := range images {
		size += image.Len()
	}
	return size
}

// StoreImages stores the bytes of inline images, and returns references in their
// place. A reference among images must name a file of the user's, with its size.
func StoreImages(ctx context.Context, files Files, user string, images []Image) ([]Image, error) {
	return convertImages(images, func(image Image) (Image, error) {
		switch {
		case len(image.Data) > 0:
			file, err := files.PutFile(ctx, user, "", fileid.ImageType(image.MIME), bytes.NewReader(image.Data))
			return Image{MIME: image.MIME, File: file.ID, Size: file.Size}, err
		case image.File == "":
			return Image{MIME: image.MIME}, nil
		}
		file, content, err := files.OpenFile(ctx, user, image.File)
		if err != nil {
			return image, err
		}
		defer content.Close()
		if file.Size != image.Size {
			return image, fmt.Errorf("%w: its file has %d bytes, not %d", ErrInvalid, file.Size, image.Size)
		}
		return image, nil
	})
}

// LoadImages returns images with each reference replaced by its bytes.
func LoadImages(ctx context.Context, files Files, user string, images []Image) ([]Image, error) {
	return convertImages(images, func(image Image) (Image, error) {
		if image.File == "" {
			return image, nil
		}
		file, content, err := files.OpenFile(ctx, user, image.File)
		if err != nil {
			return image, err
		}
		defer content.Close()
		data := make([]byte, file.Size)
		_, err = io.ReadFull(content, data)
		return Image{MIME: image.MIME, Data: data}, err
	})
}

// convertImages leaves images as they are, since events and states share them.
func convertImages(images []Image, convert func(Image) (Image, error)) (converted []Image, err error) {
	for i, image := range images {
		if image, err = convert(image); err != nil {
			return nil, fmt.Errorf("image %d: %w", i+1, err)
		}
		converted = append(converted, image)
	}
	return converted, nil
}

// HasStoredImages reports whether an encoded event refers to images. If it does
// not, it is its own wire form. For most events the test is one scan for a word.
func HasStoredImages(stored []byte) bool { return len(eventjson.References(stored)) > 0 }

// WriteEvent writes an encoded event of one of user's sessions in its wire form,
// in which images are inline. It streams them. After an error, w may have part of the event.
func WriteEvent(ctx context.Context, w io.Writer, files Files, user string, stored []byte) error {
	written := 0
	for _, ref := range eventjson.References(stored) {
		if _, err := w.Write(stored[written:ref.Start]); err != nil {
			return err
		}
		if err := writeImageData(ctx, w, files, user, ref.Value); err != nil {
			return err
		}
		written = ref.End
	}
	_, err := w.Write(stored[written:])
	return err
}

func writeImageData(ctx context.Context, w io.Writer, files Files, user, id string) error {
	_, content, err := files.OpenFile(ctx, user, id)
	if err != nil {
		return err
	}
	defer content.Close()
	if _, err := io.WriteString(w, `"data":"`); err != nil {
		return err
	}
	encoder := base64.NewEncoder(base64.StdEncoding, w)
	if _, err := io.Copy(encoder, content); err != nil {
		return err
	}
	if err := encoder.Close(); err != nil {
		return err
	}
	_, err = io.WriteString(w, `"`)
	return err
}
