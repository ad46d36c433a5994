package stream

import (
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"lakefeed/stream/source"
)

// reader is the first stage. It fetches chunks into a bounded queue, and its workers decode them while they wait
// there. Each partition's chunks stay in order. The router takes them through head and advance.
type reader struct {
	*scope
	tables *tableSet
	// queue leads to the router, and undecoded has the same chunks for the workers.
	queue, undecoded chan *queuedChunk
	// room bounds the bytes of the queued chunks, and maxBytes is its size.
	room     *semaphore.Weighted
	maxBytes int64
	// first is the chunk that the router is to take next, or has begun.
	first *queuedChunk
}

// queuedChunk is a chunk on its way to the router.
type queuedChunk struct {
	*source.Chunk
	// unrouted is the offset from which the router has yet to take its records.
	unrouted int64
	// ahead is a worker's decoding of the first part. It is nil if the worker failed, and after that part.
	// The router may read it once decoded is set.
	ahead   *decodedPart
	decoded atomic.Bool
}

func newReader(s *scope, tables *tableSet) *reader {
	limits := s.limits()
	return &reader{
		scope: s, tables: tables,
		queue:     make(chan *queuedChunk, limits.queuedChunks),
		undecoded: make(chan *queuedChunk, limits.queuedChunks),
		room:      semaphore.NewWeighted(limits.queuedBytes),
		maxBytes:  limits.queuedBytes,
	}
}

// start runs the fetch and the workers, until the session ends.
func (r *reader) start(goroutines *sync.WaitGroup) {
	if len(r.plan.Positions) == 0 {
		return
	}
	limits := r.limits()
	for range limits.decoders {
		goroutines.Go(r.decodeAhead)
	}
	goroutines.Go(func() {
		defer close(r.undecoded)
		r.end(r.source.Fetch(r.reading, r.plan.Positions, limits.fetchBytes, r.enqueue))
	})
}

// enqueue blocks while the queue is full, which holds the source back.
func (r *reader) enqueue(chunk *source.Chunk) error {
	if r.goal != nil && chunk.From >= r.goal[chunk.Partition] {
		chunk.Release()
		return nil
	}
	if err := r.room.Acquire(r.reading, r.weight(chunk)); err != nil {
		return err
	}
	queued := &queuedChunk{Chunk: chunk, unrouted: chunk.From}
	for _, to := range []chan *queuedChunk{r.queue, r.undecoded} {
		select {
		case <-r.reading.Done():
			return r.reading.Err()
		case to <- queued:
		}
	}
	return nil
}

// weight returns the room that a chunk takes. It is capped, so that a chunk larger than the queue can pass alone.
func (r *reader) weight(chunk *source.Chunk) int64 { return min(int64(chunk.Size()), r.maxBytes) }

func (r *reader) decodeAhead() {
	decoder := newChunkDecoder(r.scope, r.tables)
	worker := r.newStage("decoder")
	for chunk := range r.undecoded {
		if r.reading.Err() != nil {
			continue
		}
		worker.yield()
		// After an error the router decodes the chunk itself, and meets the error in its proper order.
		chunk.ahead, _ = decoder.decodeAhead(chunk.Chunk)
		chunk.decoded.Store(true)
		r.routing.wake()
	}
}

// head returns the chunk that the router is to take next. It returns nil until a worker has finished with that chunk.
func (r *reader) head() *queuedChunk {
	if r.first == nil && len(r.queue) > 0 {
		r.first = <-r.queue
	}
	if r.first == nil || !r.first.decoded.Load() {
		return nil
	}
	return r.first
}

// advance notes that the router has taken the head's records below an offset.
func (r *reader) advance(offset int64) {
	r.first.unrouted = offset
	r.first.ahead = nil
	if offset >= r.first.Next {
		r.room.Release(r.weight(r.first.Chunk))
		r.first.Release()
		r.first = nil
	}
}

// queued returns how many chunks the router has not finished.
func (r *reader) queued() int {
	if r.first != nil {
		return len(r.queue) + 1
	}
	return len(r.queue)
}
