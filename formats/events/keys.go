package events

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

// errNoKey marks a record that does not say which row it is about.
var errNoKey = errors.New("is missing or null")

// isChange reports whether the event comes from a database, whose key it may then name.
func (d *Decoder) isChange(t *target) bool {
	e := &d.event
	if d.traits.Changes || e.Unwrapped {
		return true
	}
	return e.Op == envelopes.Tombstone && t.schema != nil && fieldNamed(t.schema.Fields, envelopes.DeletedColumn) != nil
}

// sourceKey returns the columns that the record names as its source's key. The caller must not change them.
func (d *Decoder) sourceKey(t *target) ([]string, error) {
	if !d.isChange(t) || t.options.Mode == ChangeLog {
		return nil, nil
	}
	if names := d.event.KeyColumns(); names != nil {
		return names, nil
	}
	run := &d.lookahead.keys
	if d.index >= run.end {
		d.startKeyRun()
	}
	return run.names, run.err
}

// KeyNames returns the names of a schema's key columns.
func KeyNames(schema *rows.Schema) (names []string) {
	for _, id := range schema.Key {
		names = append(names, schema.Fields[schema.Index(id)].Name)
	}
	return names
}

// chooseKey takes the table's own key, else the configured one, else the source's. It returns none for a log.
func (d *Decoder) chooseKey(t *target, source []string, unreadable error) ([]string, error) {
	schema, configured := t.table.Schema, t.options.Key
	var stored []string
	if schema != nil {
		stored = KeyNames(schema)
	}
	isLog := schema != nil && stored == nil && d.traits.Changes && fieldNamed(schema.Fields, metadataColumns[metaOp].column) != nil
	unnamed := d.traits.OptionalKeyNames && d.event.KeyNames.Kind() == jsonscan.Null
	switch {
	case t.options.Mode == ChangeLog:
		return nil, nil
	case isLog && len(configured) > 0:
		return nil, incompatible("the table was made without a key and holds every event, so it cannot take the key %s; "+
			"write to another table, or remove it to build it again", listOf(configured))
	case len(configured) > 0 && stored == nil:
		return configured, nil
	case len(configured) > 0:
		return stored, nil
	case isLog && unnamed:
		return nil, incompatible("the table holds every event, and the events do not say whether their source has a key; " +
			"set mode: changeLog to keep it so, or name the key in lake.key and remove the table to build it again")
	case isLog, !d.traits.Changes && schema != nil && len(source) == 0, !d.traits.Changes && schema != nil && stored == nil:
		return stored, nil
	case stored != nil && (unnamed || unreadable != nil):
		return stored, nil
	case stored != nil:
		return stored, d.checkSourceKey(t, stored, source)
	case unnamed:
		return d.keyFromValues()
	case unreadable != nil && d.traits.Changes:
		return nil, fmt.Errorf("%w; name the key's columns in lake.key", unreadable)
	}
	return source, nil
}

// checkSourceKey makes sure that rows which the source tells apart stay apart in the table.
func (d *Decoder) checkSourceKey(t *target, stored, source []string) error {
	if len(source) == 0 {
		return incompatible("the source has no key any more, and the table's is %[1]s; if that is still unique, set key: %[1]s, "+
			"and else set mode: changeLog and remove the table to build it again", listOf(stored))
	}
	lacking := withoutFold(source, stored)
	if len(lacking) == 0 {
		return nil
	}
	if slices.Equal(lacking, []string{envelopes.ShardColumn}) {
		// A table that has one shard to itself needs no column for it.
		if !t.table.Shared && SourceOf(&d.event).Names(d.shard()) {
			return nil
		}
		return incompatible("the topic merges shards whose rows may share the key %[1]s; if they never do, set key: %[1]s, "+
			"and else remove the table to build it again with a column for the shard", listOf(stored))
	}
	return incompatible("the source's key is now %[1]s, and the table's is %[2]s; if that is still unique, set key: %[2]s, "+
		"and else set key: %[1]s and remove the table to build it again", listOf(source), listOf(stored))
}

// keyFromValues finds the key of a GoldenGate event that does not name it.
func (d *Decoder) keyFromValues() ([]string, error) {
	var names []string
	// An update may have its old key or its new one in the Kafka key, beside any few other columns.
	if e := &d.event; e.Op == envelopes.Insert {
		names = envelopes.ColumnsInKey(d.record().Key, e.Rows[0].After)
	} else if e.Op == envelopes.Delete {
		names = envelopes.ColumnsInKey(d.record().Key, e.Rows[0].Before)
	}
	if names == nil {
		return nil, incompatible("the event has no primary_keys, and its Kafka key does not show which columns they are; " +
			"name them in lake.key, or set mode: changeLog for a table without a key")
	}
	return names, nil
}

// addKeyColumns returns the row with the key columns that only the Kafka key has.
func (d *Decoder) addKeyColumns(t *target, row jsonscan.Value) jsonscan.Value {
	for _, name := range t.plan.sourceKey {
		if memberFold(row, name) != nil || !containsFold(t.plan.key, name) {
			continue
		}
		key, _ := d.kafkaKey(d.record()) // the plan was made from this key's names
		if column := memberFold(key, name); column != nil {
			row = withMember(row, column)
			d.rewritten = true
		}
	}
	return row
}

// withMember returns a copy of an object with one more member.
func withMember(object, member jsonscan.Value) jsonscan.Value {
	longer := slices.Concat(object, member)
	longer[0].Inner = int32(len(longer) - 1)
	return longer
}

// givesOldKey reports whether the event has the values that the table's key had before it. Where that key reaches
// beyond the source's, an old row that is partial does not.
func (d *Decoder) givesOldKey(t *target, before jsonscan.Value) bool {
	e := &d.event
	if len(t.plan.beyondSource) == 0 || e.Op == envelopes.Insert && !e.Unwrapped {
		return true
	}
	if e.Op == envelopes.Delete && e.Blanks {
		return false
	}
	return !slices.ContainsFunc(t.plan.beyondSource, func(name string) bool {
		return memberFold(before, name).Kind() == jsonscan.Null
	})
}

// sourceKeySlots returns the columns of the source's key, by which a row can be found.
func (t *target) sourceKeySlots() ([]*slot, error) {
	var slots []*slot
	for _, name := range t.plan.sourceKey {
		s := t.root.slotNamed(name)
		if s == nil || s.field.Type.Nested() {
			return nil, fmt.Errorf("the event gives only the source's key %s, and the table has no column %s by which to find "+
				"the row; leave key out of the configuration, and remove the table to build it again", listOf(t.plan.sourceKey), name)
		}
		slots = append(slots, s)
	}
	return slots, nil
}

// noteSourceKey gives the run the columns of the source's key, if the table's reaches beyond it.
func (t *target) noteSourceKey() {
	if len(t.plan.beyondSource) == 0 || t.run.SourceKey != nil {
		return
	}
	slots, _ := t.sourceKeySlots() // without them no row is unlocated
	for _, s := range slots {
		t.run.SourceKey = append(t.run.SourceKey, s.field.ID)
	}
}

// withoutFold returns the names that are not among the others.
func withoutFold(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return containsFold(others, name) })
}

func listOf(names []string) string { return "[" + strings.Join(names, ", ") + "]" }

// KeyText returns text that identifies the event's first row by these columns, or nil if it lacks one.
func KeyText(e *envelopes.Event, names []string) (text []byte) {
	if len(e.Rows) == 0 {
		return nil
	}
	for _, name := range names {
		v := memberFold(e.Rows[0].After, name)
		if v == nil {
			v = memberFold(e.Rows[0].Before, name)
		}
		if v.Kind() == jsonscan.Null {
			return nil
		}
		text = fmt.Appendf(text, "%q", v.Bytes())
	}
	return text
}
