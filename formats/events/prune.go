package events

// This file takes dropped values out of rows, and out of the records that are kept as dead letters.

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

// Drops reports whether the options leave anything out.
func (o *Options) Drops() bool { return len(o.Keep)+len(o.Drop) > 0 }

// pruner keeps its first error. The value at fault is then null, so that nothing of it leaks.
type pruner struct {
	*Options
	err error
}

func (d *Decoder) pruneRows(options *Options) error {
	p := pruner{Options: options}
	for i := range d.event.Rows {
		row := &d.event.Rows[i]
		row.Before, row.After = p.prune(row.Before, ""), p.prune(row.After, "")
	}
	d.rewritten = true
	return p.err
}

// prune returns the value at a path without the members that are left out.
func (p *pruner) prune(v jsonscan.Value, path string) jsonscan.Value {
	switch {
	case v.Kind() == jsonscan.Null || !p.reachesInto(path) || path != "" && envelopes.IsPlaceholder(v):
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
		// Without its mark, a dead letter's delete would be replayed as an insert.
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
	pruned[0].Inner = int32(len(pruned) - 1)
	return pruned
}

// pruneScalar reaches into JSON that comes as text, as a database's JSON column does.
func (p *pruner) pruneScalar(v jsonscan.Value, path string) jsonscan.Value {
	embedded := parseEmbedded(v)
	if embedded == nil {
		unreadable := looksLikeJSON(v) && json.Valid(v.Bytes())
		if unreadable && p.err == nil {
			p.err = fmt.Errorf("column %s: its JSON repeats a member or is beyond the limits, so no part of it can be left out; "+
				"drop the whole column", path)
		}
		// A value without members has none of those to keep.
		if unreadable || len(p.Keep) > 0 {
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
	rebuilt, same := jsonscan.Value{v[0]}, true
	for child := range v.Children() {
		changed := change(child)
		same = same && len(changed) == len(child) && &changed[0] == &child[0]
		rebuilt = append(rebuilt, changed...)
	}
	if same {
		return v
	}
	rebuilt[0].Inner = int32(len(rebuilt) - 1)
	// A string column takes a nested value as its text. Avro has none.
	if v[0].Raw != nil {
		rebuilt[0].Raw = containerText(rebuilt)
	}
	return rebuilt
}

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
			text = append(appendQuoted(text, child.Name()), ':')
		}
		if child.Kind() == jsonscan.String {
			text = append(append(append(text, '"'), child[0].Raw...), '"')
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

// Redact returns a record's key and value without what the options leave out. It reports false where it cannot tell
// which bytes those are: for a value that is not JSON, or not an event of the reader's format. A key that may hold
// such a value is nil.
func (o *Options) Redact(record Record, reader envelopes.Reader) (key, value []byte, ok bool) {
	p := pruner{Options: o}
	var e envelopes.Event
	var document jsonscan.Value
	if record.Value != nil {
		var err error
		if document, err = new(jsonscan.Parser).Parse(record.Value); err != nil || reader.Read(record.Value, &e) != nil {
			return p.redactKey(record.Key, nil, reader), nil, false
		}
	}
	value = record.Value
	switch {
	case document.Kind() != jsonscan.Object:
	case reader.Traits().Changes:
		value = p.redactEnvelope(document)[0].Raw
	case e.Shape != nil:
		value = p.redactWrapped(document)[0].Raw
	default:
		value = p.prune(document, "")[0].Raw
	}
	return p.redactKey(record.Key, value, reader), value, true
}

// The members of an envelope, in any of the formats, that hold rows, and those that repeat their values.
var (
	rowMembers    = []string{"before", "after", "data", "old"}
	repeatMembers = []string{"sql", "query", "primary_key"}
)

func (p *pruner) redactEnvelope(envelope jsonscan.Value) jsonscan.Value {
	return rebuild(envelope, func(member jsonscan.Value) jsonscan.Value {
		switch name := member.Name(); {
		case slices.Contains(repeatMembers, name):
			return nil
		case slices.Contains(rowMembers, name) && member.Len() == 1 && member.Get("dataColumn").Kind() == jsonscan.Object:
			return rebuild(member, func(row jsonscan.Value) jsonscan.Value { return p.prune(row, "") })
		case slices.Contains(rowMembers, name):
			return p.prune(member, "")
		case (name == "payload" || name == "source") && member.Kind() == jsonscan.Object:
			return p.redactEnvelope(member)
		}
		return member
	})
}

// redactWrapped prunes the row inside Connect's {"schema", "payload"}.
func (p *pruner) redactWrapped(wrapper jsonscan.Value) jsonscan.Value {
	return rebuild(wrapper, func(member jsonscan.Value) jsonscan.Value {
		if member.Name() == "payload" {
			return p.prune(member, "")
		}
		return member
	})
}

// redactKey keeps a key whose columns all stay, or whose text the redacted value has too.
func (p *pruner) redactKey(key, value []byte, reader envelopes.Reader) []byte {
	if len(key) == 0 || bytes.Contains(value, key) {
		return key
	}
	columns, _, err := reader.Key(key)
	if err == nil && columns.Kind() == jsonscan.Object && &p.prune(columns, "")[0] == &columns[0] {
		return key
	}
	return nil
}
