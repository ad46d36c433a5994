package hudi

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/lake"
)

// Maintain implements lake.Maintainer. Only tables that lakefeed created can be loaded at all.
func (t *Table) Maintain(ctx context.Context, policy lake.Policy) (done lake.MaintenanceReport, err error) {
	if policy.BesideWriter && policy.OrphanAge == 0 {
		return done, nil
	}
	if err := t.refresh(ctx); err != nil || !t.head.exists() {
		return done, t.wrap(err)
	}
	if !policy.BesideWriter {
		if done, err = t.compactAndTrim(ctx, policy.DryRun); err != nil {
			return done, err
		}
	}
	if policy.OrphanAge > 0 {
		if err = t.removeStrays(ctx, policy, &done); err == nil {
			err = done.AbortUploads(ctx, t.store, t.root, "", policy)
		}
	}
	return done, t.wrap(err)
}

// compactAndTrim makes commits without rows until no log that it found is left.
func (t *Table) compactAndTrim(ctx context.Context, dryRun bool) (done lake.MaintenanceReport, err error) {
	w := &writer{table: t, schema: t.head.Schema.Schema}
	w.compactUpTo = t.head.instant()
	w.buildOn(t.head)
	defer w.Discard()
	due := func(g group) bool { return len(g.Logs) > 0 && g.Instant <= w.compactUpTo }
	for _, g := range t.head.Groups {
		if due(g) {
			done.FilesCompacted, done.FilesWritten = done.FilesCompacted+1+len(g.Logs), done.FilesWritten+1
		}
	}
	kept, expired := trim(t.head.Timeline, time.Now().Add(-cmp.Or(t.options.Retain, defaultRetain)))
	if done.SnapshotsExpired, done.FilesDeleted = len(t.head.Timeline)-len(kept), len(expired); dryRun {
		return done, nil
	}
	if err := t.Repair(ctx); err != nil {
		return done, err
	}
	for more := done != (lake.MaintenanceReport{}); more; more = slices.ContainsFunc(t.head.Groups, due) {
		if err := w.Commit(ctx, checkpoint.NewMove(t.head.Offsets, nil)); err != nil {
			return done, err
		}
	}
	return done, nil
}

// removeStrays deletes dead stages, and what a stalled process placed after its commit had been cleaned
// away. A file is placed only once its record is decided, so a record read after the listing knows all that count.
func (t *Table) removeStrays(ctx context.Context, policy lake.Policy, done *lake.MaintenanceReport) error {
	var strays []string
	for object, err := range t.store.List(ctx, t.root) {
		if err != nil {
			return err
		}
		if strings.Contains(path.Base(object.Key), "_"+writeToken) && time.Since(object.Modified) > policy.OrphanAge {
			strays = append(strays, strings.TrimPrefix(object.Key, t.root))
		}
	}
	if err := t.refresh(ctx); err != nil || !t.head.exists() {
		return err
	}
	// Until the head is published, readers still see the instants that it trims.
	if !t.published(t.head) {
		return nil
	}
	staged, err := t.deadStages(ctx, policy.OrphanAge)
	if err != nil {
		return err
	}
	strays = append(t.head.unneeded(strays), staged...)
	if done.OrphansDeleted = len(strays); policy.DryRun {
		return nil
	}
	return t.deleteFiles(ctx, strays)
}

// maintenanceState is what a writer keeps for the compaction and expiry that are part of its commits.
type maintenanceState struct {
	// compactUpTo makes the logs of slices up to this instant due, however small they are.
	compactUpTo string
}

// expireInstants drops the instants that are no longer retained, and returns the files that only they read.
func (w *writer) expireInstants(timeline []instant, now time.Time) (kept []instant, expired []string) {
	return trim(timeline, now.Add(-cmp.Or(w.table.options.Retain, defaultRetain)))
}
