package kafka

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakefeed/checkpoint"
)

// fetchByID is the first version of the fetch request that names topics by id.
const fetchByID = 13

// want is one partition's share of a fetch request.
type want struct {
	partition checkpoint.Partition
	route     route
	offset    int64
	maxBytes  int
}

// pulled is a fetch response. Its record bytes lie in the buffer.
type pulled struct {
	// parts lacks the partitions that the broker left out, as it does for a client over its quota.
	parts  map[checkpoint.Partition]*kmsg.FetchResponseTopicPartition
	byID   bool
	buffer *buffer
	asked  time.Time
}

// pull makes one fetch request. The broker fills it in the order of wants, and sends the first batch that it finds
// whole, whatever the limits.
func (c *Client) pull(ctx context.Context, address string, wants []want, isolation int8, maxBytes int, maxWait time.Duration) (pulled, error) {
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.ReplicaID, request.SessionEpoch, request.IsolationLevel = fetchByID, -1, -1, isolation
	request.MinBytes, request.MaxBytes = 1, int32(min(maxBytes, maxResponseSize/2))
	request.MaxWaitMillis = int32(maxWait.Milliseconds())
	names := map[[16]byte]string{}
	for _, w := range wants {
		if w.route.topicID == [16]byte{} {
			request.Version = fetchByID - 1
		}
		if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != w.partition.Topic {
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: w.partition.Topic, TopicID: w.route.topicID})
			names[w.route.topicID] = w.partition.Topic
		}
		part := kmsg.NewFetchRequestTopicPartition()
		part.Partition, part.CurrentLeaderEpoch = w.partition.ID, w.route.epoch
		part.FetchOffset, part.PartitionMaxBytes = w.offset, int32(min(w.maxBytes, math.MaxInt32))
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, part)
	}

	asked := time.Now()
	generic, held, err := c.roundTrip(ctx, address, request)
	if err != nil {
		return pulled{}, err
	}
	response := generic.(*kmsg.FetchResponse)
	result := pulled{
		parts: make(map[checkpoint.Partition]*kmsg.FetchResponseTopicPartition, len(wants)),
		byID:  response.Version >= fetchByID, buffer: held, asked: asked,
	}
	for _, topic := range response.Topics {
		if result.byID {
			topic.Topic = names[topic.TopicID]
		}
		for i, part := range topic.Partitions {
			result.parts[checkpoint.Partition{Topic: topic.Topic, ID: part.Partition}] = &topic.Partitions[i]
		}
	}
	return result, codeError(address, "fetch", response.ErrorCode)
}

// glimpse is what a log holds at an offset.
type glimpse struct {
	// batch is the first that ends at or after the offset. It is nil if there is none, or the offset is out of range.
	batch batch
	// pending is set when the offset is valid but not yet below the high watermark.
	pending bool
	err     error
}

// peek shows one batch for each want, committed or not. The batch is valid only during the call to see.
func (c *Client) peek(ctx context.Context, address string, wants []want, maxBytes int, see func(checkpoint.Partition, glimpse)) error {
	for len(wants) > 0 {
		result, err := c.pull(ctx, address, wants, readUncommitted, maxBytes, 0)
		if err != nil {
			return err
		}
		var crowdedOut []want
		for i, w := range wants {
			// The first want is never short of room, so each round settles at least one.
			if g, settled := glimpseOf(address, w, result.parts[w.partition]); settled || i == 0 {
				see(w.partition, g)
			} else {
				crowdedOut = append(crowdedOut, w)
			}
		}
		result.buffer.release()
		wants = crowdedOut
	}
	return nil
}

func glimpseOf(address string, w want, part *kmsg.FetchResponseTopicPartition) (g glimpse, settled bool) {
	switch {
	case part == nil:
		return glimpse{err: unavailable("broker %s gave no answer for %s", address, w.partition)}, false
	case part.ErrorCode == kerr.OffsetOutOfRange.Code:
		return glimpse{}, true
	case part.ErrorCode != 0:
		return glimpse{err: codeError(address, w.partition, part.ErrorCode)}, true
	case w.offset >= part.HighWatermark:
		return glimpse{pending: true}, true
	}
	b, err := firstBatch(part.RecordBatches)
	if err != nil {
		return glimpse{err: fmt.Errorf("%s: offset %d: %w", w.partition, w.offset, err)}, true
	}
	return glimpse{batch: b}, b != nil
}

// Recognises reports whether a log may still be the one that a fingerprint was taken from. It is false only if a
// different record stands at that offset: not if the record has been compacted or has expired, nor if the log is
// shorter, which Bounds shows.
func (c *Client) Recognises(ctx context.Context, p checkpoint.Partition, known checkpoint.Fingerprint) (bool, error) {
	if known == (checkpoint.Fingerprint{}) {
		return true, nil
	}
	return retryWhileUnavailable(ctx, queryPatience, func() (same bool, err error) {
		cluster, err := c.layout(ctx, []string{p.Topic})
		if err != nil {
			return false, err
		}
		leader, err := cluster.route(p)
		if err != nil {
			return false, err
		}
		wants := []want{{partition: p, route: leader, offset: known.Offset, maxBytes: 1}}
		if err := c.peek(ctx, leader.address, wants, 1, func(_ checkpoint.Partition, g glimpse) {
			if same, err = g.err == nil, g.err; g.batch != nil {
				same, err = agrees(p, g.batch, known)
			}
		}); err != nil {
			return false, err
		}
		return same, err
	})
}

func agrees(p checkpoint.Partition, b batch, known checkpoint.Fingerprint) (bool, error) {
	same := true
	_, err := b.read(new(Scratch), known.Offset, func(offset, timestamp int64, key, value []byte) {
		if offset == known.Offset {
			same = record{offset: offset, timestamp: timestamp, key: key, value: value}.fingerprint() == known
		}
	})
	if err != nil {
		return false, fmt.Errorf("%s: offset %d: %w", p, b.baseOffset(), err)
	}
	return same, nil
}
