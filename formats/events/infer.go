package events

import (
	"fmt"
	"time"

	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

// sampledRecords is how many upcoming records help to infer a new column's type.
const sampledRecords = 1000

// sampler reads the upcoming records when a column is new. That way 10 followed by 10.5 makes a double, and an empty
// list takes the type of a later one.
type sampler struct {
	// reader is not the Decoder's, because a read would invalidate the Decoder's current event.
	reader envelopes.Reader
	// bySource has the statistics of each source's rows, by source ID. end is the index after the last sampled record.
	bySource map[string]*valueStats
	end      int
	// texts has what is known of the text in columns that may hold encoded decimals. It outlasts the chunk.
	texts map[columnName]*textSample
}

func (s *sampler) release() {
	s.bySource = nil
	s.end = 0
	s.reader.Release()
}

// sample replaces the statistics by those of the records from an index on.
func (s *sampler) sample(records []Record, from int) {
	s.bySource = map[string]*valueStats{}
	s.end = min(from+sampledRecords, len(records))
	var e envelopes.Event
	for i := from; i < s.end; i++ {
		if err := readEvent(s.reader, &records[i], &e); err != nil {
			continue // the decoder reports it when it gets there
		}
		source := string(appendSourceID(nil, &e))
		stats := s.bySource[source]
		if stats == nil {
			stats = &valueStats{}
			s.bySource[source] = stats
		}
		for _, row := range e.Rows {
			stats.observe(row.After)
			stats.observeTimes(row.After, e.Shape)
			stats.observeTimes(row.Before, e.Shape)
		}
	}
}

// upcomingStats describes a slot's upcoming values, or whole rows if the slot is nil. It returns nil if there are none.
// It takes a new sample once the decoder has passed the last one.
func (d *Decoder) upcomingStats(of *slot) *valueStats {
	if d.index >= d.sampler.end {
		d.sampler.sample(d.chunk.Records, d.index)
	}
	return statsFor(d.sampler.bySource[string(d.sourceID)], of)
}

func statsFor(row *valueStats, s *slot) *valueStats {
	if s == nil {
		return row
	}
	return statsFor(row, s.parent).lookup(s.field.Name)
}

// proposeColumn adds a schema change for a member that has no column, if its type can be told yet.
func (d *Decoder) proposeColumn(b *binding, member jsonscan.Value) (err error) {
	change := schemaChange{add: &rows.Field{Name: member.Name()}}
	var declared Declared
	if b.owner != nil {
		change.fieldID = b.owner.field.ID
	} else {
		declared, _ = b.options.declared(member.Name())
	}
	switch {
	case declared.Type.Kind != 0:
		change.add.Type = declared.Type
	case b.owner == nil && containsFold(b.options.Times, member.Name()):
		change.add.Type, err = timeType(member)
	default:
		change.add.Type = d.inferType(b, member)
	}
	if t := d.lastRoute.buffer; t.hasPaths && change.add.Type.Kind != 0 {
		// The upcoming records are not pruned, so the inferred type may have members that are dropped.
		change.add.Type = t.options.typeAt(b.configPathOf(member.Name()), change.add.Type)
	}
	if change.add.Type.Kind != 0 {
		d.schemaChanges = append(d.schemaChanges, change)
	}
	if len(d.schemaChanges) > 10*maxFields {
		return errTooManyFields
	}
	return err
}

// inferType returns the type that a member's value and its upcoming values need. It has no kind if they tell none.
func (d *Decoder) inferType(b *binding, member jsonscan.Value) rows.Type {
	var stats valueStats
	stats.observe(member)
	if !member.HasOnlyNulls() || d.event.Shape == nil {
		stats.mergeUpcoming(d.upcomingStats(b.owner).lookup(member.Name()))
	}
	return stats.columnType(typeRules{
		isKey:       b.owner == nil && containsFold(d.lastRoute.buffer.plan.key, member.Name()),
		mixedIsText: d.config.Format == "maxwell",
		keepEmpty:   d.traits.Changes && d.event.Shape == nil,
		debezium:    d.isSchemaless(),
	})
}

// timeType finds the type of a column that a time partition reads.
func timeType(member jsonscan.Value) (rows.Type, error) {
	text := member.Bytes()
	m, ok := scalars.ParseTimestamp(text)
	switch special := classifyText(text); {
	case special == zeroDate:
		m.HasClock = len(text) > len(time.DateOnly)
		ok = true
	case special != ordinaryTime:
		m.HasZone = true // without a schema, only PostgreSQL's timestamptz comes as text
		ok = true
	}
	switch {
	case member.Kind().Numeric():
		return rows.Type{}, incompatible("partitionBy needs %[1]s to be a time, and it is a number of unknown unit; "+
			"declare it in columns.types, as in %[1]s: timestamptz(ms)", member.Name())
	case !ok:
		return rows.Type{}, fmt.Errorf("column %s: partitionBy needs a time such as 2026-01-31T08:00:00Z, not %.60q",
			member.Name(), member.Bytes())
	case m.HasZone:
		return rows.Type{Kind: rows.TimestampTZ}, nil
	case m.HasClock:
		return rows.Type{Kind: rows.Timestamp}, nil
	}
	return rows.Type{Kind: rows.Date}, nil
}
