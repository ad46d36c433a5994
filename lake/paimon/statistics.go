package paimon

import (
	"bytes"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakefeed/formats/parquet"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
	"lakefeed/lake"
)

// maxBoundBytes is the longest bound of a string that a manifest gets.
const maxBoundBytes = 64

// statistics bound some columns. A null bound or count means unknown.
type statistics struct {
	Min   []byte    `avro:"_MIN_VALUES"`
	Max   []byte    `avro:"_MAX_VALUES"`
	Nulls *[]*int64 `avro:"_NULL_COUNTS"`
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
			// Java sorts NaN above all numbers, and Python nowhere.
			least, greatest = nil, nil
		case least != nil && (f.Type.Kind == rows.String || f.Type.Kind == rows.Binary):
			least, greatest = shortBounds(f.Type.Kind, least.([]byte), greatest.([]byte))
		}
		if isPrimitive {
			nulls[i] = new(summary.Nulls)
		}
		bounds.add(arrayOf(f.Type, least, greatest), f.Type, s.forms[f.ID])
	}
	return statistics{bytes.Clone(bounds.encode(0)), bounds.encode(1), &nulls}
}

// shortBounds cuts long bounds so that they still hold, or gives up on both.
func shortBounds(kind rows.Kind, least, greatest []byte) (_, _ any) {
	if len(least) <= maxBoundBytes && len(greatest) <= maxBoundBytes && (kind == rows.Binary || utf8.Valid(least) && utf8.Valid(greatest)) {
		return least, greatest
	}
	if kind == rows.Binary || !utf8.Valid(least) || !utf8.Valid(greatest) {
		return nil, nil
	}
	cut := func(text []byte) []byte { return bytes.ToValidUTF8(text[:min(len(text), maxBoundBytes)], nil) }
	if len(greatest) <= maxBoundBytes {
		return cut(least), greatest
	}
	for above := cut(greatest); len(above) > 0; {
		last, size := utf8.DecodeLastRune(above)
		if above = above[:len(above)-size]; last < utf8.MaxRune && !utf16.IsSurrogate(last+1) {
			return cut(least), utf8.AppendRune(above, last+1)
		}
	}
	return nil, nil
}

// arrayOf builds a column from values of the types that parquet.ColumnSummary has.
func arrayOf(t rows.Type, values ...any) arrow.Array {
	column := &columns.New([]rows.Field{{Type: t}})[0]
	for _, value := range values {
		switch v := value.(type) {
		case bool:
			column.AppendInt(map[bool]int64{true: 1}[v])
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

// partitionStatistics covers every entry of a manifest. A reader that skipped
// one for its deletes would bring the deleted files back.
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
		column := partitions.Columns[i : i+1]
		keys := lake.SortKeys(nil, column)
		var present []rows.Ref
		for row := range keys {
			if column[0].IsValid(row) {
				present = append(present, rows.Ref{Row: int32(row)})
			}
		}
		picks := []rows.Ref{{Batch: -1}, {Batch: -1}}
		if order := func(a, b rows.Ref) int { return keys[a.Row].Compare(&keys[b.Row]) }; len(present) > 0 {
			picks = []rows.Ref{slices.MinFunc(present, order), slices.MaxFunc(present, order)}
		}
		bounds.add(rows.GatherColumn(f.Type, column, picks), f.Type, s.forms[f.ID])
		nulls = append(nulls, new(int64(len(keys)-len(present))))
	}
	return statistics{bytes.Clone(bounds.encode(0)), bounds.encode(1), &nulls}, nil
}
