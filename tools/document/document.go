// Package document reads PDF, Word, Excel and PowerPoint files as text, and
// makes photos fit for a model.
//
// Every file is parsed in a process of its own, which is this program's binary
// entered from this package's init. It has no environment, limited time and
// memory, and on Linux no access to other files, so a hostile file can at worst
// fail to be read.
package document

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pulsegate/pulsegate/internal/proc"
	"github.com/pulsegate/pulsegate/session"
)

const (
	// MaxSize is the most bytes of a file that can be read.
	MaxSize = 200 << 20

	maxTime   = time.Minute // for one file
	maxOutput = 128 << 20   // from one file
)

// Reader reads documents and photos. The zero value is ready to use, and it is safe for concurrent use.
type Reader struct {
	// CacheDir is where the PDF engine is kept once it is compiled; without one,
	// each PDF takes some seconds more. It holds machine code, so no command may write to it.
	CacheDir string

	user string
}

// For returns a reader that works for a user. Each user's files wait for each other, and leave a worker to the others.
func (r Reader) For(user string) Reader {
	r.user = user
	return r
}

// Page is a page of a PDF or Word file, a sheet or a slide.
type Page struct {
	Number int    // from 1
	Title  string // such as "Page 2 of 9" or `Sheet 1 of 3, "Costs"`
	Last   bool
	Text   string
	// Scanned means that the page's content is a picture, and so not in Text.
	Scanned bool
	Picture *session.Image // of a scanned page, if [Options] asked for it
}

// Heading is the line that introduces a page's text to a model.
func (p Page) Heading() string {
	switch {
	case p.Picture != nil:
		return "[" + p.Title + ": a scan or drawing, attached as a picture]\n"
	case p.Scanned:
		return "[" + p.Title + ": a scan or drawing, with little or no text]\n"
	case p.Text == "":
		return "[" + p.Title + ": no text]\n"
	}
	return "[" + p.Title + "]\n"
}

// Options say what to read of a document.
type Options struct {
	First    int  // the page to start at; 0 is the first too
	Pictures bool // of the pages that are scans
}

// Is reports whether a file with a name and these first bytes is for [Reader.Pages].
func Is(name string, head []byte) bool {
	switch ext := strings.ToLower(path.Ext(name)); {
	case bytes.HasPrefix(head, []byte(pdfMagic)):
		return true
	case ext == ".pdf": // readers pass over what comes before the header
		return bytes.Contains(head, []byte(pdfMagic))
	case bytes.HasPrefix(head, []byte(zipMagic)) && bytes.Contains(head, []byte("[Content_Types].xml")) && ext == "":
		return true
	default:
		office := []string{".docx", ".docm", ".dotx", ".xlsx", ".xlsm", ".xltx", ".pptx", ".pptm", ".ppsx", ".doc", ".xls", ".ppt"}
		return slices.Contains(office, ext) && (bytes.HasPrefix(head, []byte(zipMagic)) || bytes.HasPrefix(head, []byte(oleMagic)))
	}
}

// Pages yields a document's pages in order, and stops after an error. When the
// loop or ctx ends, so does the work. An [os.File] is read from its start.
func (r Reader) Pages(ctx context.Context, file io.Reader, opts Options) iter.Seq2[Page, error] {
	return func(yield func(Page, error) bool) {
		if err := r.run(ctx, file, job{Options: opts}, func(p Page) bool { return yield(p, nil) }); err != nil {
			yield(Page{}, err)
		}
	}
}

// run has a worker do a job, and gives its pages to each until that returns false.
func (r Reader) run(ctx context.Context, file io.Reader, j job, each func(Page) bool) error {
	return workers.with(ctx, r.user, func() error { return r.supervise(ctx, file, j, each) })
}

func (r Reader) supervise(ctx context.Context, file io.Reader, j job, each func(Page) bool) error {
	ctx, cancel := context.WithTimeoutCause(ctx, maxTime, fmt.Errorf("reading the file took longer than %v", maxTime))
	defer cancel()

	stdin, release, err := asFile(file)
	if err != nil {
		return err
	}
	defer release()
	j.CacheDir = r.CacheDir
	worker, output, err := start(stdin, j)
	if err != nil {
		return err
	}
	defer worker.Stop()
	defer output.Close()
	defer context.AfterFunc(ctx, func() { output.Close() })()

	for replies := gob.NewDecoder(io.LimitReader(output, maxOutput)); ; {
		var next reply
		switch err := replies.Decode(&next); {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil:
			return errors.New("the file is damaged, or holds too much to be read")
		case next.Error != "":
			return errors.New(next.Error)
		case !each(next.Page) || next.Page.Last:
			return nil
		}
	}
}

// start starts a worker. The caller stops it and closes its output.
func start(stdin *os.File, j job) (worker *proc.Process, output *os.File, err error) {
	self := "/proc/self/exe" // still this binary after an upgrade has replaced its file
	if runtime.GOOS != "linux" {
		if self, err = os.Executable(); err != nil {
			return nil, nil, err
		}
	}
	order, err := json.Marshal(j)
	if err != nil {
		return nil, nil, err
	}
	output, stdout, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer stdout.Close()
	worker, err = proc.Start(proc.Spec{Path: self, Env: []string{jobVariable + "=" + string(order)}, Dir: "/", Stdin: stdin, Stdout: stdout})
	if err != nil {
		output.Close()
		return nil, nil, err
	}
	return worker, output, nil
}

// asFile returns a file that a worker can read r from.
func asFile(r io.Reader) (file *os.File, release func(), err error) {
	if file, ok := r.(*os.File); ok {
		return file, func() {}, nil
	}
	file, w, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	var copier sync.WaitGroup
	copier.Go(func() {
		defer w.Close()
		_, _ = io.Copy(w, r) // the worker reports a file that is cut short
	})
	return file, func() { file.Close(); copier.Wait() }, nil
}
