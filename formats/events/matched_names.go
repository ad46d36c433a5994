package events

// This file finds the configured names in records and tables, so that a misspelt one can be reported.

import (
	"slices"
	"strings"

	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

// reportMatchedNames adds to the result the configured names that the event is the first to have.
func (d *Decoder) reportMatchedNames(t *tableBuffer) {
	d.unseenNames = slices.DeleteFunc(d.unseenNames, func(name string) bool {
		matched := slices.ContainsFunc(d.event.Rows, func(row envelopes.Images) bool {
			return hasPath(row.After, name) || hasPath(row.Before, name)
		})
		if matched && slices.Contains(t.options.Names(), name) {
			d.result.Matched = append(d.result.Matched, name)
			return true
		}
		return false
	})
}

func hasPath(v jsonscan.Value, path string) bool {
	if v.Kind() == jsonscan.String {
		v = parseEmbedded(v)
	}
	for child := range v.Children() {
		var found bool
		switch {
		case v.Kind() != jsonscan.Array:
			found = memberHasPath(child.Name(), child, path)
		case isAvroEntry(child):
			found = memberHasPath(string(child.At(1).Bytes()), child.At(2), path)
		default:
			found = hasPath(child, path)
		}
		if found {
			return true
		}
	}
	return false
}

func memberHasPath(name string, value jsonscan.Value, path string) bool {
	return strings.EqualFold(name, path) || (isBelow(path, name) && hasPath(value, path[len(name)+1:]))
}

// HasPath reports whether a table has a column, or a member of one, of this name.
func HasPath(fields []rows.Field, path string) bool {
	return slices.ContainsFunc(fields, func(f rows.Field) bool {
		if isBelow(path, f.Name) {
			return HasPath(structMembers(f.Type), path[len(f.Name)+1:])
		}
		return strings.EqualFold(f.Name, path)
	})
}
