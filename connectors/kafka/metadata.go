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
)

// Topic describes a topic.
type Topic struct {
	Origin     checkpoint.Origin
	Partitions int
}

// Topics describes the named topics, or all but Kafka's own if names is nil. A topic that does not exist is left out.
func (c *Client) Topics(ctx context.Context, names []string) (map[string]Topic, error) {
	return retryWhileUnavailable(ctx, queryPatience, func() (map[string]Topic, error) {
		cluster, err := c.layout(ctx, names)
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

// layout is one broker's view of the cluster.
type layout struct {
	source string
	topics map[string]topicLayout
}

type topicLayout struct {
	origin  checkpoint.Origin
	leaders map[int32]route
	err     error
}

// route says where and how to ask for a partition.
type route struct {
	address string   // empty while there is no leader
	epoch   int32    // -1 if unknown
	topicID [16]byte // zero if unknown
}

func (l *layout) route(p checkpoint.Partition) (route, error) {
	topic := l.topics[p.Topic]
	leader, exists := topic.leaders[p.ID]
	switch {
	case topic.err != nil:
		return route{}, topic.err
	case !exists:
		return route{}, unavailable("broker %s: partition %s does not exist", l.source, p)
	case leader.address == "":
		return route{}, unavailable("broker %s: partition %s has no leader", l.source, p)
	}
	return leader, nil
}

func (c *Client) layout(ctx context.Context, names []string) (*layout, error) {
	return askAny(ctx, c, func(ctx context.Context, address string) (*layout, error) {
		return c.layoutFrom(ctx, address, names)
	})
}

func (c *Client) layoutFrom(ctx context.Context, address string, names []string) (*layout, error) {
	request := &kmsg.MetadataRequest{Version: 12, AllowAutoTopicCreation: false}
	if names != nil {
		request.Topics = make([]kmsg.MetadataRequestTopic, len(names))
		for i, name := range names {
			request.Topics[i].Topic = &name
		}
	}
	response, err := ask[*kmsg.MetadataResponse](ctx, c, address, request)
	if err != nil {
		return nil, err
	}
	if len(response.Brokers) == 0 {
		// Such a broker would also deny that any topic exists.
		return nil, unavailable("broker %s is still starting", address)
	}
	brokers := make(map[int32]string, len(response.Brokers))
	for _, broker := range response.Brokers {
		brokers[broker.NodeID] = hostPort(broker.Host, broker.Port)
	}
	c.mu.Lock()
	c.advertised = slices.Collect(maps.Values(brokers))
	c.mu.Unlock()

	cluster := &layout{source: address, topics: make(map[string]topicLayout, len(response.Topics))}
	for _, t := range response.Topics {
		if t.Topic == nil || t.ErrorCode == kerr.UnknownTopicOrPartition.Code || t.IsInternal && names == nil {
			continue
		}
		topic := topicLayout{leaders: map[int32]route{}, err: codeError(address, "topic "+*t.Topic, t.ErrorCode)}
		if response.ClusterID != nil {
			topic.origin.ClusterID = *response.ClusterID
		}
		if t.TopicID != [16]byte{} {
			topic.origin.TopicID = base64.RawURLEncoding.EncodeToString(t.TopicID[:]) // as Kafka's tools print it
		}
		for _, p := range t.Partitions {
			leader := route{address: brokers[p.Leader], epoch: p.LeaderEpoch, topicID: t.TopicID}
			if response.Version < 9 {
				// Before Kafka 2.4 the epoch in metadata can stay stale through a reassignment.
				leader.epoch = -1
			}
			topic.leaders[p.Partition] = leader
		}
		cluster.topics[*t.Topic] = topic
	}
	return cluster, nil
}

func hostPort(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }

// topicsOf lists the topics of some partitions. It is never nil, which would ask for all topics.
func topicsOf(partitions []checkpoint.Partition) []string {
	names := make([]string, len(partitions))
	for i, p := range partitions {
		names[i] = p.Topic
	}
	slices.Sort(names)
	return slices.Compact(names)
}
