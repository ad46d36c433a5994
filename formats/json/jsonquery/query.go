// Package jsonquery selects parts of JSON documents by JSONPath (RFC 9535).
//
// The library theory/jsonpath parses paths and tests filters. This package walks the document itself, because the
// library walks Go maps, which lose the order of members and the text of values.
package jsonquery

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/theory/jsonpath"
	"github.com/theory/jsonpath/spec"

	"lakefeed/formats/json/jsonscan"
)

const (
	maxPathBytes = 4096
	// maxMatchBytes bounds the memory of what one segment selects. The matches of a descendant segment (..) can contain
	// each other, so they can be far larger than the document.
	maxMatchBytes = 64 << 20
	// nodeBytes is what Array copies for each value inside a match.
	nodeBytes = 48
)

// Query is a parsed path. It may be used by many goroutines.
type Query struct {
	segments []*spec.Segment
	singular bool
}

// Parse reads a path such as $.items[0].name.
func Parse(path string) (*Query, error) {
	if len(path) > maxPathBytes {
		return nil, fmt.Errorf("a path has at most %d bytes", maxPathBytes)
	}
	parsed, err := jsonpath.Parse(path)
	if err != nil {
		return nil, err
	}
	return &Query{parsed.Query().Segments(), parsed.Query().Singular() != nil}, nil
}

// Singular reports whether the path has only names and indexes, and so one match at most.
func (q *Query) Singular() bool { return q.singular }

// Select returns the matches, which are parts of the document. Members keep the document's order.
func (q *Query) Select(document jsonscan.Value) ([]jsonscan.Value, error) {
	w := walk{document: document, found: []jsonscan.Value{document}}
	for _, segment := range q.segments {
		inputs := w.found
		w.found, w.bytes = nil, 0
		for _, input := range inputs {
			last := 0
			if segment.IsDescendant() {
				last = int(input[0].Descendants)
			}
			for i := range last + 1 {
				for _, selector := range segment.Selectors() {
					w.apply(selector, input.At(i))
					if len(w.found) > jsonscan.MaxValues || w.bytes > maxMatchBytes {
						return nil, fmt.Errorf("the path matches more than %d values or %d MiB",
							jsonscan.MaxValues, maxMatchBytes>>20)
					}
				}
			}
		}
	}
	return w.found, nil
}

type walk struct {
	document jsonscan.Value
	// root is the document as Go values, which filters need. The first filter makes it.
	root any
	// found has the current segment's matches, and bytes estimates their memory.
	found []jsonscan.Value
	bytes int
}

func (w *walk) add(v jsonscan.Value) {
	w.found = append(w.found, v)
	w.bytes += len(v[0].Raw) + nodeBytes*int(v[0].Descendants)
}

func (w *walk) apply(selector spec.Selector, v jsonscan.Value) {
	if v.Kind() != jsonscan.Object && v.Kind() != jsonscan.Array {
		return
	}
	switch selector := selector.(type) {
	case spec.Name:
		if v.Kind() == jsonscan.Object {
			if member := v.Get(string(selector)); member != nil {
				w.add(member)
			}
		}
	case spec.WildcardSelector:
		for child := range v.Children() {
			w.add(child)
		}
	case *spec.FilterSelector:
		if w.root == nil {
			w.root = toGoValue(w.document)
		}
		for child := range v.Children() {
			if selector.Eval(toGoValue(child), w.root) {
				w.add(child)
			}
		}
	default: // an index or a slice
		if v.Kind() == jsonscan.Array {
			var elements []any
			for child := range v.Children() {
				elements = append(elements, child)
			}
			for _, element := range selector.Select(elements, nil) {
				w.add(element.(jsonscan.Value))
			}
		}
	}
}

// toGoValue returns a value as the maps, slices and scalars that encoding/json decodes into.
func toGoValue(v jsonscan.Value) any {
	switch v.Kind() {
	case jsonscan.Null:
		return nil
	case jsonscan.Bool:
		return v[0].Int != 0
	case jsonscan.String:
		return string(v.Bytes())
	case jsonscan.Array:
		elements := []any{}
		for child := range v.Children() {
			elements = append(elements, toGoValue(child))
		}
		return elements
	case jsonscan.Object:
		members := map[string]any{}
		for child := range v.Children() {
			members[child.Name()] = toGoValue(child)
		}
		return members
	}
	return json.Number(v[0].Raw)
}

// AppendJSON appends a value as it was written.
func AppendJSON(dst []byte, v jsonscan.Value) []byte {
	if v.Kind() == jsonscan.String {
		dst = append(dst, '"')
		dst = append(dst, v[0].Raw...)
		return append(dst, '"')
	}
	return append(dst, v[0].Raw...)
}

// Array returns the values as one array.
func Array(values []jsonscan.Value) jsonscan.Value {
	text := []byte{'['}
	for i, v := range values {
		if i > 0 {
			text = append(text, ',')
		}
		text = AppendJSON(text, v)
	}
	text = append(text, ']')
	inner := slices.Concat(values...)
	array := jsonscan.Value{{Kind: jsonscan.Array, Raw: text, Descendants: int32(len(inner))}}
	return append(array, inner...)
}
