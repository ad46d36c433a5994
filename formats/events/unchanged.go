package events

import (
	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/json/jsonscan"
)

// unchangedColumn lists, in a table without a key, the columns whose values an event left out.
var unchangedColumn = &jsonscan.Name{Text: "_unchanged"}

// markUnchanged prepares a row for a table without a key, which has no earlier row to take unchanged values from.
// Each such value becomes null, and its column's name is listed in unchangedColumn.
func (d *Decoder) markUnchanged(t *tableBuffer, row jsonscan.Value) jsonscan.Value {
	names := d.unchangedNames(t, row)
	if names == nil {
		return row
	}
	marked := jsonscan.Value{row[0]}
	for member := range row.Children() {
		if d.traits.Placeholders && envelopes.IsPlaceholder(member) {
			member = jsonscan.Value{{Name: member[0].Name}}
		}
		marked = append(marked, member...)
	}
	list := jsonscan.Value{{Kind: jsonscan.Array, Name: unchangedColumn, Descendants: int32(len(names))}}
	d.rewritten = true
	return withMember(marked, append(list, names...))
}

// unchangedNames returns a string node for each column whose value the event leaves out.
func (d *Decoder) unchangedNames(t *tableBuffer, row jsonscan.Value) []jsonscan.Node {
	var names []jsonscan.Node
	for member := range row.Children() {
		if d.traits.Placeholders && envelopes.IsPlaceholder(member) && !t.options.drops(member.Name()) {
			names = append(names, jsonscan.Text([]byte(member.Name()))...)
		}
	}
	if d.traits.Sparse && d.event.Op == envelopes.Update {
		for i := range t.root.slots {
			s := &t.root.slots[i]
			name := s.field.Name
			if !s.isMetadata && name != unchangedColumn.Text && memberFold(row, name) == nil && !t.options.drops(name) {
				names = append(names, jsonscan.Text([]byte(name))...)
			}
		}
	}
	return names
}

// IsWhole reports whether an event has every value of its new rows, with none left out as unchanged.
func IsWhole(e *envelopes.Event, traits envelopes.Traits) bool {
	if traits.Sparse && e.Op == envelopes.Update {
		return false
	}
	for _, row := range e.Rows {
		for member := range row.After.Children() {
			if envelopes.IsPlaceholder(member) {
				return false
			}
		}
	}
	return true
}
