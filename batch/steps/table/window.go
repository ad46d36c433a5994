package table

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/zeebo/xxh3"

	"lakefeed/batch/flow"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// windowRows keeps a repeated flow.Window from doubling the rows of a table without a key. It counts the stored rows by
// hash, so that the job can leave out as many equal rows. It deletes none, since other jobs may have added them.
//
// At first only the rows within the window's bounds are counted. That just saves memory: a row that equals one of the
// job's has the same value in the window's column.
type windowRows struct {
	table lake.Table
	// compared has the columns that both the table and the job have, and columnID is the window's.
	compared *rows.Schema
	columnID int
	bounds   bounds
	// counts holds the number of rows with each hash.
	counts map[xxh3.Uint128]int64
	// countedAll is set once the rows outside the bounds are counted too.
	countedAll bool
	// leftOut counts the job's rows that were not written.
	leftOut int64
	buffer  []byte
}

// rerunDoublesRows reports whether committing the same rows twice would double them.
func (s *sink) rerunDoublesRows() bool { return s.mode != overwrite && len(s.mapping.To.Key) == 0 }

// findWindowRows counts the table's rows within the run's window. It returns nil if the run reads no window, or cannot
// double any row.
func (s *sink) findWindowRows() (*windowRows, error) {
	window := s.run.Window()
	if window == nil || !s.rerunDoublesRows() {
		return nil, nil
	}
	at := slices.IndexFunc(s.mapping.Sources, func(c flow.ColumnSource) bool { return c.Index == window.Position })
	if window.Position < 0 || at < 0 {
		return nil, fmt.Errorf("table %s has no key, so only the column %q can tell a repeated window from a new one: "+
			"add it to the reader's column list", s.name, window.Column)
	}
	field := s.mapping.To.Fields[at]

	// This needs a handle of its own, because s.table is in use while a group is written.
	table := s.openTable(s.run, s.store)
	state, err := table.Load(s.ctx)
	if err != nil || state.Schema == nil || state.Schema.Index(field.ID) < 0 {
		return nil, err
	}
	var shared []int
	for i, source := range s.mapping.Sources {
		id := s.mapping.To.Fields[i].ID
		jobFills := source.Index >= 0 || source.Constant != nil
		if jobFills && state.Schema.Index(id) >= 0 {
			shared = append(shared, id)
		}
	}
	stored := &windowRows{
		table:    table,
		compared: state.Schema.Project(shared),
		columnID: field.ID,
		bounds:   newBounds(window, field.Type),
		counts:   map[xxh3.Uint128]int64{},
	}
	if repeated, err := stored.anyWithinBounds(s.ctx); err != nil || !repeated {
		return stored, err
	}
	return stored, stored.count(s.ctx, true)
}

// anyWithinBounds reports whether the table has a row in the window. It reads only the window's column, so a window
// that was not loaded before costs little.
func (s *windowRows) anyWithinBounds(ctx context.Context) (bool, error) {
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

// count adds to s.counts the table's rows inside the bounds if within is set, and otherwise those outside.
func (s *windowRows) count(ctx context.Context, within bool) error {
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

func (s *windowRows) hash(batch *rows.Batch, row int) xxh3.Uint128 {
	s.buffer = rows.AppendJSON(s.buffer[:0], batch, row)
	return xxh3.Hash128(s.buffer)
}

// leaveOut returns the batch less the rows that the table has. Each stored row cancels one of the job's.
func (s *windowRows) leaveOut(ctx context.Context, batch rows.Batch) (rows.Batch, error) {
	compared := rows.Conform(batch, s.compared)
	column := compared.Column(s.columnID)
	kept := make([]rows.Ref, 0, batch.Len)
	for row := range batch.Len {
		// The database may collate text differently, and so give a row that looks outside the bounds.
		if !s.countedAll && !s.bounds.contain(column, row) {
			s.countedAll = true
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

// take reports whether the table has a row equal to this one that is not yet matched, and marks it as matched.
func (s *windowRows) take(batch *rows.Batch, row int) bool {
	if len(s.counts) == 0 {
		return false
	}
	hash := s.hash(batch, row)
	if s.counts[hash] == 0 {
		return false
	}
	s.counts[hash]--
	s.leftOut++
	return true
}

// bounds are a window's limits, converted for a table's column. Both ends are included.
type bounds struct {
	fromText, toText string
	// from and to are for numbers, and for times in their column's unit.
	from, to float64
}

func newBounds(w *flow.Window, t rows.Type) bounds {
	return bounds{
		fromText: w.From,
		toText:   w.To,
		from:     boundNumber(w, w.From, t, math.Inf(-1)),
		to:       boundNumber(w, w.To, t, math.Inf(1)),
	}
}

// boundNumber converts a bound to the unit of a column. It returns open if the bound is empty, or not of type t.
func boundNumber(w *flow.Window, bound string, t rows.Type, open float64) float64 {
	at, clock, isTime := w.ParseTime(bound)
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
		value := column.Value(row)
		return b.fromText <= value && (b.toText == "" || value <= b.toText)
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
