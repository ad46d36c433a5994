package events

import (
	"errors"
	"fmt"
	"slices"

	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

// apply adds the event to its target: all of its rows and their columns, or nothing.
func (d *Decoder) apply(t *target) error {
	e := &d.event
	switch {
	case e.Op == envelopes.RenameColumns:
		return d.rename(t)
	case t.schema == nil && (e.Op == envelopes.Truncate || e.Op == envelopes.Tombstone):
		t.table.Skipped = true
		return nil
	case e.Op == envelopes.Truncate && t.options.Mode != ChangeLog:
		d.endRun(t)
		t.run.Truncate, t.run.Offset = true, d.record().Offset
		return nil
	}
	if t.run.SourceKey != nil {
		// A run has one SourceKey.
		if names, _ := d.sourceKey(t); !slices.Equal(names, t.plan.sourceKey) {
			d.endRun(t)
		}
	}
	length := t.len()
	if err := d.tryEvent(t, length); err != nil {
		t.rollBack(length)
		t.use(t.table.Schema, t.shape)
		t.plan.made = t.plan.made && t.table.Schema != nil
		return err
	}
	if t.len() == length {
		t.use(t.table.Schema, t.shape)
		t.plan.made = false
		return nil
	}
	t.table.Schema, t.plan.made = t.schema, true
	t.noteSourceKey()
	if t.run.Offset < 0 {
		t.run.Offset = d.record().Offset
	}
	return nil
}

func (d *Decoder) tryEvent(t *target, length int) error {
	e := &d.event
	if e.Op == envelopes.Tombstone && t.plan.made {
		e.Shape = t.plan.shape
	}
	d.noteNames(t)
	if t.hasPaths && t.options.Drops() {
		if err := d.pruneRows(t.options); err != nil {
			return err
		}
	}
	if err := d.ensurePlan(t); err != nil {
		return err
	}
	for {
		d.growth, d.listCells = d.growth[:0], 0
		if err := d.writeEvent(t); err != nil {
			return err
		}
		if t.hasPaths {
			d.growth = t.options.applyPaths(d.growth, t.schema)
		}
		if len(d.growth) == 0 {
			return nil
		}
		t.rollBack(length)
		next, err := t.revise(func(s *draft) error { s.grow(d.growth); return nil })
		if err != nil {
			return err
		}
		if next == t.schema {
			return errors.New("the record needs a change of the table that cannot be made")
		}
		if err := d.widen(t, next); err != nil {
			return err
		}
	}
}

// ensurePlan makes the target's plan again unless it fits the event.
func (d *Decoder) ensurePlan(t *target) error {
	sourceKey, unreadable := d.sourceKey(t)
	if unreadable == nil && t.plan.fits(d.event.Shape, sourceKey) {
		// The shard is a value, and so can differ where the names do not.
		if t.plan.leavesOutShard() && len(t.options.Key) == 0 {
			return d.checkSourceKey(t, t.plan.key, sourceKey)
		}
		return nil
	}
	if unreadable != nil && t.plan.fits(d.event.Shape, nil) && len(t.plan.key) > 0 {
		return nil
	}
	err := d.replan(t, sourceKey, unreadable)
	if err != nil {
		t.plan.made = false
	}
	return err
}

func (d *Decoder) replan(t *target, sourceKey []string, unreadable error) (err error) {
	if t.plan, err = d.makePlan(t, sourceKey, unreadable); err != nil {
		return err
	}
	next, err := t.revise(func(s *draft) error {
		if !t.hasPaths {
			return d.follow(s, t)
		}
		if err := s.followDeclaredPaths(s.Fields, "", t.options); err != nil {
			return err
		}
		whole := d.event.Shape
		defer func() { d.event.Shape = whole }()
		d.event.Shape = t.options.pruneShape(whole, "")
		return d.follow(s, t)
	})
	if err == nil {
		err = d.widen(t, next)
	}
	if err == nil {
		t.root.assignMetadata(t.plan.metadata)
	}
	return err
}

// revise returns the target's schema after an edit, and the same pointer if that changes nothing.
func (t *target) revise(edit func(*draft) error) (*rows.Schema, error) {
	s := newDraft(t.schema)
	if err := edit(s); err != nil {
		return nil, err
	}
	if err := t.plan.complete(s, t.options); err != nil {
		return nil, err
	}
	if len(s.Fields) == 0 || s.Equal(t.schema) {
		return t.schema, nil
	}
	return &s.Schema, s.check()
}

func (d *Decoder) rename(t *target) error {
	if t.schema == nil {
		return nil
	}
	t.plan = plan{}
	next, err := t.revise(func(s *draft) error { return s.rename(d.event.Renames, t.options) })
	if err != nil || next == t.schema {
		return err
	}
	t.use(next, nil)
	if t.table.Schema = next; t.run.Offset < 0 {
		t.run.Offset = d.record().Offset
	}
	return nil
}

func (d *Decoder) writeEvent(t *target) error {
	e, keyed := &d.event, len(t.plan.key) > 0
	switch {
	case e.Op == envelopes.Truncate:
		return d.writeRow(t, jsonscan.Value{{Kind: jsonscan.Object}}, keepsNothing)
	case e.Op == envelopes.Tombstone && keyed:
		return d.writeDelete(t, nil, nil)
	}
	for _, row := range e.Rows {
		var err error
		switch {
		case !keyed && e.Op == envelopes.Delete:
			err = d.logDelete(t, row.Before)
		case !keyed:
			err = d.writeRow(t, d.markUnchanged(t, row.After), keepsNothing)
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

func (d *Decoder) logDelete(t *target, before jsonscan.Value) error {
	if before == nil && len(d.record().Key) > 0 {
		var err error
		if before, _, err = d.reader.Key(d.record().Key); err != nil {
			return err
		}
	}
	if before.Kind() != jsonscan.Object {
		return errors.New("a delete with neither the old row nor a Kafka key does not say what it deletes; give the source table a primary key")
	}
	return d.writeRow(t, d.markUnchanged(t, before), keepsNothing)
}

func (d *Decoder) writePut(t *target, row envelopes.Images) error {
	e, keeps := &d.event, keepsOwn
	row.After = d.addKeyColumns(t, row.After)
	keyChanges := e.Op == envelopes.Update && row.Before != nil && t.root.keyDiffers(row.Before, row.After)
	if keyChanges || !d.givesOldKey(t, row.Before) {
		if err := d.writeDelete(t, row.Before, row.After); err != nil {
			return err
		}
		keeps = keepsDeleted
	} else if d.endsKeyChange(t) {
		// Only the second half of a key change is an insert that leaves values out.
		keeps = keepsDeleted
	}
	if err := d.writeRow(t, row.After, keeps); err != nil {
		return err
	}
	if len(d.growth) == 0 && len(t.schema.Key) == 0 {
		return missingKey(t)
	}
	return nil
}

// endsKeyChange reports whether the event may be the insert that belongs to the delete before it.
func (d *Decoder) endsKeyChange(t *target) bool {
	e := &d.event
	return d.traits.Changes && e.Op == envelopes.Insert && t.justDeleted() && e.Position == t.deletedPosition
}

func missingKey(t *target) error {
	for _, name := range t.plan.key {
		if fieldNamed(t.schema.Fields, name) == nil {
			return fmt.Errorf("key column %s %w; the key is %s", name, errNoKey, listOf(t.plan.key))
		}
	}
	return errors.New("the key is incomplete")
}

// writeDelete takes each key column from the first image that has it, and else from the Kafka key.
func (d *Decoder) writeDelete(t *target, before, after jsonscan.Value) error {
	if t.table.Schema == nil && t.len() == 0 {
		t.table.Skipped = true
		return nil
	}
	if len(t.schema.Key) == 0 {
		return missingKey(t)
	}
	root, op := t.root, rows.Delete
	root.stamp++
	identifying := root.keys
	if !d.givesOldKey(t, before) {
		var err error
		if identifying, err = t.sourceKeySlots(); err != nil {
			return err
		}
		t.run.Unlocated = append(t.run.Unlocated, int32(t.len()))
	}
	for _, s := range identifying {
		if s.isMetadata {
			continue
		}
		v := memberFold(before, s.field.Name)
		if v.Kind() == jsonscan.Null {
			v = memberFold(after, s.field.Name)
		}
		var err error
		if s.stamp = root.stamp; v.Kind() == jsonscan.Null {
			err = d.writeKafkaKey(t, s)
		} else {
			err = d.write(s, v)
		}
		if err != nil {
			return err
		}
	}
	if t.options.Mode == SoftDelete {
		op = rows.Put
	}
	for i := range root.slots {
		switch s := &root.slots[i]; {
		case s.stamp == root.stamp:
		case s.isMetadata && (op == rows.Put || s.isKey):
			d.writeMetadata(s, envelopes.Delete)
		case op == rows.Put && !s.isKey:
			t.keep(s, false)
		default:
			s.column.AppendNull()
		}
	}
	d.endRow(t, op)
	t.deletedAt, t.deletedPosition, t.deletedRows = d.record().Offset, d.event.Position, t.len()
	return nil
}

// writeKafkaKey fills a key column from the record's key, which for plain rows may be the bare value.
func (d *Decoder) writeKafkaKey(t *target, s *slot) error {
	raw := d.record().Key
	missing := fmt.Errorf("the delete does not give key column %s, in its old row or in its Kafka key", s.field.Name)
	if len(raw) == 0 {
		return fmt.Errorf("%w: the key %w", missing, errNoKey)
	}
	key, shape, err := d.reader.Key(raw)
	if _, interrupted := errors.AsType[*envelopes.Interruption](err); interrupted || err != nil && d.traits.Changes {
		return err
	}
	switch bare := !d.traits.Changes && len(t.root.keys) == 1; {
	case err == nil && key.Kind() == jsonscan.Object:
		if key = memberFold(key, s.field.Name); key != nil {
			shape = shape.Member(key.Name())
		}
	case !bare:
		return missing
	case err != nil:
		if key, err = bareText(raw); err != nil {
			return fmt.Errorf("%w: %w", missing, err)
		}
	}
	if key.Kind() == jsonscan.Null {
		return missing
	}
	from := *s
	if shape != nil && !shape.Type.Nested() {
		from.describe(shape)
	}
	return d.write(&from, key)
}

func (d *Decoder) endRow(t *target, op rows.Op) {
	run := &t.run
	run.Offsets, run.Batch.Ops = append(run.Offsets, d.record().Offset), append(run.Batch.Ops, op)
}

// keep leaves a cell of the row being written to be filled from an earlier row.
func (t *target) keep(s *slot, notNull bool) {
	s.column.AppendNull()
	t.run.Unchanged = append(t.run.Unchanged, Cell{Row: int32(t.len()), Field: s.field.ID, NotNull: notNull})
}
