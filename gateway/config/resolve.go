package config

import "github.com/goccy/go-yaml/ast"

// nodeSize is what a node counts for, apart from its text.
const nodeSize = 64

// resolver turns the parser's tree into nodes. An alias shares the node of its
// anchor, so a document that would expand past maxSize is refused at little cost.
type resolver struct {
	anchors map[string]*node // those seen so far
	maxSize int
}

func (r resolver) resolve(source ast.Node) (*node, error) {
	if source == nil {
		return &node{kind: kindNull, size: nodeSize}, nil
	}
	at := positionOf(source.GetToken())
	switch s := source.(type) {
	case *ast.AnchorNode:
		n, err := r.resolve(s.Value)
		r.anchors[s.Name.GetToken().Value] = n
		return n, err
	case *ast.AliasNode:
		if n := r.anchors[s.Value.GetToken().Value]; n != nil {
			return n, nil
		}
		return nil, at.errorf("no anchor above has this name; put text that starts with * in quotes")
	case *ast.TagNode:
		if s.Start.Value != "!!str" {
			return nil, at.errorf("tags are not supported; put text that starts with ! in quotes")
		}
		return r.resolve(s.Value)
	case *ast.MappingKeyNode:
		return r.resolve(s.Value)
	case *ast.MappingNode:
		return r.mapping(at, s.Values...)
	case *ast.MappingValueNode:
		return r.mapping(at, s)
	case *ast.SequenceNode:
		return r.list(at, s.Values)
	case *ast.NullNode:
		return &node{position: at, kind: kindNull, size: nodeSize}, nil
	case *ast.LiteralNode:
		return newScalar(at, s.Value.Value, s.Value.Value), nil
	case ast.ScalarNode:
		return newScalar(at, s.GetToken().Value, s.GetValue()), nil
	default:
		return nil, at.errorf("not valid YAML: a value is missing")
	}
}

func newScalar(at position, text string, value any) *node {
	return &node{position: at, kind: kindScalar, text: text, value: value, size: nodeSize + len(text)}
}

// child resolves a value inside parent, and adds to parent's size.
func (r resolver) child(parent *node, source ast.Node) (*node, error) {
	n, err := r.resolve(source)
	if err != nil {
		return nil, err
	}
	parent.size += n.size
	if parent.size > r.maxSize {
		return nil, parent.errorf("with each alias written out, these values take more than %s", byteCount(r.maxSize))
	}
	return n, nil
}

func (r resolver) list(at position, sources []ast.Node) (*node, error) {
	n := &node{position: at, kind: kindList, size: nodeSize}
	for _, source := range sources {
		item, err := r.child(n, source)
		if err != nil {
			return nil, err
		}
		n.items = append(n.items, item)
	}
	return n, nil
}

func (r resolver) mapping(at position, pairs ...*ast.MappingValueNode) (*node, error) {
	n := &node{position: at, kind: kindMap, size: nodeSize}
	var merged []*node
	seen := map[string]bool{}
	for _, pair := range pairs {
		key, err := r.child(n, pair.Key)
		if err != nil {
			return nil, err
		}
		value, err := r.child(n, pair.Value)
		if err != nil {
			return nil, err
		}
		switch {
		case pair.Key.IsMergeKey() && value.kind == kindList:
			merged = append(merged, value.items...)
		case pair.Key.IsMergeKey():
			merged = append(merged, value)
		case key.kind != kindScalar:
			return nil, key.errorf("a key must be a name, not %s", key.kind)
		case seen[key.text]:
			return nil, key.errorf("the key %s is given twice", quoteKey(key.text))
		default:
			seen[key.text] = true
			n.entries = append(n.entries, entry{key, value})
		}
	}
	return n, merge(n, merged, seen)
}

// merge adds the entries of the blocks that << names. Keys that n has seen win, and then those of earlier blocks.
func merge(n *node, blocks []*node, seen map[string]bool) error {
	for _, block := range blocks {
		if block.kind != kindMap {
			return block.errorf("<< takes %s, not %s", kindMap, block.kind)
		}
		for _, e := range block.entries {
			if !seen[e.key.text] {
				seen[e.key.text] = true
				n.entries = append(n.entries, e)
			}
		}
	}
	return nil
}
