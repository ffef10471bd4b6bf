package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/internal/chatapp"
	"github.com/pulsegate/pulsegate/session"
)

// Limits on fetching the images of one message.
const (
	maxImageBytes = 20 << 20
	fetchTime     = 30 * time.Second
)

// fetchImages returns the images among files, and says what became of the others.
func (b *bot) fetchImages(ctx context.Context, files []channel.File) (images []session.Image, faults string) {
	ctx, cancel := context.WithTimeout(ctx, fetchTime)
	defer cancel()
	var lines []string
	room := maxImageBytes
	for _, file := range files {
		data, err := fetchImage(ctx, file, room)
		if err != nil {
			lines = append(lines, fmt.Sprintf("Cannot read %s: %s.", session.Excerpt(file.Name, 100), b.mask(err)))
			continue
		}
		images, room = append(images, session.Image{Data: data}), room-len(data)
	}
	return images, strings.Join(lines, "\n")
}

var (
	errNoImage  = errors.New("only text and PNG, JPEG, GIF or WebP images are supported")
	errTooLarge = errors.New("the images of a message may have 20 MiB in all")
)

func isImage(mime string) bool {
	return slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mime)
}

func fetchImage(ctx context.Context, file channel.File, room int) ([]byte, error) {
	if file.Fetch == nil || !isImage(file.MIME) {
		return nil, errNoImage
	}
	if file.Size > int64(room) {
		return nil, errTooLarge
	}
	content := chatapp.CappedBuffer{Room: room}
	if err := file.Fetch(ctx, &content); errors.Is(err, chatapp.ErrFull) {
		return nil, errTooLarge
	} else if err != nil {
		return nil, fmt.Errorf("the download failed: %w", cmp.Or(context.Cause(ctx), err))
	}
	if !isImage(http.DetectContentType(content.Data.Bytes())) {
		return nil, errNoImage
	}
	return content.Data.Bytes(), nil
}
