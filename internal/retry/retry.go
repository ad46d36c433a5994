// Package retry is the one retry loop, and the one way to say that an error is worth retrying.
//
// Start at Policy.Do. Connectors mark their errors with Transient, and callers ask IsTransient, so no
// caller needs a list of other packages' errors.
package retry

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"
)

// Policy says which failures to retry, how often, and how long to wait between attempts.
type Policy struct {
	// FirstWait doubles after each failure, up to MaxWait. Each wait is varied by up to half, either way,
	// so that competing clients do not collide again.
	FirstWait, MaxWait time.Duration
	// MaxAttempts counts the first attempt too. Zero means no limit.
	MaxAttempts int
	// MaxElapsed is the time after which no attempt starts. Zero means no limit.
	MaxElapsed time.Duration
	// Retryable chooses the errors to retry. When it is nil, those are the transient ones.
	Retryable func(error) bool
	// OnRetry, if set, is called with each failure that is about to be retried.
	OnRetry func(err error, wait time.Duration)
	// MadeProgress, if set, is asked after each failure. An attempt that got some work done before it failed
	// starts the waits at FirstWait again.
	MadeProgress func() bool
}

// Do calls attempt until it succeeds, fails with an error that is not retryable, or reaches a limit.
// It returns the last attempt's error. If ctx ends during a wait, the error is the context's cause,
// with the last failure in its text.
func (p Policy) Do(ctx context.Context, attempt func() error) error {
	retryable := p.Retryable
	if retryable == nil {
		retryable = IsTransient
	}
	began := time.Now()
	failures := 0
	for attempts := 1; ; attempts++ {
		err := attempt()
		if err == nil || !retryable(err) || attempts == p.MaxAttempts {
			return err
		}
		if p.MadeProgress != nil && p.MadeProgress() {
			failures = 0
		}
		failures++
		wait := max(p.Backoff(failures), minWait(err))
		if p.MaxElapsed > 0 && time.Since(began)+wait > p.MaxElapsed {
			return err
		}
		if p.OnRetry != nil {
			p.OnRetry(err, wait)
		}
		if Sleep(ctx, wait) != nil {
			return fmt.Errorf("%w, after: %v", context.Cause(ctx), err)
		}
	}
}

// Backoff returns the wait after the given number of consecutive failures, with jitter.
func (p Policy) Backoff(failures int) time.Duration {
	if failures == 0 {
		return 0
	}
	wait := p.FirstWait
	for doublings := 1; doublings < failures && 0 < wait && wait < p.MaxWait; doublings++ {
		wait = min(2*wait, p.MaxWait)
	}
	return jitter(wait)
}

// Get is Do for an attempt that returns a value.
func Get[T any](ctx context.Context, p Policy, attempt func() (T, error)) (T, error) {
	var value T
	err := p.Do(ctx, func() (err error) {
		value, err = attempt()
		return err
	})
	return value, err
}

// jitter returns between a half and one and a half times d. The clock is its seed, so that a simulation
// which controls the clock controls the waits too.
func jitter(d time.Duration) time.Duration {
	if d <= 0 {
		return 0
	}
	random := rand.NewPCG(uint64(time.Now().UnixNano()), uint64(d))
	return d/2 + time.Duration(random.Uint64()%uint64(d))
}

// Sleep returns nil after d, or the context's error if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-timer.C:
		return nil
	}
}
