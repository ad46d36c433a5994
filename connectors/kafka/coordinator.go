package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakefeed/checkpoint"
)

// coordinatorPatience allows for a new cluster, which sets up its offsets topic when the first group appears.
const coordinatorPatience = 10 * time.Second

var errNoGroupID = errors.New("the consumer group has no id")

// member identifies the sender of a group request.
type member struct {
	group, id  string
	generation int32
}

func (m member) String() string { return "group " + m.group }

// CheckGroup proves that this user may join a group, without joining it or writing to it.
func (c *Client) CheckGroup(ctx context.Context, id string) error {
	if id == "" {
		return errNoGroupID
	}
	_, err := retryWhileUnavailable(ctx, coordinatorPatience, func() (struct{}, error) {
		// A heartbeat needs the same permission as joining, which is checked before the member is looked up.
		err := c.heartbeat(ctx, member{group: id, id: clientID + "-check"})
		if errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.GroupIDNotFound) {
			err = nil
		}
		return struct{}{}, err
	})
	return err
}

// SetGroupOffsets overwrites the offsets of a group that has no members.
func (c *Client) SetGroupOffsets(ctx context.Context, id string, offsets map[checkpoint.Partition]int64) error {
	if id == "" {
		return errNoGroupID
	}
	_, err := retryWhileUnavailable(ctx, coordinatorPatience, func() (struct{}, error) {
		err := c.commitOffsets(ctx, member{group: id, generation: -1}, offsets)
		if errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.IllegalGeneration) || errors.Is(err, kerr.RebalanceInProgress) {
			err = fmt.Errorf("group %s has running members: stop them first", id)
		}
		return struct{}{}, err
	})
	return err
}

func (c *Client) coordinator(ctx context.Context, m member) (string, error) {
	return askAny(ctx, c, func(ctx context.Context, address string) (string, error) {
		request := &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: m.group}
		response, err := ask[*kmsg.FindCoordinatorResponse](ctx, c, address, request)
		if err != nil {
			return "", err
		}
		return hostPort(response.Host, response.Port), codeError(address, m, response.ErrorCode)
	})
}

func askCoordinator[R kmsg.Response](ctx context.Context, c *Client, m member, request kmsg.Request, code func(R) int16) error {
	address, err := c.coordinator(ctx, m)
	if err != nil {
		return err
	}
	response, err := ask[R](ctx, c, address, request)
	if err != nil {
		return err
	}
	return codeError(address, m, code(response))
}

func (c *Client) heartbeat(ctx context.Context, m member) error {
	request := &kmsg.HeartbeatRequest{Version: 4, Group: m.group, Generation: m.generation, MemberID: m.id}
	return askCoordinator(ctx, c, m, request, func(r *kmsg.HeartbeatResponse) int16 { return r.ErrorCode })
}

func (c *Client) leave(ctx context.Context, m member) error {
	request := &kmsg.LeaveGroupRequest{Version: 2, Group: m.group, MemberID: m.id}
	return askCoordinator(ctx, c, m, request, func(r *kmsg.LeaveGroupResponse) int16 { return r.ErrorCode })
}

func (c *Client) commitOffsets(ctx context.Context, m member, offsets map[checkpoint.Partition]int64) error {
	if len(offsets) == 0 {
		return nil
	}
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Version, request.Group, request.Generation, request.MemberID = 8, m.group, m.generation, m.id
	for _, p := range checkpoint.Sorted(offsets) {
		if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != p.Topic {
			request.Topics = append(request.Topics, kmsg.OffsetCommitRequestTopic{Topic: p.Topic})
		}
		part := kmsg.NewOffsetCommitRequestTopicPartition()
		part.Partition, part.Offset = p.ID, offsets[p]
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, part)
	}
	return askCoordinator(ctx, c, m, request, func(r *kmsg.OffsetCommitResponse) int16 {
		for _, topic := range r.Topics {
			for _, part := range topic.Partitions {
				if part.ErrorCode != 0 {
					return part.ErrorCode
				}
			}
		}
		return 0
	})
}
