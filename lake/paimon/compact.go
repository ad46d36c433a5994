package paimon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// compaction rewrites committed files beside the writer, which publishes the result.
type compaction struct {
	reader
	settings
	began  time.Time
	cancel context.CancelFunc
	done   chan struct{}
	// These two belong to the compaction's goroutine until done is closed.
	rewrites []*rewrite
	err      error
}

// rewrite is the compaction of one place.
type rewrite struct {
	at place
	// before is all of its files, of which removed give way to added.
	before, removed, added []*entry
}

func (c *compaction) pick(files []*entry) merge {
	if c.current.keyed() {
		return c.pickRuns(files, c.fanInFor(files))
	}
	return c.pickSmall(files)
}

// startCompaction starts one for the places that need it, unless one is under way.
func (w *writer) startCompaction(ctx context.Context) {
	t := w.table
	if w.compaction != nil || w.writeOnly || w.pending.truncate || t.latest == nil {
		return
	}
	c := &compaction{reader: reader{folder: t.folder, current: t.latest}, settings: w.settings, began: time.Now(), done: make(chan struct{})}
	for _, at := range sortedPlaces(t.files.places) {
		if files := t.files.places[at]; len(c.pick(files).files) > 0 {
			c.rewrites = append(c.rewrites, &rewrite{at: at, before: files})
		}
	}
	if len(c.rewrites) == 0 {
		return
	}
	ctx, c.cancel = context.WithCancel(context.WithoutCancel(ctx))
	w.compaction = c
	go func() {
		defer close(c.done)
		for _, r := range c.rewrites {
			if c.err = t.compacting.take(ctx, func() error { return c.compact(ctx, r) }); c.err != nil {
				return
			}
		}
	}()
}

func (c *compaction) compact(ctx context.Context, r *rewrite) error {
	for files := r.before; ; {
		m := c.pick(files)
		if len(m.files) == 0 {
			return nil
		}
		spec := fileSpec{schema: c.current, at: r.at, buckets: int64(m.files[0].Buckets), level: m.level, source: fromCompaction}
		outputs, err := c.writeMerged(ctx, m.files, m.mode, spec, c.fileBytes)
		if r.added = append(r.added, outputs...); err != nil {
			return err
		}
		var interim []*entry
		for _, e := range m.files {
			if slices.Contains(r.added, e) {
				interim = append(interim, e)
			} else {
				r.removed = append(r.removed, e)
			}
		}
		c.removeFiles(c.current, interim)
		r.added, files = without(r.added, interim), append(without(files, m.files), outputs...)
	}
}

func without(files, others []*entry) []*entry {
	return slices.DeleteFunc(slices.Clone(files), func(e *entry) bool { return slices.Contains(others, e) })
}

// stopCompaction ends the compaction, if there is one, and removes what it wrote.
func (w *writer) stopCompaction() {
	if c := w.compaction; c != nil {
		c.cancel()
		<-c.done
		for _, r := range c.rewrites {
			c.removeFiles(c.current, r.added)
		}
		w.compaction = nil
	}
}

// keepUp follows a commit: it publishes the compaction, starts the next, and expires snapshots.
func (w *writer) keepUp(ctx context.Context, last bool) error {
	if w.writeOnly {
		return nil
	}
	err := w.finishCompaction(ctx, last || w.crowded())
	if err == nil {
		err = w.table.followFiles(ctx)
	}
	if err == nil {
		if w.startCompaction(ctx); last || !w.inBackground() {
			err = w.finishCompaction(ctx, true)
		}
	}
	if err != nil {
		return fmt.Errorf("compaction: %w", err)
	}
	if err := w.expireIfDue(ctx); err != nil {
		return fmt.Errorf("expiry: %w", err)
	}
	return nil
}

// crowded reports whether writing must wait for compaction, lest reading get ever slower.
func (w *writer) crowded() bool {
	for _, files := range w.table.files.places {
		if w.schema.keyed() && int64(len(runsOf(files))) > w.waitAt || !w.schema.keyed() && len(w.pickSmall(files).files) >= 2*smallFiles {
			return true
		}
	}
	return false
}

// finishCompaction publishes the compaction if it is done, or once it is.
func (w *writer) finishCompaction(ctx context.Context, wait bool) error {
	c, t := w.compaction, w.table
	if c == nil {
		return nil
	}
	if wait {
		select {
		case <-c.done:
		case <-ctx.Done():
		}
	}
	select {
	case <-c.done:
	default:
		return nil
	}
	defer w.stopCompaction()
	if c.err != nil {
		return c.err
	}
	rewrites := slices.Clone(c.rewrites)
	// An attempt that has landed unnoticed leaves nothing that still fits.
	err := t.retry(ctx, func() bool { return false }, func() error {
		if err := t.followFiles(ctx); err != nil || t.latest == nil || t.progress.Offsets == nil {
			return err
		}
		rewrites = slices.DeleteFunc(rewrites, func(r *rewrite) bool { return !r.fits(t.files.places[r.at]) })
		if len(rewrites) == 0 {
			return nil
		}
		if err := t.progress.checkNotOrphaned(c.began); err != nil {
			return err
		}
		next := &change{kind: compactCommit, progress: t.progress}
		for _, r := range rewrites {
			next.removed, next.data = append(next.removed, r.removed...), append(next.data, r.added...)
		}
		err := w.publish(ctx, next)
		if next.mayBeListed {
			c.rewrites = slices.DeleteFunc(c.rewrites, func(r *rewrite) bool { return slices.Contains(rewrites, r) })
		}
		if err == nil {
			t.keys.replace(next.removed, next.data)
			w.compacted.FilesCompacted += len(next.removed)
			w.compacted.FilesWritten += len(next.data)
		}
		return err
	})
	return errors.Join(err, t.announce(ctx))
}

// fits reports whether a place has only gained files of level 0 since the rewrite began.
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
