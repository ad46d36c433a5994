package kafka

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakefeed/checkpoint"
	"lakefeed/internal/retry"
)

// The isolation levels of a request.
const (
	readUncommitted int8 = 0
	readCommitted   int8 = 1
)

// The timestamps that ask for the ends of a log.
const (
	latest   = -1
	earliest = -2
)

// byPartition holds a value for each of some partitions.
type byPartition[T any] = map[checkpoint.Partition]T

// Bounds are the offsets that delimit a log.
type Bounds struct {
	Start  int64 // the first offset kept
	Stable int64 // the last stable offset: no transaction below it is open
	End    int64 // the high watermark
}

// Bounds asks the leaders for the bounds of their logs.
func (c *Client) Bounds(
	ctx context.Context, partitions []checkpoint.Partition,
) (map[checkpoint.Partition]Bounds, error) {
	return queryLeaders(ctx, c, partitions, c.boundsFrom)
}

// OffsetsAt finds the first offset with a timestamp at or after a time, or else the last stable offset.
func (c *Client) OffsetsAt(
	ctx context.Context, partitions []checkpoint.Partition, at time.Time,
) (map[checkpoint.Partition]int64, error) {
	ask := func(ctx context.Context, address string, partitions []checkpoint.Partition) (byPartition[int64], error) {
		// The end is asked for first, so that a record that arrives between the two requests is not skipped.
		offsets, err := c.listOffsets(ctx, address, partitions, latest, readCommitted)
		if err != nil {
			return nil, err
		}
		found, err := c.listOffsets(ctx, address, partitions, max(at.UnixMilli(), 0), readCommitted)
		for p, offset := range found {
			if offset >= 0 {
				offsets[p] = offset
			}
		}
		return offsets, err
	}
	return queryLeaders(ctx, c, partitions, ask)
}

// queryLeaders asks each leader about those of the partitions that it leads, and merges the answers.
func queryLeaders[T any](
	ctx context.Context, c *Client, partitions []checkpoint.Partition,
	ask func(ctx context.Context, address string, partitions []checkpoint.Partition) (byPartition[T], error),
) (byPartition[T], error) {
	partitions = slices.Compact(slices.SortedFunc(slices.Values(partitions), checkpoint.Partition.Compare))
	return retry.Get(ctx, retryQuery, func() (byPartition[T], error) {
		cluster, err := c.metadata(ctx, topicsOf(partitions))
		if err != nil {
			return nil, err
		}
		byLeader := map[string][]checkpoint.Partition{}
		for _, p := range partitions {
			leader, err := cluster.leaderOf(p)
			if err != nil {
				return nil, err
			}
			byLeader[leader.address] = append(byLeader[leader.address], p)
		}
		all := make(byPartition[T], len(partitions))
		for address, ofLeader := range byLeader {
			answers, err := ask(ctx, address, ofLeader)
			if err != nil {
				return nil, err
			}
			maps.Copy(all, answers)
		}
		return all, nil
	})
}

// boundsFrom asks one leader for the bounds of its logs. It asks for the lowest bound first, so that the three stay
// in order while a log grows.
func (c *Client) boundsFrom(
	ctx context.Context, address string, partitions []checkpoint.Partition,
) (byPartition[Bounds], error) {
	starts, err := c.listOffsets(ctx, address, partitions, earliest, readUncommitted)
	if err != nil {
		return nil, err
	}
	stables, err := c.listOffsets(ctx, address, partitions, latest, readCommitted)
	if err != nil {
		return nil, err
	}
	ends, err := c.listOffsets(ctx, address, partitions, latest, readUncommitted)
	if err != nil {
		return nil, err
	}
	bounds := make(byPartition[Bounds], len(partitions))
	for _, p := range partitions {
		bounds[p] = Bounds{Start: starts[p], Stable: max(starts[p], stables[p]), End: ends[p]}
	}
	return bounds, nil
}

// listOffsets asks one leader for the offsets at a timestamp. An offset is -1 if no record is that late.
func (c *Client) listOffsets(
	ctx context.Context, address string, partitions []checkpoint.Partition, timestamp int64, isolation int8,
) (byPartition[int64], error) {
	request := kmsg.NewPtrListOffsetsRequest()
	request.Version = 6
	request.ReplicaID = consumerReplicaID
	request.IsolationLevel = isolation
	for _, p := range slices.SortedFunc(slices.Values(partitions), checkpoint.Partition.Compare) {
		if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != p.Topic {
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.Topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{
			Partition: p.ID, CurrentLeaderEpoch: unknownEpoch, Timestamp: timestamp,
		})
	}
	response, err := query[*kmsg.ListOffsetsResponse](ctx, c, address, request)
	if err != nil {
		return nil, err
	}
	offsets := make(byPartition[int64], len(partitions))
	for _, topic := range response.Topics {
		for _, part := range topic.Partitions {
			p := checkpoint.Partition{Topic: topic.Topic, ID: part.Partition}
			if err := codeError(address, p, part.ErrorCode); err != nil {
				return nil, err
			}
			offsets[p] = part.Offset
		}
	}
	for _, p := range partitions {
		// A log always has both ends, so -1 is no answer to latest or earliest.
		if offset, ok := offsets[p]; !ok || (offset < 0 && timestamp < 0) {
			return nil, unavailable("broker %s gave no offset for %s", address, p)
		}
	}
	return offsets, nil
}
