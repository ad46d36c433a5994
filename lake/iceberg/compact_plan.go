package iceberg

import (
	"context"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"

	"lakefeed/lake/datafile"
)

const (
	// smallFileBytes is the size below which all files are of one size class.
	smallFileBytes = 256 << 10
	// One commit compacts at most this much, so that a backlog is worked off in steps.
	maxCompactionFiles = 1000
	maxCompactionBytes = 1 << 30
)

// compaction replaces some files of some partitions. Its copies become a writer's pending files.
type compaction struct {
	copies []fileCopy
	// mergedDeletes are the delete files that one new file for each partition replaces.
	mergedDeletes []*file
	// carriedDeletes are the rows that those files delete in data files that stay. The new files list them.
	carriedDeletes []removal
	// appliedDeletes are the delete files whose rows the copies leave out.
	appliedDeletes map[fileID]bool

	// files counts the data and delete files that are replaced, and bytes is the size of those that are copied.
	files int
	bytes int64
}

// fileCopy is the live rows of some data files, in order, as one new file.
type fileCopy struct {
	// sources has each file, with the positions that are left out.
	sources []removal
	// output is nil until the copy is made, and if it has no rows.
	output iceberg.DataFile
}

func (c *compaction) full() bool {
	return c.files >= maxCompactionFiles || c.bytes >= maxCompactionBytes
}

// partitionFiles is the live files of one partition. data is oldest first.
type partitionFiles struct{ data, deletes []*file }

// planCompaction plans the partitions that are not in planned, until the compaction is full. It adds each
// partition that it looks at to planned.
func (w *writer) planCompaction(ctx context.Context, planned map[string]bool) (*compaction, error) {
	partitions, err := w.table.filesByPartition(ctx)
	if err != nil {
		return nil, err
	}
	c := &compaction{appliedDeletes: map[fileID]bool{}}
	for _, key := range slices.Sorted(maps.Keys(partitions)) {
		if planned[key] || c.full() {
			continue
		}
		planned[key] = true
		files := partitions[key]
		if !w.mayNeedCompaction(files) {
			continue
		}
		deleted, err := w.table.readDeletes(ctx, files.deletes, files.data)
		if err != nil {
			return nil, err
		}
		w.planPartition(c, files, deleted)
	}
	return c, nil
}

func (t *Table) filesByPartition(ctx context.Context) (map[string]partitionFiles, error) {
	live, err := t.liveFiles(ctx)
	if err != nil {
		return nil, err
	}
	partitions := map[string]partitionFiles{}
	for _, f := range slices.Concat(live.data, live.deletes) {
		if err := f.checkReadable(); err != nil {
			return nil, err
		}
		key := f.partition.key()
		files := partitions[key]
		if f.content == iceberg.EntryContentData {
			files.data = append(files.data, f)
		} else {
			files.deletes = append(files.deletes, f)
		}
		partitions[key] = files
	}
	return partitions, nil
}

// mergeable returns the small files that have enough others of their size class to be merged with.
func (w *writer) mergeable(data []*file) map[*file]bool {
	classes := map[int][]*file{}
	for _, f := range data {
		if f.size < w.fileBytes/4 {
			class := sizeClass(f.size / smallFileBytes)
			classes[class] = append(classes[class], f)
		}
	}
	mergeable := map[*file]bool{}
	for _, files := range classes {
		if len(files) < fanIn {
			continue
		}
		for _, f := range files {
			mergeable[f] = true
		}
	}
	return mergeable
}

// manyDeleted reports whether enough rows are deleted, a fifth, to be worth copying the rest.
func manyDeleted(rows, deleted int64) bool { return 5*deleted >= rows }

// mayNeedCompaction decides from the manifests alone, so that a partition that needs nothing costs no reads.
func (w *writer) mayNeedCompaction(files partitionFiles) bool {
	var rows, deleted int64
	for _, f := range files.data {
		rows += f.rows
	}
	for _, f := range files.deletes {
		deleted += f.rows
	}
	return len(w.mergeable(files.data)) > 0 || len(files.deletes) >= fanIn ||
		(deleted > 0 && manyDeleted(rows, deleted))
}

// planPartition adds one partition's work to a compaction.
func (w *writer) planPartition(c *compaction, files partitionFiles, deleted deletedRows) {
	mergeable := w.mergeable(files.data)
	var sources, carried []removal
	for _, f := range files.data {
		dead := removal{from: f, positions: deleted.positionsIn(f)}
		worthCopying := mergeable[f] || manyDeleted(f.rows, int64(len(dead.positions)))
		switch {
		case worthCopying && !c.full():
			sources = append(sources, dead)
			c.files++
			c.bytes += f.size
		case len(dead.positions) > 0:
			carried = append(carried, dead)
		}
	}
	c.copies = append(c.copies, w.packCopies(sources)...)

	for _, f := range files.deletes {
		c.appliedDeletes[f.fileID] = true
	}
	// Version 3 has one deletion vector for each data file, and so nothing to merge.
	if w.formatVersion() < 3 && (len(sources) > 0 || len(files.deletes) >= fanIn) {
		c.mergedDeletes = append(c.mergedDeletes, files.deletes...)
		c.carriedDeletes = append(c.carriedDeletes, carried...)
		c.files += len(files.deletes)
	}
}

// packCopies divides the files of one partition, in order, among copies of at most the target size.
func (w *writer) packCopies(sources []removal) (copies []fileCopy) {
	var bytes, rows int64
	for _, source := range sources {
		f := source.from
		if len(copies) == 0 || bytes+f.size > w.fileBytes || rows+f.rows > datafile.MaxRows {
			copies = append(copies, fileCopy{})
			bytes, rows = 0, 0
		}
		last := &copies[len(copies)-1]
		last.sources = append(last.sources, source)
		bytes += f.size
		rows += f.rows
	}
	return copies
}
