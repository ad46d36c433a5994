package events

import (
	"errors"
	"fmt"

	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

// unchangedFrom says which earlier row holds the values that an event leaves out as unchanged.
type unchangedFrom uint8

const (
	// noEarlierRow is for a table without a key.
	noEarlierRow unchangedFrom = iota
	rowWithSameKey
	// rowJustDeleted is for a change of key: the values are in the row that the previous delete removes.
	rowJustDeleted
)

// writeRow writes an object as a put.
func (d *Decoder) writeRow(t *tableBuffer, row jsonscan.Value, from unchangedFrom) error {
	root := t.root
	var placeholdersTo *tableBuffer
	if from != noEarlierRow && d.traits.Placeholders {
		placeholdersTo = t
	}
	firstUnchanged := len(t.pending.Unchanged)
	filled, err := d.writeMembers(root, row, placeholdersTo)
	if err != nil {
		return err
	}
	if t.schema == nil && len(d.schemaChanges) == 0 {
		return errors.New("the table does not exist yet, and the record has no value from which to make a column")
	}
	if filled < len(root.slots) || root.metadataCount > 0 {
		omittedIsUnchanged := from != noEarlierRow && d.traits.Sparse && d.event.Op == envelopes.Update
		if err := d.fillOtherColumns(t, omittedIsUnchanged); err != nil {
			return err
		}
	}
	for i := firstUnchanged; i < len(t.pending.Unchanged); i++ {
		t.pending.Unchanged[i].Moved = from == rowJustDeleted
	}
	d.endRow(t, rows.Put)
	return nil
}

// fillOtherColumns writes the metadata columns, and the columns that the row has no member for.
func (d *Decoder) fillOtherColumns(t *tableBuffer, omittedIsUnchanged bool) error {
	root := t.root
	for i := range root.slots {
		switch s := &root.slots[i]; {
		case s.isMetadata && s.filledIn == root.generation:
			return fmt.Errorf("the record has a field %s, which is the name of a column that lakefeed fills; "+
				"leave it out with columns.drop", s.field.Name)
		case s.isMetadata:
			d.writeMetadata(s, d.event.Op)
		case s.filledIn == root.generation:
		case omittedIsUnchanged && !s.isKey:
			t.appendUnchanged(s, false)
		default:
			if err := d.writeNull(s); err != nil {
				return err
			}
		}
	}
	return nil
}

// writeMembers fills the slots that an object has members for, and counts them. A member without a slot proposes a new
// column. If placeholdersTo is set, a placeholder becomes an unchanged cell of that buffer. This is the general path's
// inner loop.
func (d *Decoder) writeMembers(b *binding, object jsonscan.Value, placeholdersTo *tableBuffer) (filled int, err error) {
	b.generation++
	for i, position := 1, 0; i < len(object); i, position = i+1+int(object[i].Descendants), position+1 {
		n := &object[i]
		var m *memberMatch
		if position < len(b.lastMatches) && b.lastMatches[position].name == n.Name {
			m = &b.lastMatches[position]
		} else {
			m = b.matchMember(n.Name, position)
		}
		s := m.slot
		if s == nil {
			isNew := !m.dropped && !m.declared
			if isNew && placeholdersTo != nil && envelopes.IsPlaceholder(object.At(i)) {
				return 0, fmt.Errorf("column %s: %w", n.Name.Text, ErrNoStoredValue)
			}
			if !m.dropped && (m.declared || n.Kind != jsonscan.Null) {
				if err := d.proposeColumn(b, object.At(i)); err != nil {
					return 0, err
				}
			}
			continue
		}
		if s.filledIn == b.generation {
			return 0, fmt.Errorf("column %s: the record has it twice, as names match in any letter case; "+
				"rename one field at the source", s.path)
		}
		s.filledIn = b.generation
		filled++
		if b.sparse {
			s.column.PadNulls(b.owner.column.Len())
		}
		switch {
		case placeholdersTo != nil && n.Kind >= jsonscan.String && !s.isKey && envelopes.IsPlaceholder(object.At(i)):
			placeholdersTo.appendUnchanged(s, true)
		case n.Kind != s.passThrough || n.Kind == jsonscan.Null || n.Escaped:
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

// writeNull appends a null. It fails for a key column, and asks to make any other required column optional.
func (d *Decoder) writeNull(s *slot) error {
	if s.isKey {
		return fmt.Errorf("key column %s %w", s.path, errNoKey)
	}
	s.column.AppendNull()
	if s.field.Required {
		d.schemaChanges = append(d.schemaChanges, schemaChange{fieldID: s.field.ID, makeOptional: true})
	}
	return nil
}

// write adds one value to its column. If the column must change to hold the value, it adds to d.schemaChanges.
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
		err = d.writeList(s, v)
	case kind == rows.Map && v.Kind() >= jsonscan.Array:
		err = d.writeMap(s, v)
	default:
		err = s.mismatchError(v, "")
	}
	if err == nil {
		s.column.AppendNested()
	}
	return err
}

func (d *Decoder) writeStruct(b *binding, v jsonscan.Value) error {
	filled, err := d.writeMembers(b, v, nil)
	if err != nil || b.sparse || filled == len(b.slots) {
		return err
	}
	for i := range b.slots {
		if s := &b.slots[i]; s.filledIn != b.generation {
			if err := d.writeNull(s); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *Decoder) writeList(s *slot, v jsonscan.Value) error {
	if err := d.countElements(s, v); err != nil {
		return err
	}
	for element := range v.Children() {
		if err := d.write(&s.members.slots[0], element); err != nil {
			return err
		}
	}
	return nil
}

// writeMap takes an object, or an array of [key, value] pairs.
func (d *Decoder) writeMap(s *slot, v jsonscan.Value) error {
	if err := d.countElements(s, v); err != nil {
		return err
	}
	for entry := range v.Children() {
		if err := d.writeEntry(s, entry, v.Kind() == jsonscan.Object); err != nil {
			return err
		}
	}
	return nil
}

// writeEntry adds an object's member, or a [key, value] pair, to a map.
func (d *Decoder) writeEntry(s *slot, entry jsonscan.Value, isMember bool) error {
	var key jsonscan.Value
	value := entry
	if isMember {
		key = jsonscan.Text([]byte(entry.Name()))
	} else if entry.Kind() == jsonscan.Array && entry.Len() == 2 {
		key = entry.At(1)
		value = entry.At(1 + len(key))
	}
	if key.Kind() == jsonscan.Null {
		return s.mismatchError(entry, "an entry needs a key and a value")
	}
	if err := d.write(&s.members.slots[0], key); err != nil {
		return err
	}
	return d.write(&s.members.slots[1], value)
}
