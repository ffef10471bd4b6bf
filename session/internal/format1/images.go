// Package format1 reads what the first storage format holds in another way than
// today's: images were inline, and a session's kind and parent were not stored.
// The stores' migrations and the import of old exports use it.
package format1

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/internal/eventjson"
	"github.com/pulsegate/pulsegate/session/internal/fileid"
)

// Image is a file that was part of an event.
type Image struct {
	session.File
	Hash, Data []byte
}

// ExtractImages returns a user's event with references in place of its images,
// such that [session.WriteEvent] gives the same bytes again, and those images.
func ExtractImages(user string, event []byte) (stored []byte, images []Image) {
	copied := 0
	for _, span := range eventjson.Inline(event) {
		data, err := base64.StdEncoding.Strict().DecodeString(span.Value)
		if err != nil || base64.StdEncoding.EncodedLen(len(data)) != len(span.Value) {
			continue // it would not be encoded the same way again, so it stays inline
		}
		hash := sha256.Sum256(data)
		file := session.File{MIME: fileid.ImageType(span.MIME), Size: int64(len(data))}
		file.ID = fileid.New(user, file.Name, file.MIME, hash[:])
		images = append(images, Image{File: file, Hash: hash[:], Data: data})
		stored = fmt.Appendf(stored, `%s"file":"%s","size":%d`, event[copied:span.Start], file.ID, file.Size)
		copied = span.End
	}
	if images == nil {
		return event, nil
	}
	return append(stored, event[copied:]...), images
}
