// Package commit is the optimistic commit loop that every table format uses, for rows and for maintenance.
//
// The head is the newest state of a table. An attempt loads the head, builds a candidate on it, and publishes the
// candidate with a request that only one writer can win. A candidate has landed once it is part of the table's
// history, which can happen though its writer saw an error.
//
// Start at Run. ReadHead and UpdateHint are the two smaller loops that formats need around a commit.
package commit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/internal/retry"
	"lakefeed/lake"
)

const (
	// maxAttempts is how many candidates one commit may build.
	maxAttempts = 50
	// maxOutages is how many attempts may end in a transient error. Stores retry their own requests, so it is low.
	maxOutages = 3

	firstWait = 5 * time.Millisecond
	maxWait   = 100 * time.Millisecond
)

// The errors by which a format's steps steer the loop.
var (
	// ErrTaken means that the candidate certainly did not land, because another writer's did.
	ErrTaken = errors.New("another writer committed first")
	// ErrUnconfirmed means that the candidate was stored, and only the head can tell whether it has landed.
	ErrUnconfirmed = errors.New("the commit is not known to be in the table's history")
	// ErrNoChange means that there is nothing to publish on this head. Run then succeeds.
	ErrNoChange = errors.New("there is nothing to commit")
)

// Head is what the loop needs to know about the newest state of a table.
type Head struct {
	// Offsets and Lost are as in lake.State.
	Offsets checkpoint.Offsets
	Lost    error
	// HasCommit is set if the format's own records show that an earlier attempt has landed.
	// The loop also looks in the offsets, but those cannot show a commit that moves no offsets.
	HasCommit bool
}

// Steps are a format's part of one commit. C is its type for a candidate.
type Steps[C any] struct {
	// Load reads the head. An error from it ends the commit.
	Load func(ctx context.Context) (Head, error)
	// Build prepares a candidate that follows the head and carries these offsets. If it fails, it cleans up.
	Build func(ctx context.Context, offsets checkpoint.Offsets) (C, error)
	// Publish tries to make the candidate the head. It is called once for each candidate that Build returns.
	Publish func(ctx context.Context, candidate C) error
}

// Run makes attempts until one lands. Maintenance, which moves no offsets, passes the zero Move.
//
// An attempt is repeated after ErrTaken, ErrUnconfirmed or a transient error. recovered reports that the commit was
// found in the head after Publish had failed, so Publish may have skipped its steps after the decisive request.
// The error is checkpoint.ErrFenced or lake.ErrConflict if the commit was refused. After any other, it may have landed.
func Run[C any](ctx context.Context, move checkpoint.Move, steps Steps[C]) (recovered bool, err error) {
	l := loop[C]{move: move, steps: steps}
	policy := retry.Policy{FirstWait: firstWait, MaxWait: maxWait, Retryable: mayTryAgain}
	err = policy.Do(ctx, func() error { return l.attempt(ctx) })
	return l.recovered, err
}

// loop is the state of one Run.
type loop[C any] struct {
	move  checkpoint.Move
	steps Steps[C]

	attempts, outages int
	// lastOutage is the transient error that outages counted last.
	lastOutage error
	recovered  bool
}

func (l *loop[C]) attempt(ctx context.Context) error {
	head, err := l.steps.Load(ctx)
	if err != nil {
		return Permanent(err)
	}
	// An earlier attempt is looked for before the limits are checked, since the last attempt may have landed too,
	// and before the offsets are, since a commit that has landed would be fenced by its own offsets.
	if head.HasCommit || l.move.LandedIn(head.Offsets) {
		l.recovered = true
		return nil
	}
	if err := l.checkLimits(); err != nil {
		return Permanent(err)
	}
	offsets, err := nextOffsets(head, l.move)
	if err != nil {
		return Permanent(err)
	}

	l.attempts++
	candidate, err := l.steps.Build(ctx, offsets)
	if errors.Is(err, ErrNoChange) {
		return nil
	}
	if err == nil {
		err = l.steps.Publish(ctx, candidate)
	}
	if retry.IsTransient(err) {
		l.outages++
		l.lastOutage = err
	}
	return err
}

func (l *loop[C]) checkLimits() error {
	switch {
	case l.outages == maxOutages:
		return l.lastOutage
	case l.attempts == maxAttempts:
		return fmt.Errorf("%w %d times in a row", lake.ErrConflict, maxAttempts)
	}
	return nil
}

// nextOffsets returns the offsets after the move, unless the head refuses it.
func nextOffsets(head Head, move checkpoint.Move) (checkpoint.Offsets, error) {
	if head.Lost != nil && !move.Reset {
		return nil, fmt.Errorf("%w: %w", lake.ErrConflict, head.Lost)
	}
	return move.Apply(head.Offsets)
}

// Permanent marks an error that must end the commit even if it is transient, because the failed step cannot be
// repeated. The message stays the same, and so does what errors.Is finds.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

func mayTryAgain(err error) bool {
	if errors.As(err, new(permanentError)) {
		return false
	}
	return errors.Is(err, ErrTaken) || errors.Is(err, ErrUnconfirmed) || retry.IsTransient(err)
}
