package events

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

// writeEvent writes puts and deletes to a table with a key. A table without one gets a new row for every event.
func (d *Decoder) writeEvent(t *tableBuffer) error {
	e := &d.event
	keyed := len(t.plan.key) > 0
	switch {
	case e.Op == envelopes.Truncate:
		// Only a change log gets here. Its row has nothing but metadata.
		return d.writeRow(t, jsonscan.Value{{Kind: jsonscan.Object}}, noEarlierRow)
	case e.Op == envelopes.Tombstone && keyed:
		return d.writeDelete(t, nil, nil)
	}
	for _, row := range e.Rows {
		var err error
		switch {
		case !keyed && e.Op == envelopes.Delete:
			err = d.writeLoggedDelete(t, row.Before)
		case !keyed:
			err = d.writeRow(t, d.markUnchanged(t, row.After), noEarlierRow)
		case e.Op == envelopes.Delete:
			err = d.writeDelete(t, row.Before, nil)
		default:
			err = d.writePut(t, row)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// writeLoggedDelete appends the deleted row, or else its Kafka key, to a table without a key.
func (d *Decoder) writeLoggedDelete(t *tableBuffer, before jsonscan.Value) error {
	if before == nil && len(d.record().Key) > 0 {
		var err error
		before, _, err = d.reader.Key(d.record().Key)
		if err != nil {
			return err
		}
	}
	if before.Kind() != jsonscan.Object {
		return errors.New("a delete with neither the old row nor a Kafka key does not say what it deletes; " +
			"give the source table a primary key")
	}
	return d.writeRow(t, d.markUnchanged(t, before), noEarlierRow)
}

// writePut writes an insert or an update. If the key changes, or may have, it first deletes the old row.
func (d *Decoder) writePut(t *tableBuffer, row envelopes.Images) error {
	e := &d.event
	from := rowWithSameKey
	row.After = d.addKeyColumns(t, row.After)
	keyChanges := e.Op == envelopes.Update && row.Before != nil && t.root.keyDiffers(row.Before, row.After)
	if keyChanges || !d.hasOldKey(t, row.Before) {
		if err := d.writeDelete(t, row.Before, row.After); err != nil {
			return err
		}
		from = rowJustDeleted
	} else if d.completesKeyChange(t) {
		// An insert leaves values out only if it is the second half of a key change.
		from = rowJustDeleted
	}
	if err := d.writeRow(t, row.After, from); err != nil {
		return err
	}
	if len(d.schemaChanges) == 0 && len(t.schema.Key) == 0 {
		return missingKeyError(t)
	}
	return nil
}

// completesKeyChange reports whether the event may be the second half of a key change, which Debezium sends as a
// delete and an insert at the same log position.
func (d *Decoder) completesKeyChange(t *tableBuffer) bool {
	e := &d.event
	return d.traits.Changes && e.Op == envelopes.Insert && t.justDeleted() && e.Position == t.deletePosition
}

// missingKeyError names the key column for which the table has had no value yet.
func missingKeyError(t *tableBuffer) error {
	for _, name := range t.plan.key {
		if fieldNamed(t.schema.Fields, name) == nil {
			return fmt.Errorf("key column %s %w; the key is %s", name, errNoKey, formatList(t.plan.key))
		}
	}
	return errors.New("the key is incomplete")
}

// writeDelete writes a row that has only the key. In mode softDelete it is a put that keeps all other values. after is
// the new image if an update moves the row, and otherwise nil.
func (d *Decoder) writeDelete(t *tableBuffer, before, after jsonscan.Value) error {
	if t.table.Schema == nil && t.len() == 0 {
		t.table.Skipped = true
		return nil
	}
	if len(t.schema.Key) == 0 {
		return missingKeyError(t)
	}
	root := t.root
	root.generation++
	keySlots := root.keys
	if !d.hasOldKey(t, before) {
		var err error
		keySlots, err = t.sourceKeySlots()
		if err != nil {
			return err
		}
		t.pending.Unlocated = append(t.pending.Unlocated, int32(t.len()))
	}
	for _, s := range keySlots {
		if s.isMetadata {
			continue
		}
		s.filledIn = root.generation
		if err := d.writeDeletedKey(t, s, before, after); err != nil {
			return err
		}
	}

	op := rows.Delete
	if t.options.Mode == SoftDelete {
		op = rows.Put
	}
	for i := range root.slots {
		switch s := &root.slots[i]; {
		case s.filledIn == root.generation:
		case s.isMetadata && (op == rows.Put || s.isKey):
			d.writeMetadata(s, envelopes.Delete)
		case op == rows.Put && !s.isKey:
			t.appendUnchanged(s, false)
		default:
			s.column.AppendNull()
		}
	}
	d.endRow(t, op)
	t.deleteOffset = d.record().Offset
	t.deletePosition = d.event.Position
	t.lenAfterDelete = t.len()
	return nil
}

// writeDeletedKey fills a key column from the first image that has it, or else from the Kafka key.
func (d *Decoder) writeDeletedKey(t *tableBuffer, s *slot, before, after jsonscan.Value) error {
	v := memberFold(before, s.field.Name)
	if v.Kind() == jsonscan.Null {
		v = memberFold(after, s.field.Name)
	}
	if v.Kind() == jsonscan.Null {
		return d.writeKafkaKey(t, s)
	}
	return d.write(s, v)
}

// writeKafkaKey fills a key column from the record's key, which for plain rows may be the bare value.
func (d *Decoder) writeKafkaKey(t *tableBuffer, s *slot) error {
	raw := d.record().Key
	missing := fmt.Errorf("the delete does not give key column %s, in its old row or in its Kafka key", s.field.Name)
	if len(raw) == 0 {
		return fmt.Errorf("%w: the key %w", missing, errNoKey)
	}
	key, shape, err := d.reader.Key(raw)
	if err != nil && (d.traits.Changes || isRegistryError(err)) {
		return err
	}
	mayBeBare := !d.traits.Changes && len(t.root.keys) == 1
	switch {
	case err == nil && key.Kind() == jsonscan.Object:
		key = memberFold(key, s.field.Name)
		if key != nil {
			shape = shape.Member(key.Name())
		}
	case !mayBeBare:
		return missing
	case err != nil:
		key, err = textKey(raw)
		if err != nil {
			return fmt.Errorf("%w: %w", missing, err)
		}
	}
	if key.Kind() == jsonscan.Null {
		return missing
	}
	// The Kafka key has its own schema, and may encode the value in another way than the row does.
	keySlot := *s
	if shape != nil && !shape.Type.Nested() {
		keySlot.setShape(shape)
	}
	return d.write(&keySlot, key)
}

// textKey returns a Kafka key that is plain text as a string value.
func textKey(raw []byte) (jsonscan.Value, error) {
	if !utf8.Valid(raw) || raw[0] == 0 {
		return nil, errors.New("the Kafka key is neither JSON nor text")
	}
	return jsonscan.Text(raw), nil
}

// endRow counts the row whose cells have just been written.
func (d *Decoder) endRow(t *tableBuffer, op rows.Op) {
	t.pending.Offsets = append(t.pending.Offsets, d.record().Offset)
	t.pending.Batch.Ops = append(t.pending.Batch.Ops, op)
}
