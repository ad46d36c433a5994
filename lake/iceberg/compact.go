package iceberg

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"lakefeed/checkpoint"
	"lakefeed/lake"
	"lakefeed/lake/maintain"
)

// rowGroupCopies is how many times over a compaction holds one row group.
const rowGroupCopies = 4

// PlanCompaction implements maintain.Steps.
func (p *pass) PlanCompaction(ctx context.Context) (maintain.Compaction, error) {
	w := p.newWriter(lake.Layout{})
	w.rowGroupBytes = maintain.BufferBytes(p.policy, rewriteRowGroupBytes, rowGroupCopies)
	c, err := w.planCompaction(ctx, p.planned)
	if err != nil {
		return maintain.Compaction{}, err
	}
	counts := lake.MaintenanceReport{
		FilesCompacted: c.files,
		FilesWritten:   len(c.copies) + len(byPartition(c.carriedDeletes)),
	}
	rewrite := func(ctx context.Context) (lake.MaintenanceReport, error) {
		err := p.maintenance.WithBudget(ctx, func() error { return w.runCompaction(ctx, c, p.policy) })
		if err != nil {
			w.Discard()
			return lake.MaintenanceReport{}, err
		}
		return counts, nil
	}
	return maintain.Compaction{Estimate: counts, Rewrite: rewrite, More: true}, nil
}

// runCompaction makes the copies and commits them.
func (w *writer) runCompaction(ctx context.Context, c *compaction, policy lake.Policy) error {
	// One copy is stored while the next is made, so at most two hold memory.
	dataUploads := new(errgroup.Group)
	dataUploads.SetLimit(1)
	for i := range c.copies {
		output, err := w.copyForCompaction(ctx, c.copies[i].sources, dataUploads)
		if err != nil {
			return cmp.Or(dataUploads.Wait(), err)
		}
		c.copies[i].output = output
	}
	// The commit blocks this process's writer (see Table.committing), so the last upload is awaited before it.
	if policy.BesideWriter {
		if err := dataUploads.Wait(); err != nil {
			return err
		}
	}
	w.pending.compaction = c
	return w.commit(ctx, checkpoint.Move{}, dataUploads)
}

// finishCompaction fills in the edit of a compaction, against the current head. Rows that were deleted while
// they were being copied are deleted in their copies too, so concurrent upserts never make a compaction fail.
func (w *writer) finishCompaction(ctx context.Context, c *compaction, edit *edit) error {
	live, err := w.table.liveFiles(ctx)
	if err != nil {
		return err
	}
	replaced, err := c.replacedFiles(live)
	if err != nil {
		return err
	}
	if !w.table.descendsFrom(w.base.CurrentSnapshot().SnapshotID) {
		return fmt.Errorf("%w: rows that were left out as deleted may have come back", lake.ErrConflict)
	}
	edit.removed = append(edit.removed, replaced...)
	edit.keepsRows = true

	laterDeletes := slices.DeleteFunc(slices.Clone(live.deletes), func(f *file) bool {
		return c.appliedDeletes[f.fileID]
	})
	deletedLater, err := w.table.readDeletes(ctx, laterDeletes, c.sourceFiles())
	if err != nil {
		return err
	}
	removals := slices.Clone(c.carriedDeletes)
	for _, made := range c.copies {
		if positions := made.positionsOf(deletedLater); len(positions) > 0 {
			removals = append(removals, removal{from: newFile(made.output), positions: positions})
		}
	}
	return w.removeRows(ctx, sortRemovals(removals), edit)
}

func (c *compaction) sourceFiles() (files []*file) {
	for _, made := range c.copies {
		for _, source := range made.sources {
			files = append(files, source.from)
		}
	}
	return files
}

// replacedFiles returns the files that the compaction removes, as the head lists them.
// It fails if another writer has removed one first.
func (c *compaction) replacedFiles(live *fileSet) (replaced []*file, err error) {
	remaining := map[fileID]*file{}
	for _, f := range slices.Concat(live.data, live.deletes) {
		remaining[f.fileID] = f
	}
	sources := c.sourceFiles()
	for _, f := range slices.Concat(sources, c.mergedDeletes) {
		if remaining[f.fileID] == nil {
			return nil, fmt.Errorf("%w: %s is no longer part of it", lake.ErrConflict, f.path)
		}
		replaced = append(replaced, remaining[f.fileID])
		delete(remaining, f.fileID)
	}
	// A delete file for one data file goes with that file.
	copied := map[string]bool{}
	for _, f := range sources {
		copied[f.path] = true
	}
	for _, f := range live.deletes {
		if remaining[f.fileID] != nil && copied[f.target] {
			replaced = append(replaced, f)
		}
	}
	return replaced, nil
}

// positionsOf maps deleted rows of the source files to their positions in the copy. It skips rows that were left out.
func (c fileCopy) positionsOf(deleted deletedRows) (positions []uint32) {
	// first is the position in the copy at which a source's rows start.
	var first uint32
	for _, source := range c.sources {
		for _, position := range deleted.positionsIn(source.from) {
			leftOutBefore, leftOut := slices.BinarySearch(source.positions, position)
			if !leftOut {
				positions = append(positions, first+position-uint32(leftOutBefore))
			}
		}
		first += uint32(source.from.rows) - uint32(len(source.positions))
	}
	return positions
}
