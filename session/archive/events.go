package archive

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/internal/format1"
)

// event reads the event after last. The first may have any seq, since a log can be trimmed at its start.
func (r *reader) event(key session.Key, last, end int64) (*session.Event, error) {
	notStored := []session.Type{"", typeArchive, typeSession, typeChunk, typeRecord, typeEnd, "ready", "ack", "error",
		session.TypeDelta, session.TypeReasoning, session.TypeProgress}
	line, err := r.eventLine(key.User)
	if err != nil {
		return nil, err
	}
	switch e, err := session.Decode(bytes.Clone(line)); {
	case err != nil:
		return nil, r.invalid("this is not an event: %s", session.Excerpt(err.Error(), 200))
	case slices.Contains(notStored, e.Type):
		return nil, r.invalid("expected events up to seq %d, but found the type %q", end, e.Type)
	case last > 0 && e.Seq != last+1:
		return nil, r.invalid("expected seq %d, but found %d", last+1, e.Seq)
	case e.Seq < 1 || e.Seq > end:
		return nil, r.invalid("expected a seq from 1 to %d, but found %d", end, e.Seq)
	case e.Time.IsZero():
		return nil, r.invalid("the event has no time")
	case session.ValidateID(e.ID) != nil:
		return nil, r.invalid("the event's id is too long or holds control characters")
	case slices.ContainsFunc(e.FileIDs(), func(id string) bool { return !r.files[userFile{key.User, id}] }):
		return nil, r.invalid("the event names a file that does not come before it")
	default:
		if r.format == 1 {
			r.kinds.See(key, e.Seq, e.JSON)
			if last == 0 {
				r.kinds.SeeStart(key, e.Seq)
			}
		}
		return e, nil
	}
}

// eventLine returns the next line that is no part of a file, having passed on the files before it.
func (r *reader) eventLine(user string) ([]byte, error) {
	for {
		line, err := r.next()
		if err != nil {
			return nil, err
		}
		if r.format == 1 {
			return r.extractImages(user, line)
		}
		if gjson.GetBytes(line, "type").Str != typeFile {
			return line, nil
		}
		var m marker
		if err := json.Unmarshal(line, &m); err != nil {
			return nil, r.invalid("%v", err)
		}
		if err := r.file(user, m); err != nil {
			return nil, err
		}
	}
}

// extractImages passes on the images in an event of format 1 as files, and returns it as a migration would store it.
func (r *reader) extractImages(user string, event []byte) ([]byte, error) {
	stored, images := format1.ExtractImages(user, event)
	for _, image := range images {
		if err := r.onFile(user, image.File, bytes.NewReader(image.Data)); err != nil {
			return nil, err
		}
		r.files[userFile{user, image.ID}] = true
	}
	return stored, nil
}
