// Package external reads Parquet files that other programs wrote, as batches
// of rows, and parses the text form of their schemas.
//
// Most types have a rows.Kind of their own. The others arrive as follows.
//
//	INT96                          timestamptz, or timestamp where the footer shows a clock time
//	the null type                  string
//	unsigned 8, 16, 32 and 64 bits int, int, long and decimal(20,0)
//	FLOAT16                        float
//	DECIMAL of over 38 digits      string
//	ENUM, JSON                     string
//	BINARY without UTF8            binary
//	a MAP without values           list
//	BSON, INTERVAL, VARIANT...     as the type that it annotates
//
// Dates and timestamps arrive as their writer meant them, by the calendar and
// the time zone that the footer names. See dialect.go.
package external

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"lakefeed/formats/convert/nanos"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

// A batch ends at whichever of its limits comes first. A single row may pass
// batchBytes, but not maxRowBytes.
const (
	batchRows   = 8192
	batchBytes  = 4 << 20
	maxRowBytes = 128 << 20
)

// Reader reads one file. It never changes, so goroutines may share it.
type Reader struct {
	file   io.ReaderAt
	size   int64
	meta   *metadata.FileMetaData
	how    reading
	shapes []*shape
	schema *rows.Schema
	// onlyArrow makes this the reference that direct is tested against.
	onlyArrow bool
}

// Open reads the footer of a file of the given size.
//
// A time or timestamp with digits below a microsecond fails the read with
// nanos.ErrTooFine, unless WithNanos says otherwise.
func Open(file io.ReaderAt, size int64) (_ *Reader, err error) {
	defer contain(&err)
	r := &Reader{file: file, size: size}
	if r.meta, err = readFooter(file, size); err != nil {
		return nil, err
	}
	if r.how.dialect, err = readDialect(r.meta); err != nil {
		return nil, err
	}
	if r.shapes, r.schema, err = shapes(r.meta.Schema.Root(), r.how); err != nil {
		return nil, fmt.Errorf("the Parquet schema: %w", err)
	}
	return r, nil
}

// contain turns a panic into an error. Arrow reports much bad input by panicking.
func contain(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%w: %v", errCorrupt, cause)
	}
}

var errCorrupt = errors.New("the Parquet file is corrupt")

// WithNanos returns a reader of the same file that treats times and timestamps as
// the policies say. Under nanos.AsText its schema has strings in their place.
func (r *Reader) WithNanos(policies nanos.Policies) *Reader {
	other := *r
	other.how.policies = policies
	return other.reshaped()
}

// WithZone returns a reader that takes this for the writer's time zone, if the footer
// does not name it. That matters only for instants of the hybrid calendar before 1900.
func (r *Reader) WithZone(zone *time.Location) *Reader {
	other := *r
	other.how.assumedZone = zone
	return other.reshaped()
}

func (r *Reader) reshaped() *Reader {
	r.shapes, r.schema, _ = shapes(r.meta.Schema.Root(), r.how) // Open has accepted the schema
	return r
}

// Schema describes all the columns. Its IDs count from 1, whatever IDs the file has.
func (r *Reader) Schema() *rows.Schema { return r.schema }

// RowGroups counts the parts that can be read independently.
func (r *Reader) RowGroups() int { return len(r.meta.RowGroups) }

// Rows counts the rows of all row groups.
func (r *Reader) Rows() int64 { return r.meta.NumRows }

// Read yields a row group's rows in batches of at most 8,192 rows and about 4 MiB.
// positions lists distinct top-level columns in the order wanted, or is nil for
// all; only their bytes are fetched. An error ends the sequence.
func (r *Reader) Read(rowGroup int, positions []int) iter.Seq2[rows.Batch, error] {
	return func(yield func(rows.Batch, error) bool) {
		s, err := r.scan(rowGroup, positions)
		for err == nil && s.done < s.meta.NumRows() {
			var batch rows.Batch
			if batch, err = s.next(); err == nil && !yield(batch, nil) {
				return
			}
		}
		if err != nil {
			yield(rows.Batch{}, fmt.Errorf("row group %d of the Parquet file: %w", rowGroup, err))
		}
	}
}

// scan is one pass over some columns of a row group.
type scan struct {
	*rowGroup
	schema   *rows.Schema
	shapes   []*shape
	builders []columns.Column
	flat     bool
	done     int64
}

func (r *Reader) scan(index int, positions []int) (_ *scan, err error) {
	defer contain(&err)
	if index < 0 || index >= r.RowGroups() {
		return nil, fmt.Errorf("there are %d row groups", r.RowGroups())
	}
	s := &scan{rowGroup: r.rowGroup(index), schema: r.schema, shapes: r.shapes}
	if positions != nil {
		s.schema, s.shapes = &rows.Schema{LastID: r.schema.LastID}, nil
	}
	for i, at := range positions {
		if at < 0 || at >= len(r.shapes) {
			return nil, fmt.Errorf("there is no column %d: the file has %d, counted from 0", at, len(r.shapes))
		}
		if slices.Contains(positions[:i], at) {
			return nil, fmt.Errorf("column %d is asked for twice", at)
		}
		s.schema.Fields, s.shapes = append(s.schema.Fields, r.schema.Fields[at]), append(s.shapes, r.shapes[at])
	}
	for _, column := range s.shapes {
		if err := s.open(column); err != nil {
			return nil, fmt.Errorf("column %q: %w", column.field.Name, err)
		}
	}
	s.builders, s.flat = columns.New(s.schema.Fields), isFlat(s.shapes)
	return s, nil
}

func (s *scan) next() (batch rows.Batch, err error) {
	defer contain(&err)
	batch = rows.Batch{Schema: s.schema, Columns: make([]arrow.Array, len(s.shapes))}
	total := s.meta.NumRows()
	for size := int64(0); s.done < total && batch.Len < batchRows && size < batchBytes; size += s.rowBytes {
		count := 0
		if s.flat {
			count, err = s.flatRun(int(min(total-s.done, int64(batchRows-batch.Len))), batchBytes-size)
		}
		if count == 0 && err == nil {
			count, err = 1, s.row()
		}
		if err != nil {
			return batch, err
		}
		batch.Len, s.done = batch.Len+count, s.done+int64(count)
	}
	for i, column := range s.shapes {
		batch.Columns[i] = s.builders[i].Array(column.field.Type)
		s.builders[i].Truncate(0)
	}
	if s.done == total {
		err = s.finish()
	}
	return batch, err
}

func (s *scan) row() (err error) {
	s.rowBytes = 0
	for i, column := range s.shapes {
		if s.rowBytes += column.weight; s.rowBytes > maxRowBytes {
			err = errHugeRow
		} else {
			err = s.value(column, &s.builders[i], 0, 0)
		}
		if err != nil {
			return fmt.Errorf("row %d, column %q: %w", s.done+1, column.field.Name, err)
		}
	}
	return nil
}
