package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing/iotest"
	"time"

	"golang.org/x/sync/errgroup"

	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/session"
)

func (f *fixture) putFile(user, name, content string) session.File {
	f.Helper()
	file, err := f.store.PutFile(f.Context(), user, name, "image/png", strings.NewReader(content))
	f.ok(err)
	return file
}

func (f *fixture) readFile(user, id string) error {
	_, r, err := f.store.OpenFile(f.Context(), user, id)
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = io.Copy(io.Discard, r)
	return err
}

func (f *fixture) has(file session.File) bool {
	f.Helper()
	err := f.readFile(session.Owner, file.ID)
	if !errors.Is(err, session.ErrNotFound) {
		f.ok(err)
	}
	return err == nil
}

func (f *fixture) awaitChunkBytes(want int) {
	f.Helper()
	gt.Eventually(f, fmt.Sprintf("the chunks hold %d bytes", want), func() bool {
		return f.db.SQL(`SELECT coalesce(sum(length(data)), 0) FROM chunks`) == int64(want)
	})
}

func showing(file session.File) *session.Event {
	return &session.Event{Type: session.TypeMessage, Images: []session.Image{{MIME: file.MIME, File: file.ID, Size: file.Size}}}
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

func testFiles(f *fixture) {
	total := 0
	for _, size := range []int{0, 1, 128 << 10, 128<<10 + 1, 700_000} {
		content := noise(size)
		file, again, renamed := f.putFile("ann", "é.png", content), f.putFile("ann", "é.png", content), f.putFile("ann", "b.png", content)
		theirs := f.putFile("bob", "é.png", content)
		f.equal("the file", again, session.File{ID: file.ID, Name: "é.png", MIME: "image/png", Size: int64(size)})
		f.equal("another name or user has the same id", renamed.ID == file.ID || theirs.ID == file.ID, false)
		f.reopen()
		opened, r, err := f.store.OpenFile(f.Context(), "ann", renamed.ID)
		f.ok(err)
		f.equal("the opened file", opened, renamed)
		f.ok(errors.Join(iotest.TestReader(r, []byte(content)), r.Close()))
		for _, id := range []string{file.ID, "", "\x00", strings.Repeat("0", 32)} {
			err = f.readFile("bob", id)
			f.fails(err, session.ErrNotFound)
		}
		total += 2 * size // once for each user
	}
	f.awaitChunkBytes(total)
	_, err := f.store.PutFile(f.Context(), "ann", "a\nb", "", strings.NewReader("x"))
	f.fails(err, session.ErrInvalid)
}

type readerFunc func([]byte) (int, error)

func (r readerFunc) Read(p []byte) (int, error) { return r(p) }

func testBrokenUploads(f *fixture) {
	upload := func(end readerFunc) error {
		_, err := f.store.PutFile(f.Context(), session.Owner, "", "", io.MultiReader(bytes.NewReader(make([]byte, 3<<20)), end))
		return err
	}
	f.fails(upload(iotest.ErrReader(io.ErrUnexpectedEOF).Read), io.ErrUnexpectedEOF)
	f.awaitChunkBytes(0)

	err := upload(func([]byte) (int, error) { // it stands still until it counts as crashed
		f.db.SQL(`UPDATE loose_blobs SET expires = 1`)
		f.putFile(session.Owner, "wakes the janitor", "")
		f.awaitChunkBytes(0)
		return 0, io.EOF
	})
	f.equal("an upload whose chunks are gone fails", err != nil, true)
	f.equal("files", f.db.SQL(`SELECT count(*) FROM files`), int64(1))
}

func testFileLifetime(f *fixture) {
	a, b := named("a"), named("b")
	shared, twin := f.putFile(session.Owner, "shared", "12345"), f.putFile(session.Owner, "twin", "12345")
	f.ok(f.append(f.batch(a, showing(shared), &session.Event{Type: session.TypeMessage, Files: []session.File{twin}})))
	f.ok(f.append(f.batch(b, &session.Event{Type: session.TypeMessage, Options: &session.Options{History: []*session.Message{nil, {Images: showing(shared).Images}}}})))
	f.ok(f.store.Delete(f.Context(), a))
	f.equal("kept by a fork, and only by the deleted", []bool{f.has(shared), f.has(twin)}, []bool{true, false})

	f.putFile(session.Owner, "shared", "12345")
	f.ok(f.store.Delete(f.Context(), b))
	f.ok(f.append(f.batch(a, showing(shared)))) // the new upload has kept it
	f.ok(f.store.Delete(f.Context(), a))
	f.equal("kept by no session", f.has(shared), false)
	for _, file := range []session.File{shared, f.putFile("other", "", ""), {ID: "\x00"}} {
		err := f.append(f.batch(a, showing(file)))
		f.fails(err, session.ErrNotFound)
		f.fails(err, session.ErrInvalid)
		f.equal("seq after a refusal", f.head(a).Seq, int64(0))
	}

	old, again, unnamed := f.putFile(session.Owner, "", "old"), f.putFile(session.Owner, "", "again"), f.putFile(session.Owner, "", "unnamed")
	f.ok(f.append(f.batch(a, showing(old), showing(again), showing(again))))
	trim := f.batch(a, messages("hi")...)
	trim.TrimTo = 2
	f.ok(f.append(trim))
	f.awaitChunkBytes(len("again") + len("unnamed"))

	f.putFile(session.Owner, "", "again")
	f.db.SQL(`UPDATE file_claims SET expires = expires - 25 * 3600000`)
	f.reopen()
	f.awaitChunkBytes(len("again"))
	f.equal("after a day", []bool{f.has(old), f.has(again), f.has(unnamed)}, []bool{false, true, false})
}

// One stateless request after another names the same upload.
func testKeepFile(f *fixture) {
	key, upload := named("request"), f.putFile(session.Owner, "a.png", "12345")
	for range 2 {
		kept, err := f.store.KeepFile(f.Context(), session.Owner, upload.ID)
		f.ok(err)
		f.equal("the kept file", kept, upload)
		f.ok(f.append(f.batch(key, showing(upload))))
		f.ok(f.store.Delete(f.Context(), key))
		f.equal("the upload outlasts the session", f.has(upload), true)
	}
	_, err := f.store.KeepFile(f.Context(), "bob", upload.ID)
	f.fails(err, session.ErrNotFound)

	f.db.SQL(`UPDATE file_claims SET expires = expires - 25 * 3600000`)
	f.reopen()
	f.awaitChunkBytes(0)
	_, err = f.store.KeepFile(f.Context(), session.Owner, upload.ID)
	f.fails(err, session.ErrNotFound)
}

// Sessions that come and go with the same bytes never lose them to one another's deletion.
func testRacingFiles(f *fixture) {
	var writers errgroup.Group
	for i := range 6 {
		writers.Go(func() error {
			key := named(fmt.Sprint(i))
			for range 15 {
				file, err1 := f.store.PutFile(f.Context(), session.Owner, fmt.Sprint(i%2), "", strings.NewReader("same"))
				head, err2 := session.HeadOf(f.Context(), f.store, key)
				err3 := f.append(Next(f.store, head, time.Now(), showing(file)))
				err4 := f.readFile(session.Owner, file.ID)
				if err := errors.Join(err1, err2, err3, err4, f.store.Delete(f.Context(), key)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	f.ok(writers.Wait())
	f.awaitChunkBytes(0)
}
