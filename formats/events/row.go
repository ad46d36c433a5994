package events

import (
	"errors"
	"fmt"

	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

// keeps says which earlier row holds the values that an event leaves out as unchanged.
type keeps uint8

const (
	keepsNothing keeps = iota
	keepsOwn
	// keepsDeleted is the row that the one before this deleted.
	keepsDeleted
)

func (d *Decoder) writeRow(t *target, row jsonscan.Value, from keeps) error {
	root := t.root
	var keeper *target
	if from != keepsNothing && d.traits.Placeholders {
		keeper = t
	}
	kept := len(t.run.Unchanged)
	filled, err := d.writeMembers(root, row, keeper)
	if err != nil {
		return err
	}
	if t.schema == nil && len(d.growth) == 0 {
		return errors.New("the table does not exist yet, and the record has no value from which to make a column")
	}
	sparse := from != keepsNothing && d.traits.Sparse && d.event.Op == envelopes.Update
	for i := 0; (filled < len(root.slots) || root.metadata > 0) && i < len(root.slots); i++ {
		switch s := &root.slots[i]; {
		case s.isMetadata && s.stamp == root.stamp:
			return fmt.Errorf("the record has a field %s, which is the name of a column that lakefeed fills; leave it out with columns.drop", s.field.Name)
		case s.isMetadata:
			d.writeMetadata(s, d.event.Op)
		case s.stamp == root.stamp:
		case sparse && !s.isKey:
			t.keep(s, false)
		default:
			if err := d.writeNull(s); err != nil {
				return err
			}
		}
	}
	for i := kept; i < len(t.run.Unchanged); i++ {
		t.run.Unchanged[i].Moved = from == keepsDeleted
	}
	d.endRow(t, rows.Put)
	return nil
}

// writeMembers fills the slots that an object has members for, and counts them.
// A keeper takes the cells that hold a placeholder.
func (d *Decoder) writeMembers(b *binding, object jsonscan.Value, keeper *target) (filled int, err error) {
	b.stamp++
	for i, position := 1, 0; i < len(object); i, position = i+1+int(object[i].Inner), position+1 {
		n := &object[i]
		var m *match
		if position < len(b.order) && b.order[position].name == n.Name {
			m = &b.order[position]
		} else {
			m = b.find(n.Name, position)
		}
		s := m.slot
		if s == nil {
			if !m.dropped && !m.declared && keeper != nil && envelopes.IsPlaceholder(object.At(i)) {
				return 0, fmt.Errorf("column %s: %w", n.Name.Text, ErrNoStoredValue)
			}
			if !m.dropped && (m.declared || n.Kind != jsonscan.Null) {
				if err := d.proposeColumn(b, object.At(i)); err != nil {
					return 0, err
				}
			}
			continue
		}
		if s.stamp == b.stamp {
			return 0, fmt.Errorf("column %s: the record has it twice, as names match in any letter case; rename one field at the source", s.path)
		}
		s.stamp = b.stamp
		filled++
		if b.sparse {
			s.column.PadNulls(b.owner.column.Len())
		}
		switch {
		case keeper != nil && n.Kind >= jsonscan.String && !s.isKey && envelopes.IsPlaceholder(object.At(i)):
			keeper.keep(s, true)
		case n.Kind != s.direct || n.Kind == jsonscan.Null || n.Escaped:
			if err := d.write(s, object.At(i)); err != nil {
				return 0, err
			}
		case n.Kind == jsonscan.String:
			s.column.AppendBytes(n.Raw)
		case n.Kind == jsonscan.Fraction:
			s.column.AppendFloat(n.Float())
		default:
			s.column.AppendInt(n.Int)
		}
	}
	return filled, nil
}

func (d *Decoder) writeNull(s *slot) error {
	if s.isKey {
		return fmt.Errorf("key column %s %w", s.path, errNoKey)
	}
	if s.column.AppendNull(); s.field.Required {
		d.growth = append(d.growth, growth{id: s.field.ID, relax: true})
	}
	return nil
}

// write adds one value to its column.
func (d *Decoder) write(s *slot, v jsonscan.Value) error {
	if v.Kind() == jsonscan.Null {
		return d.writeNull(s)
	}
	if s.members == nil {
		return d.writeScalar(s, v)
	}
	var err error
	switch kind := s.field.Type.Kind; {
	case kind == rows.Struct && v.Kind() == jsonscan.Object:
		err = d.writeStruct(s.members, v)
	case kind == rows.List && v.Kind() == jsonscan.Array:
		err = d.countElements(s, v)
		for i := 1; i < len(v) && err == nil; i += 1 + int(v[i].Inner) {
			err = d.write(&s.members.slots[0], v.At(i))
		}
	case kind == rows.Map && v.Kind() >= jsonscan.Array:
		err = d.countElements(s, v)
		for i := 1; i < len(v) && err == nil; i += 1 + int(v[i].Inner) {
			err = d.writeEntry(s, v.At(i), v.Kind() == jsonscan.Object)
		}
	default:
		err = s.misfit(v, "")
	}
	if err == nil {
		s.column.AppendNested()
	}
	return err
}

func (d *Decoder) writeStruct(b *binding, v jsonscan.Value) error {
	filled, err := d.writeMembers(b, v, nil)
	for i := 0; err == nil && !b.sparse && filled < len(b.slots) && i < len(b.slots); i++ {
		if s := &b.slots[i]; s.stamp != b.stamp {
			err = d.writeNull(s)
		}
	}
	return err
}

// writeEntry adds an object's member, or a [key, value] pair, to a map.
func (d *Decoder) writeEntry(s *slot, entry jsonscan.Value, isMember bool) error {
	key, value := jsonscan.Value(nil), entry
	if isMember {
		key = jsonscan.Text([]byte(entry.Name()))
	} else if entry.Kind() == jsonscan.Array && entry.Len() == 2 {
		key = entry.At(1)
		value = entry.At(1 + len(key))
	}
	if key.Kind() == jsonscan.Null {
		return s.misfit(entry, "an entry needs a key and a value")
	}
	if err := d.write(&s.members.slots[0], key); err != nil {
		return err
	}
	return d.write(&s.members.slots[1], value)
}

// unchangedColumn lists, in a table without a key, the columns whose values an event left out.
var unchangedColumn = &jsonscan.Name{Text: "_unchanged"}

// markUnchanged returns a log's row with null for each value that the event leaves out, and their columns' names
// in unchangedColumn. A log has no current row to take them from.
func (d *Decoder) markUnchanged(t *target, row jsonscan.Value) jsonscan.Value {
	var names jsonscan.Value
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
	list := jsonscan.Value{{Kind: jsonscan.Array, Name: unchangedColumn, Inner: int32(len(names))}}
	d.rewritten = true
	return withMember(marked, append(list, names...))
}

// IsWhole reports whether an event leaves out no value of its row.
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
