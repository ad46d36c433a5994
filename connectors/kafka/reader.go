package kafka

import (
	"context"
	"slices"
	"sync"
	"time"
)

// fetchWait is how long a broker holds a request while its partitions are idle. A cursor that is added to the
// reader meanwhile waits as long.
const fetchWait = 250 * time.Millisecond

// brokerReader fetches the partitions that one broker leads, on a goroutine of its own.
type brokerReader struct {
	*fetcher
	address string
	// cursors is in the order of the next request: those that got records longest ago come first.
	cursors []*cursor

	inboxMu sync.Mutex
	// inbox holds the cursors that other goroutines have added. inboxFilled wakes a reader that has none.
	inbox       []*cursor
	inboxFilled chan struct{}
}

// add hands cursors over to the reader. It never blocks.
func (r *brokerReader) add(cursors []*cursor) {
	r.inboxMu.Lock()
	r.inbox = append(r.inbox, cursors...)
	r.inboxMu.Unlock()
	select {
	case r.inboxFilled <- struct{}{}:
	default:
	}
}

func (r *brokerReader) takeInbox() []*cursor {
	r.inboxMu.Lock()
	defer r.inboxMu.Unlock()
	added := r.inbox
	r.inbox = nil
	return added
}

func (r *brokerReader) run(ctx context.Context) error {
	for ctx.Err() == nil {
		added := r.takeInbox()
		r.verifyLogs(ctx, added)
		verified, err := r.redispatchFailed(ctx, added)
		if err != nil {
			return err
		}
		r.cursors = append(r.cursors, verified...)
		if len(r.cursors) == 0 {
			select {
			case <-r.inboxFilled:
			case <-ctx.Done():
			}
			continue
		}
		if err := r.poll(ctx); err != nil {
			return err
		}
		r.cursors, err = r.redispatchFailed(ctx, r.cursors)
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// poll fetches once and emits the records. It leaves the broker's errors on the cursors, and returns only those
// that come from the records or from emit.
func (r *brokerReader) poll(ctx context.Context) error {
	response, err := r.client.fetchOnce(ctx, r.address, r.nextRequest())
	if err != nil {
		failAll(r.cursors, err)
		return nil
	}
	defer response.buffer.release()
	r.checkResponse(ctx, response)

	var idle, advanced []*cursor
	for _, c := range r.cursors {
		before := c.offset
		if response.partitions[c.partition] != nil && c.err == nil {
			c.failures = 0
			if err := r.deliver(ctx, c, response); err != nil {
				return err
			}
		}
		if c.offset == before {
			idle = append(idle, c)
		} else {
			advanced = append(advanced, c)
		}
	}
	// Only the first partition with records is sure to get a batch that exceeds the limits, so all take turns.
	r.cursors = slices.Concat(idle, advanced)
	return nil
}

func (r *brokerReader) nextRequest() fetchRequest {
	// A broker cuts a partition's last batch short at the limit, and those bytes are fetched again. So a few
	// partitions with large limits waste less than many with small ones.
	const partitionsPerResponse = 4
	partitionBytes := max(r.maxBytes/min(len(r.cursors), partitionsPerResponse), 1)
	partitions := make([]partitionFetch, len(r.cursors))
	for i, c := range r.cursors {
		partitions[i] = c.fetchAt(c.offset, partitionBytes)
	}
	return fetchRequest{partitions: partitions, isolation: readCommitted, maxBytes: r.maxBytes, maxWait: fetchWait}
}

func (c *cursor) fetchAt(offset int64, maxBytes int) partitionFetch {
	return partitionFetch{partition: c.partition, leader: c.leader, offset: offset, maxBytes: maxBytes}
}

// checkResponse sets the err of each cursor whose part of the response must not be delivered.
func (r *brokerReader) checkResponse(ctx context.Context, response fetchResponse) {
	var withRecords []*cursor
	for _, c := range r.cursors {
		part := response.partitions[c.partition]
		if part == nil {
			continue
		}
		// Even an offset out of range is transient here. verifyLogs judges it once the cursor is dispatched again.
		c.err = codeError(r.address, c.partition, part.ErrorCode)
		if c.err == nil && len(part.RecordBatches) > 0 {
			withRecords = append(withRecords, c)
		}
	}
	if !response.byID {
		r.verifyTopicNames(ctx, withRecords)
	}
}

// deliver emits one partition's chunks, and advances its cursor.
func (r *brokerReader) deliver(ctx context.Context, c *cursor, response fetchResponse) error {
	chunks, last, err := splitIntoChunks(c.partition, c.offset, response.partitions[c.partition], c.compression)
	if err != nil || last == nil {
		return err
	}
	c.offset = last.lastOffset() + 1
	c.lastBatch = identityOf(last)
	for _, chunk := range chunks {
		if err := ctx.Err(); err != nil {
			return err
		}
		chunk.Asked = response.requestedAt
		if len(chunk.batches) > 0 {
			response.buffer.retain()
			chunk.buffer = response.buffer
		}
		if err := r.emit(chunk); err != nil {
			return err
		}
	}
	return nil
}
