package kafka

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakefeed/checkpoint"
	"lakefeed/internal/retry"
)

// peekResult is what a log holds at an offset. All fields are zero if the offset is out of range.
type peekResult struct {
	// batch is the first that ends at or after the offset, or nil.
	batch batch
	// aboveWatermark says that the offset is valid, but not yet below the high watermark.
	aboveWatermark bool
	err            error
}

// peek fetches one batch for each partition, committed or not. A batch is valid only during its call of visit.
func (c *Client) peek(
	ctx context.Context, address string, partitions []partitionFetch, maxBytes int,
	visit func(checkpoint.Partition, peekResult),
) error {
	for len(partitions) > 0 {
		request := fetchRequest{partitions: partitions, isolation: readUncommitted, maxBytes: maxBytes}
		response, err := c.fetchOnce(ctx, address, request)
		if err != nil {
			return err
		}
		// The response may have had no room for some batches. It always has room for the first partition's,
		// so each round leaves fewer.
		var remaining []partitionFetch
		for i, p := range partitions {
			result, answered := peekResultOf(address, p, response.partitions[p.partition])
			if answered || i == 0 {
				visit(p.partition, result)
			} else {
				remaining = append(remaining, p)
			}
		}
		response.buffer.release()
		partitions = remaining
	}
	return nil
}

// peekResultOf reads one partition of a response. answered is false if the partition or its batch was left out.
func peekResultOf(
	address string, p partitionFetch, part *kmsg.FetchResponseTopicPartition,
) (result peekResult, answered bool) {
	switch {
	case part == nil:
		return peekResult{err: unavailable("broker %s gave no answer for %s", address, p.partition)}, false
	case part.ErrorCode == kerr.OffsetOutOfRange.Code:
		return peekResult{}, true
	case part.ErrorCode != 0:
		return peekResult{err: codeError(address, p.partition, part.ErrorCode)}, true
	case p.offset >= part.HighWatermark:
		return peekResult{aboveWatermark: true}, true
	}
	b, err := firstBatch(part.RecordBatches)
	if err != nil {
		return peekResult{err: fmt.Errorf("%s: offset %d: %w", p.partition, p.offset, err)}, true
	}
	return peekResult{batch: b}, b != nil
}

// Recognises reports whether a log may still be the one that a fingerprint was taken from. It is false only if a
// different record is at that offset. It is true if the record has been compacted or has expired, and also if the
// log is shorter, which Bounds shows.
func (c *Client) Recognises(ctx context.Context, p checkpoint.Partition, known checkpoint.Fingerprint) (bool, error) {
	if known == (checkpoint.Fingerprint{}) {
		return true, nil
	}
	return retry.Get(ctx, retryQuery, func() (bool, error) { return c.compareFingerprint(ctx, p, known) })
}

func (c *Client) compareFingerprint(
	ctx context.Context, p checkpoint.Partition, known checkpoint.Fingerprint,
) (matches bool, err error) {
	cluster, err := c.metadata(ctx, []string{p.Topic})
	if err != nil {
		return false, err
	}
	leader, err := cluster.leaderOf(p)
	if err != nil {
		return false, err
	}
	const oneBatch = 1 // as a size limit, since the first batch comes whole
	partitions := []partitionFetch{{partition: p, leader: leader, offset: known.Offset, maxBytes: oneBatch}}
	var partitionErr error
	err = c.peek(ctx, leader.address, partitions, oneBatch, func(_ checkpoint.Partition, result peekResult) {
		switch {
		case result.err != nil:
			partitionErr = result.err
		case result.batch == nil:
			matches = true
		default:
			matches, partitionErr = batchMatches(p, result.batch, known)
		}
	})
	if err != nil {
		return false, err
	}
	return matches, partitionErr
}

// batchMatches is false only if the batch has a record at the fingerprint's offset, and that record differs.
func batchMatches(p checkpoint.Partition, b batch, known checkpoint.Fingerprint) (bool, error) {
	matches := true
	_, err := b.read(new(Scratch), known.Offset, func(offset, timestamp int64, key, value []byte) {
		if offset == known.Offset {
			found := record{offset: offset, timestamp: timestamp, key: key, value: value}
			matches = found.fingerprint() == known
		}
	})
	if err != nil {
		return false, fmt.Errorf("%s: offset %d: %w", p, b.baseOffset(), err)
	}
	return matches, nil
}
