package parquet

import (
	"io"
	"iter"
	"slices"

	"lakefeed/formats/parquet/internal/decode"
	"lakefeed/formats/rows"
)

// tableFileOptions limit only what the decoder could not represent, because whatever a table holds must be readable.
var tableFileOptions = decode.Options{
	MaxFooterBytes:  1 << 32,
	MaxFields:       1 << 30,
	MaxDepth:        254,
	MaxRowBytes:     3 << 29,
	BaseMemoryBytes: 1 << 60,

	WholeFileBytes:  1 << 20,
	WholeGroupBytes: 32 << 20,
	WindowBytes:     512 << 10,
}

// Reader reads a table's file, whichever engine wrote it. It finds columns by their field IDs.
type Reader struct {
	file      *decode.File
	rowCounts []int64
	byName    bool
}

// Open reads the footer.
func Open(source io.ReaderAt, size int64) (*Reader, error) {
	file, err := decode.Open(source, size, tableFileOptions)
	if err != nil {
		return nil, err
	}
	r := &Reader{file: file}
	for _, group := range file.RowGroups {
		r.rowCounts = append(r.rowCounts, group.Rows)
	}
	return r, nil
}

// MatchByName makes Read find columns and struct members by their names, whatever IDs the file has.
func (r *Reader) MatchByName() { r.byName = true }

// RowGroups returns the number of rows in each row group.
func (r *Reader) RowGroups() []int64 { return r.rowCounts }

// Read yields the given row groups, or all for nil, as columns of the schema.
// What the file lacks is null. No batch spans two row groups. An error ends the sequence.
func (r *Reader) Read(schema *rows.Schema, rowGroups []int) iter.Seq2[rows.Batch, error] {
	return func(yield func(rows.Batch, error) bool) {
		if len(r.rowCounts) == 0 {
			return
		}
		selection, err := project(r.file, schema, r.byName)
		if err != nil {
			yield(rows.Batch{}, err)
			return
		}
		for group := range r.rowCounts {
			if rowGroups != nil && !slices.Contains(rowGroups, group) {
				continue
			}
			for batch, err := range r.file.Read(group, selection) {
				if err != nil {
					yield(rows.Batch{}, err)
					return
				}
				if !yield(rows.Conform(batch, schema), nil) {
					return
				}
			}
		}
	}
}
