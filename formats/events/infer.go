package events

import (
	"fmt"
	"time"

	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

// surveyRecords is how far ahead a new column's type is looked for.
const surveyRecords = 1000

// survey is a look at the records ahead, so that 10 followed by 10.5 makes a
// double, and an empty list takes the type of a later one.
type survey struct {
	reader envelopes.Reader
	// rows has a guess for each source, from the records before end.
	rows map[string]*guess
	end  int
	// texts has what is known of the text in columns that may hold encoded decimals. It outlasts the chunk.
	texts map[columnName]*textSample
}

func (s *survey) release() {
	s.rows, s.end = nil, 0
	s.reader.Release()
}

// ahead returns the guess for the values that come for a slot, or for whole rows if that is nil. It may be nil.
func (d *Decoder) ahead(of *slot) *guess {
	s := &d.survey
	if d.index >= s.end {
		s.rows, s.end = map[string]*guess{}, min(d.index+surveyRecords, len(d.chunk.Records))
		var e envelopes.Event
		for i := d.index; i < s.end; i++ {
			if d.read(s.reader, &d.chunk.Records[i], &e) != nil {
				continue
			}
			source := string(appendSource(nil, &e))
			if s.rows[source] == nil {
				s.rows[source] = &guess{}
			}
			for _, row := range e.Rows {
				s.rows[source].see(row.After)
				s.rows[source].seeTimes(row.After, e.Shape)
				s.rows[source].seeTimes(row.Before, e.Shape)
			}
		}
	}
	return guessAt(s.rows[string(d.source)], of)
}

func guessAt(row *guess, s *slot) *guess {
	if s == nil {
		return row
	}
	return guessAt(row, s.parent).at(s.field.Name)
}

// proposeColumn asks for a column for a member that has none, if its type can be told.
func (d *Decoder) proposeColumn(b *binding, member jsonscan.Value) (err error) {
	change := growth{add: &rows.Field{Name: member.Name()}}
	var declared Declared
	if b.owner != nil {
		change.id = b.owner.field.ID
	} else {
		declared, _ = b.options.declared(member.Name())
	}
	switch {
	case declared.Type.Kind != 0:
		change.add.Type = declared.Type
	case b.owner == nil && containsFold(b.options.Times, member.Name()):
		change.add.Type, err = timeType(member)
	default:
		var g guess
		g.see(member)
		if !member.Blank() || d.event.Shape == nil {
			g.refine(d.ahead(b.owner).at(member.Name()))
		}
		change.add.Type = g.rowType(typeRules{
			isKey:       b.owner == nil && containsFold(d.last.target.plan.key, member.Name()),
			mixedIsText: d.config.Format == "maxwell",
			keepEmpty:   d.traits.Changes && d.event.Shape == nil,
			debezium:    d.isSchemaless(),
		})
	}
	if change.add.Type.Kind != 0 {
		d.growth = append(d.growth, change)
	}
	if len(d.growth) > 10*maxFields {
		return errTooManyFields
	}
	return err
}

// timeType finds the type of a column that a time partition reads.
func timeType(member jsonscan.Value) (rows.Type, error) {
	text := member.Bytes()
	m, ok := scalars.ParseTimestamp(text)
	switch edge := edgeOfText(text); {
	case edge == zeroDate:
		m.HasClock, ok = len(text) > len(time.DateOnly), true
	case edge != finite:
		m.HasZone, ok = true, true // without a schema, only PostgreSQL's timestamptz comes as text
	}
	switch {
	case member.Kind().Numeric():
		return rows.Type{}, incompatible("partitionBy needs %[1]s to be a time, and it is a number of unknown unit; declare it in columns.types, as in %[1]s: timestamptz(ms)", member.Name())
	case !ok:
		return rows.Type{}, fmt.Errorf("column %s: partitionBy needs a time such as 2026-01-31T08:00:00Z, not %.60q", member.Name(), member.Bytes())
	case m.HasZone:
		return rows.Type{Kind: rows.TimestampTZ}, nil
	case m.HasClock:
		return rows.Type{Kind: rows.Timestamp}, nil
	}
	return rows.Type{Kind: rows.Date}, nil
}
