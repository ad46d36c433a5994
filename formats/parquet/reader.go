package parquet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"lakefeed/formats/rows"
)

const (
	// A file of up to smallFileBytes is fetched in one request.
	smallFileBytes = 1 << 20
	// Row groups above streamedBytes are read through a buffer for each column, not whole.
	streamedBytes = 32 << 20
	batchBytes    = 4 << 20
	maxBatchRows  = 8192
)

// Reader reads a file whose columns have field IDs, whoever wrote it.
type Reader struct {
	footer *footer
	source *watchedSource
	size   int64
	byName bool
}

// watchedSource keeps the source's error, which Arrow reports only as text.
type watchedSource struct {
	io.ReaderAt
	err error
}

func (s *watchedSource) ReadAt(p []byte, offset int64) (int, error) {
	n, err := s.ReaderAt.ReadAt(p, offset)
	if err != nil && n < len(p) {
		s.err = err
	}
	return n, err
}

func (s *watchedSource) explain(err error) error {
	if err != nil && s.err != nil && !errors.Is(s.err, io.EOF) {
		return s.err
	}
	return err
}

// Open reads the footer.
func Open(source io.ReaderAt, size int64) (*Reader, error) {
	if size <= smallFileBytes {
		whole := make([]byte, size)
		if n, err := source.ReadAt(whole, 0); n < len(whole) {
			return nil, fmt.Errorf("got %d of its %d bytes: %w", n, size, err)
		}
		source = bytes.NewReader(whole)
	}
	watched := &watchedSource{ReaderAt: source}
	footer, err := readFooter(watched, size)
	if err != nil {
		return nil, watched.explain(err)
	}
	return &Reader{footer: footer, source: watched, size: size}, nil
}

// RowGroups returns the number of rows in each.
func (r *Reader) RowGroups() []int64 { return r.footer.counts }

// openGroup returns Arrow's reader for a row group, and the group's index in it.
func (r *Reader) openGroup(group int) (*file.Reader, int, error) {
	metadata, index, err := r.footer.metadataOf(group)
	if err != nil {
		return nil, 0, err
	}
	metadata.SetSourceFileSize(r.size)
	properties := parquet.NewReaderProperties(memory.DefaultAllocator)
	if r.size/int64(len(r.footer.counts)) > streamedBytes {
		properties.BufferedStreamEnabled, properties.BufferSize = true, 512<<10
	}
	opened, err := file.NewParquetReader(io.NewSectionReader(r.source, 0, r.size), file.WithReadProps(properties), file.WithMetadata(metadata))
	return opened, index, err
}

// Read yields the given row groups, or all for nil, as columns of the schema.
// What the file lacks is null. No batch spans two row groups.
func (r *Reader) Read(schema *rows.Schema, rowGroups []int) iter.Seq2[rows.Batch, error] {
	return func(yield func(rows.Batch, error) bool) {
		for group := range r.footer.counts {
			if rowGroups != nil && !slices.Contains(rowGroups, group) {
				continue
			}
			more, err := r.readGroup(schema, group, yield)
			if err != nil {
				yield(rows.Batch{}, r.source.explain(err))
			}
			if !more {
				return
			}
		}
	}
}

func (r *Reader) readGroup(schema *rows.Schema, group int, yield func(rows.Batch, error) bool) (more bool, err error) {
	opened, index, err := r.openGroup(group)
	if err != nil {
		return false, err
	}
	metadata := opened.MetaData().RowGroup(index)
	left := metadata.NumRows()
	// A null takes no room in the file, and as much as a number in a batch.
	rowBytes := max(metadata.TotalByteSize()/max(left, 1), 8*int64(rows.Width(schema.Fields)), 1)
	batchRows := min(max(batchBytes/rowBytes, 1), maxBatchRows)
	reader, err := pqarrow.NewFileReader(opened, pqarrow.ArrowReadProperties{BatchSize: batchRows}, memory.DefaultAllocator)
	if err != nil {
		return false, err
	}
	columns := reader.Manifest.Fields
	if r.byName {
		columns = numberedByName(columns, schema)
	}
	stored, columns, err := project(columns, schema)
	if err != nil {
		return false, err
	}
	flat, err := r.flatColumns(opened.MetaData().GetCreatedBy(), metadata, columns)
	if err != nil {
		return false, err
	}
	var leaves []int
	for i, column := range columns {
		if flat[i] == nil {
			leaves = appendLeaves(leaves, column)
		}
	}
	var records pqarrow.RecordReader
	if len(leaves) > 0 {
		if records, err = reader.GetRecordReader(context.Background(), leaves, []int{index}); err != nil {
			return false, err
		}
	}
	for left > 0 {
		batch := rows.Batch{Schema: stored, Len: int(min(left, batchRows))}
		var general []arrow.Array
		if records != nil {
			if !records.Next() {
				return false, errors.Join(records.Err(), fmt.Errorf("row group %d ends %d rows early", group, left))
			}
			record := records.RecordBatch()
			record.Retain() // or the next read would empty it
			batch.Len, general = int(record.NumRows()), record.Columns()
		}
		for i, f := range stored.Fields {
			var data arrow.ArrayData
			if flat[i] == nil {
				data, general = relabel(general[0].Data(), f.Type.Arrow()), general[1:]
			} else if data, err = flat[i].next(f.Type.Arrow(), batch.Len); err != nil {
				return false, fmt.Errorf("column %s: %w", f.Name, err)
			}
			batch.Columns = append(batch.Columns, array.MakeFromData(data))
		}
		if left -= int64(batch.Len); !yield(rows.Conform(batch, schema), nil) {
			return false, nil
		}
	}
	return true, nil
}
