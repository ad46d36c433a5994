package stream

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"lakefeed/checkpoint"
	"lakefeed/connectors/kafka"
	"lakefeed/formats/events"
	"lakefeed/lake"
)

// membership is a pipeline's place in its consumer group. The group only shares
// out the work: the tables' offsets are what keeps two writers apart.
type membership struct {
	topics  []string
	group   *kafka.Group
	current *kafka.Assignment
}

// assignment returns the partitions to work on, joining or waiting if need be.
func (m *membership) assignment(ctx context.Context, client *kafka.Client, config kafka.GroupConfig) (*kafka.Assignment, error) {
	if !slices.Equal(m.topics, config.Topics) {
		m.leave()
		group, err := client.Join(config)
		if err != nil {
			return nil, err
		}
		m.group, m.topics = group, config.Topics
	}
	if m.current != nil {
		select {
		case <-m.current.Revoked():
			m.current.Release()
		default:
			return m.current, nil
		}
	}
	var err error
	m.current, err = m.group.Next(ctx)
	return m.current, err
}

func (m *membership) leave() {
	if m.current != nil {
		m.current.Release()
	}
	if m.group != nil {
		m.group.Close()
	}
	*m = membership{}
}

// findTopics returns the pipeline's topics that exist now.
func (p *Pipeline) findTopics(ctx context.Context) (map[string]kafka.Topic, error) {
	if p.topicPattern == nil {
		return p.kafka.Topics(ctx, p.Kafka.Topics)
	}
	topics, err := p.kafka.Topics(ctx, nil)
	maps.DeleteFunc(topics, func(name string, _ kafka.Topic) bool { return !p.topicPattern.MatchString(name) })
	return topics, err
}

func (p *Pipeline) missingTopics(found map[string]kafka.Topic) error {
	if p.topicPattern != nil && len(found) == 0 {
		return fmt.Errorf("no topic matches topicPattern %q, which must match a whole name", p.Kafka.TopicPattern)
	}
	for _, name := range p.Kafka.Topics {
		if _, exists := found[name]; !exists {
			return fmt.Errorf("topic %s does not exist; create it, or correct kafka.topics", name)
		}
	}
	return nil
}

func partitionsOf(topics map[string]kafka.Topic) []checkpoint.Partition {
	var partitions []checkpoint.Partition
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		for id := range topics[name].Partitions {
			partitions = append(partitions, checkpoint.Partition{Topic: name, ID: int32(id)})
		}
	}
	return partitions
}

// logsOf describes every partition of the topics.
func (p *Pipeline) logsOf(ctx context.Context, topics map[string]kafka.Topic) (map[checkpoint.Partition]checkpoint.Log, error) {
	bounds, err := p.kafka.Bounds(ctx, partitionsOf(topics))
	logs := make(map[checkpoint.Partition]checkpoint.Log, len(bounds))
	for partition, b := range bounds {
		logs[partition] = checkpoint.Log{Origin: topics[partition.Topic].Origin, Start: b.Start, Stable: b.Stable, End: b.End}
	}
	return logs, err
}

// wantsOneWriter reports whether copies should share out topics, not partitions. Where a format
// routes keys to buckets, rival writers of one table write their rows twice.
func (p *Pipeline) wantsOneWriter() bool {
	_, bucketed := p.lake.Warehouse.(lake.Bucketed)
	mayHaveKeys := p.Format != "json" && p.Format != "avro" || len(p.Lake.Key) > 0
	return bucketed && mayHaveKeys && p.Mode != string(events.ChangeLog)
}
