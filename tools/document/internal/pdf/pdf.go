// Package pdf reads PDF files with PDFium, which runs as WebAssembly with no
// access to files. It is for a process that reads one file and exits, so it frees little.
package pdf

import (
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"runtime"
	"strings"
	"unicode/utf16"

	"github.com/disintegration/imaging"
	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/enums"
	pdferrors "github.com/klippa-app/go-pdfium/errors"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/webassembly"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
)

const (
	memoryPages = 512 << 20 / 65536
	// stampBytes is how much text a scan may have, such as a page number or the scanner's name.
	stampBytes = 100
)

// Engine is an instance of PDFium.
type Engine struct{ pdfium pdfium.Pdfium }

// NewEngine starts PDFium. It keeps the compiled code in cacheDir, unless that is "".
func NewEngine(cacheDir string) (*Engine, error) {
	config := wazero.NewRuntimeConfig().
		WithCoreFeatures(api.CoreFeaturesV2 | experimental.CoreFeaturesExceptionHandling).
		WithMemoryLimitPages(memoryPages)
	if cacheDir != "" {
		cache, err := wazero.NewCompilationCacheWithDir(cacheDir)
		if err != nil {
			return nil, fmt.Errorf("the PDF engine's cache: %w", err)
		}
		config = config.WithCompilationCache(cache)
	}
	ctx := experimental.WithCompilationWorkers(context.Background(), runtime.GOMAXPROCS(0))
	pool, err := webassembly.Init(webassembly.Config{
		Context: ctx, MaxTotal: 1, RuntimeConfig: config, FSConfig: wazero.NewFSConfig(), Stdout: io.Discard, Stderr: io.Discard,
	})
	if err != nil {
		return nil, fmt.Errorf("start the PDF engine: %w", err)
	}
	instance, err := pool.GetInstanceWithContext(ctx)
	return &Engine{instance}, err
}

// Document is an open PDF. Its pages are indexed from 0.
type Document struct {
	Pages int

	pdfium pdfium.Pdfium
	ref    references.FPDF_DOCUMENT
}

// Open opens a PDF.
func (e *Engine) Open(file *io.SectionReader) (*Document, error) {
	doc, err := e.pdfium.OpenDocument(&requests.OpenDocument{FileReader: file, FileReaderSize: file.Size()})
	if errors.Is(err, pdferrors.ErrPassword) || errors.Is(err, pdferrors.ErrSecurity) {
		return nil, errors.New("the PDF is encrypted; it needs a copy with no password")
	} else if err != nil {
		return nil, errors.New("the file is damaged, or not a PDF")
	}
	count, err := e.pdfium.FPDF_GetPageCount(&requests.FPDF_GetPageCount{Document: doc.Document})
	if err != nil {
		return nil, err
	}
	return &Document{Pages: count.PageCount, pdfium: e.pdfium, ref: doc.Document}, nil
}

// Text returns a page's text, and whether what the page shows is a picture rather than that text.
func (d *Document) Text(index int) (text string, scanned bool, err error) {
	if err := d.flatten(index); err != nil {
		return "", false, damaged(err)
	}
	chars, err := d.chars(index)
	if err != nil {
		return "", false, damaged(err)
	}
	text = layOut(chars)
	return text, len(text) < stampBytes && d.hasPicture(index, text == ""), nil
}

// chars returns a page's characters in PDFium's reading order.
func (d *Document) chars(index int) (chars []char, err error) {
	loaded, err := d.pdfium.FPDFText_LoadPage(&requests.FPDFText_LoadPage{Page: d.page(index)})
	if err != nil {
		return nil, err
	}
	page := loaded.TextPage
	count, err := d.pdfium.FPDFText_CountChars(&requests.FPDFText_CountChars{TextPage: page})
	if err != nil {
		return nil, err
	}
	for i := range count.Count {
		code, err := d.pdfium.FPDFText_GetUnicode(&requests.FPDFText_GetUnicode{TextPage: page, Index: i})
		if err != nil {
			return nil, err
		}
		c := char{r: rune(code.Unicode)}
		if n := len(chars) - 1; n >= 0 && utf16.IsSurrogate(chars[n].r) {
			chars[n].r = utf16.DecodeRune(chars[n].r, c.r)
			continue
		}
		if c.visible() {
			box, err := d.pdfium.FPDFText_GetLooseCharBox(&requests.FPDFText_GetLooseCharBox{TextPage: page, Index: i})
			if err != nil {
				return nil, err
			}
			origin, err := d.pdfium.FPDFText_GetCharOrigin(&requests.FPDFText_GetCharOrigin{TextPage: page, Index: i})
			if err != nil {
				return nil, err
			}
			c.FPDF_FS_RECTF, c.baseline = box.Rect, float32(origin.Y)
		}
		chars = append(chars, c)
	}
	_, err = d.pdfium.FPDFText_ClosePage(&requests.FPDFText_ClosePage{TextPage: page})
	return chars, err
}

// flatten makes what was filled into a form a part of its page, and so of the page's text.
func (d *Document) flatten(index int) error {
	loaded, err := d.pdfium.FPDF_LoadPage(&requests.FPDF_LoadPage{Document: d.ref, Index: index})
	if err != nil {
		return err
	}
	// A page that cannot be flattened still has its own text.
	_, _ = d.pdfium.FPDFPage_Flatten(&requests.FPDFPage_Flatten{Page: requests.Page{ByReference: &loaded.Page}})
	_, err = d.pdfium.FPDF_ClosePage(&requests.FPDF_ClosePage{Page: loaded.Page})
	return err
}

// hasPicture reports whether a page has an image. On a page with no text,
// anything counts, since letters may be drawn as shapes.
func (d *Document) hasPicture(index int, anything bool) bool {
	objects, err := d.pdfium.FPDFPage_CountObjects(&requests.FPDFPage_CountObjects{Page: d.page(index)})
	if err != nil {
		return true // a picture too many loses nothing
	}
	for i := range objects.Count {
		object, err := d.pdfium.FPDFPage_GetObject(&requests.FPDFPage_GetObject{Page: d.page(index), Index: i})
		if err != nil || anything {
			return true
		}
		kind, err := d.pdfium.FPDFPageObj_GetType(&requests.FPDFPageObj_GetType{PageObject: object.PageObject})
		if err != nil || kind.Type == enums.FPDF_PAGEOBJ_IMAGE || kind.Type == enums.FPDF_PAGEOBJ_FORM {
			return true
		}
	}
	return false
}

// Render draws a page with side pixels on its longer side.
func (d *Document) Render(index, side int) (image.Image, error) {
	rendered, err := d.pdfium.RenderPageInPixels(&requests.RenderPageInPixels{
		Page: d.page(index), Width: side, Height: side, RenderFlags: enums.FPDF_RENDER_FLAG_ANNOT,
	})
	if err != nil {
		return nil, damaged(err)
	}
	defer rendered.Cleanup()
	return imaging.Clone(rendered.Result.RenderedImage), nil // the original is in PDFium's memory
}

func (d *Document) page(index int) requests.Page {
	return requests.Page{ByIndex: &requests.PageByIndex{Document: d.ref, Index: index}}
}

func damaged(err error) error {
	cause, _, _ := strings.Cut(err.Error(), "\n") // a stack trace follows
	return fmt.Errorf("it is damaged, or holds too much to be read (%s)", cause)
}
