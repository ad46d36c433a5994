package kafka

import (
	"context"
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

// retryPolicy retries transient failures, and starts no attempt after patience has run out. Zero means no limit.
func retryPolicy(patience time.Duration) retry.Policy {
	return retry.Policy{FirstWait: 30 * time.Millisecond, MaxWait: 2 * time.Second, MaxElapsed: patience}
}

func retryWhileUnavailable[T any](ctx context.Context, patience time.Duration, attempt func() (T, error)) (T, error) {
	return retry.Get(ctx, retryPolicy(patience), attempt)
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
