package iceberg

import (
	"context"
	"iter"

	"github.com/apache/iceberg-go/table/dv"

	"lakefeed/connectors/store"
	"lakefeed/formats/rows"
	"lakefeed/lake/datafile"
)

// Scan implements lake.Table.
func (t *Table) Scan(ctx context.Context, columns *rows.Schema) iter.Seq2[rows.Batch, error] {
	return func(yield func(rows.Batch, error) bool) {
		files, err := t.liveFiles(ctx)
		if err != nil {
			yield(rows.Batch{}, t.wrap(err))
			return
		}
		deleted, err := t.readDeletes(ctx, files.deletes, files.data)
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

// readableKey returns a file's key in the store, unless lakefeed cannot read the file.
func (t *Table) readableKey(f *file) (string, error) {
	if err := f.checkReadable(); err != nil {
		return "", err
	}
	return t.key(f.path)
}

func (t *Table) openToRead(ctx context.Context, f *file) (*datafile.Reader, error) {
	key, err := t.readableKey(f)
	if err != nil {
		return nil, err
	}
	return datafile.Open(f.path, store.ReaderAt(ctx, t.store, key), f.size)
}

// prefetch starts fetching files that will be read whole and in order.
func (t *Table) prefetch(ctx context.Context, files []*file, memory int64) (*store.ReadAhead, error) {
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
func (t *Table) allRows(ctx context.Context, f *file, columns *rows.Schema) datafile.Batches {
	key, err := t.readableKey(f)
	if err != nil {
		return datafile.Failed(f.path, err)
	}
	return datafile.Read(f.path, store.ReaderAt(ctx, t.store, key), f.size, columns)
}

// liveRows yields the rows of a file that are not in deleted, which may be nil.
func liveRows(all datafile.Batches, deleted *dv.RoaringPositionBitmap) datafile.Batches {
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
