package paimon

import (
	"context"
	"errors"
	"fmt"
	"math"

	"lakefeed/connectors/store"
	"lakefeed/lake"
)

// createdOption marks the tables that lakefeed created.
const createdOption = "lakefeed.created"

// Maintain implements lake.Maintainer. The table's own options say when to compact and what to retain.
func (t *Table) Maintain(ctx context.Context, policy lake.Policy) (done lake.MaintenanceReport, err error) {
	if policy.BesideWriter && policy.OrphanAge == 0 {
		return done, nil
	}
	if err := t.refresh(ctx); err != nil || t.head == nil || t.latest == nil {
		return done, t.wrap(err)
	}
	switch {
	case !policy.Adopt && t.latest.Options[createdOption] != "true":
		return done, t.wrap(lake.ErrForeign)
	case t.lost != nil:
		return done, t.lost
	}
	w, err := t.newWriter(ctx, lake.Layout{})
	if err != nil {
		return done, err
	}
	defer w.Discard()
	if !policy.BesideWriter {
		done, err = w.compactAndExpire(ctx, policy.DryRun)
	}
	if err == nil && policy.OrphanAge > 0 {
		err = errors.Join(w.removeOrphans(ctx, policy, &done), done.AbortUploads(ctx, t.store, t.root, ownMark, policy))
	}
	// A rival expires old snapshots without making a new one, so nothing tells its work from damage.
	if errors.Is(err, store.ErrNotFound) {
		err = fmt.Errorf("%w: a file went during the pass, as when another process expires snapshots; try again: %w", lake.ErrConflict, err)
	}
	return done, t.wrap(err)
}

// compactAndExpire is the job to which the option write-only leaves both.
func (w *writer) compactAndExpire(ctx context.Context, dryRun bool) (done lake.MaintenanceReport, err error) {
	t := w.table
	w.writeOnly, w.expireAtATime = false, math.MaxInt32
	if !dryRun {
		err = t.mend(ctx)
	}
	if err == nil {
		err = t.followFiles(ctx)
	}
	if err != nil {
		return done, err
	}
	if dryRun {
		c := compaction{reader: w.reader(), settings: w.settings}
		for _, files := range t.files.places {
			if m := c.pick(files); len(m.files) > 0 {
				done.FilesCompacted, done.FilesWritten = done.FilesCompacted+len(m.files), done.FilesWritten+1+int(totalSize(m.files)/w.fileBytes)
			}
		}
	} else {
		w.startCompaction(ctx)
		if err = w.finishCompaction(ctx, true); err == nil {
			err = t.followFiles(ctx)
		}
		done = w.compacted
	}
	if err == nil {
		err = t.expire(ctx, &w.settings, dryRun, &done)
	}
	return done, err
}

// maintenanceState is what a writer keeps for the compaction and expiry that follow its commits.
type maintenanceState struct {
	compaction *compaction
	// compacted counts the published compactions' files.
	compacted lake.MaintenanceReport
	// untilExpiry counts down the commits before the next one that expires snapshots.
	untilExpiry int
	// trouble is the failure of the maintenance after the last commit, which the next one reports.
	trouble error
}
