package maintain

import (
	"cmp"
	"context"

	"lakefeed/lake"
)

const (
	// The budget is counted in shares, and not in bytes, so that Configure can change its size at any time.
	budgetShares = 1024
	// defaultMemory is the budget of a policy that has none.
	defaultMemory = 64 << 20
	// minBufferBytes is the size below which a rewrite would spend its time on overhead.
	minBufferBytes = 1 << 20
)

// WithBudget runs a rewrite with all of the memory budget, Policy.Memory; WithShare takes only a part. It waits
// until no other rewrite holds any of the budget, so that memory does not grow with the number of tables.
func (c *Controller) WithBudget(ctx context.Context, rewrite func() error) error {
	return c.withShares(ctx, budgetShares, rewrite)
}

// WithShare runs a rewrite with a part of the memory budget, once that many bytes are free. It is for a rewrite
// inside a commit. The part is at most half, so that no single table can hold up the commits of the others.
func (c *Controller) WithShare(ctx context.Context, memory int64, rewrite func() error) error {
	shares := memory * budgetShares / cmp.Or(c.Policy().Memory, defaultMemory)
	return c.withShares(ctx, min(max(shares, 1), budgetShares/2), rewrite)
}

func (c *Controller) withShares(ctx context.Context, shares int64, rewrite func() error) error {
	if err := c.budget.Acquire(ctx, shares); err != nil {
		return err
	}
	defer c.budget.Release(shares)
	return rewrite()
}

// BufferBytes returns the size of a rewrite's buffer: the preferred size, or less if the
// policy's memory would not hold as many copies of it as the rewrite makes.
func BufferBytes(policy lake.Policy, preferred, copies int64) int64 {
	if policy.Memory == 0 {
		return preferred
	}
	return min(max(policy.Memory/copies, minBufferBytes), preferred)
}
