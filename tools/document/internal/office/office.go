// Package office reads Word, Excel and PowerPoint files as text, with tables in Markdown.
package office

import (
	"archive/zip"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"golang.org/x/net/html/charset"

	"github.com/pulsegate/pulsegate/internal/text"
)

// maxExpanded bounds all that is unpacked from one file.
const maxExpanded = 512 << 20

// Document is an open file.
type Document struct {
	Unit  string // what its parts are: "Page", "Sheet" or "Slide"
	Parts []Part
}

// Part is a page, a sheet or a slide.
type Part struct {
	Name string // "" if it has none
	Text func() (string, error)
}

// Open opens a DOCX, XLSX or PPTX file.
func Open(file *io.SectionReader) (*Document, error) {
	zipped, err := zip.NewReader(file, file.Size())
	if err != nil {
		return nil, fmt.Errorf("the file is damaged: %w", err)
	}
	a := &archive{files: map[string]*zip.File{}}
	for _, f := range zipped.File {
		a.files[strings.ToLower(strings.ReplaceAll(f.Name, `\`, "/"))] = f
	}
	top, err := a.links("")
	if err != nil {
		return nil, err
	}
	for _, name := range top.ofType("officeDocument") {
		main, err := a.part(name)
		if err != nil {
			return nil, err
		}
		switch main.name {
		case "document":
			return a.word(main)
		case "workbook":
			return a.workbook(main)
		case "presentation":
			return a.presentation(main), nil
		}
	}
	return nil, errors.New("the file is not a DOCX, XLSX or PPTX")
}

// archive is the ZIP file that holds a document's XML files.
type archive struct {
	files    map[string]*zip.File // by lower-case name
	expanded uint64
}

// decoder opens an XML file. The reader under it needs no closing.
func (a *archive) decoder(name string) (*xml.Decoder, error) {
	f := a.files[strings.ToLower(name)]
	if f == nil {
		return nil, fmt.Errorf("the file is damaged: it lacks %s", name)
	}
	// Package zip fails a file that is longer than it claims.
	if a.expanded += min(f.UncompressedSize64, maxExpanded+1); a.expanded > maxExpanded {
		return nil, fmt.Errorf("the file expands to more than %d MiB", maxExpanded>>20)
	}
	r, err := f.Open()
	if err != nil {
		return nil, fmt.Errorf("the file is damaged: %w", err)
	}
	d := xml.NewDecoder(text.NewReader(r, text.UTF8))
	d.CharsetReader = func(label string, r io.Reader) (io.Reader, error) {
		if strings.EqualFold(label, "utf-16") { // its byte-order mark has been followed
			return r, nil
		}
		return charset.NewReaderLabel(label, r)
	}
	return d, nil
}

// each calls f with every element of a name, holding only one at a time. No name stands for the root.
func (a *archive) each(file, name string, f func(*node)) error {
	d, err := a.decoder(file)
	if err != nil {
		return err
	}
	for {
		token, err := d.Token()
		if start, ok := token.(xml.StartElement); ok && (name == "" || start.Name.Local == name) {
			var n *node
			if n, err = parse(d, start, 0); err == nil {
				f(n)
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("the file is damaged: %s: %w", file, err)
		}
	}
}

// part is an XML file with its links to others.
type part struct {
	*node
	links links
}

func (a *archive) part(name string) (p part, err error) {
	p.node = new(node)
	if err := a.each(name, "", func(root *node) { p.node = root }); err != nil {
		return p, err
	}
	p.links, err = a.links(name)
	return p, err
}

// linked returns the files of a type that p links to, as the children of one node.
func (a *archive) linked(p part, kind string) (*node, error) {
	all := new(node)
	for _, name := range p.links.ofType(kind) {
		if err := a.each(name, "", func(root *node) { all.children = append(all.children, root) }); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// link is a relationship of one file to another, or to a URL.
type link struct{ id, kind, target string }

type links []link

func (a *archive) links(of string) (all links, err error) {
	dir, base := path.Split(of)
	name := dir + "_rels/" + base + ".rels"
	if a.files[strings.ToLower(name)] == nil {
		return nil, nil
	}
	err = a.each(name, "Relationship", func(n *node) {
		target := n.attr("Target")
		if strings.HasPrefix(target, "/") {
			target = target[1:]
		} else if n.attr("TargetMode") != "External" {
			target = path.Join(dir, target)
		}
		all = append(all, link{n.attr("Id"), path.Base(n.attr("Type")), target})
	})
	return all, err
}

func (all links) ofType(kind string) (targets []string) {
	for _, l := range all {
		if l.kind == kind {
			targets = append(targets, l.target)
		}
	}
	return targets
}

// from returns what an element refers to, or "".
func (all links) from(n *node) string {
	id := n.attr("r:id")
	for _, l := range all {
		if l.id == id {
			return l.target
		}
	}
	return ""
}
