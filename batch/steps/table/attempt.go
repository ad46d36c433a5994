package table

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"lakefeed/batch/flow"
	"lakefeed/connectors/store"
	"lakefeed/lake"
)

// needsAttempt reports whether the run is part of a sync, and would double its rows if it were repeated.
func (s *sink) needsAttempt() bool { return s.run.SaveAttempt != nil && s.rerunDoublesRows() }

// saveAttempt stores the coming commit in a sync's progress record. It returns the ID that the commit must have, or ""
// if any will do.
func (s *sink) saveAttempt() (commitID string, err error) {
	if !s.needsAttempt() {
		return "", nil
	}
	attempt := flow.Attempt{
		Commit:         rand.Text(),
		Rows:           s.rowCount,
		StartedAt:      s.began.Truncate(time.Millisecond), // as precise as a snapshot's time
		ParentSnapshot: currentSnapshot(s.table),
	}
	return attempt.Commit, s.run.SaveAttempt(attempt)
}

// withdrawAttempt clears the saved attempt after a commit that failed, so that the next run need not search for it.
func (s *sink) withdrawAttempt(failure error) {
	// After a conflict the commit was submitted to the table, so the attempt stays for the next run to check.
	if s.needsAttempt() && !errors.Is(failure, lake.ErrConflict) {
		_ = s.run.SaveAttempt(flow.Attempt{}) // if this fails, the next run searches
	}
}

// Recover implements flow.SyncWriter. A commit lands whole or not at all, so there is nothing to remove.
func (w *writer) Recover(ctx context.Context, r *flow.Run, home store.Store, last flow.Attempt) (bool, error) {
	table := w.openTable(r, home)
	if state, err := table.Load(ctx); err != nil || state.Schema == nil {
		return false, err
	}
	history := table.Describe().Snapshots
	if slices.ContainsFunc(history, func(s lake.Snapshot) bool { return isAttempt(s, last) }) {
		return true, nil
	}
	// Snapshots expire oldest first. If the attempt's parent is still there, its commit would be there too.
	hasPrevious := slices.ContainsFunc(history, func(s lake.Snapshot) bool { return s.ID == last.ParentSnapshot })
	if hasPrevious || len(history) == 0 {
		return false, nil
	}
	return false, fmt.Errorf("it began to add %d rows at %s, and the history of table %s does not show whether they "+
		"landed: put the table into tables.exclude to finish the others, and load it again only if it lacks those rows",
		last.Rows, last.StartedAt.UTC().Format(time.RFC3339), w.name)
}

// isAttempt reports whether a snapshot is the attempt's commit.
func isAttempt(s lake.Snapshot, attempt flow.Attempt) bool {
	if attempt.Commit != "" {
		return s.CommitID == attempt.Commit
	}
	// A record without an ID has only the time and the number of rows to go by.
	return s.ID != attempt.ParentSnapshot && !s.Time.Before(attempt.StartedAt) && s.AddedRows == attempt.Rows
}
