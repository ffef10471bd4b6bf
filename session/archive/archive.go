// Package archive moves sessions between stores as JSON Lines.
//
// An archive has an opening line; for each session a line that names it and
// then its events, byte for byte as they are stored; the records, such as
// schedules; and a closing line, without which it counts as cut short. Each file
// comes once, in chunks, before the first event that names it:
//
//	{"type":"archive","format":2}
//	{"type":"session","name":"main","kind":"chat","agent":"default","title":"hi","seq":1}
//	{"type":"file","id":"5f0c…","mime":"image/png","size":3}
//	{"type":"chunk","value":"UE5H"}
//	{"type":"message","seq":1,"time":"2026-05-04T09:00:00Z","images":[{"mime":"image/png","file":"5f0c…","size":3}],"id":"","text":"hi"}
//	{"type":"record","name":"schedules/user/","value":"W10="}
//	{"type":"end"}
//
// Archives of format 1, which has no kinds and holds images inside events, can be imported too.
package archive

import (
	"strings"

	"github.com/pulsegate/pulsegate/session"
)

const (
	format = 2
	// maxLine leaves room for the largest message with every byte escaped.
	maxLine = 128 << 20
)

// marker is a line that is not an event.
type marker struct {
	Type   string       `json:"type"`
	Format int          `json:"format,omitempty"`
	User   string       `json:"user,omitempty"`
	Name   string       `json:"name,omitempty"`
	Kind   session.Kind `json:"kind,omitempty"`
	Parent string       `json:"parent,omitempty"`
	Agent  string       `json:"agent,omitempty"`
	Title  string       `json:"title,omitempty"`
	Seq    int64        `json:"seq,omitempty"` // of the session's last event
	ID     string       `json:"id,omitempty"`
	MIME   string       `json:"mime,omitempty"`
	Size   int64        `json:"size,omitempty"`
	Value  []byte       `json:"value,omitempty"`
}

const (
	typeArchive = "archive"
	typeSession = "session"
	typeFile    = "file"
	typeChunk   = "chunk"
	typeRecord  = "record"
	typeEnd     = "end"
)

// portable is false for the records that describe one store's nodes, or that a gateway derives from its config.
func portable(record string) bool {
	return !strings.HasPrefix(record, "role/") && record != "heartbeats" && record != "schedules/config"
}
