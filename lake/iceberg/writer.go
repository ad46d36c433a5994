package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/keys"
)

const (
	defaultFileBytes = 256 << 20
	// maxFileRows keeps a file of tiny rows well inside the index's 32-bit positions.
	maxFileRows = 1 << 30
	// maxOpenFiles bounds the descriptors and uploads of one table.
	maxOpenFiles = 256
	// entryBytes is roughly the memory of one column's statistics in a manifest entry.
	entryBytes = 400
)

// writer implements lake.Writer. Rows go to data files at once; which stored
// rows they replace is settled at the commit, against the newest snapshot.
type writer struct {
	table  *Table
	layout lake.Layout
	// base is the metadata whose schema and spec the pending files build on.
	base table.Metadata
	// draft stands in for the base of a table that does not exist.
	draft *draft
	// home is where the pending files are.
	home      place
	schema    *rows.Schema
	spec      *iceberg.PartitionSpec
	fileBytes int64
	// groupBytes is how much of a file is in memory while it is copied.
	groupBytes int64

	pending pending
	// mayBeListed is set once an attempt to commit the pending files has an unknown outcome.
	mayBeListed bool
	// offered is the metadata of the last attempt, and the next base if it landed.
	offered table.Metadata
}

// pending is the work since the last commit.
type pending struct {
	name     string
	count    int
	truncate bool
	// cleared holds the partitions whose committed files the commit removes.
	cleared lake.PartitionSet
	// indexed is set once the promise of Layout.DistinctKeys has ended.
	indexed  bool
	open     map[string]*pendingFile // by partition key
	finished []*pendingFile
	// changes lists each key's new location, or none for a delete, in order.
	changes [][]keys.Entry
	// applied is set while the changes are in the key index and not committed.
	applied bool
	// compaction is set instead of changes when the files are copies.
	compaction *compaction
	// began is when the first file was started.
	began time.Time
}

type pendingFile struct {
	// id is the file's number in the key index.
	id    uint32
	open  *openFile
	entry iceberg.DataFile
}

func newPending() pending { return pending{name: uuid.NewString(), open: map[string]*pendingFile{}} }

// NewWriter implements lake.Table.
func (t *Table) NewWriter(ctx context.Context, layout lake.Layout) (lake.Writer, error) {
	if err := t.Accepts(ctx, layout); err != nil {
		return nil, err
	}
	return t.newWriter(layout), nil
}

func (t *Table) newWriter(layout lake.Layout) *writer {
	w := &writer{
		table: t, layout: layout, base: t.head.metadata, home: t.place, schema: t.state.Schema,
		fileBytes: defaultFileBytes, groupBytes: rewriteGroupBytes, pending: newPending(),
	}
	if w.base != nil {
		w.spec = new(w.base.PartitionSpec())
		w.fileBytes = int64(w.base.Properties().GetInt(table.WriteTargetFileSizeBytesKey, defaultFileBytes))
	}
	return w
}

// Write implements lake.Writer.
func (w *writer) Write(ctx context.Context, batches []rows.Batch) error {
	if len(batches) == 0 {
		return nil
	}
	return w.table.wrap(w.write(ctx, batches))
}

func (w *writer) write(ctx context.Context, batches []rows.Batch) error {
	if err := w.useSchema(batches[0].Schema); err != nil {
		return err
	}
	if w.base == nil && w.draft == nil {
		if err := w.reserve(ctx); err != nil {
			return err
		}
	}
	keyed, total := len(w.schema.Key) > 0, 0
	for i := range batches {
		total += batches[i].Len
	}
	if keyed && w.skipsIndex() && slices.ContainsFunc(batches, func(b rows.Batch) bool { return b.Ops != nil }) {
		if err := w.indexPendingFiles(ctx); err != nil {
			return err
		}
	}
	keyed = keyed && !w.skipsIndex()
	var puts []rows.Ref
	var changes []keys.Entry
	if keyed {
		collapsed := lake.Collapse(batches)
		puts = collapsed.Puts
		changes = make([]keys.Entry, len(puts)+len(collapsed.Deletes))
		for i, key := range collapsed.PutKeys {
			changes[i].Key = key
		}
		for i, key := range collapsed.Deletes {
			changes[len(puts)+i].Key = key
		}
		w.pending.changes = append(w.pending.changes, changes)
	}

	if w.spec.NumFields() == 0 {
		if keyed && len(puts) < total {
			batches, total = []rows.Batch{rows.Gather(batches, puts)}, len(puts)
		}
		if total == 0 {
			return nil
		}
		first, err := w.writeRowGroup(ctx, &partitionRows{}, batches)
		for i := range puts {
			changes[i].Location = keys.Location{File: first.File, Row: first.Row + uint32(i)}
		}
		return err
	}
	if !keyed {
		puts = allRefs(batches, total)
	}
	groups, err := splitByPartition(w.spec, batches, puts)
	if err != nil {
		return err
	}
	var picked []rows.Ref
	for _, group := range groups {
		picked = picked[:0]
		for _, pick := range group.picks {
			picked = append(picked, puts[pick])
		}
		first, err := w.writeRowGroup(ctx, group, []rows.Batch{rows.Gather(batches, picked)})
		if err != nil {
			return err
		}
		for i := 0; keyed && i < len(group.picks); i++ {
			changes[group.picks[i]].Location = keys.Location{File: first.File, Row: first.Row + uint32(i)}
		}
	}
	return nil
}

// skipsIndex reports whether the pending rows are known to replace no row.
func (w *writer) skipsIndex() bool {
	return w.layout.DistinctKeys && w.pending.truncate && !w.pending.indexed
}

// indexPendingFiles reads back the keys that were written without an index, so that later rows can replace them.
func (w *writer) indexPendingFiles(ctx context.Context) error {
	if err := w.Shrink(0); err != nil {
		return err
	}
	keyColumns := w.schema.Project(w.schema.Key)
	for _, f := range w.pending.finished {
		at := keys.Location{File: f.id}
		for batch, err := range w.table.allRows(ctx, newFile(f.entry), keyColumns) {
			if err != nil {
				return err
			}
			changes := make([]keys.Entry, batch.Len)
			for row, key := range lake.HashKeys(nil, &batch, w.schema.Key) {
				changes[row] = keys.Entry{Key: key, Location: at}
				at.Row++
			}
			w.pending.changes = append(w.pending.changes, changes)
		}
	}
	w.pending.indexed = true
	return nil
}

// reserve learns where a new table's files go.
func (w *writer) reserve(ctx context.Context) error {
	t := w.table
	if t.head.metadata == nil {
		d, err := t.catalog.reserve(ctx, Shape{
			FormatVersion: w.formatVersion(), Schema: writeSchema(w.schema, nil), Spec: w.spec,
			Properties: iceberg.Properties{table.MetadataDeleteAfterCommitEnabledKey: "true", createdKey: "true", table.ParquetCompressionKey: "zstd"},
		})
		if err == nil {
			w.draft, w.home, t.place = &d, d.place, d.place
			return nil
		} else if !errors.Is(err, ErrTaken) {
			return err
		}
		if unread := t.refresh(ctx); unread != nil || t.head.metadata == nil {
			return cmp.Or(unread, fmt.Errorf("the catalog has the name for something that is not a table: %w", err))
		}
	}
	w.home = t.place
	if err := w.checkBase(t.head.metadata); err != nil {
		return err
	}
	w.base = t.head.metadata
	return nil
}

func allRefs(batches []rows.Batch, total int) []rows.Ref {
	refs := make([]rows.Ref, 0, total)
	for b := range batches {
		for row := range batches[b].Len {
			refs = append(refs, rows.Ref{Batch: int32(b), Row: int32(row)})
		}
	}
	return refs
}

// useSchema makes schema the one that rows are written in. A file has one schema.
func (w *writer) useSchema(schema *rows.Schema) error {
	if !schema.Equal(w.schema) {
		if err := w.finishFiles(0, 0); err != nil {
			return err
		}
	}
	w.schema = schema
	if len(schema.Key) > 0 && (w.table.keys == nil || !slices.Equal(w.table.keys.key, schema.Key)) {
		w.table.keys = newKeyIndex(schema.Key)
	}
	if w.spec == nil {
		spec, err := newSpec(w.layout.PartitionBy, writeSchema(schema, nil))
		if err != nil {
			return err
		}
		w.spec = &spec
	}
	return nil
}

// writeRowGroup adds rows to the partition's open file, and returns where the first one is.
func (w *writer) writeRowGroup(ctx context.Context, to *partitionRows, batches []rows.Batch) (keys.Location, error) {
	key := to.partition.key()
	f := w.pending.open[key]
	if f == nil {
		if len(w.pending.open) >= maxOpenFiles {
			if err := w.finishFiles(maxOpenFiles/2, w.Usage().Open); err != nil {
				return keys.Location{}, err
			}
		}
		open, err := w.table.createFile(ctx, w.newKey("data/"+to.folder, ".parquet"), iceberg.EntryContentData, w.schema, *w.spec, to.partition.values)
		if err != nil {
			return keys.Location{}, err
		}
		f = &pendingFile{open: open}
		if len(w.schema.Key) > 0 {
			f.id = w.table.keys.newFileID()
		}
		w.pending.open[key] = f
	}
	first := keys.Location{File: f.id, Row: uint32(f.open.rows)}
	err := f.open.writeRowGroup(batches)
	if err == nil && (f.open.parquet.Size() >= w.fileBytes || f.open.rows >= maxFileRows) {
		err = w.finish([]string{key})
	}
	return first, err
}

// newKey names a new file in a folder of the table.
func (w *writer) newKey(folder, suffix string) string {
	if w.pending.count++; w.pending.began.IsZero() {
		w.pending.began = time.Now()
	}
	return fmt.Sprintf("%s%s%s%s%s-%05d%s", w.table.folder, folder, filePrefix, w.table.tag, w.pending.name, w.pending.count, suffix)
}

// Shrink implements lake.Writer.
func (w *writer) Shrink(memory int64) error { return w.finishFiles(maxOpenFiles, memory) }

// finishFiles finishes the largest open files until the rest are within both limits.
func (w *writer) finishFiles(count int, memory int64) error {
	open := w.pending.open
	keys := slices.SortedFunc(maps.Keys(open), func(a, b string) int {
		return cmp.Compare(open[a].open.parquet.Size(), open[b].open.parquet.Size())
	})
	for ; count > 0 && len(keys) > 0; count-- {
		if memory -= w.memoryOf(open[keys[0]]); memory < 0 {
			break
		}
		keys = keys[1:]
	}
	return w.finish(keys)
}

func (w *writer) memoryOf(f *pendingFile) int64 {
	return f.open.upload.Buffered() + entryBytes*int64(len(w.schema.Fields))
}

func (w *writer) finish(keys []string) error {
	uploads := newUploads()
	err := w.startFinishing(keys, uploads)
	return cmp.Or(uploads.Wait(), err)
}

// newUploads returns a group for files that are stored in the background.
func newUploads() *errgroup.Group {
	uploads := new(errgroup.Group)
	uploads.SetLimit(requestsAtOnce)
	return uploads
}

// startFinishing gives open files their entries, and leaves storing them to uploads.
func (w *writer) startFinishing(keys []string, uploads *errgroup.Group) (err error) {
	for _, key := range keys {
		f := w.pending.open[key]
		open := f.open
		delete(w.pending.open, key)
		f.open, w.pending.finished = nil, append(w.pending.finished, f)
		if f.entry, err = open.finish(nil, uploads); err != nil {
			return err
		}
	}
	return nil
}

// Usage implements lake.Writer.
func (w *writer) Usage() (usage lake.Usage) {
	for _, f := range w.pending.open {
		usage.Open += w.memoryOf(f)
		usage.Written += f.open.parquet.Size()
	}
	for _, f := range w.pending.finished {
		usage.Pending += entryBytes * int64(len(w.schema.Fields))
		if f.entry != nil {
			usage.Written += f.entry.FileSizeBytes()
		}
	}
	for _, changes := range w.pending.changes {
		usage.Pending += int64(len(changes)) * keys.EntryBytes
	}
	if keys := w.table.keys; keys != nil {
		usage.IndexKeys, usage.IndexBytes = keys.index.Len(), keys.index.Bytes()
	}
	return usage
}

// Truncate implements lake.Writer.
func (w *writer) Truncate() {
	w.Discard()
	w.pending.truncate = true
}

// Discard implements lake.Writer.
func (w *writer) Discard() {
	for _, f := range w.pending.open {
		f.open.upload.Abort()
	}
	var urls []string
	for _, f := range w.pending.finished {
		if f.entry != nil && !w.mayBeListed {
			urls = append(urls, f.entry.FilePath())
		}
	}
	w.home.removeUnlisted(urls)
	w.pending = newPending()
}

// finishOpenFiles gives every open file its manifest entry, and leaves storing it to uploads.
func (w *writer) finishOpenFiles(uploads *errgroup.Group) error {
	return w.startFinishing(slices.Sorted(maps.Keys(w.pending.open)), uploads)
}

// copyForCompaction adds the live rows of files of one partition to the pending files, as one file that uploads
// stores. It returns that file's entry, or nil if no row is left.
func (w *writer) copyForCompaction(
	ctx context.Context, sources []removal, uploads *errgroup.Group,
) (iceberg.DataFile, error) {
	entry, err := w.copyLiveRows(ctx, sources, uploads)
	if entry != nil {
		w.pending.finished = append(w.pending.finished, &pendingFile{entry: entry})
	}
	return entry, err
}
