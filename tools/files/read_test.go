package files_test

import (
	"bytes"
	"fmt"
	"image"
	"image/jpeg"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestReadPages(t *testing.T) {
	w := newWorkspace(t, tree{"a": "one\ntwo\nthree\n", "empty": "", "bom": "\ufeffhi\r\n", "dir/a": "", "bin": "\x7fELF\x00\x01"})
	w.gives("read_file", args{"path": "a", "offset": 0, "limit": 0, "skip": nil}, "one\ntwo\nthree\n")
	w.gives("read_file", args{"path": "a", "offset": 2, "limit": 1}, "two\n[More follows: offset=3]")
	w.gives("read_file", args{"path": "a", "offset": 3, "limit": 1, "skip": 2}, "ree\n")
	w.refuses("read_file", args{"path": "a", "offset": 4}, "past the last line, 3")
	w.refuses("read_file", args{"path": "a", "skip": 5}, "past the end of line 1")
	w.refuses("read_file", args{"path": "a", "limit": -1}, "negative")
	for path, want := range (tree{
		"empty": "[An empty file.]",
		"bom":   "hi\r\n",
		"dir":   "[A folder, not a regular file.]",
		"bin":   "[A binary file: application/octet-stream, 6 bytes.]",
	}) {
		w.gives("read_file", args{"path": path}, want)
	}
}

func TestPagesAddUpToTheFile(t *testing.T) {
	w := newWorkspace(t, nil)
	note := regexp.MustCompile(`(?:\[More follows: offset=(\d+)|\n\[The line goes on: offset=(\d+) skip=(\d+))]$`)
	rapid.Check(t, func(t *rapid.T) {
		w.t = t
		text := "start"
		for range rapid.IntRange(0, 6).Draw(t, "runs") {
			unit := rapid.SampledFrom([]string{"a", "é", "😀", "\n", "some words in a line\r\n"}).Draw(t, "unit")
			text += strings.Repeat(unit, rapid.SampledFrom([]int{1, 2, 27_994, 27_995, 28_000, 70_000}).Draw(t, "bytes")/len(unit))
		}
		w.put("a", text)
		var got strings.Builder
		for offset, skip := 0, 0; ; {
			page := w.use("read_file", args{"path": "a", "offset": offset, "skip": skip})
			next := note.FindStringSubmatch(page[max(len(page)-60, 0):])
			if next == nil {
				got.WriteString(page)
				break
			}
			got.WriteString(strings.TrimSuffix(page, next[0]))
			offset, _ = strconv.Atoi(next[1] + next[2])
			skip, _ = strconv.Atoi(next[3])
		}
		if got.String() != text {
			t.Fatalf("read %d bytes that differ from the file's %d", got.Len(), len(text))
		}
	})
}

func TestReadImage(t *testing.T) {
	var photo bytes.Buffer
	w := newWorkspace(t, nil)
	w.must(jpeg.Encode(&photo, image.NewGray(image.Rect(0, 0, 8, 8)), nil))
	w.put("photo", photo.String())
	got, err := w.run(t.Context(), "read_file", args{"path": "photo"})
	w.must(err)
	if got.Text != fmt.Sprintf("[An image: image/jpeg, %d bytes.]", photo.Len()) ||
		len(got.Images) != 1 || got.Images[0].MIME != "image/jpeg" || !bytes.Equal(got.Images[0].Data, photo.Bytes()) {
		t.Errorf("got %q and %d images", got.Text, len(got.Images))
	}
	w.put("photo", photo.String()[:20])
	w.refuses("read_file", args{"path": "photo"}, "the image is damaged")
}

func TestReadWithLineNumbers(t *testing.T) {
	w := newWorkspace(t, tree{"a": "one\ntwo\nthree", "short": strings.Repeat("\n", 30_000)})
	w.gives("read_file", args{"path": "a", "offset": 2, "line_numbers": true}, "2\ttwo\n3\tthree")
	if got := w.use("read_file", args{"path": "short", "line_numbers": true}); !strings.HasSuffix(got, "4851\t\n[More follows: offset=4852]") {
		t.Errorf("the page ends in %q", got[len(got)-40:])
	}
}

func TestDocuments(t *testing.T) {
	w := newWorkspace(t, tree{"broken.docx": "PK\x03\x04"})
	for _, name := range []string{"costs.xlsx", "plan.pptx"} {
		data, err := os.ReadFile("../document/testdata/" + name)
		w.must(err)
		w.put(name, string(data))
	}
	const notes = "[Sheet 2 of 2, \"Notes\"]\n|  | A | B |\n| --- | --- | --- |\n| 2 |  | Order more |\n"
	if got := w.use("read_file", args{"path": "costs.xlsx"}); !strings.Contains(got, "04.03.2024") || !strings.HasSuffix(got, notes) {
		t.Errorf("the whole workbook: %q", got)
	}
	w.gives("read_file", args{"path": "costs.xlsx", "page": 2}, notes)
	w.gives("read_file", args{"path": "plan.pptx", "offset": 2, "limit": 1}, "[Slide 1 of 2]\nOpen in May\n[More follows: page=1 offset=3]")
	w.gives("read_file", args{"path": "plan.pptx", "offset": 4, "limit": 1}, "[Slide 1 of 2]\n[Notes]: Smile\n[More follows: page=2]")
	w.refuses("read_file", args{"path": "broken.docx"}, "broken.docx: the file is damaged")
	w.gives("grep", args{"pattern": "Order|Smile"}, "costs.xlsx:page=2:3:| 2 |  | Order more |\nplan.pptx:page=1:4:[Notes]: Smile\n"+
		"[1 could not be read, such as broken.docx: the file is damaged: zip: not a valid zip file]\n")
}

func TestListDepth(t *testing.T) {
	w := newWorkspace(t, tree{".gitignore": "built/", ".git/x": "", "a/b/c/x": "", "a/built/x": "", "a/y": "1"})
	w.gives("list_dir", args{"depth": 2}, ".git/ (ignored; not entered)\n.gitignore (6 bytes)\na/\na/b/\na/built/\na/y (1 bytes)\n")
	w.gives("list_dir", args{"path": "a", "depth": 9, "offset": 2}, "b/c/\nb/c/x (0 bytes)\nbuilt/ (ignored; not entered)\ny (1 bytes)\n")
}

func TestList(t *testing.T) {
	w := newWorkspace(t, tree{"b": "12", "a/x": "", "two\nlines": ""})
	w.must(os.Symlink("b", w.path("link")))
	w.must(os.Mkdir(w.path("empty"), 0o700))
	w.gives("list_dir", args{"path": "", "offset": 0}, "a/\nb (2 bytes)\nempty/\nlink -> b\n\"two\\nlines\" (0 bytes)\n")
	w.gives("list_dir", args{"path": "empty"}, "[An empty folder.]")
	w.refuses("list_dir", args{"offset": 6}, "past the last entry, 5")
}

func TestListPages(t *testing.T) {
	w := newWorkspace(t, nil)
	for i := range 200 {
		w.put(fmt.Sprintf("%0189d", i+1), "")
	}
	first, second := w.use("list_dir", args{}), w.use("list_dir", args{"offset": 141})
	if !strings.HasSuffix(first, "140 (0 bytes)\n[60 more: offset=141]") || strings.Count(second, "\n") != 60 {
		t.Errorf("pages end in %q and %q", first[len(first)-50:], second[len(second)-50:])
	}
}
