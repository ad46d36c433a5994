package events

import (
	"errors"
	"fmt"
	"slices"

	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

// errNoKey marks a record that does not say which row it is about.
var errNoKey = errors.New("is missing or null")

// isChangeEvent reports whether the event comes from a database, so that its Kafka key names the source's key.
func (d *Decoder) isChangeEvent(t *tableBuffer) bool {
	e := &d.event
	if d.traits.Changes || e.Unwrapped {
		return true
	}
	// A tombstone has no value to tell by. Its table has DeletedColumn if the earlier rows were unwrapped events.
	return e.Op == envelopes.Tombstone && t.schema != nil && fieldNamed(t.schema.Fields, envelopes.DeletedColumn) != nil
}

// sourceKey returns the columns that the record names as its source's key. The caller must not change them.
func (d *Decoder) sourceKey(t *tableBuffer) ([]string, error) {
	if !d.isChangeEvent(t) || t.options.Mode == ChangeLog {
		return nil, nil
	}
	if names := d.event.KeyColumns(); names != nil {
		return names, nil
	}
	cache := &d.lookahead.keyNames
	if d.index >= cache.end {
		*cache = d.readKeyNames()
	}
	return cache.names, cache.err
}

// KeyNames returns the names of a schema's key columns.
func KeyNames(schema *rows.Schema) (names []string) {
	for _, id := range schema.Key {
		names = append(names, schema.Fields[schema.Index(id)].Name)
	}
	return names
}

// chooseKey returns the table's stored key, else the configured one, else the source's. A table that only appends
// has none. keyErr is the error from reading the Kafka key, if there was one.
func (d *Decoder) chooseKey(t *tableBuffer, sourceKey []string, keyErr error) ([]string, error) {
	schema := t.table.Schema
	switch {
	case t.options.Mode == ChangeLog:
		return nil, nil
	case d.isEventLog(schema):
		return nil, d.checkEventLog(t)
	case schema != nil && len(schema.Key) > 0:
		stored := KeyNames(schema)
		return stored, d.checkStoredKey(t, stored, sourceKey, keyErr)
	case len(t.options.Key) > 0:
		return t.options.Key, nil
	case schema != nil && !d.traits.Changes:
		return nil, nil // a table of plain rows gets a key later only by configuration
	}
	return d.keyFromSource(sourceKey, keyErr)
}

// isEventLog reports whether a table was made for a source without a key, and so holds every change event.
func (d *Decoder) isEventLog(schema *rows.Schema) bool {
	if schema == nil || len(schema.Key) > 0 || !d.traits.Changes {
		return false
	}
	return fieldNamed(schema.Fields, metadataColumns[metaOp].column) != nil
}

// omitsKeyNames reports whether the event does not say if its source has a key.
func (d *Decoder) omitsKeyNames() bool {
	return d.traits.OptionalKeyNames && d.event.KeyNames.Kind() == jsonscan.Null
}

// checkEventLog refuses to go on with an event log where the user may expect a mirror.
func (d *Decoder) checkEventLog(t *tableBuffer) error {
	if len(t.options.Key) > 0 {
		return incompatible("the table was made without a key and holds every event, so it cannot take the key %s; "+
			"write to another table, or remove it to build it again", formatList(t.options.Key))
	}
	if d.omitsKeyNames() {
		return incompatible("the table holds every event, and the events do not say whether their source has a key; " +
			"set mode: changeLog to keep it so, or name the key in lake.key and remove the table to build it again")
	}
	return nil
}

// checkStoredKey compares the table's key with the source's, if that is known and the user has not chosen one.
func (d *Decoder) checkStoredKey(t *tableBuffer, stored, sourceKey []string, keyErr error) error {
	isUnknown := keyErr != nil || d.omitsKeyNames() || (!d.traits.Changes && len(sourceKey) == 0)
	if isUnknown || len(t.options.Key) > 0 {
		return nil
	}
	return d.checkSourceKey(t, stored, sourceKey)
}

// keyFromSource returns the key for a table that has none yet, stored or configured.
func (d *Decoder) keyFromSource(sourceKey []string, keyErr error) ([]string, error) {
	if d.omitsKeyNames() {
		return d.inferKeyFromValues()
	}
	if keyErr != nil && d.traits.Changes {
		return nil, fmt.Errorf("%w; name the key's columns in lake.key", keyErr)
	}
	return sourceKey, nil
}

// checkSourceKey makes sure that rows which the source tells apart stay apart in the table.
func (d *Decoder) checkSourceKey(t *tableBuffer, stored, source []string) error {
	if len(source) == 0 {
		return incompatible("the source has no key any more, and the table's is %[1]s; "+
			"if that is still unique, set key: %[1]s, and else set mode: "+
			"changeLog and remove the table to build it again", formatList(stored))
	}
	lacking := withoutFold(source, stored)
	if len(lacking) == 0 {
		return nil
	}
	if slices.Equal(lacking, []string{envelopes.ShardColumn}) {
		// A table that has one shard to itself needs no column for it.
		if !t.table.Shared && SourceOf(&d.event).HasTopicName(d.shard()) {
			return nil
		}
		return incompatible("the topic merges shards whose rows may share the key %[1]s; if they never do, set key: "+
			"%[1]s, and else remove the table to build it again with a column for the shard", formatList(stored))
	}
	return incompatible("the source's key is now %[1]s, and the table's is %[2]s; if that is still unique, set key: "+
		"%[2]s, and else set key: %[1]s and remove the table to build it again", formatList(source), formatList(stored))
}

// inferKeyFromValues finds the key of a GoldenGate event that does not name it.
func (d *Decoder) inferKeyFromValues() ([]string, error) {
	var names []string
	// Updates prove nothing: their Kafka key may hold the old key or the new one, and they omit columns.
	if e := &d.event; e.Op == envelopes.Insert {
		names = envelopes.ColumnsInKey(d.record().Key, e.Rows[0].After)
	} else if e.Op == envelopes.Delete {
		names = envelopes.ColumnsInKey(d.record().Key, e.Rows[0].Before)
	}
	if names == nil {
		return nil, incompatible("the event has no primary_keys, and its Kafka key does not show which columns they " +
			"are; name them in lake.key, or set mode: changeLog for a table without a key")
	}
	return names, nil
}

// addKeyColumns returns the row plus the key columns that only the Kafka key has. If it adds one, it sets d.rewritten.
func (d *Decoder) addKeyColumns(t *tableBuffer, row jsonscan.Value) jsonscan.Value {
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
	longer[0].Descendants = int32(len(longer) - 1)
	return longer
}

// hasOldKey reports whether the event gives the old value of every column in the table's key. A partial old image may
// not, if the table's key has more columns than the source's.
func (d *Decoder) hasOldKey(t *tableBuffer, before jsonscan.Value) bool {
	e := &d.event
	if len(t.plan.extraKeyColumns) == 0 || (e.Op == envelopes.Insert && !e.Unwrapped) {
		return true
	}
	if e.Op == envelopes.Delete && e.OldRowHasDefaults {
		return false
	}
	return !slices.ContainsFunc(t.plan.extraKeyColumns, func(name string) bool {
		return memberFold(before, name).Kind() == jsonscan.Null
	})
}

// sourceKeySlots returns the columns of the source's key, by which a row can be found.
func (t *tableBuffer) sourceKeySlots() ([]*slot, error) {
	var slots []*slot
	for _, name := range t.plan.sourceKey {
		s := t.root.slotNamed(name)
		if s == nil || s.field.Type.Nested() {
			return nil, fmt.Errorf("the event gives only the source's key %s, "+
				"and the table has no column %s by which to find the row; "+
				"leave key out of the configuration, and remove the table to build it again",
				formatList(t.plan.sourceKey), name)
		}
		slots = append(slots, s)
	}
	return slots, nil
}

// setSourceKey fills Changes.SourceKey, if the table's key has more columns than the source's.
func (t *tableBuffer) setSourceKey() {
	if len(t.plan.extraKeyColumns) == 0 || t.pending.SourceKey != nil {
		return
	}
	slots, _ := t.sourceKeySlots() // if this fails, so does any delete that would need them
	for _, s := range slots {
		t.pending.SourceKey = append(t.pending.SourceKey, s.field.ID)
	}
}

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
