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

// keepsAttempt reports whether the run is part of a sync, and would double its rows if it were repeated.
func (s *sink) keepsAttempt() bool { return s.run.SaveAttempt != nil && s.addsRowsBlindly() }

// saveAttempt has a sync record the commit that is about to be made. It returns the ID that the commit must have, or
// "" if any will do.
func (s *sink) saveAttempt() (commitID string, err error) {
	if !s.keepsAttempt() {
		return "", nil
	}
	attempt := flow.Attempt{
		Commit: rand.Text(),
		Rows:   s.rowCount,
		At:     s.began.Truncate(time.Millisecond), // as precise as a snapshot's time
		After:  currentSnapshot(s.table),
	}
	return attempt.Commit, s.run.SaveAttempt(attempt)
}

// withdrawAttempt is for a commit that failed and has not landed. It spares the next run the search for it.
func (s *sink) withdrawAttempt(failure error) {
	// A conflict comes from the table's writer, which has offered the commit. So the next run looks anyway.
	if s.keepsAttempt() && !errors.Is(failure, lake.ErrConflict) {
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
	// Snapshots expire oldest first. While the one before the attempt is left, so is any that the attempt made.
	hasPrevious := slices.ContainsFunc(history, func(s lake.Snapshot) bool { return s.ID == last.After })
	if hasPrevious || len(history) == 0 {
		return false, nil
	}
	return false, fmt.Errorf("it began to add %d rows at %s, and the history of table %s does not show whether they "+
		"landed: put the table into tables.exclude to finish the others, and load it again only if it lacks those rows",
		last.Rows, last.At.UTC().Format(time.RFC3339), w.name)
}

// isAttempt reports whether a snapshot is the attempt's commit.
func isAttempt(s lake.Snapshot, attempt flow.Attempt) bool {
	if attempt.Commit != "" {
		return s.CommitID == attempt.Commit
	}
	// A record without an ID has only the time and the number of rows to go by.
	return s.ID != attempt.After && !s.Time.Before(attempt.At) && s.AddedRows == attempt.Rows
}
