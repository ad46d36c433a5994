package backfill

import (
	"context"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lakefeed/connectors/store"
	"lakefeed/formats/parquet"
	"lakefeed/formats/rows"
)

// deletedField marks deletes. It follows the table's columns in a journal's files, with an ID that no table reaches.
var deletedField = rows.Field{ID: math.MaxInt32, Name: "_lakefeed_deleted", Type: rows.Type{Kind: rows.Boolean}}

// rowsFile is a Parquet file with the changes of one Write.
type rowsFile struct {
	Key  string `json:"key"`
	Size int64  `json:"size"`
}

// fileSchema makes every column optional, since a delete carries only its key.
func fileSchema(table *rows.Schema) *rows.Schema {
	fields := slices.Concat(table.Fields, []rows.Field{deletedField})
	for i := range fields {
		fields[i].Required = false
	}
	return &rows.Schema{Fields: fields}
}

func writeRows(ctx context.Context, to store.Store, key string, batches []rows.Batch) (rowsFile, error) {
	schema := fileSchema(batches[0].Schema)
	stored := make([]rows.Batch, len(batches))
	for i, batch := range batches {
		deleted := array.NewBooleanBuilder(memory.DefaultAllocator)
		for row := range batch.Len {
			deleted.Append(batch.Op(row) == rows.Delete)
		}
		columns := append(slices.Clone(batch.Columns), deleted.NewArray())
		stored[i] = rows.Batch{Schema: schema, Columns: columns, Len: batch.Len}
	}

	upload, err := to.Create(ctx, key)
	if err != nil {
		return rowsFile{}, err
	}
	defer upload.Abort()
	// The file is read once, so speed counts for more than size.
	file := parquet.Options{Codec: parquet.Snappy}.NewWriter(upload, schema)
	if err := file.WriteRowGroup(stored); err != nil {
		return rowsFile{}, err
	}
	summary, err := file.Close()
	if err != nil {
		return rowsFile{}, err
	}
	return rowsFile{Key: key, Size: summary.Size}, upload.Commit()
}

// read yields the changes under a schema, which is the one they were written in or a later one. Each batch has Ops.
func (f rowsFile) read(ctx context.Context, from store.Store, schema *rows.Schema) iter.Seq2[rows.Batch, error] {
	return func(yield func(rows.Batch, error) bool) {
		fail := func(err error) {
			yield(rows.Batch{}, fmt.Errorf("read %s: %w", from.URL(f.Key), err))
		}
		file, err := parquet.Open(store.ReaderAt(ctx, from, f.Key), f.Size)
		if err != nil {
			fail(err)
			return
		}
		for stored, err := range file.Read(fileSchema(schema), nil) {
			if err != nil {
				fail(err)
				return
			}
			last := len(schema.Fields)
			batch := rows.Batch{Schema: schema, Columns: stored.Columns[:last], Len: stored.Len}
			batch.Ops = make([]rows.Op, stored.Len)
			deleted := stored.Columns[last].(*array.Boolean)
			for row := range batch.Ops {
				if deleted.Value(row) {
					batch.Ops[row] = rows.Delete
				}
			}
			if !yield(batch, nil) {
				return
			}
		}
	}
}
