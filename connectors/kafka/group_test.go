package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakefeed/checkpoint"
	"lakefeed/connectors/kafka/kafkatest"
)

const (
	groupID = "mirror"
	session = time.Second
)

func join(t *testing.T, client *Client, topics ...string) *Group {
	t.Helper()
	group, err := client.Join(GroupConfig{ID: groupID, Topics: topics, SessionTimeout: session})
	check(t, err)
	t.Cleanup(group.Close)
	return group
}

func nextAssignment(t *testing.T, group *Group, partitions int) *Assignment {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	assignment, err := group.Next(ctx)
	check(t, err)
	if len(assignment.Partitions) != partitions {
		t.Fatalf("got %v, want %d partitions", assignment.Partitions, partitions)
	}
	return assignment
}

func giveUp(t *testing.T, assignment *Assignment) {
	t.Helper()
	receive(t, "the end of the generation", assignment.Revoked())
	assignment.Release()
}

func TestTwoMembersShareTheTopics(t *testing.T) {
	t.Parallel()
	broker, client := setUp(t, kafkatest.Start(t), 1)
	topics := []string{"a", "b", "c", orders.Topic}
	for _, topic := range topics[:3] {
		broker.CreateTopic(topic, 1)
	}
	first := join(t, client, topics...)
	whole := nextAssignment(t, first, 4)
	second := join(t, client, topics...)
	receive(t, "the rebalance", whole.Revoked())

	// A slow last commit keeps its partitions, even past the session timeout.
	ctx, cancel := context.WithTimeout(t.Context(), 2*session)
	defer cancel()
	if early, err := second.Next(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v, %v before the first member's release", early, err)
	}
	whole.Release()
	one, other := nextAssignment(t, first, 2), nextAssignment(t, second, 2)
	inOther := func(p checkpoint.Partition) bool { return slices.Contains(other.Partitions, p) }
	if slices.ContainsFunc(one.Partitions, inOther) {
		t.Fatalf("%v and %v overlap", one.Partitions, other.Partitions)
	}

	second.Close()
	receive(t, "the revocation by Close", other.Revoked())
	if members := broker.Cluster.GroupInfo(groupID).Members; len(members) != 1 {
		t.Fatalf("%d members remain after one of two left", len(members))
	}
	if _, err := second.Next(t.Context()); !errors.Is(err, ErrGroupClosed) {
		t.Fatalf("got %v, want ErrGroupClosed", err)
	}
	giveUp(t, one)
	nextAssignment(t, first, 4)
}

func TestGroupFollowsTopics(t *testing.T) {
	t.Parallel()
	broker, client := setUp(t, kafkatest.Start(t, kfake.AllowAutoTopicCreation()), 1)
	group := join(t, client, orders.Topic, "late")
	nextAssignment(t, group, 1).Release()

	assignment := nextAssignment(t, group, 1)
	broker.AddPartitions(orders.Topic, 2)
	giveUp(t, assignment)
	assignment = nextAssignment(t, group, 3)
	broker.CreateTopic("late", 1)
	giveUp(t, assignment)
	assignment = nextAssignment(t, group, 4)
	broker.DeleteTopic(orders.Topic)
	giveUp(t, assignment)
	nextAssignment(t, group, 1)
	if broker.Cluster.TopicInfo(orders.Topic) != nil {
		t.Fatal("the group brought the deleted topic back")
	}
}

func TestGroupRidesOutAnOutage(t *testing.T) {
	eachRelease(t, func(t *testing.T, broker *kafkatest.Broker, client *Client) {
		group := join(t, client, orders.Topic)
		assignment := nextAssignment(t, group, 1)
		broker.Disconnect()
		err := assignment.CommitOffsets(t.Context(), map[checkpoint.Partition]int64{orders: 1})
		if !errors.Is(err, ErrUnavailable) {
			t.Fatalf("got %v, want ErrUnavailable", err)
		}
		giveUp(t, assignment)
		time.Sleep(session) // long enough for attempts to rejoin to fail
		broker.Reconnect()
		nextAssignment(t, group, 1)

		broker.Disconnect()
		closed := make(chan struct{})
		go func() { group.Close(); close(closed) }()
		receive(t, "Close without a broker", closed)
	})
}

func TestGroupOffsets(t *testing.T) {
	eachRelease(t, func(t *testing.T, broker *kafkatest.Broker, client *Client) {
		at := func(offset int64) map[checkpoint.Partition]int64 {
			return map[checkpoint.Partition]int64{orders: offset}
		}
		expect := func(offset int64) {
			t.Helper()
			if got := broker.GroupOffsets(groupID); !maps.Equal(got, at(offset)) {
				t.Fatalf("got %v, want offset %d", got, offset)
			}
		}
		check(t, client.CheckGroup(t.Context(), groupID))
		if broker.Cluster.GroupInfo(groupID) != nil {
			t.Fatal("the check created the group")
		}
		group := join(t, client, orders.Topic)
		check(t, nextAssignment(t, group, 1).CommitOffsets(t.Context(), at(7)))
		check(t, client.CheckGroup(t.Context(), groupID))
		wantFatal(t, client.SetGroupOffsets(t.Context(), groupID, at(3)), "running members")
		expect(7)
		group.Close()
		check(t, client.SetGroupOffsets(t.Context(), groupID, at(3)))
		expect(3)
	})
}

func TestGroupRefusals(t *testing.T) {
	t.Parallel()
	broker, client := setUp(t, kafkatest.Start(t, kfake.GroupMinSessionTimeout(2*session)), 1)
	_, err := join(t, client, orders.Topic).Next(t.Context())
	wantFatal(t, err, "group.min.session.timeout.ms")

	// kfake checks permissions only for a group that exists.
	check(t, client.SetGroupOffsets(t.Context(), groupID, map[checkpoint.Partition]int64{orders: 0}))
	broker.Cluster.Fault(kfake.Fault{
		Keys: []kmsg.Key{kmsg.JoinGroup, kmsg.Heartbeat}, Group: groupID, Err: kerr.GroupAuthorizationFailed, Count: -1,
	})
	_, err = join(t, client, orders.Topic).Next(t.Context())
	wantFatal(t, err, "Read on the group")
	wantFatal(t, client.CheckGroup(t.Context(), groupID), "Read on the group")
}

func TestMembersShareWholeTopicsIfAllWish(t *testing.T) {
	t.Parallel()
	broker, client := setUp(t, kafkatest.Start(t), 3)
	broker.CreateTopic("a", 3)
	joinWhole := func() *Group {
		group, err := client.Join(GroupConfig{
			ID: groupID, Topics: []string{"a", orders.Topic}, SessionTimeout: session, WholeTopics: true,
		})
		check(t, err)
		t.Cleanup(group.Close)
		return group
	}
	first := joinWhole()
	all := nextAssignment(t, first, 6)
	second := joinWhole()
	giveUp(t, all)
	halves := []*Assignment{nextAssignment(t, first, 3), nextAssignment(t, second, 3)}
	for _, half := range halves {
		if half.Partitions[0].Topic != half.Partitions[2].Topic {
			t.Fatalf("a topic was split: %v", half.Partitions)
		}
	}
	third := join(t, client, "a", orders.Topic)
	giveUp(t, halves[0])
	giveUp(t, halves[1])
	for _, group := range []*Group{first, second, third} {
		defer nextAssignment(t, group, 2).Release()
	}
}
