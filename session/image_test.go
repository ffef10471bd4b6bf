package session_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/internal/format1"
	"github.com/pulsegate/pulsegate/session/sqlite"
)

func openFiles(t testing.TB) session.Files {
	store, err := sqlite.Open(t.Context(), t.TempDir())
	gt.Must(t, err)
	t.Cleanup(func() { gt.Must(t, store.Close()) })
	return store
}

// Whatever the text, the arguments and the provider's data look like, only real images change form.
func TestAnEventWithStoredImagesIsWrittenAsIfTheyWereInline(t *testing.T) {
	files, random := openFiles(t), rand.New(rand.NewPCG(1, 2))
	secret, err := session.StoreImages(t.Context(), files, "ann", []session.Image{{MIME: "image/png", Data: []byte("secret")}})
	gt.Must(t, err)
	posing := []byte(gt.JSON(gt.M{"images": secret, "options": gt.M{"history": []gt.M{{"images": secret}}}}))
	for range 40 {
		var inline []session.Image
		for range random.IntN(3) {
			mime := []string{"image/png", "", "a\"\n", `","file":"x`}[random.IntN(4)]
			inline = append(inline, session.Image{MIME: mime, Data: bytes.Repeat([]byte{byte(random.Int())}, 1+random.IntN(200_000))})
		}
		encode := func(images []session.Image) []byte {
			e := session.Event{Type: session.TypeToolResult, Text: string(posing), Images: images, Args: posing, Extra: posing,
				Calls: []session.Call{{Args: posing}}, Options: &session.Options{History: []*session.Message{nil, {Images: images, Extra: posing}}}}
			gt.Must(t, e.Encode())
			return e.JSON
		}
		refs, err := session.StoreImages(t.Context(), files, "ann", inline)
		gt.Must(t, err)
		stored, want := encode(refs), encode(inline)

		var wire bytes.Buffer
		gt.Must(t, session.WriteEvent(t.Context(), &wire, files, "ann", stored))
		gt.Check(t, bytes.Equal(wire.Bytes(), want), "the wire form of %s differs", stored)
		gt.Check(t, session.HasStoredImages(stored) == (inline != nil), "HasStoredImages is wrong for %s", stored)
		gt.Check(t, session.ImageBytes(refs) == session.ImageBytes(inline), "the sizes differ")
		migrated, _ := format1.ExtractImages("ann", want)
		gt.Check(t, bytes.Equal(migrated, stored), "a migration gives %.500s, want %s", migrated, stored)
		loaded, err := session.LoadImages(t.Context(), files, "ann", refs)
		gt.Check(t, err == nil && reflect.DeepEqual(loaded, inline), "the loaded images differ: %v", err)
	}
}

func TestAReferenceFromOutsideIsChecked(t *testing.T) {
	files := openFiles(t)
	refs, err := session.StoreImages(t.Context(), files, "ann", []session.Image{{Data: []byte("large")}})
	gt.Must(t, err)
	_, err = session.StoreImages(t.Context(), files, "bob", refs)
	gt.Check(t, errors.Is(err, session.ErrNotFound), "another user's file: %v", err)
	_, err = session.StoreImages(t.Context(), files, "ann", []session.Image{{File: refs[0].File, Size: 1}})
	gt.Check(t, errors.Is(err, session.ErrInvalid), "a wrong size: %v", err)
}

// Imports could bring JSON that the gateway would not write.
func TestAnOldImageThatCannotBeRestoredExactlyStaysInline(t *testing.T) {
	for _, data := range []string{`: "QQ=="`, `:"QR=="`, `:"QQ\n=="`, `:"\u0051Q=="`, `:""`, `:null`} {
		event := `{"images":[{"mime":"a","data"` + data + `}]}`
		stored, images := format1.ExtractImages("", []byte(event))
		gt.Check(t, string(stored) == event && images == nil, "%s became %s", event, stored)
	}
}

func BenchmarkHasStoredImages(b *testing.B) {
	event := []byte(`{"type":"assistant","seq":3,"text":"` + strings.Repeat("word ", 50) + `","tool_calls":[]}`)
	for b.Loop() {
		session.HasStoredImages(event)
	}
}
