package maintain

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/zap"

	"lakefeed/connectors/store"
	"lakefeed/internal/retry"
	"lakefeed/lake"
)

// commitsPerExpiry spreads the cost of looking for snapshots to expire.
const commitsPerExpiry = 10

// Writer is the part of a writer that compacts on another goroutine, and commits the result between its own commits.
type Writer interface {
	// Backlogged reports whether compaction is so far behind that writing must wait, or reads would get ever slower.
	Backlogged() bool
	// StartCompaction plans a compaction and starts its rewrite, unless one is under way. It reports
	// whether the table lets writing go on meanwhile.
	StartCompaction(ctx context.Context) (background bool, err error)
	// CommitCompaction commits the compaction, if it has finished. With wait, it first waits for one under way.
	CommitCompaction(ctx context.Context, wait bool) error
	// ExpireSome expires a limited number of snapshots, and reports whether it reached that limit.
	ExpireSome(ctx context.Context) (more bool, err error)
}

// Inline decides what one Writer does after its commits. The zero value is for a new writer.
type Inline struct {
	// untilExpiry counts down the commits before the next one that expires snapshots.
	untilExpiry int
	// err is the failure that Err returns.
	err error
}

// AfterCommit maintains a table whose writer has just committed. last says that no commit will follow, as after a batch
// job's, so nothing may be left in the background.
//
// The commit has succeeded, so AfterCommit returns no error. It logs every failure. A temporary one is then
// forgotten, and a permanent one is kept for Err.
func (i *Inline) AfterCommit(ctx context.Context, c *Controller, name lake.Name, w Writer, last bool) {
	if !c.Enabled() {
		return
	}
	err := i.maintain(ctx, w, last)
	// A file goes missing when another process expires snapshots.
	temporary := retry.IsTransient(err) || lake.IsConflict(err) || errors.Is(err, store.ErrNotFound)
	if !temporary {
		i.err = err
	}
	options := c.options.Load()
	if err == nil || ctx.Err() != nil || options.Log == nil {
		return
	}
	if temporary {
		options.logOutcome(name, lake.MaintenanceReport{}, err)
	} else {
		options.Log.Warn("maintenance failed, so this writer will make no more commits",
			zap.Stringer("table", name), zap.Error(err))
	}
}

// Err returns the failure that the writer must report in place of its next commit.
func (i *Inline) Err() error { return i.err }

func (i *Inline) maintain(ctx context.Context, w Writer, last bool) error {
	if err := advanceCompaction(ctx, w, last); err != nil {
		return fmt.Errorf("compaction: %w", err)
	}
	i.untilExpiry--
	if i.untilExpiry > 0 {
		return nil
	}
	more, err := w.ExpireSome(ctx)
	if !more {
		i.untilExpiry = commitsPerExpiry
	}
	if err != nil {
		return fmt.Errorf("expiry: %w", err)
	}
	return nil
}

// advanceCompaction commits the compaction that was under way, and starts the next.
func advanceCompaction(ctx context.Context, w Writer, last bool) error {
	if err := w.CommitCompaction(ctx, last || w.Backlogged()); err != nil {
		return err
	}
	background, err := w.StartCompaction(ctx)
	if err != nil || (background && !last) {
		return err
	}
	return w.CommitCompaction(ctx, true)
}
