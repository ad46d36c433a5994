package paimon

import (
	"context"
	"slices"
	"time"

	"lakefeed/lake"
	"lakefeed/lake/commit"
	"lakefeed/lake/maintain"
)

// compaction rewrites committed files on a goroutine of its own. The writer commits the result.
type compaction struct {
	reader
	settings
	// rowBudget is maxMergeRowBytes, or less if the policy has little memory.
	rowBudget int64
	// estimate counts only the first merge of each rewrite, because later merges depend on its output.
	estimate lake.MaintenanceReport
	began    time.Time

	cancel context.CancelFunc
	done   chan struct{}
	// These two belong to the compaction's goroutine until done is closed.
	rewrites []*rewrite
	err      error
}

// rewrite is the compaction of one bucket.
type rewrite struct {
	at bucketID
	// before has all of the bucket's files from when the rewrite began. Of those, removed are replaced by added.
	before, removed, added []*entry
}

// planCompaction returns a compaction with a rewrite for each bucket that needs one.
func (w *writer) planCompaction(policy lake.Policy) *compaction {
	t := w.table
	c := &compaction{
		reader:    reader{folder: t.folder, current: t.latestSchema},
		settings:  w.settings,
		rowBudget: maintain.BufferBytes(policy, maxMergeRowBytes, rowCopies),
		began:     time.Now(),
	}
	for _, at := range sortedBuckets(t.files.buckets) {
		files := t.files.buckets[at]
		inputs := c.pick(files).files
		if len(inputs) == 0 {
			continue
		}
		c.rewrites = append(c.rewrites, &rewrite{at: at, before: files})
		c.estimate.FilesCompacted += len(inputs)
		c.estimate.FilesWritten += 1 + int(totalSize(inputs)/c.fileBytes)
	}
	return c
}

// pick chooses the next merge of a bucket's files. The result has no files if no merge is needed.
func (c *compaction) pick(files []*entry) merge {
	if c.current.keyed() {
		return c.pickRuns(files, c.fanInWithin(files, c.rowBudget))
	}
	return c.pickSmall(files)
}

// startCompaction starts a compaction if a bucket needs one, maintenance is on, and none is under way or uncommitted.
func (w *writer) startCompaction(ctx context.Context) {
	t := w.table
	if w.writeOnly || !t.maintenance.Enabled() || w.compaction != nil || w.pending.truncate || t.latestSchema == nil {
		return
	}
	if c := w.planCompaction(t.maintenance.Policy()); len(c.rewrites) > 0 {
		w.runInBackground(ctx, c)
	}
}

// runInBackground starts the rewrites. They outlive ctx, and stopCompaction ends them.
func (w *writer) runInBackground(ctx context.Context, c *compaction) {
	ctx, c.cancel = context.WithCancel(context.WithoutCancel(ctx))
	c.done = make(chan struct{})
	w.compaction = c
	controller := w.table.maintenance
	go func() {
		defer close(c.done)
		for _, r := range c.rewrites {
			c.err = controller.WithBudget(ctx, func() error { return c.rewriteBucket(ctx, r) })
			if c.err != nil {
				return
			}
		}
	}()
}

// rewriteBucket merges until the bucket needs no more merges, and records the result in r.removed and r.added.
func (c *compaction) rewriteBucket(ctx context.Context, r *rewrite) error {
	files := r.before
	for m := c.pick(files); len(m.files) > 0; m = c.pick(files) {
		spec := fileSpec{
			schema:  c.current,
			at:      r.at,
			buckets: int64(m.files[0].Buckets),
			level:   m.level,
			source:  fromCompaction,
		}
		outputs, err := c.writeMerged(ctx, m.files, m.mode, spec, c.fileBytes)
		r.added = append(r.added, outputs...)
		if err != nil {
			return err
		}
		// An input that an earlier merge wrote was never committed, and can be deleted at once.
		committed := without(m.files, r.added)
		interim := without(m.files, committed)
		c.removeFiles(c.current, interim)
		r.removed = append(r.removed, committed...)
		r.added = without(r.added, interim)
		files = append(without(files, m.files), outputs...)
	}
	return nil
}

// without returns a copy of files that lacks the others.
func without(files, others []*entry) []*entry {
	return slices.DeleteFunc(slices.Clone(files), func(e *entry) bool { return slices.Contains(others, e) })
}

// stopCompaction ends the compaction, if there is one, and deletes the files of its uncommitted rewrites.
func (w *writer) stopCompaction() {
	c := w.compaction
	if c == nil {
		return
	}
	c.cancel()
	<-c.done
	for _, r := range c.rewrites {
		c.removeFiles(c.current, r.added)
	}
	w.compaction = nil
}

// finished reports whether the rewrites have ended. With wait, it returns false only if ctx ends first.
func (c *compaction) finished(ctx context.Context, wait bool) bool {
	if wait {
		select {
		case <-c.done:
		case <-ctx.Done():
		}
	}
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// commitCompaction commits the rewrites that still fit the table, if the compaction has finished.
func (w *writer) commitCompaction(ctx context.Context, wait bool) (report lake.MaintenanceReport, err error) {
	c := w.compaction
	if c == nil || !c.finished(ctx, wait) {
		return report, nil
	}
	defer w.stopCompaction()
	if c.err != nil {
		return report, c.err
	}

	t := w.table
	fitting := slices.Clone(c.rewrites)
	build := func() (*change, error) {
		// A rewrite that has landed no longer fits, so this also ends the commit if an earlier attempt landed
		// unnoticed.
		fitting = slices.DeleteFunc(fitting, func(r *rewrite) bool { return !r.fits(t.files.buckets[r.at]) })
		if len(fitting) == 0 || t.latestSchema == nil || t.progress.Offsets == nil {
			return nil, commit.ErrNoChange
		}
		next := &change{progress: t.progress}
		for _, r := range fitting {
			next.removed = append(next.removed, r.removed...)
			next.data = append(next.data, r.added...)
		}
		return next, maintain.CheckFence(c.began, t.progress.OrphansBefore)
	}
	published := func(next *candidate, err error) {
		// stopCompaction must not delete files that a snapshot may list.
		if next.mayBeListed {
			c.rewrites = slices.DeleteFunc(c.rewrites, func(r *rewrite) bool { return slices.Contains(fitting, r) })
		}
		if err == nil {
			t.keys.markCovered(next.removed, next.data)
			report = lake.MaintenanceReport{FilesCompacted: len(next.removed), FilesWritten: len(next.data)}
		}
	}
	err = w.commitMaintenance(ctx, build, published)
	return report, err
}

// fits reports whether the rewrite can still be committed: since it began, the bucket has lost no file, and has gained
// only files of level 0.
func (r *rewrite) fits(files []*entry) bool {
	kept := 0
	for _, e := range files {
		if slices.ContainsFunc(r.before, e.sameFile) {
			kept++
		} else if e.File.Level > 0 {
			return false
		}
	}
	return kept == len(r.before)
}
