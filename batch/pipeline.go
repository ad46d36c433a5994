package batch

import (
	"context"
	"fmt"
	"iter"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

const (
	// readMemory bounds what the open splits hold together.
	readMemory = 64 << 20
	// maxDepth bounds the pieces of one split that are under way.
	maxDepth = 8
)

// split is a part of the input that one goroutine reads, such as an object.
type split struct {
	// memory estimates what reading holds, with depth pieces under way.
	memory func(depth int) int64
	// read passes the split's pieces on in order, and stops at emit's error.
	read func(ctx context.Context, emit func(piece) error) error
}

// piece does the costly part of reading, on any goroutine.
type piece func() (*chunk, error)

// pipeline moves chunks from splits to one consumer, in bounded memory. Each
// split's chunks keep their order. With ordered, so do the splits.
type pipeline struct {
	threads, cores int
	ordered        bool
	// prepare runs after each piece, on its goroutine.
	prepare func(*chunk) error
	consume func(context.Context, *chunk) error
}

// future is a chunk in the making.
type future chan *chunk

func (p pipeline) run(ctx context.Context, splits func(context.Context) iter.Seq2[split, error]) error {
	group, ctx := errgroup.WithContext(ctx)
	depth := min(2*p.cores, maxDepth)
	memory, cores := semaphore.NewWeighted(readMemory), semaphore.NewWeighted(int64(p.cores))
	// One more split than threads is open, so that its first request overlaps the work.
	open := semaphore.NewWeighted(int64(p.threads) + 1)
	chunks := make(chan *chunk)

	start := func(s split, turn <-chan struct{}, done chan<- struct{}, release func()) {
		futures := make(chan future, depth-1)
		group.Go(func() error {
			err := s.read(ctx, func(work piece) error {
				result := make(future, 1)
				if err := send(ctx, futures, result); err != nil {
					return err
				}
				if err := cores.Acquire(ctx, 1); err != nil {
					return err
				}
				group.Go(func() error {
					defer cores.Release(1)
					return p.make(work, result)
				})
				return nil
			})
			// A split that failed must never look complete.
			if err == nil {
				close(futures)
			}
			return err
		})
		group.Go(func() error {
			if _, _, err := receive(ctx, turn); err != nil {
				return err
			}
			if err := forward(ctx, futures, chunks); err != nil {
				return err
			}
			close(done)
			release()
			return nil
		})
	}
	group.Go(func() error {
		turn := make(chan struct{})
		close(turn)
		for s, err := range splits(ctx) {
			if err != nil {
				return err
			}
			// Taken in order, so a split never waits for memory that a later one holds.
			held := min(s.memory(depth), readMemory)
			if err := open.Acquire(ctx, 1); err != nil {
				return err
			}
			if err := memory.Acquire(ctx, held); err != nil {
				return err
			}
			done := make(chan struct{})
			start(s, turn, done, func() { memory.Release(held); open.Release(1) })
			if p.ordered {
				turn = done
			}
		}
		if err := open.Acquire(ctx, int64(p.threads)+1); err != nil {
			return err
		}
		close(chunks)
		return nil
	})
	group.Go(func() error {
		for {
			c, more, err := receive(ctx, chunks)
			if !more {
				return err
			}
			if err := p.consume(ctx, c); err != nil {
				return err
			}
		}
	})
	return group.Wait()
}

func (p pipeline) make(work piece, result future) error {
	c, err := work()
	if err != nil {
		return err
	}
	if err := p.prepare(c); err != nil {
		return fmt.Errorf("%s: %w", c.object, err)
	}
	result <- c
	return nil
}

func forward(ctx context.Context, futures <-chan future, chunks chan<- *chunk) error {
	for {
		result, more, err := receive(ctx, futures)
		if !more {
			return err
		}
		c, _, err := receive(ctx, result)
		if err == nil {
			err = send(ctx, chunks, c)
		}
		if err != nil {
			return err
		}
	}
}

func send[T any](ctx context.Context, to chan<- T, value T) error {
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func receive[T any](ctx context.Context, from <-chan T) (value T, more bool, err error) {
	select {
	case value, more = <-from:
		return value, more, nil
	case <-ctx.Done():
		return value, false, context.Cause(ctx)
	}
}
