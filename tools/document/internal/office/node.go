package office

import (
	"encoding/xml"
	"errors"
	"iter"
	"strconv"
	"strings"
)

const maxDepth = 500

// node is an XML element. Names have no namespace, so that the strict and the
// transitional form of a format read alike. A nil node is an empty one.
type node struct {
	name     string
	attrs    []xml.Attr
	text     string
	children []*node
}

func parse(d *xml.Decoder, start xml.StartElement, depth int) (*node, error) {
	if depth > maxDepth {
		return nil, errors.New("its elements are nested too deeply")
	}
	n := &node{name: start.Name.Local, attrs: start.Attr}
	for {
		token, err := d.Token()
		if err != nil {
			return nil, err
		}
		switch token := token.(type) {
		case xml.StartElement:
			child, err := parse(d, token, depth+1)
			if err != nil {
				return nil, err
			}
			if child.name != "Fallback" { // a second copy, for older programs
				n.children = append(n.children, child)
			}
		case xml.CharData:
			if n.children == nil {
				n.text += string(token)
			}
		case xml.EndElement:
			return n, nil
		}
	}
}

// attr returns an attribute's value. Those that refer to a link have the prefix "r:".
func (n *node) attr(name string) string {
	if n == nil {
		return ""
	}
	name, isLink := strings.CutPrefix(name, "r:")
	for _, a := range n.attrs {
		if a.Name.Local == name && strings.HasSuffix(a.Name.Space, "/relationships") == isLink {
			return a.Value
		}
	}
	return ""
}

// number returns an attribute as a number, or 0.
func (n *node) number(name string) int {
	value, _ := strconv.Atoi(n.attr(name))
	return value
}

// is reports whether a boolean attribute is true.
func (n *node) is(name string) bool { return n.attr(name) == "1" || n.attr(name) == "true" }

// at follows a path of first children, and returns nil if it ends early.
func (n *node) at(path ...string) *node {
	if n == nil || len(path) == 0 {
		return n
	}
	for _, child := range n.children {
		if child.name == path[0] {
			return child.at(path[1:]...)
		}
	}
	return nil
}

// all yields the elements of a name below n, but not those inside each other.
func (n *node) all(name string) iter.Seq[*node] {
	return func(yield func(*node) bool) { n.find(name, yield) }
}

func (n *node) find(name string, yield func(*node) bool) bool {
	if n == nil {
		return true
	}
	for _, child := range n.children {
		if child.name == name {
			if !yield(child) {
				return false
			}
		} else if !child.find(name, yield) {
			return false
		}
	}
	return true
}

// content returns the text directly in n.
func (n *node) content() string {
	if n == nil {
		return ""
	}
	return n.text
}
