package iceberg

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table/dv"
	"golang.org/x/sync/errgroup"

	"lakefeed/formats/rows"
)

const rewriteGroupBytes = 16 << 20

// rewriteFiles replaces each data file by a copy without its deleted rows, for
// readers that know no delete files.
func (w *writer) rewriteFiles(ctx context.Context, removals []removal, edit *edit) error {
	deleted, err := w.mergeDeletes(ctx, removals, edit)
	// Pending files may be among those to copy.
	if err = cmp.Or(err, edit.data.Wait()); err != nil {
		return err
	}
	edit.added = slices.DeleteFunc(edit.added, func(f iceberg.DataFile) bool { return deleted[f.FilePath()] != nil })
	for _, r := range removals {
		if r.from.manifest == "" {
			edit.superseded = append(edit.superseded, r.from.path)
		} else {
			edit.removed = append(edit.removed, r.from)
		}
		r.positions = deleted.within(r.from)
		entry, err := w.copyLiveRows(ctx, []removal{r}, edit.uploads)
		if entry != nil {
			edit.addWritten(entry)
		}
		// A copy holds memory until it is stored.
		if err = cmp.Or(err, edit.uploads.Wait()); err != nil {
			return err
		}
	}
	return nil
}

// copyLiveRows writes files of one partition, without their removed rows, as one. It returns nil if no row is left.
func (w *writer) copyLiveRows(ctx context.Context, sources []removal, uploads *errgroup.Group) (iceberg.DataFile, error) {
	sources = slices.DeleteFunc(slices.Clone(sources), func(r removal) bool { return int64(len(r.positions)) == r.from.rows })
	if len(sources) == 0 {
		return nil, nil
	}
	first := sources[0].from
	key, err := w.table.key(first.path)
	if err != nil {
		return nil, err
	}
	folder, beside := strings.CutPrefix(path.Dir(key)+"/", w.table.folder)
	if !beside {
		folder = "data/"
	}
	out, err := w.table.createFile(ctx, w.newKey(folder, ".parquet"), iceberg.EntryContentData, w.schema, w.specByID(first.partition.spec), first.partition.values)
	if err != nil {
		return nil, err
	}
	return out.finish(w.writeLiveRows(ctx, out, sources), uploads)
}

func (w *writer) writeLiveRows(ctx context.Context, out *openFile, sources []removal) error {
	var files []*file
	for _, r := range sources {
		files = append(files, r.from)
	}
	ahead, err := w.table.readAhead(ctx, files, w.groupBytes)
	if err != nil {
		return err
	}
	defer ahead.Close()
	var group []rows.Batch
	var size, wanted int64
	for i, r := range sources {
		var deleted *dv.RoaringPositionBitmap
		if wanted += r.from.rows - int64(len(r.positions)); len(r.positions) > 0 {
			deleted = dv.NewRoaringPositionBitmap()
		}
		for _, position := range r.positions {
			deleted.Set(uint64(position))
		}
		for batch, err := range liveRows(r.from.read(ahead.Object(i), w.schema), deleted) {
			if err == nil && size >= w.groupBytes {
				err = out.writeRowGroup(group)
				group, size = nil, 0
			}
			if err != nil {
				return err
			}
			group, size = append(group, batch), size+batch.Size()
		}
	}
	if err := out.writeRowGroup(group); err != nil {
		return err
	}
	if out.rows != wanted {
		return fmt.Errorf("%s and the files beside it have %d live rows, and their manifests say %d", files[0].path, out.rows, wanted)
	}
	return nil
}
