package flow

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"lakefeed/internal/retry"
)

// Unlimited is the value of an error limit that does not apply.
const Unlimited = -1

// Settings are a script's "setting".
type Settings struct {
	// MaxDirty is a count of rows, and MaxDirtyShare a fraction of them. Either may be Unlimited.
	MaxDirty      int64
	MaxDirtyShare float64
	// Concurrent is 0 when the script does not set it.
	Concurrent int
	// BytesPerSecond and RowsPerSecond are 0 for no limit.
	BytesPerSecond, RowsPerSecond float64
}

// Threads is how many splits the job may read at once: the script's concurrency, or else the number of cores.
func (s Settings) Threads() int {
	if s.Concurrent > 0 {
		return s.Concurrent
	}
	return runtime.GOMAXPROCS(0)
}

// Cores is Threads limited to the number of cores. It bounds CPU-bound work, such as decoding.
func (s Settings) Cores() int { return min(s.Threads(), runtime.GOMAXPROCS(0)) }

const dirtyRemedy = `correct the input or the job, or leave such rows out with ` +
	`"setting": {"errorLimit": {"record": COUNT}}`

// CheckDirtyCount fails if count dirty rows are more than the error limit allows.
func (s Settings) CheckDirtyCount(count int64, first Reject) error {
	if s.MaxDirty != Unlimited && count > s.MaxDirty {
		return fmt.Errorf("errorLimit allows %d dirty rows, and there are at least %d; the first is %v\n%s",
			s.MaxDirty, count, first, dirtyRemedy)
	}
	return nil
}

// checkDirtyShare fails if count dirty rows are too large a share of all that were read.
func (s Settings) checkDirtyShare(count, read int64, first Reject) error {
	if s.MaxDirtyShare != Unlimited && float64(count)/float64(read) > s.MaxDirtyShare {
		return fmt.Errorf("errorLimit allows %.4g%% of dirty rows, and %d of %d are; the first is %v",
			100*s.MaxDirtyShare, count, read, first)
	}
	return nil
}

// throttle waits until the bytes and rows since start are within the rate limits.
func (s Settings) throttle(ctx context.Context, start time.Time, bytes, rows int64) error {
	var seconds float64
	if s.BytesPerSecond > 0 {
		seconds = float64(bytes) / s.BytesPerSecond
	}
	if s.RowsPerSecond > 0 {
		seconds = max(seconds, float64(rows)/s.RowsPerSecond)
	}
	const maxSeconds = 1e9 // fits in a Duration
	due := time.Duration(min(seconds, maxSeconds) * float64(time.Second))
	if wait := due - time.Since(start); wait > 0 {
		_ = retry.Sleep(ctx, wait) // the cause is returned below
	}
	return context.Cause(ctx)
}
