package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakefeed/checkpoint"
)

var errNoGroupID = errors.New("the consumer group has no id")

// member identifies the sender of a group request.
type member struct {
	group, id  string
	generation int32
}

// String names the member's group, for error messages.
func (m member) String() string { return "group " + m.group }

// CheckGroup proves that this user may join a group, without joining it or writing to it.
func (c *Client) CheckGroup(ctx context.Context, id string) error {
	if id == "" {
		return errNoGroupID
	}
	return retryCoordinator.Do(ctx, func() error {
		// A heartbeat needs the same permission as joining, and the broker checks that before it looks the member up.
		err := c.heartbeat(ctx, member{group: id, id: clientID + "-check"})
		if errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		return err
	})
}

// SetGroupOffsets overwrites the offsets of a group that has no members.
func (c *Client) SetGroupOffsets(ctx context.Context, id string, offsets map[checkpoint.Partition]int64) error {
	if id == "" {
		return errNoGroupID
	}
	return retryCoordinator.Do(ctx, func() error {
		const outsideAnyGeneration = -1
		err := c.commitOffsets(ctx, member{group: id, generation: outsideAnyGeneration}, offsets)
		hasMembers := errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.IllegalGeneration) ||
			errors.Is(err, kerr.RebalanceInProgress)
		if hasMembers {
			return fmt.Errorf("group %s has running members: stop them first", id)
		}
		return err
	})
}

// findCoordinator returns the address of the broker that manages a member's group.
func (c *Client) findCoordinator(ctx context.Context, m member) (string, error) {
	return queryAnyBroker(ctx, c, func(ctx context.Context, address string) (string, error) {
		request := &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: m.group}
		response, err := query[*kmsg.FindCoordinatorResponse](ctx, c, address, request)
		if err != nil {
			return "", err
		}
		return hostPort(response.Host, response.Port), codeError(address, m, response.ErrorCode)
	})
}

// queryCoordinator sends a request to the coordinator of a member's group. errorCode finds the response's outcome.
func queryCoordinator[R kmsg.Response](
	ctx context.Context, c *Client, m member, request kmsg.Request, errorCode func(R) int16,
) error {
	address, err := c.findCoordinator(ctx, m)
	if err != nil {
		return err
	}
	response, err := query[R](ctx, c, address, request)
	if err != nil {
		return err
	}
	return codeError(address, m, errorCode(response))
}

func (c *Client) heartbeat(ctx context.Context, m member) error {
	request := &kmsg.HeartbeatRequest{Version: 4, Group: m.group, Generation: m.generation, MemberID: m.id}
	return queryCoordinator(ctx, c, m, request, func(r *kmsg.HeartbeatResponse) int16 { return r.ErrorCode })
}

func (c *Client) leave(ctx context.Context, m member) error {
	request := &kmsg.LeaveGroupRequest{Version: 2, Group: m.group, MemberID: m.id}
	return queryCoordinator(ctx, c, m, request, func(r *kmsg.LeaveGroupResponse) int16 { return r.ErrorCode })
}

func (c *Client) commitOffsets(ctx context.Context, m member, offsets map[checkpoint.Partition]int64) error {
	if len(offsets) == 0 {
		return nil
	}
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Version = 8
	request.Group = m.group
	request.Generation = m.generation
	request.MemberID = m.id
	for _, p := range checkpoint.Sorted(offsets) {
		if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != p.Topic {
			request.Topics = append(request.Topics, kmsg.OffsetCommitRequestTopic{Topic: p.Topic})
		}
		part := kmsg.NewOffsetCommitRequestTopicPartition()
		part.Partition = p.ID
		part.Offset = offsets[p]
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, part)
	}
	return queryCoordinator(ctx, c, m, request, func(r *kmsg.OffsetCommitResponse) int16 {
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
