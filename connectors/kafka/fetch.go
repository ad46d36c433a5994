package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"lakefeed/checkpoint"
	"lakefeed/internal/retry"
)

// Start says where to begin reading a partition. Empty parts of the origin are learnt from the broker.
type Start struct {
	Offset int64
	Origin checkpoint.Origin
}

// Fetch reads committed records until ctx ends, emit fails or the logs can no longer be trusted.
//
// Each broker is asked for about maxBytes at a time. emit may block, which holds back that broker's next request. It is
// called from one goroutine per broker, in order for each partition, and never after Fetch has returned.
//
// Unavailable brokers and moving leaders are retried for ever. An offset outside its log gives an *OutOfRangeError. A
// topic that is deleted, recreated or cut short gives ErrTopicChanged, before any record of the new log is emitted.
func (c *Client) Fetch(
	ctx context.Context, from map[checkpoint.Partition]Start, maxBytes int, emit func(*Chunk) error,
) error {
	if maxBytes <= 0 {
		return fmt.Errorf("the fetch size must be positive, not %d", maxBytes)
	}
	cursors, err := newCursors(from)
	if err != nil {
		return err
	}
	tasks, tasksCtx := errgroup.WithContext(ctx)
	f := &fetcher{
		client:   c,
		maxBytes: maxBytes,
		emit:     emit,
		tasks:    tasks,
		outage:   outageLog{log: c.log},
		readers:  map[string]*brokerReader{},
	}
	tasks.Go(func() error {
		f.dispatch(tasksCtx, cursors)
		<-tasksCtx.Done() // a fetch of no partitions lasts as long as any other
		return nil
	})
	err = tasks.Wait()
	return cmp.Or(ctx.Err(), err)
}

// cursor is the progress in one partition. It belongs to one goroutine at a time, which keeps its chunks in order.
// It passes from fetcher.dispatch to the brokerReader of its leader, and back after any transient failure.
type cursor struct {
	partition checkpoint.Partition
	offset    int64 // the next to fetch
	origin    checkpoint.Origin
	leader    partitionLeader
	// compression is shared by the cursors of one topic.
	compression *compressionStats

	// err is the outcome of the latest step. fetcher.redispatchFailed acts on it.
	err error
	// failures counts the transient errors since the last good fetch.
	failures int

	// lastBatch is the batch that holds the offset before the cursor's. It is zero until one has been seen.
	lastBatch batchIdentity
	// These delay two errors until they are certain: a changed origin, and an offset past the end of the log.
	originChanged, pastEnd confirmation
}

func newCursors(from map[checkpoint.Partition]Start) ([]*cursor, error) {
	var cursors []*cursor
	compressionByTopic := map[string]*compressionStats{}
	for _, p := range checkpoint.Sorted(from) {
		start := from[p]
		if start.Offset < 0 {
			return nil, fmt.Errorf("%s: cannot start at the negative offset %d", p, start.Offset)
		}
		if compressionByTopic[p.Topic] == nil {
			compressionByTopic[p.Topic] = new(compressionStats)
		}
		cursors = append(cursors, &cursor{
			partition: p, offset: start.Offset, origin: start.Origin, compression: compressionByTopic[p.Topic],
		})
	}
	return cursors, nil
}

func partitionsOf(cursors []*cursor) []checkpoint.Partition {
	partitions := make([]checkpoint.Partition, len(cursors))
	for i, c := range cursors {
		partitions[i] = c.partition
	}
	return partitions
}

func failAll(cursors []*cursor, err error) {
	for _, c := range cursors {
		c.err = err
	}
}

// fetcher is the state of one call of Fetch.
type fetcher struct {
	client   *Client
	maxBytes int
	emit     func(*Chunk) error
	// tasks runs the readers and dispatches. The first error that one returns ends the fetch.
	tasks  *errgroup.Group
	outage outageLog

	mu      sync.Mutex
	readers map[string]*brokerReader // by address
}

// dispatch hands cursors to the readers of their leaders, after a backoff if they have failed. It works in the
// background, so that the other partitions keep flowing.
func (f *fetcher) dispatch(ctx context.Context, cursors []*cursor) {
	if len(cursors) == 0 {
		return
	}
	f.tasks.Go(func() error {
		failures := cursors[0].failures
		for _, c := range cursors {
			failures = min(failures, c.failures)
		}
		if err := retry.Sleep(ctx, retryForever.Backoff(failures)); err != nil {
			return err
		}
		f.findLeaders(ctx, cursors)
		located, err := f.redispatchFailed(ctx, cursors)
		if err != nil {
			return err
		}
		byLeader := map[string][]*cursor{}
		for _, c := range located {
			byLeader[c.leader.address] = append(byLeader[c.leader.address], c)
		}
		for address, ofLeader := range byLeader {
			f.readerFor(ctx, address).add(ofLeader)
		}
		return nil
	})
}

// findLeaders sets each cursor's leader from fresh metadata, or else its err.
func (f *fetcher) findLeaders(ctx context.Context, cursors []*cursor) {
	cluster, err := f.client.metadata(ctx, topicsOf(partitionsOf(cursors)))
	if err != nil {
		failAll(cursors, err)
		return
	}
	for _, c := range cursors {
		c.err = c.checkOrigin(cluster)
		if c.err == nil {
			c.leader, c.err = cluster.leaderOf(c.partition)
		}
	}
}

// redispatchFailed dispatches the cursors that have a transient error again, and returns those that have none.
// If a cursor has a permanent error, redispatchFailed returns that error and dispatches nothing.
func (f *fetcher) redispatchFailed(ctx context.Context, cursors []*cursor) (healthy []*cursor, err error) {
	var failed []*cursor
	for _, c := range cursors {
		switch {
		case c.err == nil:
			healthy = append(healthy, c)
		case retry.IsTransient(c.err):
			c.failures++
			if c.failures > quietFailures && !errors.Is(c.err, errUnconfirmed) {
				f.outage.warn("cannot fetch from Kafka; retrying", c.err)
			}
			failed = append(failed, c)
		default:
			return nil, c.err
		}
	}
	f.dispatch(ctx, failed)
	return healthy, nil
}

// readerFor returns a broker's reader, and starts it on first use.
func (f *fetcher) readerFor(ctx context.Context, address string) *brokerReader {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.readers[address] == nil {
		reader := &brokerReader{fetcher: f, address: address, inboxFilled: make(chan struct{}, 1)}
		f.readers[address] = reader
		f.tasks.Go(func() error { return reader.run(ctx) })
	}
	return f.readers[address]
}
