package retry

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

var errOutage = Transient(errors.New("outage"))

// failing returns an attempt that fails so many times, and a count of its calls.
func failing(times int, err error) (func() error, *int) {
	calls := 0
	return func() error {
		calls++
		if calls <= times {
			return fmt.Errorf("call %d: %w", calls, err)
		}
		return nil
	}, &calls
}

func TestAttemptsEndAtSuccessOrALimit(t *testing.T) {
	errRefused := errors.New("refused")
	cases := map[string]struct {
		policy    Policy
		failure   error
		wantCalls int
		wantErr   error
	}{
		"success":        {Policy{}, errOutage, 6, nil},
		"not transient":  {Policy{}, errRefused, 1, errRefused},
		"chosen errors":  {Policy{Retryable: func(err error) bool { return true }}, errRefused, 6, nil},
		"attempts":       {Policy{MaxAttempts: 3}, errOutage, 3, errOutage},
		"time":           {Policy{FirstWait: time.Minute, MaxElapsed: time.Second}, errOutage, 1, errOutage},
		"wait over time": {Policy{MaxElapsed: time.Second}, TransientFor(errRefused, time.Minute), 1, errRefused},
	}
	for name, c := range cases {
		synctest.Test(t, func(t *testing.T) {
			attempt, calls := failing(5, c.failure)
			err := c.policy.Do(t.Context(), attempt)
			if *calls != c.wantCalls || !errors.Is(err, c.wantErr) {
				t.Errorf("%s: %d calls and %v, want %d and %v", name, *calls, err, c.wantCalls, c.wantErr)
			}
		})
	}
}

func TestWaitsDoubleUpToTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var waits []time.Duration
		policy := Policy{FirstWait: time.Second, MaxWait: 8 * time.Second}
		policy.OnRetry = func(_ error, wait time.Duration) { waits = append(waits, wait) }
		attempt, _ := failing(6, errOutage)
		if err := policy.Do(t.Context(), attempt); err != nil {
			t.Fatal(err)
		}
		for i, seconds := range []time.Duration{1, 2, 4, 8, 8, 8} {
			if middle := seconds * time.Second; waits[i] < middle/2 || waits[i] > middle*3/2 {
				t.Errorf("wait %d is %v, want about %v", i, waits[i], middle)
			}
		}
	})
}

func TestAnEndedContextIsNotTransient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		attempt, _ := failing(5, errOutage)
		err := Policy{FirstWait: time.Hour}.Do(ctx, attempt)
		if !errors.Is(err, context.DeadlineExceeded) || IsTransient(err) {
			t.Errorf("got %v", err)
		}
	})
}
