package configs

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

const (
	maxFileBytes = 1 << 20
	maxDepth     = 32
)

type nodeKind uint8

const (
	nullNode nodeKind = iota
	scalarNode
	listNode
	mapNode
)

// node is YAML with its aliases and merges resolved, and scalars as they were written.
type node struct {
	kind nodeKind
	line int
	// key is set for a mapping's children.
	key, text string
	children  []node
}

type treeReader struct {
	file    string
	anchors map[string]node
}

func readTree(file, text string) (root node, err error) {
	r := treeReader{file, map[string]node{}}
	// The library panics on some broken input.
	defer func() {
		if recover() != nil {
			err = r.fail(0, "not valid YAML; check the indentation, and quote values that have special characters")
		}
	}()
	switch {
	case len(text) > maxFileBytes:
		return node{}, r.fail(0, "the file is over the limit of 1 MiB")
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return node{}, r.fail(0, "the file is not UTF-8 text; save it as UTF-8")
	}
	tokens := lexer.Tokenize(strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n"))
	if err := r.checkDepth(tokens); err != nil {
		return node{}, err
	}
	parsed, err := parser.Parse(tokens, 0)
	if syntax, ok := errors.AsType[yaml.Error](err); ok {
		// The library's own text quotes the lines around, which may hold secrets.
		return node{}, r.fail(syntax.GetToken().Position.Line, "not valid YAML: %s; check the indentation, and quote values that have special characters", syntax.GetMessage())
	} else if err != nil {
		return node{}, r.fail(0, "not valid YAML")
	}
	documents := slices.DeleteFunc(parsed.Docs, func(d *ast.DocumentNode) bool { return d.Body == nil || d.Body.Type() == ast.DirectiveType })
	switch len(documents) {
	case 0:
		return node{}, nil
	case 1:
		return r.read(documents[0].Body)
	}
	return node{}, r.fail(documents[1].Body.GetToken().Position.Line, "a second YAML document; list all pipelines in the first")
}

func (r *treeReader) fail(line int, format string, args ...any) error {
	return &Error{File: r.file, Line: line, Cause: fmt.Sprintf(format, args...)}
}

// checkDepth comes before the parser, whose time grows with the square of the depth.
func (r *treeReader) checkDepth(tokens token.Tokens) error {
	open, dashes := 0, 0
	for _, t := range tokens {
		switch dashes++; t.Type {
		case token.SequenceStartType, token.MappingStartType:
			open++
		case token.SequenceEndType, token.MappingEndType:
			open, dashes = open-1, 0
		case token.SequenceEntryType:
		default:
			dashes = 0
		}
		if max(open, dashes) > maxDepth {
			return r.fail(t.Position.Line, "nested more than %d deep", maxDepth)
		}
	}
	return nil
}

func (r *treeReader) read(from ast.Node) (n node, err error) {
	if from == nil || from.GetToken() == nil {
		return n, nil
	}
	n.line = from.GetToken().Position.Line
	switch from := from.(type) {
	case *ast.NullNode:
	case *ast.AnchorNode:
		n, err = r.read(from.Value)
		r.anchors[from.Name.GetToken().Value] = n
	case *ast.AliasNode:
		anchored, known := r.anchors[from.Value.GetToken().Value]
		if !known {
			return n, r.fail(n.line, "an alias without its anchor; quote a value that starts with *")
		}
		return anchored, nil
	case *ast.TagNode:
		if from.Start.Value != "!!str" {
			return n, r.fail(n.line, "a YAML tag; quote a value that starts with !")
		}
		return r.read(from.Value)
	case *ast.LiteralNode:
		n.kind, n.text = scalarNode, from.Value.Value
	case *ast.SequenceNode:
		n.kind, n.children = listNode, make([]node, len(from.Values))
		for i := 0; i < len(n.children) && err == nil; i++ {
			n.children[i], err = r.read(from.Values[i])
		}
	case *ast.MappingNode:
		return r.readMapping(n.line, from.Values)
	case *ast.MappingValueNode:
		return r.readMapping(n.line, []*ast.MappingValueNode{from})
	default:
		n.kind, n.text = scalarNode, from.GetToken().Value
	}
	return n, err
}

func (r *treeReader) readMapping(line int, entries []*ast.MappingValueNode) (node, error) {
	n := node{kind: mapNode, line: line}
	var merged []node
	taken := map[string]bool{}
	for _, entry := range entries {
		child, err := r.read(entry.Value)
		if err != nil {
			return n, err
		}
		child.key, child.line = entry.Key.GetToken().Value, entry.Key.GetToken().Position.Line
		switch {
		case entry.Key.IsMergeKey() && child.kind == listNode:
			merged = append(merged, child.children...)
		case entry.Key.IsMergeKey():
			merged = append(merged, child)
		case taken[child.key]:
			return n, r.fail(child.line, "the key %s is given twice", child.key)
		default:
			n.children, taken[child.key] = append(n.children, child), true
		}
	}
	for _, from := range merged {
		if from.kind != mapNode {
			return n, r.fail(from.line, "<< takes a mapping")
		}
		for _, child := range from.children {
			if !taken[child.key] {
				n.children, taken[child.key] = append(n.children, child), true
			}
		}
	}
	return n, nil
}
