package iceberg

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table/dv"

	"lakefeed/formats/rows"
)

// rewriteGroupBytes is how much of a file is in memory while it is copied.
const rewriteGroupBytes = 16 << 20

// rewriteFiles replaces each data file by a copy without its deleted rows, for
// readers that know no delete files.
func (w *writer) rewriteFiles(ctx context.Context, removals []removal, edit *edit) error {
	deleted, err := w.mergeDeletes(ctx, removals, edit)
	if err != nil {
		return err
	}
	edit.added = slices.DeleteFunc(edit.added, func(f iceberg.DataFile) bool { return deleted[f.FilePath()] != nil })
	for _, r := range removals {
		if r.from.manifest == "" {
			edit.superseded = append(edit.superseded, r.from.path)
		} else {
			edit.removed = append(edit.removed, r.from)
		}
		if deleted[r.from.path].Cardinality() < r.from.rows {
			entry, err := w.copyLiveRows(ctx, r.from, deleted[r.from.path])
			if err != nil {
				return err
			}
			edit.addWritten(entry)
		}
	}
	return nil
}

func (w *writer) copyLiveRows(ctx context.Context, from *file, deleted *dv.RoaringPositionBitmap) (iceberg.DataFile, error) {
	key, err := w.table.key(from.path)
	if err != nil {
		return nil, err
	}
	folder, beside := strings.CutPrefix(path.Dir(key)+"/", w.table.root+"/")
	if !beside {
		folder = "data/"
	}
	out, err := w.table.createFile(ctx, w.newKey(folder, ".parquet"), iceberg.EntryContentData, w.schema, w.specByID(from.partition.spec), from.partition.values)
	if err != nil {
		return nil, err
	}
	defer out.upload.Abort()
	var group []rows.Batch
	var size int64
	for batch, err := range w.table.liveRows(ctx, from, w.schema, deleted) {
		if err != nil {
			return nil, err
		}
		if size >= rewriteGroupBytes {
			if err := out.writeRowGroup(group); err != nil {
				return nil, err
			}
			group, size = nil, 0
		}
		group, size = append(group, batch), size+batch.Size()
	}
	if err := out.writeRowGroup(group); err != nil {
		return nil, err
	}
	return out.finish()
}
