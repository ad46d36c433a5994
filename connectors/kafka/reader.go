package kafka

import (
	"context"
	"slices"
	"sync"
	"time"
)

// fetchWait is how long a broker holds a request for idle partitions, and so how long an arriving cursor may wait.
const fetchWait = 250 * time.Millisecond

// brokerReader fetches the partitions that one broker leads.
type brokerReader struct {
	*fetcher
	address string
	cursors []*cursor // those served longest ago come first

	inboxMu sync.Mutex
	inbox   []*cursor
	arrival chan struct{}
}

func (r *brokerReader) give(cursors []*cursor) {
	r.inboxMu.Lock()
	r.inbox = append(r.inbox, cursors...)
	r.inboxMu.Unlock()
	select {
	case r.arrival <- struct{}{}:
	default:
	}
}

func (r *brokerReader) takeInbox() []*cursor {
	r.inboxMu.Lock()
	defer r.inboxMu.Unlock()
	arrived := r.inbox
	r.inbox = nil
	return arrived
}

func (r *brokerReader) run(ctx context.Context) error {
	for ctx.Err() == nil {
		arrived := r.takeInbox()
		r.verify(ctx, arrived)
		verified, err := r.shed(ctx, arrived)
		if err != nil {
			return err
		}
		if r.cursors = append(r.cursors, verified...); len(r.cursors) == 0 {
			select {
			case <-r.arrival:
			case <-ctx.Done():
			}
			continue
		}
		if err := r.poll(ctx); err != nil {
			return err
		}
		if r.cursors, err = r.shed(ctx, r.cursors); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// poll fetches once and emits what came. Failures are left on the cursors, and only one that ends the fetch is returned.
func (r *brokerReader) poll(ctx context.Context) error {
	// Brokers cut the last batch of a share short, so a few large shares waste less than many small ones.
	share := max(r.maxBytes/min(len(r.cursors), 4), 1)
	wants := make([]want, len(r.cursors))
	for i, c := range r.cursors {
		wants[i] = want{partition: c.partition, route: c.route, offset: c.offset, maxBytes: share}
	}
	result, err := r.client.pull(ctx, r.address, wants, readCommitted, r.maxBytes, fetchWait)
	if err != nil {
		blame(r.cursors, err)
		return nil
	}
	defer result.buffer.release()

	var filled []*cursor
	for _, c := range r.cursors {
		part := result.parts[c.partition]
		if part == nil {
			continue
		}
		// Even an offset out of range counts as passing here: the verification that follows has the last word.
		if c.fault = codeError(r.address, c.partition, part.ErrorCode); c.fault == nil && len(part.RecordBatches) > 0 {
			filled = append(filled, c)
		}
	}
	if !result.byID {
		r.verifyNames(ctx, filled)
	}

	var waiting, served []*cursor
	for _, c := range r.cursors {
		before := c.offset
		if part := result.parts[c.partition]; part != nil && c.fault == nil {
			c.failures = 0
			if err := r.deliver(ctx, c, result); err != nil {
				return err
			}
		}
		if c.offset == before {
			waiting = append(waiting, c)
		} else {
			served = append(served, c)
		}
	}
	// Going to the back gives every partition its turn at the front, where even an outsize batch is sent.
	r.cursors = slices.Concat(waiting, served)
	return nil
}

func (r *brokerReader) deliver(ctx context.Context, c *cursor, result pulled) error {
	chunks, last, err := cut(c.partition, c.offset, result.parts[c.partition], c.density)
	if err != nil || last == nil {
		return err
	}
	c.offset, c.anchor = last.lastOffset()+1, anchorOf(last)
	for _, chunk := range chunks {
		if chunk.Asked = result.asked; len(chunk.batches) > 0 {
			result.buffer.hold()
			chunk.buffer = result.buffer
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := r.emit(chunk); err != nil {
			return err
		}
	}
	return nil
}

func blame(cursors []*cursor, err error) {
	for _, c := range cursors {
		c.fault = err
	}
}
