package iceberg

import (
	"context"
	"fmt"
	"io"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table/dv"

	"lakefeed/connectors/store"
	"lakefeed/formats/parquet"
	"lakefeed/formats/rows"
)

const deletesAheadBytes = 8 << 20

// Scan implements lake.Table.
func (t *Table) Scan(ctx context.Context, columns *rows.Schema) iter.Seq2[rows.Batch, error] {
	return func(yield func(rows.Batch, error) bool) {
		files, err := t.liveFiles(ctx)
		var deleted deletedRows
		if err == nil {
			deleted, err = t.readDeletes(ctx, files.deletes, files.data)
		}
		if err != nil {
			yield(rows.Batch{}, t.wrap(err))
			return
		}
		for _, f := range files.data {
			for batch, err := range liveRows(t.allRows(ctx, f, columns), deleted[f.path]) {
				if !yield(batch, err) || err != nil {
					return
				}
			}
		}
	}
}

func (t *Table) readableKey(f *file) (string, error) {
	if err := f.checkReadable(); err != nil {
		return "", err
	}
	return t.key(f.path)
}

func (t *Table) openParquet(ctx context.Context, f *file) (*parquet.Reader, error) {
	key, err := t.readableKey(f)
	if err != nil {
		return nil, err
	}
	return parquet.Open(store.ReaderAt(ctx, t.store, key), f.size)
}

// readAhead starts fetching files that will be read whole and in order.
func (t *Table) readAhead(ctx context.Context, files []*file, memory int64) (*store.ReadAhead, error) {
	objects := make([]store.Object, len(files))
	for i, f := range files {
		key, err := t.readableKey(f)
		if err != nil {
			return nil, err
		}
		objects[i] = store.Object{Key: key, Size: f.size}
	}
	return store.NewReadAhead(ctx, t.store, objects, memory), nil
}

// allRows yields a file's rows, deleted ones included.
func (t *Table) allRows(ctx context.Context, f *file, columns *rows.Schema) iter.Seq2[rows.Batch, error] {
	key, err := t.readableKey(f)
	if err != nil {
		return func(yield func(rows.Batch, error) bool) { yield(rows.Batch{}, fmt.Errorf("read %s: %w", f.path, err)) }
	}
	return f.read(store.ReaderAt(ctx, t.store, key), columns)
}

func (f *file) read(content io.ReaderAt, columns *rows.Schema) iter.Seq2[rows.Batch, error] {
	return func(yield func(rows.Batch, error) bool) {
		reader, err := parquet.Open(content, f.size)
		if err == nil {
			var batch rows.Batch
			for batch, err = range reader.Read(columns, nil) {
				if err != nil || !yield(batch, nil) {
					break
				}
			}
		}
		if err != nil {
			yield(rows.Batch{}, fmt.Errorf("read %s: %w", f.path, err))
		}
	}
}

// liveRows yields the rows of a file that are not in deleted, which may be nil.
func liveRows(all iter.Seq2[rows.Batch, error], deleted *dv.RoaringPositionBitmap) iter.Seq2[rows.Batch, error] {
	if deleted == nil {
		return all
	}
	return func(yield func(rows.Batch, error) bool) {
		var position uint64
		var live []rows.Ref
		for batch, err := range all {
			if err != nil {
				yield(batch, err)
				return
			}
			live = live[:0]
			for row := range batch.Len {
				if !deleted.Contains(position) {
					live = append(live, rows.Ref{Row: int32(row)})
				}
				position++
			}
			if len(live) > 0 && !yield(rows.Gather([]rows.Batch{batch}, live), nil) {
				return
			}
		}
	}
}

// deletedRows holds deleted positions by data file path.
type deletedRows map[string]*dv.RoaringPositionBitmap

func (d deletedRows) of(path string) *dv.RoaringPositionBitmap {
	if d[path] == nil {
		d[path] = dv.NewRoaringPositionBitmap()
	}
	return d[path]
}

// within returns a file's deleted positions in order.
func (d deletedRows) within(f *file) (positions []uint32) {
	for position := range d.of(f.path).Positions() {
		if position < uint64(f.rows) {
			positions = append(positions, uint32(position))
		}
	}
	return positions
}

// readDeletes returns what the delete files remove from the data files.
func (t *Table) readDeletes(ctx context.Context, deletes, data []*file) (deletedRows, error) {
	deleted := deletedRows{}
	// open holds the sequence number of each file whose deletes are not all known.
	open := make(map[string]int64, len(data))
	for _, f := range data {
		open[f.path] = f.sequence
	}
	// A deletion vector includes every earlier delete of its file.
	for _, f := range deletes {
		if _, wanted := open[f.target]; wanted && f.format == iceberg.PuffinFile {
			vector, err := t.readVector(ctx, f)
			if err != nil {
				return nil, fmt.Errorf("read the deletion vector in %s: %w", f.path, err)
			}
			deleted[f.target] = vector
			delete(open, f.target)
		}
	}
	oldest := int64(math.MaxInt64)
	for _, sequence := range open {
		oldest = min(oldest, sequence)
	}
	deletes = slices.DeleteFunc(slices.Clone(deletes), func(f *file) bool {
		_, wanted := open[f.target]
		return f.format == iceberg.PuffinFile || f.sequence < oldest || f.target != "" && !wanted
	})
	ahead, err := t.readAhead(ctx, deletes, deletesAheadBytes)
	if err != nil {
		return nil, err
	}
	defer ahead.Close()
	for i, f := range deletes {
		if err := readPositions(f, ahead.Object(i), open, deleted); err != nil {
			return nil, err
		}
	}
	return deleted, nil
}

func (t *Table) readVector(ctx context.Context, f *file) (*dv.RoaringPositionBitmap, error) {
	key, err := t.key(f.path)
	if err != nil {
		return nil, err
	}
	if f.length < 0 || f.length > f.size {
		return nil, fmt.Errorf("its length %d does not fit the file", f.length)
	}
	blob := make([]byte, f.length)
	if _, err := t.store.ReadAt(ctx, key, blob, f.offset); err != nil {
		return nil, err
	}
	return dv.DeserializeDV(blob, f.rows)
}

func readPositions(f *file, content io.ReaderAt, sequences map[string]int64, into deletedRows) error {
	var path string
	var deleted *dv.RoaringPositionBitmap
	for batch, err := range f.read(content, positionDeleteSchema) {
		if err != nil {
			return err
		}
		paths := batch.Columns[0].(*array.String)
		for row, position := range batch.Columns[1].(*array.Int64).Int64Values() {
			if paths.Value(row) != path {
				// A copy, so that a map key does not keep the whole batch alive.
				path, deleted = strings.Clone(paths.Value(row)), nil
				if sequence, wanted := sequences[path]; wanted && sequence <= f.sequence {
					deleted = into.of(path)
				}
			}
			if deleted != nil {
				deleted.Set(uint64(position))
			}
		}
	}
	return nil
}
