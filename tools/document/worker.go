package document

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/pulsegate/pulsegate/tools/document/internal/office"
	"github.com/pulsegate/pulsegate/tools/document/internal/pdf"
)

const (
	jobVariable = "PULSEGATE_DOCUMENT_JOB"
	maxMemory   = 1 << 30

	pdfMagic = "%PDF-"
	zipMagic = "PK\x03\x04"
	oleMagic = "\xd0\xcf\x11\xe0" // the container of old Office files, and of encrypted new ones
)

// job is what a worker is to do with the file that is its standard input.
type job struct {
	Options
	Photo    bool
	CacheDir string
}

// reply is what a worker writes: pages up to the last, or up to an error.
type reply struct {
	Page  Page
	Error string
}

func init() {
	if order, ok := os.LookupEnv(jobVariable); ok {
		work(order)
	}
}

// work is the whole life of a worker. It does not return.
func work(order string) {
	var mu sync.Mutex
	out := gob.NewEncoder(os.Stdout)
	send := func(r reply) {
		mu.Lock()
		defer mu.Unlock()
		if err := out.Encode(r); err != nil || r.Error != "" || r.Page.Last {
			syscall.Exit(0)
		}
	}
	_ = syscall.Setpriority(syscall.PRIO_PROCESS, 0, 10) // turns go first; it works without
	debug.SetGCPercent(400)                              // it is short-lived
	go func() {
		awaitMemoryLimit()
		send(reply{Error: "reading the file takes more than 1 GiB of memory"})
	}()

	var j job
	err := json.Unmarshal([]byte(order), &j)
	if err == nil {
		err = j.do(func(p Page) { send(reply{Page: p}) })
	}
	send(reply{Error: fmt.Sprintf("%.300v", err)})
}

// awaitMemoryLimit returns once the process holds too much. No resource limit does that on every system.
func awaitMemoryLimit() {
	debug.SetMemoryLimit(maxMemory * 3 / 4)
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for range time.Tick(10 * time.Millisecond) {
		if metrics.Read(heap); heap[0].Value.Uint64() > maxMemory {
			return
		}
	}
}

// do sends pages. The process ends with the last, so do returns only to report an error.
func (j job) do(send func(Page)) error {
	file, err := input()
	if err != nil {
		return err
	}
	magic := make([]byte, len(zipMagic))
	_, _ = file.ReadAt(magic, 0) // a shorter file fits no format

	var engine *pdf.Engine
	if !j.Photo && string(magic) != zipMagic && string(magic) != oleMagic {
		if engine, err = pdf.NewEngine(j.CacheDir); err != nil {
			return err
		}
	}
	if err := confine(); err != nil {
		return err
	}
	switch {
	case j.Photo:
		return sendPhoto(file, send)
	case engine != nil:
		return j.sendPDF(engine, file, send)
	case string(magic) == oleMagic:
		return errors.New("the file has a password, or is in the format of Office 2003; save it as DOCX, XLSX or PPTX with no password")
	default:
		return j.sendOffice(file, send)
	}
}

// input returns the standard input, which is a file or a pipe.
func input() (*io.SectionReader, error) {
	info, err := os.Stdin.Stat()
	if err != nil {
		return nil, err
	}
	file := io.NewSectionReader(os.Stdin, 0, info.Size())
	if !info.Mode().IsRegular() {
		data, err := io.ReadAll(io.LimitReader(os.Stdin, MaxSize+1))
		if err != nil {
			return nil, err
		}
		file = io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
	}
	if file.Size() > MaxSize {
		return nil, fmt.Errorf("the file is larger than %d MiB", MaxSize>>20)
	}
	return file, nil
}

func (j job) sendPDF(engine *pdf.Engine, file *io.SectionReader, send func(Page)) error {
	doc, err := engine.Open(file)
	if err != nil {
		return err
	}
	return j.sendPages("Page", doc.Pages, send, func(i int, p *Page) (err error) {
		if p.Text, p.Scanned, err = doc.Text(i); err != nil || !p.Scanned || !j.Pictures {
			return err
		}
		picture, err := doc.Render(i, pageSide)
		if err == nil {
			p.Picture, err = encodeJPEG(picture)
		}
		return err
	})
}

func (j job) sendOffice(file *io.SectionReader, send func(Page)) error {
	doc, err := office.Open(file)
	if err != nil {
		return err
	}
	return j.sendPages(doc.Unit, len(doc.Parts), send, func(i int, p *Page) (err error) {
		if name := doc.Parts[i].Name; name != "" {
			p.Title += fmt.Sprintf(", %.100q", name)
		}
		p.Text, err = doc.Parts[i].Text()
		return err
	})
}

// sendPages sends the pages that the job asks for, as fill completes them.
func (j job) sendPages(unit string, count int, send func(Page), fill func(index int, p *Page) error) error {
	for n := max(j.First, 1); n <= count; n++ {
		p := Page{Number: n, Title: fmt.Sprintf("%s %d of %d", unit, n, count), Last: n == count}
		if err := fill(n-1, &p); err != nil {
			return fmt.Errorf("%s %d: %w", strings.ToLower(unit), n, err)
		}
		send(p)
	}
	return fmt.Errorf("there is no page %d; the file has %d", max(j.First, 1), count)
}
