package events

// This file removes from rows the values that columns.keep and columns.drop leave out.

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

// pruner removes dropped values. It keeps its first error. A value that it cannot prune becomes null, so that nothing
// dropped is kept by mistake.
type pruner struct {
	*Options
	err error
}

// pruneRows replaces the current event's images by pruned ones.
func (d *Decoder) pruneRows(options *Options) error {
	p := pruner{Options: options}
	for i := range d.event.Rows {
		row := &d.event.Rows[i]
		row.Before = p.prune(row.Before, "")
		row.After = p.prune(row.After, "")
	}
	d.rewritten = true
	return p.err
}

// prune returns the value at a path without the members that are left out.
func (p *pruner) prune(v jsonscan.Value, path string) jsonscan.Value {
	switch {
	case v.Kind() == jsonscan.Null || !p.prunesInside(path) || (path != "" && envelopes.IsPlaceholder(v)):
		return v
	case v.Kind() < jsonscan.Array:
		return p.pruneScalar(v, path)
	}
	return rebuild(v, func(child jsonscan.Value) jsonscan.Value {
		if v.Kind() == jsonscan.Array && isAvroEntry(child) {
			return p.pruneEntry(child, path)
		}
		if v.Kind() == jsonscan.Array {
			return p.prune(child, path)
		}
		inner := memberPath(path, rows.Struct, child.Name())
		// The mark of a delete always stays. Without it, a dead letter would be replayed as an insert.
		if p.drops(inner) && inner != envelopes.DeletedColumn {
			return nil
		}
		return p.prune(child, inner)
	})
}

// isAvroEntry reports whether an element is the [key, value] pair that an entry of an Avro map is read as.
func isAvroEntry(v jsonscan.Value) bool {
	return v.Kind() == jsonscan.Array && v[0].Raw == nil && v.Len() == 2 && v[1].Kind == jsonscan.String
}

// pruneEntry treats a map's entry as a member that is named by its key.
func (p *pruner) pruneEntry(entry jsonscan.Value, above string) jsonscan.Value {
	path := memberPath(above, rows.Struct, string(entry.At(1).Bytes()))
	if p.drops(path) {
		return nil
	}
	pruned := slices.Concat(entry[:2], p.prune(entry.At(2), path))
	pruned[0].Descendants = int32(len(pruned) - 1)
	return pruned
}

// pruneScalar prunes inside a string that holds JSON, as a database's JSON column does.
func (p *pruner) pruneScalar(v jsonscan.Value, path string) jsonscan.Value {
	embedded := parseEmbedded(v)
	if embedded == nil {
		unparsable := looksLikeJSON(v) && json.Valid(v.Bytes())
		if unparsable && p.err == nil {
			p.err = fmt.Errorf("column %s: its JSON repeats a member or is beyond the limits, "+
				"so no part of it can be left out; drop the whole column", path)
		}
		// A scalar has none of the members that columns.keep asks for.
		if unparsable || len(p.Keep) > 0 {
			return jsonscan.Value{{Name: v[0].Name, Raw: []byte("null")}}
		}
		return v
	}
	pruned := p.prune(embedded, path)
	if bytes.Equal(pruned[0].Raw, embedded[0].Raw) {
		return v
	}
	quoted := appendQuoted(nil, string(pruned[0].Raw))
	return jsonscan.Value{{Kind: jsonscan.String, Name: v[0].Name, Raw: quoted[1 : len(quoted)-1], Escaped: true}}
}

func looksLikeJSON(v jsonscan.Value) bool {
	if v.Kind() != jsonscan.String {
		return false
	}
	text := bytes.TrimSpace(v[0].Raw)
	if bytes.HasPrefix(text, []byte(`\`)) {
		text = bytes.TrimSpace(v.Bytes())
	}
	return len(text) > 0 && (text[0] == '{' || text[0] == '[')
}

// parseEmbedded returns the object or array that a string spells, or nil.
func parseEmbedded(v jsonscan.Value) jsonscan.Value {
	if !looksLikeJSON(v) {
		return nil
	}
	embedded, err := new(jsonscan.Parser).Parse(v.Bytes())
	if err != nil {
		return nil
	}
	return embedded
}

// rebuild returns an object or array whose children are changed, or left out where change returns nil.
func rebuild(v jsonscan.Value, change func(child jsonscan.Value) jsonscan.Value) jsonscan.Value {
	rebuilt := jsonscan.Value{v[0]}
	same := true
	for child := range v.Children() {
		changed := change(child)
		same = same && len(changed) == len(child) && &changed[0] == &child[0]
		rebuilt = append(rebuilt, changed...)
	}
	if same {
		return v
	}
	rebuilt[0].Descendants = int32(len(rebuilt) - 1)
	// A string column takes a nested value as its text. Nodes from Avro have no text.
	if v[0].Raw != nil {
		rebuilt[0].Raw = containerText(rebuilt)
	}
	return rebuilt
}

// containerText writes an object or an array as JSON, from the text of its children.
func containerText(v jsonscan.Value) []byte {
	brackets := "[]"
	if v.Kind() == jsonscan.Object {
		brackets = "{}"
	}
	text := []byte{brackets[0]}
	for child := range v.Children() {
		if len(text) > 1 {
			text = append(text, ',')
		}
		if v.Kind() == jsonscan.Object {
			text = appendQuoted(text, child.Name())
			text = append(text, ':')
		}
		if child.Kind() == jsonscan.String {
			text = append(text, '"')
			text = append(text, child[0].Raw...)
			text = append(text, '"')
		} else {
			text = append(text, child[0].Raw...)
		}
	}
	return append(text, brackets[1])
}

func appendQuoted(text []byte, s string) []byte {
	quoted, _ := json.Marshal(s) // any string has a JSON form
	return append(text, quoted...)
}
