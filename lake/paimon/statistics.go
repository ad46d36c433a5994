package paimon

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakefeed/formats/parquet"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
	"lakefeed/lake"
)

// maxBoundBytes limits the length of a string's or a binary value's bounds in a manifest.
const maxBoundBytes = 64

// statistics holds the bounds of some columns as two BinaryRows, and their null counts. A null means unknown.
type statistics struct {
	Min   []byte    `avro:"_MIN_VALUES"`
	Max   []byte    `avro:"_MAX_VALUES"`
	Nulls *[]*int64 `avro:"_NULL_COUNTS"`
}

// newStatistics takes the lower bounds from row 0 of the encoder's columns, and the upper from row 1.
func newStatistics(bounds *rowEncoder, nulls []*int64) statistics {
	return statistics{Min: bytes.Clone(bounds.encode(0)), Max: bounds.encode(1), Nulls: &nulls}
}

// fileStatistics returns a file's statistics of these top-level columns.
func (s *schema) fileStatistics(fields []rows.Field, summaries map[int]parquet.ColumnSummary) statistics {
	var bounds rowEncoder
	nulls := make([]*int64, len(fields))
	for i, f := range fields {
		summary, isPrimitive := summaries[f.ID]
		least, greatest := summary.Min, summary.Max
		switch {
		case !isPrimitive:
			f.Type = rows.Type{Kind: rows.Long} // any type will do for a null
		case summary.NaNs > 0:
			// Java sorts NaN above all numbers and Python gives it no order, so no bounds suit both.
			least, greatest = nil, nil
		case least != nil && (f.Type.Kind == rows.String || f.Type.Kind == rows.Binary):
			least, greatest = shortBounds(f.Type.Kind, least.([]byte), greatest.([]byte))
		}
		if isPrimitive {
			nulls[i] = new(summary.Nulls)
		}
		bounds.add(arrayOf(f.Type, least, greatest), f.Type, s.forms[f.ID])
	}
	return newStatistics(&bounds, nulls)
}

// shortBounds returns bounds of at most about maxBoundBytes that enclose the given ones, or two nils if it finds none.
func shortBounds(kind rows.Kind, least, greatest []byte) (lower, upper any) {
	if kind == rows.Binary {
		if len(least) > maxBoundBytes || len(greatest) > maxBoundBytes {
			return nil, nil
		}
		return least, greatest
	}
	if !utf8.Valid(least) || !utf8.Valid(greatest) {
		return nil, nil
	}
	if len(greatest) > maxBoundBytes {
		greatest = lake.TextAbove(boundPrefix(greatest))
		if greatest == nil {
			return nil, nil
		}
	}
	return boundPrefix(least), greatest
}

// boundPrefix returns the whole characters in the first maxBoundBytes of a valid text.
func boundPrefix(text []byte) []byte {
	return bytes.ToValidUTF8(text[:min(len(text), maxBoundBytes)], nil)
}

// arrayOf builds a column from values of the types that parquet.ColumnSummary has.
func arrayOf(t rows.Type, values ...any) arrow.Array {
	column := &columns.New([]rows.Field{{Type: t}})[0]
	for _, value := range values {
		switch v := value.(type) {
		case bool:
			if v {
				column.AppendInt(1)
			} else {
				column.AppendInt(0)
			}
		case int32:
			column.AppendInt(int64(v))
		case int64:
			column.AppendInt(v)
		case float32:
			column.AppendFloat(float64(v))
		case float64:
			column.AppendFloat(v)
		case decimal128.Num:
			column.AppendDecimal(v)
		case []byte:
			column.AppendBytes(v)
		default:
			column.AppendNull()
		}
	}
	return column.Array(t)
}

// partitionStatistics returns the bounds of a manifest's partitions. They must cover the entries that delete
// files too: readers skip manifests by these bounds, and would otherwise see the deleted files again.
func (s *schema) partitionStatistics(entries []*entry) (statistics, error) {
	encoded := make([][]byte, len(entries))
	for i, e := range entries {
		encoded[i] = e.Partition
	}
	partitions, err := s.decodeRows(s.partition, encoded...)
	if err != nil {
		return statistics{}, err
	}
	var bounds rowEncoder
	nulls := []*int64{}
	for i, f := range partitions.Schema.Fields {
		column := partitions.Columns[i]
		bounds.add(minAndMax(f.Type, column), f.Type, s.forms[f.ID])
		nulls = append(nulls, new(int64(column.NullN())))
	}
	return newStatistics(&bounds, nulls), nil
}

// minAndMax returns a column of two rows: the least and the greatest value of another, or nulls if it has none.
func minAndMax(t rows.Type, column arrow.Array) arrow.Array {
	var present []rows.Ref
	for row := range column.Len() {
		if column.IsValid(row) {
			present = append(present, rows.Ref{Row: int32(row)})
		}
	}
	if len(present) == 0 {
		return rows.Nulls(t, 2)
	}
	keys := lake.SortKeys(nil, []arrow.Array{column})
	compare := func(a, b rows.Ref) int { return keys[a.Row].Compare(&keys[b.Row]) }
	extremes := []rows.Ref{slices.MinFunc(present, compare), slices.MaxFunc(present, compare)}
	return rows.GatherColumn(t, []arrow.Array{column}, extremes)
}
