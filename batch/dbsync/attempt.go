package dbsync

import (
	"context"
	"fmt"

	"lakefeed/batch/flow"
)

// copyOnce copies a table and records it as finished. It skips the copy if the last run's attempt turns out to have
// been committed. It also fills in t's summary.
func (r *record) copyOnce(
	ctx context.Context, tableRun *flow.Run, t *table, steps flow.Steps, rejects *flow.RejectLog,
) (copied flow.Result, err error) {
	landed, err := r.recoverAttempt(ctx, tableRun, t)
	if err != nil {
		return copied, err
	}
	if landed {
		t.State = TableSkipped
	} else {
		tableRun.SaveAttempt = func(attempt flow.Attempt) error {
			return r.set(ctx, t.Destination, tableRecord{Source: t.Table, Attempt: attempt})
		}
		copied, err = steps.Copy(ctx, tableRun, rejects)
		t.RowsWritten = copied.RowsWritten
		t.DirtyRows = copied.DirtyRows
		t.Snapshot = copied.Snapshot
		if err != nil {
			return copied, err
		}
		t.State = TableCopied
	}
	return copied, r.set(ctx, t.Destination, tableRecord{Source: t.Table, Finished: true})
}

// recoverAttempt reports whether an earlier run's attempt at the table committed all of its rows. If it did not, the
// writer removes any files that the attempt left.
func (r *record) recoverAttempt(ctx context.Context, tableRun *flow.Run, t *table) (landed bool, err error) {
	last := r.Tables[t.Destination].Attempt
	if last == (flow.Attempt{}) {
		return false, nil
	}
	landed, err = t.writer.Recover(ctx, tableRun, r.store, last)
	if err != nil {
		return false, fmt.Errorf("looking at what the last run left: %w", err)
	}
	return landed, nil
}
