package batch

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/zeebo/xxh3"

	"lakefeed/connectors/database"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// A scheduler repeats a run whenever it is in doubt, so appending an incremental window twice must not double its rows.
// A key sees to that by itself. Objects carry a tag of their window in their names, and replace those with the same
// tag. A table without a key gets only the rows that it lacks.

// windowed returns the input if all of it is an incremental window, and else nil.
func (r *run) windowed() *databaseSource {
	from, ok := untransformed(r.input).(*databaseSource)
	isWhole := func(result databaseResult) bool { return result.wanted.Window.Column == "" }
	if !ok || slices.ContainsFunc(from.results, isWhole) {
		return nil
	}
	return from
}

// windowTag is the same for two runs that ask the same source for the same rows. It is stored, so it must never change.
func (s *databaseSource) windowTag() (tag [8]byte) {
	hash := sha256.New()
	for _, result := range s.results {
		wanted := result.wanted
		fmt.Fprintf(hash, "%q %q %q %q %q %q\n",
			result.name, wanted.Columns, wanted.Where, wanted.Window.Column, wanted.Window.From, wanted.Window.To)
	}
	return [8]byte(hash.Sum(nil))
}

// storedRows counts the rows that a table without a key has of a window. They are never deleted, since other jobs may
// have added them. The bounds only save memory: equal rows have the same value in the window's column.
type storedRows struct {
	table lake.Table
	// compared has the columns that both the table and the job have, and columnID is the window's.
	compared *rows.Schema
	columnID int
	bounds   bounds
	counts   map[xxh3.Uint128]int64
	// whole is set once the rows outside the bounds are counted too.
	whole   bool
	dropped int64
	buffer  []byte
}

// lakeSink is a sink that is a tableSink, or wraps one.
type lakeSink interface{ lakeTable() *tableSink }

func (s *tableSink) lakeTable() *tableSink { return s }

// findStoredRows returns nil if the run cannot double any row.
func (r *run) findStoredRows(ctx context.Context, to sink) (*storedRows, error) {
	from := r.windowed()
	wrapper, isTable := to.(lakeSink)
	if from == nil || !isTable {
		return nil, nil
	}
	s := wrapper.lakeTable()
	if s.mode == overwrite || len(s.mapping.to.Key) > 0 {
		return nil, nil
	}
	wanted := from.results[0].wanted
	column, _ := wanted.Table.Column(wanted.Window.Column)
	read := findField(from.fields.Fields, column.Name)
	written := slices.IndexFunc(s.mapping.sources, func(source columnSource) bool { return source.index == read })
	if read < 0 || written < 0 {
		return nil, fmt.Errorf("table %s has no key, so only the column %q can tell a repeated window from a new one: "+
			"add it to the reader's column list", s.name, column.Name)
	}

	// The sink's handle belongs to its writer.
	table := r.options.OpenWarehouse[s.format](s.store, s.lake()).Table(s.name)
	state, err := table.Load(ctx)
	field := s.mapping.to.Fields[written]
	if err != nil || state.Schema == nil || state.Schema.Index(field.ID) < 0 {
		return nil, err
	}
	var shared []int
	for i, source := range s.mapping.sources {
		filled := source.index >= 0 || source.constant != nil
		if id := s.mapping.to.Fields[i].ID; filled && state.Schema.Index(id) >= 0 {
			shared = append(shared, id)
		}
	}
	stored := &storedRows{
		table: table, compared: state.Schema.Project(shared), columnID: field.ID,
		bounds: newBounds(wanted.Window, field.Type), counts: map[xxh3.Uint128]int64{},
	}
	if repeated, err := stored.anyWithinBounds(ctx); err != nil || !repeated {
		return stored, err
	}
	return stored, stored.count(ctx, true)
}

// anyWithinBounds reads only one column, which is all that a new window costs.
func (s *storedRows) anyWithinBounds(ctx context.Context) (bool, error) {
	for batch, err := range s.table.Scan(ctx, s.compared.Project([]int{s.columnID})) {
		if err != nil {
			return false, err
		}
		for row := range batch.Len {
			if s.bounds.contain(batch.Columns[0], row) {
				return true, nil
			}
		}
	}
	return false, nil
}

// count adds the table's rows within the bounds, or else those outside.
func (s *storedRows) count(ctx context.Context, within bool) error {
	for batch, err := range s.table.Scan(ctx, s.compared) {
		if err != nil {
			return err
		}
		column := batch.Column(s.columnID)
		for row := range batch.Len {
			if s.bounds.contain(column, row) == within {
				s.counts[s.hash(&batch, row)]++
			}
		}
	}
	return nil
}

func (s *storedRows) hash(batch *rows.Batch, row int) xxh3.Uint128 {
	s.buffer = rows.AppendJSON(s.buffer[:0], batch, row)
	return xxh3.Hash128(s.buffer)
}

// without returns the batch less the rows that the table has. Each stored row stands for one.
func (s *storedRows) without(ctx context.Context, batch rows.Batch) (rows.Batch, error) {
	compared := rows.Conform(batch, s.compared)
	column := compared.Column(s.columnID)
	kept := make([]rows.Ref, 0, batch.Len)
	for row := range batch.Len {
		// The database may order text in another way than we do.
		if !s.whole && !s.bounds.contain(column, row) {
			s.whole = true
			if err := s.count(ctx, false); err != nil {
				return batch, err
			}
		}
		if !s.take(&compared, row) {
			kept = append(kept, rows.Ref{Row: int32(row)})
		}
	}
	if len(kept) == batch.Len {
		return batch, nil
	}
	return rows.Gather([]rows.Batch{batch}, kept), nil
}

// take reports whether the table has this row, and counts that one off.
func (s *storedRows) take(batch *rows.Batch, row int) bool {
	if len(s.counts) == 0 {
		return false
	}
	hash := s.hash(batch, row)
	if s.counts[hash] == 0 {
		return false
	}
	s.counts[hash]--
	s.dropped++
	return true
}

// bounds are a window's in the terms of a table's column, with both ends included.
type bounds struct {
	fromText, toText string
	// from and to are for numbers, and for times in their column's unit.
	from, to float64
}

func newBounds(w database.Window, t rows.Type) bounds {
	return bounds{w.From, w.To, boundNumber(w, w.From, t, math.Inf(-1)), boundNumber(w, w.To, t, math.Inf(1))}
}

// boundNumber gives open for a bound that is absent, or not of the column's type.
func boundNumber(w database.Window, bound string, t rows.Type, open float64) float64 {
	at, clock, isTime := w.Time(bound)
	number, err := strconv.ParseFloat(bound, 64)
	switch {
	case t.Kind == rows.TimestampTZ && isTime:
		return float64(at.UnixMicro())
	case t.Kind == rows.Timestamp && isTime:
		return float64(clock.UnixMicro())
	case t.Kind == rows.Date && isTime:
		return float64(clock.Unix()) / (24 * time.Hour).Seconds()
	case t.Kind == rows.TimestampTZ || t.Kind == rows.Timestamp || t.Kind == rows.Date || err != nil:
		return open
	}
	return number
}

func (b bounds) contain(column arrow.Array, row int) bool {
	if column.IsNull(row) {
		return b.fromText == ""
	}
	var number float64
	switch column := column.(type) {
	case *array.String:
		text := column.Value(row)
		return b.fromText <= text && (b.toText == "" || text <= b.toText)
	case *array.Timestamp:
		number = float64(column.Value(row))
	case *array.Date32:
		number = float64(column.Value(row))
	case *array.Int32:
		number = float64(column.Value(row))
	case *array.Int64:
		number = float64(column.Value(row))
	case *array.Float32:
		number = float64(column.Value(row))
	case *array.Float64:
		number = column.Value(row)
	case *array.Decimal128:
		number = column.Value(row).ToFloat64(column.DataType().(*arrow.Decimal128Type).Scale)
	default:
		return true
	}
	return b.from <= number && number <= b.to
}
