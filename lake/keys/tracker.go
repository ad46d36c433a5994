package keys

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

var errNotLoaded = errors.New("the key index is not loaded")

// Coverage is a format's record of which of its files an index reflects.
type Coverage interface {
	// IsStale reports whether the row at a location has left the table. Once true, it must stay true.
	IsStale(at Location) bool
}

// Tracker owns the index of one table handle, with its coverage. It is for one goroutine at a time.
//
// The first Update opens the index, and it then passes from each writer to the next. A writer's changes enter it
// with Apply, and stay only if they are confirmed: anything else rolls them back, so changes that never landed
// cannot pass on. Any failure drops the index together with its coverage, and the next Update starts from nothing.
type Tracker[C Coverage] struct {
	open        Opener
	newCoverage func() C

	// index is nil until Update, and again after Close. coverage is valid only while index is not nil.
	index    *LiveIndex
	coverage C
	// applied are the changes that are in the index and not confirmed, or nil.
	applied *Changes
}

// NewTracker returns a tracker that holds nothing yet. newCoverage returns the coverage of an empty index.
func NewTracker[C Coverage](open Opener, newCoverage func() C) *Tracker[C] {
	return &Tracker[C]{open: open, newCoverage: newCoverage}
}

// Update rolls back any unconfirmed changes, and opens the index if there is none. It then calls follow, in which
// the format brings the index and its coverage up to date with the table, by reading the files that are not covered.
func (t *Tracker[C]) Update(ctx context.Context, follow func(coverage C, index *LiveIndex) error) error {
	t.RollBack(t.applied)
	if t.index == nil {
		index, err := t.open(ctx)
		if err != nil {
			return fmt.Errorf("open the key index: %w", err)
		}
		t.coverage = t.newCoverage()
		t.index = &LiveIndex{index: index, coverage: t.coverage}
	}
	return t.closeOnError(follow(t.coverage, t.index))
}

// Reset leaves an empty index that covers no file, as a truncated table needs.
func (t *Tracker[C]) Reset(ctx context.Context) error {
	if err := t.Close(); err != nil {
		return err
	}
	return t.Update(ctx, func(C, *LiveIndex) error { return nil })
}

// Coverage returns the coverage of the index, and false if there is no index.
func (t *Tracker[C]) Coverage() (C, bool) { return t.coverage, t.index != nil }

// Get sets each entry's location to that of its key, applied changes included. It must follow an Update.
func (t *Tracker[C]) Get(ctx context.Context, entries []Entry) error {
	if t.index == nil {
		return errNotLoaded
	}
	return t.closeOnError(t.index.Get(ctx, entries))
}

// Apply enters those batches of the changes that are not in the index yet, and leaves in each entry the location
// that it replaced. It must follow an Update.
func (t *Tracker[C]) Apply(ctx context.Context, changes *Changes) error {
	if t.applied != changes {
		t.RollBack(t.applied)
	}
	if changes.err != nil {
		return changes.err
	}
	if t.index == nil {
		return errNotLoaded
	}
	t.applied = changes
	for _, entries := range changes.batches[changes.applied:] {
		if err := t.index.Exchange(ctx, entries); err != nil {
			return t.closeOnError(err)
		}
		changes.applied++
	}
	return nil
}

// Confirm keeps the changes in the index, since their commit has landed. It reports whether they were applied.
// If so, the format must add the commit's files to the coverage.
func (t *Tracker[C]) Confirm(changes *Changes) bool {
	if changes == nil || t.applied != changes {
		return false
	}
	t.applied = nil
	return true
}

// RollBack takes the changes out of the index and restores them, so that they can be applied again.
// It does nothing unless they are applied and unconfirmed.
func (t *Tracker[C]) RollBack(changes *Changes) {
	if changes == nil || t.applied != changes {
		return
	}
	for _, entries := range slices.Backward(changes.batches[:changes.applied]) {
		// A roll-back often follows the end of the caller's context.
		if err := Undo(context.Background(), t.index.index, entries); err != nil {
			_ = t.closeOnError(err) // the next Apply of these changes reports it
			return
		}
	}
	changes.applied = 0
	t.applied = nil
}

// Size measures the index. It counts stale entries too, until they are purged.
func (t *Tracker[C]) Size() Size {
	if t.index == nil {
		return Size{}
	}
	return t.index.index.Size()
}

// Close frees the index. The tracker can still be used: the next Update reads the whole table again.
func (t *Tracker[C]) Close() error {
	t.RollBack(t.applied)
	if t.index == nil {
		return nil
	}
	err := t.index.index.Close()
	var none C
	t.index = nil
	t.coverage = none
	return err
}

// closeOnError drops an index whose content a failure has left undefined. Applied changes are lost with it.
func (t *Tracker[C]) closeOnError(err error) error {
	if err == nil {
		return nil
	}
	if t.applied != nil {
		// The cause is not wrapped, since no retry can restore the changes.
		t.applied.err = fmt.Errorf("the pending changes were lost with the key index: %v", err)
		t.applied = nil
	}
	_ = t.Close() // err, the first failure, is the one to report
	return err
}
