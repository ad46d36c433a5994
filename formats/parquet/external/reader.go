// Package external reads the Parquet files that users bring, as batches of rows, and parses the text form of their
// schemas. Unlike a table's files they have no field IDs to go by, may use any type, and are not trusted.
// Start at Open and Reader.Read. The decoding itself is in ../internal/decode.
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
// Dates and timestamps arrive as their writer meant them. A file's dialect is what its footer says about that:
// the writer's calendar and time zone. See dialect.go.
package external

import (
	"fmt"
	"io"
	"iter"
	"slices"
	"time"

	"lakefeed/formats/convert/nanos"
	"lakefeed/formats/parquet/internal/decode"
	"lakefeed/formats/rows"
)

const (
	maxFields   = 100_000
	maxDepth    = 100
	maxRowBytes = 128 << 20
)

// untrustedFileOptions make a corrupt file or a decompression bomb fail before it exhausts the memory.
var untrustedFileOptions = decode.Options{
	MaxFooterBytes: 64 << 20,
	MaxFields:      maxFields,
	MaxDepth:       maxDepth,
	MaxRowBytes:    maxRowBytes,
	// Some writers make pages of 100 MB that compress to little.
	BaseMemoryBytes: 512 << 20,
	WindowBytes:     1 << 20,
}

// Reader reads one file. It never changes, so goroutines may share it.
type Reader struct {
	file     *decode.File
	settings settings
	mapping  mapping
}

// Open reads the footer of a file of the given size.
//
// A time or timestamp with digits below a microsecond fails the read with
// nanos.ErrTooFine, unless WithNanos says otherwise.
func Open(content io.ReaderAt, size int64) (*Reader, error) {
	file, err := decode.Open(content, size, untrustedFileOptions)
	if err != nil {
		return nil, err
	}
	r := &Reader{file: file}
	r.settings.dialect, err = readDialect(file)
	if err != nil {
		return nil, err
	}
	r.mapping, err = mapFields(file.Fields, r.settings)
	if err != nil {
		return nil, fmt.Errorf("the Parquet schema: %w", err)
	}
	return r, nil
}

// WithNanos returns a reader of the same file that treats times and timestamps as
// the policies say. Under nanos.AsText its schema has strings in their place.
func (r *Reader) WithNanos(policies nanos.Policies) *Reader {
	changed := r.settings
	changed.policies = policies
	return r.with(changed)
}

// WithZone returns a reader that assumes zone as the writer's time zone if the footer names none. The zone matters
// only for instants before 1900 in the hybrid calendar, which dialect.go explains.
func (r *Reader) WithZone(zone *time.Location) *Reader {
	changed := r.settings
	changed.assumedZone = zone
	return r.with(changed)
}

func (r *Reader) with(s settings) *Reader {
	m, _ := mapFields(r.file.Fields, s) // Open has accepted the schema, and no setting can make it fail
	return &Reader{file: r.file, settings: s, mapping: m}
}

// Schema describes all the columns. Its IDs count from 1, whatever IDs the file has.
func (r *Reader) Schema() *rows.Schema { return r.mapping.schema }

// RowGroups counts the parts that can be read independently.
func (r *Reader) RowGroups() int { return len(r.file.RowGroups) }

// Rows counts the rows of all row groups.
func (r *Reader) Rows() int64 { return r.file.Rows }

// RowGroupRows counts the rows of one row group.
func (r *Reader) RowGroupRows(rowGroup int) int64 { return r.file.RowGroups[rowGroup].Rows }

// Read yields a row group's rows in batches of at most 8,192 rows and about 4 MiB.
// positions lists distinct top-level columns in the order wanted, or is nil for
// all; only their bytes are fetched. An error ends the sequence.
func (r *Reader) Read(rowGroup int, positions []int) iter.Seq2[rows.Batch, error] {
	selection, err := r.selection(positions)
	if err != nil {
		return func(yield func(rows.Batch, error) bool) {
			yield(rows.Batch{}, fmt.Errorf("row group %d of the Parquet file: %w", rowGroup, err))
		}
	}
	return r.file.Read(rowGroup, selection)
}

func (r *Reader) selection(positions []int) (decode.Selection, error) {
	all := r.mapping.schema
	s := decode.Selection{
		Columns: r.file.Fields, Schema: all, Converter: r.mapping.converter, MaxRows: decode.BatchRows,
	}
	if positions == nil {
		return s, nil
	}
	s.Columns = nil
	s.Schema = &rows.Schema{LastID: all.LastID}
	for i, at := range positions {
		if at < 0 || at >= len(all.Fields) {
			return s, fmt.Errorf("there is no column %d: the file has %d, counted from 0", at, len(all.Fields))
		}
		if slices.Contains(positions[:i], at) {
			return s, fmt.Errorf("column %d is asked for twice", at)
		}
		s.Columns = append(s.Columns, r.file.Fields[at])
		s.Schema.Fields = append(s.Schema.Fields, all.Fields[at])
	}
	return s, nil
}
