package events

import (
	"errors"
	"fmt"

	"lakefeed/formats/envelopes"
	"lakefeed/formats/jsonscan"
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
			if !m.dropped && (m.declared || n.Kind != jsonscan.Null) && (keeper == nil || !envelopes.IsPlaceholder(object.At(i))) {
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
		switch {
		case keeper != nil && n.Kind >= jsonscan.String && !s.isKey && envelopes.IsPlaceholder(object.At(i)):
			keeper.keep(s, false)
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
		return fmt.Errorf("key column %s is missing or null", s.path)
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
		for i := 1; i < len(v) && err == nil; i += 1 + int(v[i].Inner) {
			err = d.write(&s.members.slots[0], v.At(i))
		}
	case kind == rows.Map && v.Kind() >= jsonscan.Array:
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
	for i := 0; err == nil && filled < len(b.slots) && i < len(b.slots); i++ {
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
