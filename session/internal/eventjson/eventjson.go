// Package eventjson finds the images in an encoded event, so that one form of
// them can be replaced by the other while every other byte stays as it is.
//
// It goes by the event's structure. Text, a tool's arguments and a provider's
// data are never taken for an image, whatever they hold.
package eventjson

import (
	"bytes"

	"github.com/tidwall/gjson"
)

// Span is the members of an image's object that hold or name its bytes.
type Span struct {
	Start, End int    // in the event
	Value      string // of the first of those members
	MIME       string
}

// References returns each `"file":"…","size":…` of an event, in order.
func References(event []byte) []Span { return spans(event, "file", "size") }

// Inline returns each `"data":"…"` of an event, in order. It passes over one with
// escapes or spaces, which could not be restored byte for byte.
func Inline(event []byte) []Span { return spans(event, "data", "") }

// spans finds the string member first in each image, and the member second right after it, if one is named.
func spans(event []byte, first, second string) (found []Span) {
	if !bytes.Contains(event, []byte(`"images"`)) {
		return nil
	}
	text := string(event)
	eachImage(gjson.Parse(text), func(image gjson.Result) {
		value := image.Get(first)
		members := `"` + first + `":"` + value.Str + `"`
		if second != "" {
			members += `,"` + second + `":` + image.Get(second).Raw
		}
		start := value.Index - len(`"`+first+`":`)
		if end := start + len(members); value.Str != "" && start >= 0 && end <= len(text) && text[start:end] == members {
			found = append(found, Span{Start: start, End: end, Value: value.Str, MIME: image.Get("mime").Str})
		}
	})
	return found
}

// eachImage visits the images of an event or of a message in its options' history, in order.
func eachImage(event gjson.Result, visit func(gjson.Result)) {
	event.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "images":
			eachObject(value, visit)
		case "options":
			eachObject(value.Get("history"), func(message gjson.Result) { eachObject(message.Get("images"), visit) })
		}
		return true
	})
}

func eachObject(list gjson.Result, visit func(gjson.Result)) {
	if !list.IsArray() {
		return
	}
	list.ForEach(func(_, item gjson.Result) bool {
		if item.IsObject() {
			visit(item)
		}
		return true
	})
}
