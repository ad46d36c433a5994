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

	"lakefeed/lake/datafile"
)

// rewriteRowGroupBytes is the memory in which a copy collects a row group.
const rewriteRowGroupBytes = 16 << 20

// rewriteFiles replaces each data file by a copy without its deleted rows, for readers that know no delete files.
func (w *writer) rewriteFiles(ctx context.Context, removals []removal, edit *edit) error {
	deleted, err := w.mergeDeletes(ctx, removals, edit)
	if err != nil {
		return err
	}
	// Pending files may be among those to copy.
	if err := edit.dataUploads.Wait(); err != nil {
		return err
	}
	edit.added = slices.DeleteFunc(edit.added, func(f iceberg.DataFile) bool { return deleted[f.FilePath()] != nil })
	for _, r := range inCommitOrder(removals) {
		if r.from.isCommitted() {
			edit.removed = append(edit.removed, r.from)
		} else {
			edit.superseded = append(edit.superseded, r.from.path)
		}
		r.positions = deleted.positionsIn(r.from)
		entry, err := w.copyLiveRows(ctx, []removal{r}, edit.uploads, nil)
		if entry != nil {
			edit.addWritten(entry)
		}
		// A copy holds memory until it is stored.
		if err := cmp.Or(err, edit.uploads.Wait()); err != nil {
			return err
		}
	}
	return nil
}

// copyForCompaction is copyLiveRows that adds the copy to the pending files.
func (w *writer) copyForCompaction(
	ctx context.Context, sources []removal, uploads *errgroup.Group,
) (iceberg.DataFile, error) {
	entry, err := w.copyLiveRows(ctx, sources, uploads, w.pending.unpublished)
	if entry != nil {
		w.pending.finished = append(w.pending.finished, finishedFile{entry: entry})
	}
	return entry, err
}

// copyLiveRows writes files of one partition, without their removed rows, as one file that uploads stores.
// It returns that file's entry, or nil if no row is left.
func (w *writer) copyLiveRows(
	ctx context.Context, sources []removal, uploads *errgroup.Group, unpublished *datafile.Unpublished,
) (iceberg.DataFile, error) {
	sources = slices.DeleteFunc(slices.Clone(sources), func(r removal) bool { return r.rowsLeft() == 0 })
	if len(sources) == 0 {
		return nil, nil
	}
	folder, err := w.table.folderBeside(sources[0].from)
	if err != nil {
		return nil, err
	}
	spec := fileSpec{
		key:         w.newKey(folder, ".parquet"),
		content:     iceberg.EntryContentData,
		schema:      w.schema,
		partition:   sources[0].from.partition,
		unpublished: unpublished,
	}
	return w.writeFile(ctx, spec, uploads, func(out *datafile.Writer) error {
		return w.writeLiveRows(ctx, out, sources)
	})
}

// folderBeside returns a file's folder within the table's, or the data folder if the file is outside.
func (t *Table) folderBeside(f *file) (string, error) {
	key, err := t.key(f.path)
	if err != nil {
		return "", err
	}
	folder, inside := strings.CutPrefix(path.Dir(key)+"/", t.folder)
	if !inside {
		return "data/", nil
	}
	return folder, nil
}

func (w *writer) writeLiveRows(ctx context.Context, out *datafile.Writer, sources []removal) error {
	var files []*file
	var expectedRows int64
	for _, r := range sources {
		files = append(files, r.from)
		expectedRows += r.rowsLeft()
	}
	prefetched, err := w.table.prefetch(ctx, files, w.rowGroupBytes)
	if err != nil {
		return err
	}
	defer prefetched.Close()
	group := datafile.RowGroupBuffer{Limit: w.rowGroupBytes, Write: out.WriteRowGroup}
	for i, r := range sources {
		all := datafile.Read(r.from.path, prefetched.Object(i), r.from.size, w.schema)
		for batch, err := range liveRows(all, r.bitmap()) {
			if err != nil {
				return err
			}
			if err := group.Add(batch); err != nil {
				return err
			}
		}
	}
	if err := group.Flush(); err != nil {
		return err
	}
	if out.Rows() != expectedRows {
		return fmt.Errorf("%s and the files beside it have %d live rows, and their manifests say %d",
			files[0].path, out.Rows(), expectedRows)
	}
	return nil
}

func (r removal) rowsLeft() int64 { return r.from.rows - int64(len(r.positions)) }

// bitmap returns the positions as a set, or nil if there are none.
func (r removal) bitmap() *dv.RoaringPositionBitmap {
	if len(r.positions) == 0 {
		return nil
	}
	positions := dv.NewRoaringPositionBitmap()
	for _, position := range r.positions {
		positions.Set(uint64(position))
	}
	return positions
}
