package kafka

import (
	"context"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakefeed/checkpoint"
)

const (
	// fetchByIDVersion is the first version of the fetch request that names topics by ID.
	fetchByIDVersion = 13
	// consumerReplicaID says that a request does not come from another broker.
	consumerReplicaID = -1
	// noFetchSession as the session epoch makes each request name all its partitions.
	noFetchSession = -1
)

// fetchRequest is one fetch from one broker. The broker fills the response in the order of partitions, and sends
// the first batch that it finds whole, whatever the limits.
type fetchRequest struct {
	partitions []partitionFetch
	isolation  int8
	maxBytes   int
	// maxWait is how long the broker waits for records if it has none.
	maxWait time.Duration
}

// partitionFetch is one partition's part of a fetchRequest.
type partitionFetch struct {
	partition checkpoint.Partition
	leader    partitionLeader
	offset    int64
	maxBytes  int
}

// fetchResponse points into its buffer, which the caller releases.
type fetchResponse struct {
	// partitions lacks those that the broker left out, as it does for a client over its quota.
	partitions byPartition[*kmsg.FetchResponseTopicPartition]
	// byID says that the broker has checked the topics' IDs.
	byID        bool
	buffer      *buffer
	requestedAt time.Time
}

// encode names topics by ID if all of them have one.
func (f fetchRequest) encode() *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.Version = fetchByIDVersion
	request.ReplicaID = consumerReplicaID
	request.SessionEpoch = noFetchSession
	request.IsolationLevel = f.isolation
	request.MinBytes = 1
	request.MaxBytes = int32(min(f.maxBytes, maxResponseSize/2))
	request.MaxWaitMillis = int32(f.maxWait.Milliseconds())
	for _, p := range f.partitions {
		if p.leader.topicID == [16]byte{} {
			request.Version = fetchByIDVersion - 1
		}
		if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != p.partition.Topic {
			topic := kmsg.FetchRequestTopic{Topic: p.partition.Topic, TopicID: p.leader.topicID}
			request.Topics = append(request.Topics, topic)
		}
		part := kmsg.NewFetchRequestTopicPartition()
		part.Partition = p.partition.ID
		part.CurrentLeaderEpoch = p.leader.epoch
		part.FetchOffset = p.offset
		part.PartitionMaxBytes = int32(min(p.maxBytes, math.MaxInt32))
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, part)
	}
	return request
}

// fetchOnce sends one fetch request.
func (c *Client) fetchOnce(ctx context.Context, address string, fetch fetchRequest) (fetchResponse, error) {
	request := fetch.encode()
	requestedAt := time.Now()
	untyped, body, err := c.roundTrip(ctx, address, request)
	if err != nil {
		return fetchResponse{}, err
	}
	response := untyped.(*kmsg.FetchResponse)
	result := fetchResponse{
		partitions:  make(byPartition[*kmsg.FetchResponseTopicPartition], len(fetch.partitions)),
		byID:        response.Version >= fetchByIDVersion,
		buffer:      body,
		requestedAt: requestedAt,
	}
	topicNames := map[[16]byte]string{}
	for _, topic := range request.Topics {
		topicNames[topic.TopicID] = topic.Topic
	}
	for _, topic := range response.Topics {
		if result.byID {
			topic.Topic = topicNames[topic.TopicID]
		}
		for i, part := range topic.Partitions {
			result.partitions[checkpoint.Partition{Topic: topic.Topic, ID: part.Partition}] = &topic.Partitions[i]
		}
	}
	return result, codeError(address, "fetch", response.ErrorCode)
}
