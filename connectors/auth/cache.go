package auth

import (
	"context"
	"sync"
	"time"
)

const (
	// maxRenewalWait is how long a caller waits for a new value while the old one is still valid.
	maxRenewalWait = 2 * time.Second
	// failurePause is the wait before a failed renewal is tried again, while the old value is still valid.
	failurePause = 10 * time.Second
)

// Fetch gets a new value and the time at which it expires, which is zero for never.
// Its context is never cancelled, so it must set its own time limit.
type Fetch[T any] func(context.Context) (value T, expires time.Time, err error)

// Cache holds a token or key, and renews it halfway through its life. An outage of the issuer is harmless for
// the other half, because the old value is used until it expires. It is safe for concurrent use.
//
// The caches of x/oauth2 and of the AWS SDK fail as soon as a renewal does, and cannot replace a revoked value once
// for many callers.
type Cache[T comparable] struct {
	fetch Fetch[T]

	mu      sync.Mutex
	value   T
	expires time.Time
	renewAt time.Time
	// permanent is set for a value that never expires.
	permanent bool
	// running is the fetch under way, if there is one.
	running *renewal[T]
}

// renewal is one call of fetch. Its result is set when done is closed.
type renewal[T any] struct {
	done  chan struct{}
	value T
	err   error
}

// NewCache returns an empty cache, which the first Get fills.
func NewCache[T comparable](fetch Fetch[T]) *Cache[T] { return &Cache[T]{fetch: fetch} }

// Set stores a value that the caller got by other means.
func (c *Cache[T]) Set(value T, expires time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.store(value, expires)
}

// Get returns the value, and renews it when that is due. While the old value is valid, only the caller that starts
// a renewal waits for it. A value that has expired when it arrives goes to that caller alone.
func (c *Cache[T]) Get(ctx context.Context) (T, error) {
	for {
		c.mu.Lock()
		old, expires := c.value, c.expires
		isFresh := c.permanent || time.Now().Before(c.renewAt)
		isValid := time.Now().Before(expires)
		isRenewing := c.running != nil
		if isFresh || (isValid && isRenewing) {
			c.mu.Unlock()
			return old, nil
		}
		running := c.renew(ctx)
		c.mu.Unlock()

		if isValid {
			return running.waitOrKeep(ctx, old, expires)
		}
		value, err := running.wait(ctx)
		if err != nil || !isRenewing {
			return value, err
		}
		// Another caller's renewal has ended, so look at what it stored.
	}
}

// Replace returns a new value in place of one that a server has rejected. Callers that report the same value share
// one fetch. If the fetch fails, the rejected value stays cached, because the rejection may have had another cause.
func (c *Cache[T]) Replace(ctx context.Context, rejected T) (T, error) {
	c.mu.Lock()
	if current := c.value; current != rejected {
		c.mu.Unlock()
		return current, nil
	}
	running := c.renew(ctx)
	c.mu.Unlock()
	return running.wait(ctx)
}

// renew starts a fetch unless one is running. The fetch outlives a caller that gives up, so that a slow issuer's
// answer serves the next caller. c.mu must be held.
func (c *Cache[T]) renew(ctx context.Context) *renewal[T] {
	if c.running == nil {
		c.running = &renewal[T]{done: make(chan struct{})}
		go c.run(context.WithoutCancel(ctx), c.running)
	}
	return c.running
}

func (c *Cache[T]) run(ctx context.Context, r *renewal[T]) {
	defer close(r.done)
	var expires time.Time
	r.value, expires, r.err = c.fetch(ctx)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.running = nil
	if r.err == nil {
		c.store(r.value, expires)
	} else if time.Now().Before(c.expires) {
		c.renewAt = time.Now().Add(min(failurePause, time.Until(c.expires)))
	}
}

// store keeps a value and schedules its renewal. c.mu must be held.
func (c *Cache[T]) store(value T, expires time.Time) {
	c.value = value
	c.expires = expires
	c.permanent = expires.IsZero()
	c.renewAt = time.Now().Add(time.Until(expires) / 2)
}

func (r *renewal[T]) wait(ctx context.Context) (T, error) {
	select {
	case <-r.done:
		return r.value, r.err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

// waitOrKeep waits briefly for the new value, and falls back on the old one unless that has expired by then.
func (r *renewal[T]) waitOrKeep(ctx context.Context, old T, expires time.Time) (T, error) {
	brief, cancel := context.WithTimeout(ctx, maxRenewalWait)
	defer cancel()
	if value, err := r.wait(brief); err == nil {
		return value, nil
	}
	if time.Now().Before(expires) {
		return old, nil
	}
	return r.wait(ctx)
}
