package events

import (
	"errors"
	"slices"

	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/rows"
)

// apply adds the current event to a table's buffer: all of its rows and the columns that they need, or nothing.
func (d *Decoder) apply(t *tableBuffer) error {
	e := &d.event
	switch {
	case e.Op == envelopes.RenameColumns:
		return d.rename(t)
	case t.schema == nil && (e.Op == envelopes.Truncate || e.Op == envelopes.Tombstone):
		t.table.Skipped = true
		return nil
	case e.Op == envelopes.Truncate && t.options.Mode != ChangeLog:
		d.flush(t)
		t.pending.Truncate = true
		t.pending.Offset = d.record().Offset
		return nil
	}
	if t.pending.SourceKey != nil {
		// All rows of one Changes share their SourceKey.
		if names, _ := d.sourceKey(t); !slices.Equal(names, t.plan.sourceKey) {
			d.flush(t)
		}
	}

	length := t.len()
	if err := d.writeAndEvolve(t, length); err != nil {
		t.rollBack(length)
		t.bind(t.table.Schema, t.shape)
		t.plan.valid = t.plan.valid && t.table.Schema != nil
		return err
	}
	if t.len() == length {
		// An event without rows changes no schema.
		t.bind(t.table.Schema, t.shape)
		t.plan.valid = false
		return nil
	}
	t.plan.valid = true
	t.setSourceKey()
	d.acceptRecord(t)
	return nil
}

// acceptRecord makes the buffer's schema the table's, now that the current record has been written with it. It also
// sets the offset of the pending changes, if this is their first record.
func (d *Decoder) acceptRecord(t *tableBuffer) {
	t.table.Schema = t.schema
	if t.pending.Offset < 0 {
		t.pending.Offset = d.record().Offset
	}
}

// writeAndEvolve writes the event. While its values ask for schema changes, it rolls the buffer back to length, makes
// the changes and writes the event again.
func (d *Decoder) writeAndEvolve(t *tableBuffer, length int) error {
	e := &d.event
	if e.Op == envelopes.Tombstone && t.plan.valid {
		// A tombstone has no shape, and should not force a new plan.
		e.Shape = t.plan.shape
	}
	d.reportMatchedNames(t)
	if t.hasPaths && t.options.Drops() {
		if err := d.pruneRows(t.options); err != nil {
			return err
		}
	}
	if err := d.ensurePlan(t); err != nil {
		return err
	}
	for {
		d.schemaChanges = d.schemaChanges[:0]
		d.listCells = 0
		if err := d.writeEvent(t); err != nil {
			return err
		}
		if len(d.schemaChanges) == 0 {
			return nil
		}
		t.rollBack(length)
		if err := d.applySchemaChanges(t); err != nil {
			return err
		}
	}
}

func (d *Decoder) applySchemaChanges(t *tableBuffer) error {
	next, err := t.editSchema(func(b *schemaBuilder) error {
		b.apply(d.schemaChanges)
		return nil
	})
	if err != nil {
		return err
	}
	if next == t.schema {
		return errors.New("the record needs a change of the table that cannot be made")
	}
	return d.useSchema(t, next)
}

// ensurePlan makes a new plan for the table, unless the one that it has fits the event.
func (d *Decoder) ensurePlan(t *tableBuffer) error {
	sourceKey, keyErr := d.sourceKey(t)
	if keyErr == nil && t.plan.fits(d.event.Shape, sourceKey) {
		// The shard is a value in the Kafka key, so it can change while the key's names do not.
		if t.plan.omitsShard() && len(t.options.Key) == 0 {
			return d.checkSourceKey(t, t.plan.key, sourceKey)
		}
		return nil
	}
	// An unreadable Kafka key names no columns. A plan that has a key, and took none from Kafka, still fits.
	if keyErr != nil && t.plan.fits(d.event.Shape, nil) && len(t.plan.key) > 0 {
		return nil
	}
	err := d.replan(t, sourceKey, keyErr)
	if err != nil {
		t.plan.valid = false
	}
	return err
}

// replan makes a plan for the current event, and gives the table the columns that the plan and the event's shape need.
func (d *Decoder) replan(t *tableBuffer, sourceKey []string, keyErr error) (err error) {
	t.plan, err = d.makePlan(t, sourceKey, keyErr)
	if err != nil {
		return err
	}
	next, err := t.editSchema(func(b *schemaBuilder) error {
		shape := d.event.Shape
		if t.hasPaths {
			if err := b.applyDeclaredPaths(b.Fields, "", t.options); err != nil {
				return err
			}
			shape = t.options.pruneShape(shape, "")
		}
		return d.evolveSchema(b, t, shape)
	})
	if err != nil {
		return err
	}
	if err := d.useSchema(t, next); err != nil {
		return err
	}
	t.root.assignMetadata(t.plan.metadata)
	return nil
}

// editSchema returns an edited copy of the buffer's schema, or the schema itself if the edit changes nothing.
func (t *tableBuffer) editSchema(edit func(*schemaBuilder) error) (*rows.Schema, error) {
	b := newSchemaBuilder(t.schema)
	if err := edit(b); err != nil {
		return nil, err
	}
	if err := t.plan.completeSchema(b, t.options); err != nil {
		return nil, err
	}
	if len(b.Fields) == 0 || b.Equal(t.schema) {
		return t.schema, nil
	}
	return &b.Schema, b.validate()
}

// rename applies an ALTER TABLE that renames columns.
func (d *Decoder) rename(t *tableBuffer) error {
	if t.schema == nil {
		return nil
	}
	t.plan = plan{}
	next, err := t.editSchema(func(b *schemaBuilder) error { return b.rename(d.event.Renames, t.options) })
	if err != nil || next == t.schema {
		return err
	}
	t.bind(next, nil)
	d.acceptRecord(t)
	return nil
}
