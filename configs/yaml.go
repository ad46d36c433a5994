package configs

import (
	"errors"
	"fmt"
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

// node is a YAML value with its aliases and merges resolved. Scalars stay as they were written, since only the
// field that receives one knows its type. The zero value stands for a key that is absent.
type node struct {
	kind nodeKind
	line int
	// key is set for the children of a mapping.
	key string
	// text is set for a scalar.
	text     string
	children []node
}

// treeReader converts the library's syntax tree to nodes.
type treeReader struct {
	file    string
	anchors map[string]node
}

const syntaxAdvice = "check the indentation, and quote values that have special characters"

// readTree parses a file's text, which must be one YAML document or none.
func readTree(file, text string) (root node, err error) {
	r := treeReader{file: file, anchors: map[string]node{}}
	// The library panics on some broken input.
	defer func() {
		if recover() != nil {
			err = r.errorAt(0, "not valid YAML; %s", syntaxAdvice)
		}
	}()
	documents, err := r.parse(text)
	switch {
	case err != nil || len(documents) == 0:
		return node{}, err
	case len(documents) > 1:
		return node{}, r.errorAt(lineOf(documents[1]), "a second YAML document; list all pipelines in the first")
	default:
		return r.read(documents[0])
	}
}

// parse returns the body of each document that has one.
func (r *treeReader) parse(text string) ([]ast.Node, error) {
	if len(text) > maxFileBytes {
		return nil, r.errorAt(0, "the file is over the limit of 1 MiB")
	}
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return nil, r.errorAt(0, "the file is not UTF-8 text; save it as UTF-8")
	}
	text = strings.TrimPrefix(text, "\ufeff")
	tokens := lexer.Tokenize(strings.ReplaceAll(text, "\r\n", "\n"))
	if err := r.checkDepth(tokens); err != nil {
		return nil, err
	}
	parsed, err := parser.Parse(tokens, 0)
	if syntax, ok := errors.AsType[yaml.Error](err); ok {
		// The error's full text quotes the surrounding lines, which may hold secrets.
		line := syntax.GetToken().Position.Line
		return nil, r.errorAt(line, "not valid YAML: %s; %s", syntax.GetMessage(), syntaxAdvice)
	}
	if err != nil {
		return nil, r.errorAt(0, "not valid YAML")
	}
	var bodies []ast.Node
	for _, document := range parsed.Docs {
		if document.Body != nil && document.Body.Type() != ast.DirectiveType {
			bodies = append(bodies, document.Body)
		}
	}
	return bodies, nil
}

func lineOf(n ast.Node) int { return n.GetToken().Position.Line }

func (r *treeReader) errorAt(line int, format string, args ...any) error {
	return &Error{File: r.file, Line: line, Cause: fmt.Sprintf(format, args...)}
}

// checkDepth refuses deep nesting before parsing, because the parser's time grows with the square of the depth.
// Few bytes can nest deeply in two ways: with brackets, as in [[[[, and with dashes, as in - - - -.
func (r *treeReader) checkDepth(tokens token.Tokens) error {
	openBrackets, openersInARow := 0, 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			openBrackets++
			openersInARow++
		case token.SequenceEntryType:
			openersInARow++
		case token.SequenceEndType, token.MappingEndType:
			openBrackets--
			openersInARow = 0
		default:
			openersInARow = 0
		}
		if max(openBrackets, openersInARow) > maxDepth {
			return r.errorAt(t.Position.Line, "nested more than %d deep", maxDepth)
		}
	}
	return nil
}

func (r *treeReader) read(from ast.Node) (node, error) {
	if from == nil || from.GetToken() == nil {
		return node{}, nil
	}
	line := lineOf(from)
	switch from := from.(type) {
	case *ast.NullNode:
		return node{kind: nullNode, line: line}, nil
	case *ast.AnchorNode:
		anchored, err := r.read(from.Value)
		r.anchors[from.Name.GetToken().Value] = anchored
		return anchored, err
	case *ast.AliasNode:
		anchored, known := r.anchors[from.Value.GetToken().Value]
		if !known {
			return node{}, r.errorAt(line, "an alias without its anchor; quote a value that starts with *")
		}
		return anchored, nil
	case *ast.TagNode:
		if from.Start.Value != "!!str" {
			return node{}, r.errorAt(line, "a YAML tag; quote a value that starts with !")
		}
		return r.read(from.Value)
	case *ast.LiteralNode:
		return node{kind: scalarNode, line: line, text: from.Value.Value}, nil
	case *ast.SequenceNode:
		return r.readList(line, from.Values)
	case *ast.MappingNode:
		return r.readMapping(line, from.Values)
	case *ast.MappingValueNode:
		return r.readMapping(line, []*ast.MappingValueNode{from})
	default:
		return node{kind: scalarNode, line: line, text: from.GetToken().Value}, nil
	}
}

func (r *treeReader) readList(line int, items []ast.Node) (node, error) {
	list := node{kind: listNode, line: line}
	for _, item := range items {
		child, err := r.read(item)
		if err != nil {
			return node{}, err
		}
		list.children = append(list.children, child)
	}
	return list, nil
}

// readMapping resolves the merge key <<. The mapping's own keys win over merged ones, and earlier merges over later.
func (r *treeReader) readMapping(line int, entries []*ast.MappingValueNode) (node, error) {
	mapping := node{kind: mapNode, line: line}
	hasKey := map[string]bool{}
	add := func(child node) {
		mapping.children = append(mapping.children, child)
		hasKey[child.key] = true
	}
	var toMerge []node
	for _, entry := range entries {
		child, err := r.read(entry.Value)
		if err != nil {
			return node{}, err
		}
		child.key = entry.Key.GetToken().Value
		child.line = lineOf(entry.Key)
		switch {
		case entry.Key.IsMergeKey() && child.kind == listNode:
			toMerge = append(toMerge, child.children...)
		case entry.Key.IsMergeKey():
			toMerge = append(toMerge, child)
		case hasKey[child.key]:
			return node{}, r.errorAt(child.line, "the key %s is given twice", child.key)
		default:
			add(child)
		}
	}
	for _, merged := range toMerge {
		if merged.kind != mapNode {
			return node{}, r.errorAt(merged.line, "<< takes a mapping")
		}
		for _, child := range merged.children {
			if !hasKey[child.key] {
				add(child)
			}
		}
	}
	return mapping, nil
}
