package document_test

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"image/jpeg"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pulsegate/pulsegate/tools/document"
)

var (
	update = flag.Bool("update", false, "rewrite the expected texts")
	reader = document.Reader{CacheDir: cacheDir()}
)

// cacheDir outlasts a run, since compiling the PDF engine takes longer than all the tests.
func cacheDir() string {
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "pulsegate-test")
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func sample(name string) []byte { return must(os.ReadFile(filepath.Join("testdata", name))) }

func read(ctx context.Context, data []byte, opts document.Options) (text string, _ error) {
	for page, err := range reader.Pages(ctx, bytes.NewReader(data), opts) {
		if err != nil {
			return text, err
		}
		text += page.Heading() + page.Text
	}
	return text, nil
}

func TestSamples(t *testing.T) {
	for _, name := range must(filepath.Glob("testdata/*.txt")) {
		name = strings.TrimSuffix(filepath.Base(name), ".txt")
		t.Run(name, func(t *testing.T) {
			if !document.Is(name, sample(name)[:1024]) {
				t.Error("not taken for a document")
			}
			got := must(read(t.Context(), sample(name), document.Options{}))
			if *update {
				must(0, os.WriteFile("testdata/"+name+".txt", []byte(got), 0o600))
			}
			if want := string(sample(name + ".txt")); got != want {
				t.Errorf("got:\n%s\nwant:\n%s", got, want)
			}
		})
	}
}

func TestHasEveryWordThatPdftotextFinds(t *testing.T) {
	if _, err := exec.LookPath("pdftotext"); err != nil {
		t.Skip(err)
	}
	unmarked := strings.NewReplacer("\u202a", "", "\u202b", "", "\u202c", "", "^", "", "ﬁ", "fi")
	for _, name := range []string{"invoice.pdf", "browser.pdf", "columns.pdf", "form.pdf", "scripts.pdf"} {
		ours := unmarked.Replace(string(sample(name + ".txt")))
		theirs := must(exec.CommandContext(t.Context(), "pdftotext", "testdata/"+name, "-").Output())
		for word := range strings.FieldsSeq(unmarked.Replace(string(theirs))) {
			if !strings.Contains(ours, word) {
				t.Errorf("%s lacks %q", name, word)
			}
		}
	}
}

func TestScanBecomesAPicture(t *testing.T) {
	pages := 0
	for page, err := range reader.Pages(t.Context(), bytes.NewReader(sample("scan.pdf")), document.Options{Pictures: true}) {
		if pages++; err != nil || page.Picture == nil {
			t.Fatalf("got %q with no picture, %v", page.Heading(), err)
		}
		picture := must(jpeg.Decode(bytes.NewReader(page.Picture.Data)))
		dark := 0
		for x := range 800 {
			if r, _, _, _ := picture.At(x, 160).RGBA(); r < 0x4000 {
				dark++
			}
		}
		if picture.Bounds().Dy() != 1600 || dark < 20 || dark > 400 {
			t.Errorf("the picture is %v, with %d dark pixels across its text", picture.Bounds(), dark)
		}
	}
	if pages != 1 {
		t.Errorf("got %d pages", pages)
	}
}

// office returns a file whose main part is the given XML, with more parts as pairs of name and content.
func office(main string, more ...string) []byte {
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	parts := slices.Concat(more, []string{"main.xml", main, "_rels/.rels", `<Relationships><Relationship Type="x/officeDocument" Target="/main.xml"/></Relationships>`})
	for i := 0; i < len(parts); i += 2 {
		must(io.WriteString(must(w.Create(parts[i])), parts[i+1]))
	}
	must(0, w.Close())
	return data.Bytes()
}

func TestWordShowsWhatTheAuthorSaw(t *testing.T) {
	item := func(list, level int, text string) string {
		return fmt.Sprintf(`<p><pPr><numPr><ilvl val="%d"/><numId val="%d"/></numPr></pPr><r><t>%s</t></r></p>`, level, list, text)
	}
	file := office(`<document><body>`+item(1, 0, "Terms")+item(1, 1, "Pay")+item(1, 1, "Deliver")+item(1, 0, "End")+item(2, 0, "Annex")+
		`<p><r><t>Due in </t></r><del><r><delText>30</delText></r></del><ins><r><t>60</t></r></ins><r><rPr><vanish/></rPr><t>hidden</t></r><r><footnoteReference id="2"/></r></p></body></document>`,
		"_rels/main.xml.rels", `<Relationships><Relationship Type="x/numbering" Target="n.xml"/><Relationship Type="x/footnotes" Target="f.xml"/></Relationships>`,
		"f.xml", `<footnotes><footnote id="2"><p><r><t>Days.</t></r></p></footnote></footnotes>`,
		"n.xml", `<numbering><abstractNum abstractNumId="0">
			<lvl ilvl="0"><start val="1"/><numFmt val="upperRoman"/><lvlText val="%1."/></lvl>
			<lvl ilvl="1"><start val="1"/><numFmt val="lowerLetter"/><lvlText val="%1(%2)"/></lvl></abstractNum>
			<num numId="1"><abstractNumId val="0"/></num>
			<num numId="2"><abstractNumId val="0"/><lvlOverride ilvl="0"><startOverride val="9"/></lvlOverride></num></numbering>`)
	const want = "[Page 1 of 1]\nI. Terms\n  I(a) Pay\n  I(b) Deliver\nII. End\nIX. Annex\nDue in 60[footnote 2]\n\n[footnote 2]: Days.\n"
	if got, err := read(t.Context(), file, document.Options{}); got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

// claiming returns a file whose main part says that it unpacks to a size.
func claiming(size uint64) []byte {
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	plain := office("<document>" + strings.Repeat(" ", 1<<20) + "</document>")
	for _, f := range must(zip.NewReader(bytes.NewReader(plain), int64(len(plain)))).File {
		header := f.FileHeader
		if f.Name == "main.xml" {
			header.UncompressedSize64 = size
		}
		must(io.Copy(must(w.CreateRaw(&header)), must(f.OpenRaw())))
	}
	must(0, w.Close())
	return data.Bytes()
}

func TestBadFilesGetAClearError(t *testing.T) {
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"an encrypted PDF":        {sample("locked.pdf"), "encrypted"},
		"half a PDF":              {sample("invoice.pdf")[:200], "damaged"},
		"half a workbook":         {sample("costs.xlsx")[:3000], "damaged"},
		"an encrypted workbook":   {[]byte("\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"), "password"},
		"another kind of archive": {office("<drawing/>"), "not a DOCX"},
		"broken XML":              {office("<document><p>"), "damaged"},
		"endless nesting":         {office("<document>" + strings.Repeat("<p>", 100_000)), "nested too deeply"},
		"an entity":               {office(`<!DOCTYPE d [<!ENTITY a "aa">]><document>&a;</document>`), "damaged"},
		"a bomb":                  {claiming(1 << 40), "expands to more than 512 MiB"},
		"a bomb that lies":        {claiming(100), "damaged"},
	} {
		if _, err := read(t.Context(), c.data, document.Options{}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want an error with %q", name, err, c.want)
		}
	}
	if _, err := read(t.Context(), sample("plan.pptx"), document.Options{First: 3}); err == nil || !strings.Contains(err.Error(), "no page 3; the file has 2") {
		t.Errorf("past the end: %v", err)
	}
}

func TestReadingEndsWithItsContext(t *testing.T) {
	never, w, err := os.Pipe()
	must(0, err)
	defer never.Close()
	defer w.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	for _, failure := range reader.Pages(ctx, never, document.Options{}) {
		err = failure
	}
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

// longPDF returns a PDF with 50 lines on each page.
func longPDF(pages int) []byte {
	var kids strings.Builder
	objects := []string{"<</Type/Catalog/Pages 2 0 R>>", "", "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"}
	for page := range pages {
		text := "BT /F 11 Tf 15 TL 40 800 Td" + strings.Repeat(fmt.Sprintf("(Page %d: the quick brown fox jumps over the lazy dog, again and again.)'", page+1), 50) + "ET"
		objects = append(objects, fmt.Sprintf("<</Length %d>>stream\n%s\nendstream", len(text), text),
			fmt.Sprintf("<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Resources<</Font<</F 3 0 R>>>>/Contents %d 0 R>>", len(objects)+1))
		fmt.Fprintf(&kids, "%d 0 R ", len(objects))
	}
	objects[1] = fmt.Sprintf("<</Type/Pages/Count %d/Kids[%s]>>", pages, &kids)
	file, index := []byte("%PDF-1.4\n"), fmt.Sprintf("xref\n0 %d\n0000000000 65535 f \n", len(objects)+1)
	for i, object := range objects {
		index += fmt.Sprintf("%010d 00000 n \n", len(file))
		file = fmt.Appendf(file, "%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return fmt.Appendf(file, "%strailer<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n", index, len(objects)+1, len(file))
}

// BenchmarkPage reads one page of 500, beside pdftotext where that is installed.
func BenchmarkPage(b *testing.B) {
	name := filepath.Join(b.TempDir(), "long.pdf")
	must(0, os.WriteFile(name, longPDF(500), 0o600))
	must(read(b.Context(), longPDF(1), document.Options{})) // compiles the engine
	b.Run("document", func(b *testing.B) {
		file := must(os.Open(name))
		defer file.Close()
		for b.Loop() {
			for page, err := range reader.Pages(b.Context(), file, document.Options{First: 250}) {
				if err != nil || !strings.HasPrefix(page.Text, "Page 250:") {
					b.Fatalf("got %.20q, %v", page.Text, err)
				}
				break
			}
		}
	})
	b.Run("pdftotext", func(b *testing.B) {
		for b.Loop() {
			if err := exec.CommandContext(b.Context(), "pdftotext", "-f", "250", "-l", "250", name, "-").Run(); err != nil {
				b.Skip(err)
			}
		}
	})
}

func TestText(t *testing.T) {
	for name, want := range map[string]string{"plan.pptx": "# Plan\nOpe", "README.md": "Small file"} {
		if got, err := reader.Text(t.Context(), name, bytes.NewReader(sample(name)), 10); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, want)
		}
	}
	if _, err := reader.Text(t.Context(), "a.zip", bytes.NewReader(sample("plan.pptx")), 100); !errors.Is(err, document.ErrNoText) {
		t.Errorf("an archive: %v", err)
	}
}
