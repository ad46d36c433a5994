package kafka

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"go.uber.org/zap"

	"lakefeed/internal/retry"
)

// queryPatience covers a stale connection or a leader election. Longer outages are the caller's to wait out.
const queryPatience = 3 * time.Second

// backOff waits longer the more attempts have failed, up to about two seconds.
func backOff(ctx context.Context, failures int) error {
	if failures == 0 {
		return ctx.Err()
	}
	limit := 20 * time.Millisecond << min(failures, 7)
	return retry.Sleep(ctx, limit/2+rand.N(limit/2))
}

// retryWhileUnavailable repeats an attempt that fails with ErrUnavailable, starting none after patience has run out.
func retryWhileUnavailable[T any](ctx context.Context, patience time.Duration, attempt func() (T, error)) (T, error) {
	deadline := time.Now().Add(patience)
	for failures := 1; ; failures++ {
		value, err := attempt()
		if !errors.Is(err, ErrUnavailable) {
			return value, err
		}
		if ended := backOff(ctx, failures); ended != nil {
			return value, errors.Join(ended, err)
		}
		if time.Now().After(deadline) {
			return value, err
		}
	}
}

// outageLog warns of a lasting failure twice a minute, however often it is retried.
type outageLog struct {
	log  *zap.Logger
	mu   sync.Mutex
	last time.Time
}

func (o *outageLog) warn(message string, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Since(o.last) >= 30*time.Second {
		o.last = time.Now()
		o.log.Warn(message, zap.Error(err))
	}
}
