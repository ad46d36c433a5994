package kafka

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakefeed/checkpoint"
)

const (
	readUncommitted int8 = 0
	readCommitted   int8 = 1

	// The timestamps that ask for the ends of a log.
	latest   = -1
	earliest = -2
)

// Bounds are the offsets that delimit a log.
type Bounds struct {
	Start  int64 // the first offset kept
	Stable int64 // the last stable offset: no transaction below it is open
	End    int64 // the high watermark
}

// Bounds asks the leaders for the bounds of their logs.
func (c *Client) Bounds(ctx context.Context, partitions []checkpoint.Partition) (map[checkpoint.Partition]Bounds, error) {
	return askLeaders(ctx, c, partitions, c.boundsFrom)
}

// OffsetsAt finds the first offset with a timestamp at or after a time, or else the last stable offset.
func (c *Client) OffsetsAt(ctx context.Context, partitions []checkpoint.Partition, at time.Time) (map[checkpoint.Partition]int64, error) {
	return askLeaders(ctx, c, partitions, func(ctx context.Context, address string, led []checkpoint.Partition) (map[checkpoint.Partition]int64, error) {
		// The end comes first, so that a record that arrives in between is not passed over.
		offsets, err := c.listOffsets(ctx, address, led, latest, readCommitted)
		if err != nil {
			return nil, err
		}
		found, err := c.listOffsets(ctx, address, led, max(at.UnixMilli(), 0), readCommitted)
		for p, offset := range found {
			if offset >= 0 {
				offsets[p] = offset
			}
		}
		return offsets, err
	})
}

func askLeaders[T any](ctx context.Context, c *Client, partitions []checkpoint.Partition,
	question func(ctx context.Context, address string, led []checkpoint.Partition) (map[checkpoint.Partition]T, error),
) (map[checkpoint.Partition]T, error) {
	partitions = slices.Compact(slices.SortedFunc(slices.Values(partitions), checkpoint.Partition.Compare))
	return retryWhileUnavailable(ctx, queryPatience, func() (map[checkpoint.Partition]T, error) {
		cluster, err := c.layout(ctx, topicsOf(partitions))
		if err != nil {
			return nil, err
		}
		byLeader := map[string][]checkpoint.Partition{}
		for _, p := range partitions {
			leader, err := cluster.route(p)
			if err != nil {
				return nil, err
			}
			byLeader[leader.address] = append(byLeader[leader.address], p)
		}
		all := make(map[checkpoint.Partition]T, len(partitions))
		for address, led := range byLeader {
			answers, err := question(ctx, address, led)
			if err != nil {
				return nil, err
			}
			maps.Copy(all, answers)
		}
		return all, nil
	})
}

// boundsFrom asks for the bounds in ascending order, so that they stay ordered while the log grows.
func (c *Client) boundsFrom(ctx context.Context, address string, led []checkpoint.Partition) (map[checkpoint.Partition]Bounds, error) {
	starts, err := c.listOffsets(ctx, address, led, earliest, readUncommitted)
	if err != nil {
		return nil, err
	}
	stables, err := c.listOffsets(ctx, address, led, latest, readCommitted)
	if err != nil {
		return nil, err
	}
	ends, err := c.listOffsets(ctx, address, led, latest, readUncommitted)
	if err != nil {
		return nil, err
	}
	bounds := make(map[checkpoint.Partition]Bounds, len(led))
	for _, p := range led {
		bounds[p] = Bounds{Start: starts[p], Stable: max(starts[p], stables[p]), End: ends[p]}
	}
	return bounds, nil
}

func (c *Client) listOffsets(ctx context.Context, address string, led []checkpoint.Partition, timestamp int64, isolation int8) (map[checkpoint.Partition]int64, error) {
	request := kmsg.NewPtrListOffsetsRequest()
	request.Version, request.ReplicaID, request.IsolationLevel = 6, -1, isolation
	for _, p := range slices.SortedFunc(slices.Values(led), checkpoint.Partition.Compare) {
		if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != p.Topic {
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.Topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions,
			kmsg.ListOffsetsRequestTopicPartition{Partition: p.ID, CurrentLeaderEpoch: -1, Timestamp: timestamp})
	}
	response, err := ask[*kmsg.ListOffsetsResponse](ctx, c, address, request)
	if err != nil {
		return nil, err
	}
	offsets := make(map[checkpoint.Partition]int64, len(led))
	for _, topic := range response.Topics {
		for _, part := range topic.Partitions {
			p := checkpoint.Partition{Topic: topic.Topic, ID: part.Partition}
			if err := codeError(address, p, part.ErrorCode); err != nil {
				return nil, err
			}
			offsets[p] = part.Offset
		}
	}
	for _, p := range led {
		if offset, ok := offsets[p]; !ok || offset < 0 && timestamp < 0 {
			return nil, unavailable("broker %s gave no offset for %s", address, p)
		}
	}
	return offsets, nil
}
