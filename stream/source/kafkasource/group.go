package kafkasource

import (
	"context"
	"slices"

	"lakefeed/connectors/kafka"
	"lakefeed/stream/source"
)

// membership is the process's place in its consumer group. The zero value is that of a process outside it.
type membership struct {
	topics     []string
	group      *kafka.Group
	assignment *kafka.Assignment
}

func (k *kafkaSource) Claim(ctx context.Context, topics []string, wholeTopics bool) (source.Claim, error) {
	if !slices.Equal(k.member.topics, topics) {
		k.Unclaim()
		config := &k.settings.config
		group, err := k.client.Join(kafka.GroupConfig{
			ID: config.Group, Topics: topics, SessionTimeout: config.SessionTimeout, WholeTopics: wholeTopics,
		})
		if err != nil {
			return source.Claim{}, err
		}
		k.member = membership{topics: topics, group: group}
	}
	if err := k.member.renewAssignment(ctx); err != nil {
		return source.Claim{}, err
	}
	return source.Claim{Partitions: k.member.assignment.Partitions, Revoked: k.member.assignment.Revoked()}, nil
}

// renewAssignment waits for the group's next generation, unless the present one still lasts.
func (m *membership) renewAssignment(ctx context.Context) (err error) {
	if m.assignment != nil {
		select {
		case <-m.assignment.Revoked():
			m.assignment.Release()
		default:
			return nil
		}
	}
	m.assignment, err = m.group.Next(ctx)
	return err
}

func (k *kafkaSource) Unclaim() {
	if k.member.assignment != nil {
		k.member.assignment.Release()
	}
	if k.member.group != nil {
		k.member.group.Close()
	}
	k.member = membership{}
}

func (k *kafkaSource) CheckClaim(ctx context.Context) error {
	return k.client.CheckGroup(ctx, k.settings.config.Group)
}

// Acknowledge sets the group's offsets, which only lag monitors read. Kafka takes them from a process outside the
// group only while the group is empty.
func (k *kafkaSource) Acknowledge(ctx context.Context, offsets source.Offsets) error {
	if k.member.assignment == nil {
		return k.client.SetGroupOffsets(ctx, k.settings.config.Group, offsets)
	}
	return k.member.assignment.CommitOffsets(ctx, offsets)
}
