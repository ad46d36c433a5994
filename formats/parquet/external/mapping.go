package external

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"lakefeed/formats/convert/legacytime"
	"lakefeed/formats/convert/nanos"
	"lakefeed/formats/parquet/internal/decode"
	"lakefeed/formats/rows"
)

// settings and a file's schema together decide the types and values that Read returns.
type settings struct {
	dialect
	policies nanos.Policies
	// assumedZone stands in for the writer's, where the footer does not name it. Nil is UTC.
	assumedZone *time.Location
}

func (s settings) writerZone() (*time.Location, error) {
	if s.zone == "" {
		return cmp.Or(s.assumedZone, time.UTC), nil
	}
	return legacytime.LoadZone(s.zone)
}

// mapping says how a file's fields become those of the rows.
type mapping struct {
	schema *rows.Schema
	// leaves are in the order of decode.File.Leaves.
	leaves []leafMapping
}

type leafMapping struct {
	conversion
	// id is that of the leaf's field in the rows.
	id int
}

// conversion gives the type in which one leaf is read, and how its stored values become that type.
type conversion struct {
	to rows.Type
	// newConverter is nil where the values are stored as their array holds them.
	// Converters keep buffers, so each Read makes its own.
	newConverter func() decode.Converter
}

func (m mapping) converter(leaf *decode.Field) decode.Converter {
	if newConverter := m.leaves[leaf.FirstLeaf].newConverter; newConverter != nil {
		return newConverter()
	}
	return nil
}

// mapFields maps a file's top-level columns. Siblings get their IDs before their members do.
func mapFields(columns []*decode.Field, s settings) (mapping, error) {
	m := mapping{schema: &rows.Schema{}}
	m.schema.Fields = m.number(columns)
	times := timeSettings{dialect: s.dialect, loadZone: sync.OnceValues(s.writerZone)}
	for position, column := range columns {
		times.policy = s.policies.Of(position)
		if err := m.setType(&m.schema.Fields[position], column, times); err != nil {
			return mapping{}, err
		}
	}
	return m, nil
}

// number returns the fields of siblings, with the next IDs and without types.
func (m *mapping) number(siblings []*decode.Field) (fields []rows.Field) {
	for _, f := range siblings {
		m.schema.LastID++
		fields = append(fields, rows.Field{ID: m.schema.LastID, Name: f.Name, Required: f.Required})
	}
	return fields
}

// setType completes a field, and adds the leaves under it.
func (m *mapping) setType(field *rows.Field, stored *decode.Field, times timeSettings) error {
	if stored.Primitive != nil {
		if times.arrowTypes != nil {
			times.arrowType = times.arrowTypes[stored.FirstLeaf]
		}
		c, err := conversionOf(stored.Primitive, times)
		if err != nil {
			return fmt.Errorf("%s: %w", stored.Name, err)
		}
		field.Type = c.to
		m.leaves = append(m.leaves, leafMapping{conversion: c, id: field.ID})
		return nil
	}
	field.Type = rows.Type{Kind: stored.Kind, Fields: m.number(stored.Members)}
	for i, member := range stored.Members {
		if err := m.setType(&field.Type.Fields[i], member, times); err != nil {
			return fmt.Errorf("%s: %w", stored.Name, err)
		}
	}
	return nil
}
