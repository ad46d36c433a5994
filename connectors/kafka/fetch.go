package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"lakefeed/checkpoint"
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
// topic that is deleted, recreated or cut short gives ErrTopicChanged, before any record that replaced ours is emitted.
func (c *Client) Fetch(ctx context.Context, from map[checkpoint.Partition]Start, maxBytes int, emit func(*Chunk) error) error {
	if maxBytes <= 0 {
		return fmt.Errorf("the fetch size must be positive, not %d", maxBytes)
	}
	var cursors []*cursor
	densities := map[string]*density{}
	for _, p := range checkpoint.Sorted(from) {
		if from[p].Offset < 0 {
			return fmt.Errorf("%s: cannot start at the negative offset %d", p, from[p].Offset)
		}
		densities[p.Topic] = cmp.Or(densities[p.Topic], new(density))
		cursors = append(cursors, &cursor{partition: p, offset: from[p].Offset, origin: from[p].Origin, density: densities[p.Topic]})
	}

	tasks, running := errgroup.WithContext(ctx)
	f := &fetcher{
		client: c, maxBytes: maxBytes, emit: emit,
		tasks: tasks, outage: outageLog{log: c.log}, readers: map[string]*brokerReader{},
	}
	tasks.Go(func() error {
		f.dispatch(running, cursors)
		<-running.Done()
		return nil
	})
	err := tasks.Wait()
	return cmp.Or(ctx.Err(), err)
}

// cursor is the progress in one partition. It belongs to one goroutine at a time, which keeps its chunks in order: to
// the reader of its leader, or after a fault to a dispatcher.
type cursor struct {
	partition checkpoint.Partition
	offset    int64 // the next to fetch
	origin    checkpoint.Origin
	density   *density

	route  route
	anchor anchor

	fault                   error
	failures                int // since the last good fetch
	originDoubt, rangeDoubt doubt
}

func partitionsOf(cursors []*cursor) []checkpoint.Partition {
	partitions := make([]checkpoint.Partition, len(cursors))
	for i, c := range cursors {
		partitions[i] = c.partition
	}
	return partitions
}

// fetcher is one call of Fetch.
type fetcher struct {
	client   *Client
	maxBytes int
	emit     func(*Chunk) error
	tasks    *errgroup.Group
	outage   outageLog

	mu      sync.Mutex
	readers map[string]*brokerReader // by address
}

// dispatch finds the leaders of some cursors in the background, so that the other partitions keep flowing.
func (f *fetcher) dispatch(ctx context.Context, cursors []*cursor) {
	if len(cursors) == 0 {
		return
	}
	f.tasks.Go(func() error {
		failures := cursors[0].failures
		for _, c := range cursors {
			failures = min(failures, c.failures)
		}
		if err := backOff(ctx, failures); err != nil {
			return err
		}
		cluster, err := f.client.layout(ctx, topicsOf(partitionsOf(cursors)))
		for _, c := range cursors {
			if c.fault = err; c.fault == nil {
				c.fault = c.checkOrigin(cluster)
			}
			if c.fault == nil {
				c.route, c.fault = cluster.route(c.partition)
			}
		}
		routed, err := f.shed(ctx, cursors)
		byLeader := map[string][]*cursor{}
		for _, c := range routed {
			byLeader[c.route.address] = append(byLeader[c.route.address], c)
		}
		for address, led := range byLeader {
			f.reader(ctx, address).give(led)
		}
		return err
	})
}

// shed dispatches the cursors with passing faults anew and returns those without any, or else the first fatal fault.
func (f *fetcher) shed(ctx context.Context, cursors []*cursor) (sound []*cursor, err error) {
	var faulty []*cursor
	for _, c := range cursors {
		switch {
		case c.fault == nil:
			sound = append(sound, c)
		case errors.Is(c.fault, ErrUnavailable):
			// One or two failures are an ordinary leader move.
			if c.failures++; c.failures > 2 && !errors.Is(c.fault, errUnconfirmed) {
				f.outage.warn("cannot fetch from Kafka; retrying", c.fault)
			}
			faulty = append(faulty, c)
		default:
			return nil, c.fault
		}
	}
	f.dispatch(ctx, faulty)
	return sound, nil
}

func (f *fetcher) reader(ctx context.Context, address string) *brokerReader {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.readers[address] == nil {
		reader := &brokerReader{fetcher: f, address: address, arrival: make(chan struct{}, 1)}
		f.readers[address] = reader
		f.tasks.Go(func() error { return reader.run(ctx) })
	}
	return f.readers[address]
}
