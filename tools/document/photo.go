package document

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"io"
	"net/http"

	"github.com/disintegration/imaging"
	_ "golang.org/x/image/webp" // imaging brings the other formats

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

const (
	photoSide = 2000 // pixels; providers refuse more in a request with many images
	pageSide  = 1600 // pixels; enough for small print
	maxPixels = 120_000_000
)

// IsPhoto reports whether a file with these first bytes is for [Reader.Photo].
func IsPhoto(head []byte) bool {
	mime := http.DetectContentType(head)
	isBMP := mime == "image/bmp" && bytes.Contains(head, []byte{0}) // a text may start with "BM" too
	return tools.IsImage(mime) || isBMP || bytes.HasPrefix(head, []byte("II*\x00")) || bytes.HasPrefix(head, []byte("MM\x00*"))
}

// Photo returns an image as a model takes it: upright, at most 2,000 pixels a
// side and [tools.MaxImage] bytes. One that already fits is returned as it is.
func (r Reader) Photo(ctx context.Context, file io.Reader) (photo session.Image, err error) {
	head, err := io.ReadAll(io.LimitReader(file, tools.MaxImage+1))
	if err != nil {
		return photo, err
	}
	if mime, ok := fits(head); ok {
		return session.Image{MIME: mime, Data: head}, nil
	}
	err = r.run(ctx, io.MultiReader(bytes.NewReader(head), file), job{Photo: true}, func(p Page) bool {
		if p.Picture != nil {
			photo = *p.Picture
		}
		return false
	})
	return photo, err
}

// fits reads only an image's header, which is safe outside a worker.
func fits(data []byte) (mime string, ok bool) {
	if len(data) > tools.MaxImage {
		return "", false
	}
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	mayBeTurned := format == "jpeg" && bytes.Contains(data, []byte("Exif\x00\x00"))
	mime = "image/" + format
	return mime, err == nil && tools.IsImage(mime) && max(config.Width, config.Height) <= photoSide && !mayBeTurned
}

func sendPhoto(file *io.SectionReader, send func(Page)) error {
	config, format, err := image.DecodeConfig(io.NewSectionReader(file, 0, file.Size()))
	if err != nil {
		return fmt.Errorf("the image is damaged, or not a JPEG, PNG, GIF, WebP, BMP or TIFF: %w", err)
	}
	if int64(config.Width)*int64(config.Height) > maxPixels {
		return fmt.Errorf("the image has %d × %d pixels, more than %d million", config.Width, config.Height, maxPixels/1_000_000)
	}
	photo, err := imaging.Decode(file, imaging.AutoOrientation(true))
	if err != nil {
		return fmt.Errorf("the image is damaged: %w", err)
	}
	picture, err := encode(imaging.Fit(photo, photoSide, photoSide, imaging.Linear), format)
	if err == nil {
		send(Page{Picture: picture, Last: true})
	}
	return err
}

// encode keeps screenshots and drawings sharp, where that is small enough.
func encode(picture image.Image, format string) (*session.Image, error) {
	var data bytes.Buffer
	if format != "jpeg" && png.Encode(&data, picture) == nil && data.Len() <= tools.MaxImage {
		return &session.Image{MIME: "image/png", Data: data.Bytes()}, nil
	}
	size := picture.Bounds().Size()
	return encodeJPEG(imaging.Overlay(imaging.New(size.X, size.Y, color.White), picture, image.Point{}, 1))
}

func encodeJPEG(picture image.Image) (*session.Image, error) {
	var data bytes.Buffer
	err := jpeg.Encode(&data, picture, &jpeg.Options{Quality: 85})
	return &session.Image{MIME: "image/jpeg", Data: data.Bytes()}, err
}
