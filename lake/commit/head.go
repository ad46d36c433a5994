package commit

import (
	"context"
	"errors"
	"fmt"

	"lakefeed/connectors/store"
	"lakefeed/internal/retry"
)

// maxReads is how many times ReadHead tries to list and read.
const maxReads = 5

// ErrHeadMoved means that another writer committed while the head was being read, or its hint written.
var ErrHeadMoved = errors.New("another writer committed meanwhile")

// ReadHead calls read, which lists a table's commits and reads the newest. It calls again while the listing proves
// out of date, which read reports with store.ErrNotFound or ErrHeadMoved.
//
// A listed object may have been pruned just after the listing, and some stores, such as COS, go on listing an object
// for a while after it was deleted. An older object must not stand in for it, since the listing may lack newer ones
// too. So after a few tries the error is store.ErrUnavailable, and the caller comes back later.
func ReadHead(ctx context.Context, read func() error) error {
	outdated := func(err error) bool {
		return errors.Is(err, store.ErrNotFound) || errors.Is(err, ErrHeadMoved)
	}
	policy := retry.Policy{FirstWait: firstWait, MaxWait: maxWait, MaxAttempts: maxReads, Retryable: outdated}
	err := policy.Do(ctx, read)
	if outdated(err) {
		// The cause is left out of the chain, or callers would take the table for missing.
		return fmt.Errorf("%w: its listing was out of date %d times in a row: %v", store.ErrUnavailable, maxReads, err)
	}
	return err
}

// UpdateHint calls write until it succeeds on a head that is still the newest.
//
// A hint is a file that names the head, for engines that do not list. A store cannot refuse an older hint, so write
// checks the head after it has stored one, and returns ErrHeadMoved to be called again for the newer head.
func UpdateHint(ctx context.Context, write func() error) error {
	moved := func(err error) bool { return errors.Is(err, ErrHeadMoved) }
	err := retry.Policy{MaxAttempts: maxAttempts, Retryable: moved}.Do(ctx, write)
	if moved(err) {
		// This follows a commit that has landed, so the error must not be a refusal.
		return retry.Transient(fmt.Errorf("the hint was out of date %d times in a row: %w", maxAttempts, err))
	}
	return err
}
