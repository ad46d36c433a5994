package flow

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

const (
	// maxReadMemory bounds the bytes that all open splits hold together.
	maxReadMemory = 64 << 20
	// maxDepth bounds the pieces of one split that are in flight.
	maxDepth = 8
)

// Pipeline moves chunks from a source's splits to one consumer, in bounded memory.
//
// Each open split has two goroutines. One reads it and starts a goroutine for each piece. The other waits for the
// pieces' chunks in their order, and forwards them to the consumer.
type Pipeline struct {
	// Threads bounds the splits that are read at once, and Cores the pieces that are decoded at once.
	Threads, Cores int
	// Ordered keeps the order of the splits. The chunks of one split always keep theirs.
	Ordered bool
	// Prepare runs after each piece, on the piece's goroutine.
	Prepare func(*Chunk) error
	// Consume runs on one goroutine.
	Consume func(context.Context, *Chunk) error
}

// Run returns when every chunk is consumed, or at the first error.
func (p Pipeline) Run(ctx context.Context, from Source) error {
	group, ctx := errgroup.WithContext(ctx)
	// One more split than threads is open, so that its first request overlaps the others' work.
	maxOpen := int64(p.Threads) + 1
	r := &pipelineRun{
		Pipeline: p,
		group:    group,
		depth:    min(2*p.Cores, maxDepth),
		maxOpen:  maxOpen,
		open:     semaphore.NewWeighted(maxOpen),
		memory:   semaphore.NewWeighted(maxReadMemory),
		cores:    semaphore.NewWeighted(int64(p.Cores)),
		chunks:   make(chan *Chunk),
	}
	group.Go(func() error { return r.startSplits(ctx, from) })
	group.Go(func() error { return r.consumeChunks(ctx) })
	return group.Wait()
}

// pipelineRun is the state of one Pipeline.Run.
type pipelineRun struct {
	Pipeline
	group *errgroup.Group
	// depth is how many pieces of one split may be in flight.
	depth   int
	maxOpen int64
	// open limits the open splits, memory their bytes, and cores the pieces being decoded.
	open, memory, cores *semaphore.Weighted
	chunks              chan *Chunk
}

// future delivers the chunk of a piece that is being decoded.
type future chan *Chunk

// startSplits starts each split as soon as there is room for it, and closes chunks when all have ended.
func (r *pipelineRun) startSplits(ctx context.Context, from Source) error {
	// previous is closed when the next split may forward its chunks.
	previous := make(chan struct{})
	close(previous)
	for split, err := range from.Splits(ctx) {
		if err != nil {
			return err
		}
		// Splits take memory in their order, so that none waits for memory that a later one holds.
		memory := min(split.Memory(r.depth), maxReadMemory)
		if err := r.open.Acquire(ctx, 1); err != nil {
			return err
		}
		if err := r.memory.Acquire(ctx, memory); err != nil {
			return err
		}
		done := r.startSplit(ctx, split, memory, previous)
		if r.Ordered {
			previous = done
		}
	}
	// Acquiring every slot waits until all splits have ended.
	if err := r.open.Acquire(ctx, r.maxOpen); err != nil {
		return err
	}
	close(r.chunks)
	return nil
}

// startSplit starts reading a split at once, and forwarding its chunks when previous is closed. It returns a channel
// that is closed when all of the chunks are forwarded.
func (r *pipelineRun) startSplit(ctx context.Context, split Split, memory int64, previous chan struct{}) chan struct{} {
	// The forwarding goroutine holds one more future, which makes depth in all.
	futures := make(chan future, r.depth-1)
	done := make(chan struct{})
	r.group.Go(func() error {
		err := split.Read(ctx, func(piece Piece) error { return r.startPiece(ctx, piece, futures) })
		// A split that failed must never look complete.
		if err == nil {
			close(futures)
		}
		return err
	})
	r.group.Go(func() error {
		if _, _, err := Receive(ctx, previous); err != nil {
			return err
		}
		if err := r.forward(ctx, futures); err != nil {
			return err
		}
		close(done)
		r.memory.Release(memory)
		r.open.Release(1)
		return nil
	})
	return done
}

func (r *pipelineRun) startPiece(ctx context.Context, piece Piece, futures chan<- future) error {
	result := make(future, 1)
	if err := Send(ctx, futures, result); err != nil {
		return err
	}
	if err := r.cores.Acquire(ctx, 1); err != nil {
		return err
	}
	r.group.Go(func() error {
		defer r.cores.Release(1)
		chunk, err := piece()
		if err != nil {
			return err
		}
		if err := r.Prepare(chunk); err != nil {
			return fmt.Errorf("%s: %w", chunk.Object, err)
		}
		result <- chunk
		return nil
	})
	return nil
}

func (r *pipelineRun) forward(ctx context.Context, futures <-chan future) error {
	for {
		result, more, err := Receive(ctx, futures)
		if !more {
			return err
		}
		chunk, _, err := Receive(ctx, result)
		if err != nil {
			return err
		}
		if err := Send(ctx, r.chunks, chunk); err != nil {
			return err
		}
	}
}

func (r *pipelineRun) consumeChunks(ctx context.Context) error {
	for {
		chunk, more, err := Receive(ctx, r.chunks)
		if !more {
			return err
		}
		if err := r.Consume(ctx, chunk); err != nil {
			return err
		}
	}
}

// Send sends a value, unless ctx ends first.
func Send[T any](ctx context.Context, to chan<- T, value T) error {
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Receive receives a value, unless ctx ends first. more is false if ctx ends or the channel is closed.
func Receive[T any](ctx context.Context, from <-chan T) (value T, more bool, err error) {
	select {
	case value, more = <-from:
		return value, more, nil
	case <-ctx.Done():
		return value, false, context.Cause(ctx)
	}
}
