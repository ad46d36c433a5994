package bucket

import (
	"context"
	"errors"
	"fmt"
	"time"

	"lakefeed/connectors/auth"
	"lakefeed/connectors/store"
	"lakefeed/internal/retry"
)

const (
	// An attempt may take baseTimeout, and a second more for each minBytesPerSecond that it moves.
	baseTimeout       = 30 * time.Second
	minBytesPerSecond = 256 << 10
)

// requestPolicy rides out a lost connection or brief throttling. A longer outage is the caller's to wait out.
var requestPolicy = retry.Policy{
	FirstWait: 50 * time.Millisecond, MaxWait: time.Second, MaxAttempts: 6, Retryable: isRetryable,
}

// request makes a call that moves about size bytes, with retries. verb and key describe it in errors.
func (b *Bucket) request(ctx context.Context, verb, key string, size int, call func(context.Context) error) error {
	timeout := baseTimeout + time.Duration(size/minBytesPerSecond)*time.Second
	err := requestPolicy.Do(ctx, func() error {
		limited, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return call(limited)
	})
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		err = ctx.Err()
	case isRetryable(err):
		// The cause is not wrapped, so that an attempt's time-out is not mistaken for the caller's.
		err = fmt.Errorf("%w: %s", store.ErrUnavailable, err.Error())
	}
	return fmt.Errorf("%s %s: %w", verb, b.URL(key), err)
}

// isRetryable takes every error that is not a Reply for a failed connection.
func isRetryable(err error) bool {
	if reply, ok := errors.AsType[*Reply](err); ok {
		return reply.isRetryable()
	}
	return !auth.IsUntrusted(err)
}
