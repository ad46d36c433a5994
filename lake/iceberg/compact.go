package iceberg

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"
	"golang.org/x/sync/errgroup"

	"lakefeed/checkpoint"
	"lakefeed/lake"
)

const (
	// smallFileBytes is the size below which all files are of one class.
	smallFileBytes = 256 << 10
	// One commit compacts at most this much, so that a backlog is worked off in steps.
	maxRoundFiles = 1000
	maxRoundBytes = 1 << 30
)

// partitionFiles is the live files of one partition. data is oldest first.
type partitionFiles struct{ data, deletes []*file }

// compaction replaces some files of some partitions. Its copies are the writer's pending files.
type compaction struct {
	copies []fileCopy
	// merged are the delete files that one new file for each partition replaces. It has kept.
	merged []*file
	kept   []removal
	// known are the delete files that the copies have applied.
	known map[fileID]bool

	files int
	bytes int64
}

// fileCopy is the live rows of some files, in order, as a new one. to is nil if there are none.
type fileCopy struct {
	// from has the positions that were left out.
	from []removal
	to   iceberg.DataFile
}

func (t *Table) compact(ctx context.Context, policy lake.Policy, done *lake.MaintenanceReport) error {
	// Each partition is looked at once, so a pass ends however fast files arrive.
	finished := map[string]bool{}
	for {
		w := t.newWriter(lake.Layout{})
		w.groupBytes = min(max(policy.Memory/4, 1<<20), rewriteGroupBytes)
		c, err := w.planCompaction(ctx, finished)
		if err != nil || c.files == 0 {
			return err
		}
		if !policy.DryRun {
			if err = w.runCompaction(ctx, c, policy); err != nil {
				w.Discard()
				return err
			}
		}
		done.FilesCompacted, done.FilesWritten = done.FilesCompacted+c.files, done.FilesWritten+len(c.copies)+len(byPartition(c.kept))
	}
}

func (w *writer) planCompaction(ctx context.Context, finished map[string]bool) (*compaction, error) {
	files, err := w.table.liveFiles(ctx)
	if err != nil {
		return nil, err
	}
	partitions := map[string]partitionFiles{}
	for _, f := range slices.Concat(files.data, files.deletes) {
		if err := f.checkReadable(); err != nil {
			return nil, err
		}
		key := f.partition.key()
		p := partitions[key]
		if f.content == iceberg.EntryContentData {
			p.data = append(p.data, f)
		} else {
			p.deletes = append(p.deletes, f)
		}
		partitions[key] = p
	}
	c := &compaction{known: map[fileID]bool{}}
	for _, key := range slices.Sorted(maps.Keys(partitions)) {
		if finished[key] || c.files >= maxRoundFiles || c.bytes >= maxRoundBytes {
			continue
		}
		finished[key] = true
		if p := partitions[key]; w.mayNeedCompaction(p) {
			deleted, err := w.table.readDeletes(ctx, p.deletes, p.data)
			if err != nil {
				return nil, err
			}
			w.planPartition(c, p, deleted)
		}
	}
	return c, nil
}

// crowded returns the files that have enough others of their size to be merged with.
func (w *writer) crowded(data []*file) map[*file]bool {
	classOf := func(f *file) int { return sizeClass(f.size / smallFileBytes) }
	counts, crowded := map[int]int{}, map[*file]bool{}
	for _, f := range data {
		if f.size < w.fileBytes/4 {
			counts[classOf(f)]++
		}
	}
	for _, f := range data {
		if f.size < w.fileBytes/4 && counts[classOf(f)] >= fanIn {
			crowded[f] = true
		}
	}
	return crowded
}

// A file is copied for its deletes once they are a fifth of its rows.
func mostlyLive(rows, deleted int64) bool { return 5*deleted < rows }

func (w *writer) mayNeedCompaction(p partitionFiles) bool {
	var rows, deleted int64
	for _, f := range p.data {
		rows += f.rows
	}
	for _, f := range p.deletes {
		deleted += f.rows
	}
	return len(w.crowded(p.data)) > 0 || len(p.deletes) >= fanIn || deleted > 0 && !mostlyLive(rows, deleted)
}

func (w *writer) planPartition(c *compaction, p partitionFiles, deleted deletedRows) {
	crowded, before := w.crowded(p.data), c.files
	var kept []removal
	var filling, fillingRows int64
	for _, f := range p.data {
		r := removal{f, deleted.within(f)}
		if full := c.files >= maxRoundFiles || c.bytes >= maxRoundBytes; full || !crowded[f] && mostlyLive(f.rows, int64(len(r.positions))) {
			if len(r.positions) > 0 {
				kept = append(kept, r)
			}
			continue
		}
		if filling, fillingRows = filling+f.size, fillingRows+f.rows; c.files == before || filling > w.fileBytes || fillingRows > maxFileRows {
			c.copies, filling, fillingRows = append(c.copies, fileCopy{}), f.size, f.rows
		}
		last := &c.copies[len(c.copies)-1]
		last.from, c.files, c.bytes = append(last.from, r), c.files+1, c.bytes+f.size
	}
	for _, f := range p.deletes {
		c.known[f.fileID] = true
	}
	// Version 3 has one vector for each data file, and so nothing to merge.
	if w.formatVersion() < 3 && (c.files > before || len(p.deletes) >= fanIn) {
		c.merged, c.kept, c.files = append(c.merged, p.deletes...), append(c.kept, kept...), c.files+len(p.deletes)
	}
}

func (w *writer) runCompaction(ctx context.Context, c *compaction, policy lake.Policy) (err error) {
	// A copy is stored while the next is made, and no more of them hold memory.
	data := new(errgroup.Group)
	data.SetLimit(1)
	for i := range c.copies {
		made := &c.copies[i]
		if made.to, err = w.copyForCompaction(ctx, made.from, data); err != nil {
			return cmp.Or(data.Wait(), err)
		}
	}
	// A commit takes the table's turn, for which the writer must not wait long.
	if policy.BesideWriter {
		if err := data.Wait(); err != nil {
			return err
		}
	}
	w.pending.compaction = c
	return w.commit(ctx, checkpoint.NewMove(nil, nil), data)
}

// finishCompaction fits the compaction to the head. Rows that were deleted while
// they were being copied are deleted in their copies, so upserts never starve it.
func (w *writer) finishCompaction(ctx context.Context, c *compaction, edit *edit) error {
	files, err := w.table.liveFiles(ctx)
	if err != nil {
		return err
	}
	live := map[fileID]*file{}
	for _, f := range slices.Concat(files.data, files.deletes) {
		live[f.fileID] = f
	}
	var sources []*file
	copied := map[string]bool{}
	for _, made := range c.copies {
		for _, r := range made.from {
			sources, copied[r.from.path] = append(sources, r.from), true
		}
	}
	for _, f := range slices.Concat(sources, c.merged) {
		if live[f.fileID] == nil {
			return fmt.Errorf("%w: %s is no longer part of it", lake.ErrConflict, f.path)
		}
		edit.removed = append(edit.removed, live[f.fileID])
		delete(live, f.fileID)
	}
	if !w.table.descendsFrom(w.base.CurrentSnapshot().SnapshotID) {
		return fmt.Errorf("%w: rows that were left out as deleted may have come back", lake.ErrConflict)
	}
	var later []*file
	for _, f := range files.deletes {
		if !c.known[f.fileID] {
			later = append(later, f)
		}
		if live[f.fileID] != nil && copied[f.target] {
			edit.removed = append(edit.removed, f)
		}
	}
	deleted, err := w.table.readDeletes(ctx, later, sources)
	if err != nil {
		return err
	}
	removals := slices.Clone(c.kept)
	for _, made := range c.copies {
		if positions := made.follow(deleted); len(positions) > 0 {
			removals = append(removals, removal{newFile(made.to), positions})
		}
	}
	edit.replaces = true
	return w.removeRows(ctx, sortRemovals(removals), edit)
}

// follow returns where the deleted rows of the sources are in the copy.
func (c fileCopy) follow(deleted deletedRows) (positions []uint32) {
	var first uint32
	for _, r := range c.from {
		for _, position := range deleted.within(r.from) {
			if skipped, leftOut := slices.BinarySearch(r.positions, position); !leftOut {
				positions = append(positions, first+position-uint32(skipped))
			}
		}
		first += uint32(r.from.rows) - uint32(len(r.positions))
	}
	return positions
}
