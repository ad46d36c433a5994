package kafka

import (
	"context"
	"encoding/base64"
	"maps"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakefeed/checkpoint"
	"lakefeed/internal/retry"
)

// Topic describes a topic.
type Topic struct {
	Origin     checkpoint.Origin
	Partitions int
}

// Topics describes the named topics, or all but Kafka's own if names is nil. A topic that does not exist is left out.
func (c *Client) Topics(ctx context.Context, names []string) (map[string]Topic, error) {
	return retry.Get(ctx, retryQuery, func() (map[string]Topic, error) {
		cluster, err := c.metadata(ctx, names)
		if err != nil {
			return nil, err
		}
		topics := make(map[string]Topic, len(cluster.topics))
		for name, topic := range cluster.topics {
			if topic.err != nil {
				return nil, topic.err
			}
			topics[name] = Topic{Origin: topic.origin, Partitions: len(topic.leaders)}
		}
		return topics, nil
	})
}

// clusterMetadata is one broker's view of some topics.
type clusterMetadata struct {
	// broker is the address of the broker that gave it.
	broker string
	// topics lacks those that do not exist.
	topics map[string]topicMetadata
}

type topicMetadata struct {
	origin checkpoint.Origin
	// leaders has an entry for each partition, by its ID.
	leaders map[int32]partitionLeader
	// err is the broker's error for this topic.
	err error
}

// partitionLeader says where to fetch a partition, and what the request must state.
type partitionLeader struct {
	address string   // empty while there is no leader
	epoch   int32    // unknownEpoch if the broker gives none to rely on
	topicID [16]byte // zero if the broker has no topic IDs
}

const unknownEpoch = -1

// leaderOf fails with a transient error for a partition that has no leader or does not exist.
func (m *clusterMetadata) leaderOf(p checkpoint.Partition) (partitionLeader, error) {
	topic := m.topics[p.Topic]
	leader, exists := topic.leaders[p.ID]
	switch {
	case topic.err != nil:
		return partitionLeader{}, topic.err
	case !exists:
		return partitionLeader{}, unavailable("broker %s: partition %s does not exist", m.broker, p)
	case leader.address == "":
		return partitionLeader{}, unavailable("broker %s: partition %s has no leader", m.broker, p)
	default:
		return leader, nil
	}
}

// metadata asks any broker about the named topics, or about all if names is nil.
func (c *Client) metadata(ctx context.Context, names []string) (*clusterMetadata, error) {
	return queryAnyBroker(ctx, c, func(ctx context.Context, address string) (*clusterMetadata, error) {
		return c.metadataFrom(ctx, address, names)
	})
}

// metadataFrom is metadata from one broker. It also updates the client's list of brokers.
func (c *Client) metadataFrom(ctx context.Context, address string, names []string) (*clusterMetadata, error) {
	request := &kmsg.MetadataRequest{Version: 12, AllowAutoTopicCreation: false}
	if names != nil {
		request.Topics = make([]kmsg.MetadataRequestTopic, len(names))
		for i, name := range names {
			request.Topics[i].Topic = &name
		}
	}
	response, err := query[*kmsg.MetadataResponse](ctx, c, address, request)
	if err != nil {
		return nil, err
	}
	if len(response.Brokers) == 0 {
		// A broker that knows no brokers yet would also deny that any topic exists.
		return nil, unavailable("broker %s is still starting", address)
	}
	addresses := make(map[int32]string, len(response.Brokers))
	for _, broker := range response.Brokers {
		addresses[broker.NodeID] = hostPort(broker.Host, broker.Port)
	}
	c.mu.Lock()
	c.advertised = slices.Sorted(maps.Values(addresses))
	c.mu.Unlock()

	cluster := &clusterMetadata{broker: address, topics: make(map[string]topicMetadata, len(response.Topics))}
	for _, t := range response.Topics {
		exists := t.Topic != nil && t.ErrorCode != kerr.UnknownTopicOrPartition.Code
		if !exists || (t.IsInternal && names == nil) {
			continue
		}
		topic := topicMetadata{
			origin:  originOf(response, t.TopicID),
			leaders: map[int32]partitionLeader{},
			err:     codeError(address, "topic "+*t.Topic, t.ErrorCode),
		}
		for _, p := range t.Partitions {
			leader := partitionLeader{address: addresses[p.Leader], epoch: p.LeaderEpoch, topicID: t.TopicID}
			if response.Version < 9 {
				// Before Kafka 2.4 the epoch in metadata can stay stale through a reassignment.
				leader.epoch = unknownEpoch
			}
			topic.leaders[p.Partition] = leader
		}
		cluster.topics[*t.Topic] = topic
	}
	return cluster, nil
}

// originOf leaves an ID empty if the broker is too old to have it.
func originOf(response *kmsg.MetadataResponse, topicID [16]byte) checkpoint.Origin {
	var origin checkpoint.Origin
	if response.ClusterID != nil {
		origin.ClusterID = *response.ClusterID
	}
	if topicID != [16]byte{} {
		origin.TopicID = base64.RawURLEncoding.EncodeToString(topicID[:]) // as Kafka's tools print it
	}
	return origin
}

func hostPort(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }

// topicsOf lists the topics of some partitions. The result is never nil, because nil would ask for all topics.
func topicsOf(partitions []checkpoint.Partition) []string {
	names := make([]string, len(partitions))
	for i, p := range partitions {
		names[i] = p.Topic
	}
	slices.Sort(names)
	return slices.Compact(names)
}
