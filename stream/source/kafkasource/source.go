// Package kafkasource implements source.Source for the topics of a Kafka cluster. A consumer group shares out
// the partitions, and its offsets take the acknowledgements. Start at Prepare.
package kafkasource

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"go.uber.org/zap"

	"lakefeed/checkpoint"
	"lakefeed/configs"
	"lakefeed/connectors/kafka"
	"lakefeed/stream/source"
)

// Settings is the kafka section of a pipeline's configuration, checked and ready to connect.
type Settings struct {
	config configs.Kafka
	client kafka.Config
	// pattern is nil when the topics are given by name.
	pattern *regexp.Regexp
}

// Prepare checks the section that the configuration has at path. It does not connect.
func Prepare(config *configs.Config, path string, section configs.Kafka) (*Settings, error) {
	section.Topics = slices.Compact(slices.Sorted(slices.Values(section.Topics)))
	s := &Settings{config: section, client: kafka.Config{Brokers: section.Brokers}}
	var err error
	if section.TopicPattern != "" {
		s.pattern, err = regexp.Compile("^(?:" + section.TopicPattern + ")$")
		if err != nil {
			return nil, config.Errorf(path+".topicPattern", "%v", err)
		}
	}
	if _, err := section.TLS.Load(); err != nil {
		return nil, config.Errorf(path+".tls", "%v", err)
	}
	if section.TLS != nil {
		s.client.TLS = section.TLS.Load
	}
	s.client.SASL, err = prepareLogin(config, path+".sasl", section.SASL)
	return s, err
}

// Dial proves that a broker answers and accepts the login.
func (s *Settings) Dial(ctx context.Context, log *zap.Logger) (source.Source, error) {
	config := s.client
	config.Log = log
	client, err := kafka.Dial(ctx, config)
	if err != nil {
		return nil, err
	}
	return &kafkaSource{settings: s, client: client}, nil
}

// kafkaSource implements source.Source.
type kafkaSource struct {
	settings *Settings
	client   *kafka.Client
	member   membership
}

func (k *kafkaSource) Close() { k.client.Close() }

func (k *kafkaSource) Discover(ctx context.Context) (source.Listing, error) {
	topics, err := k.findTopics(ctx)
	if err != nil {
		return source.Listing{}, err
	}
	listing := source.Listing{Missing: k.missingTopic(topics)}
	listing.Complete = listing.Missing == nil && k.settings.pattern == nil
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		for id := range int32(topics[name].Partitions) {
			listing.Partitions = append(listing.Partitions, checkpoint.Partition{Topic: name, ID: id})
		}
	}
	return listing, nil
}

func (k *kafkaSource) findTopics(ctx context.Context) (map[string]kafka.Topic, error) {
	pattern := k.settings.pattern
	if pattern == nil {
		return k.client.Topics(ctx, k.settings.config.Topics)
	}
	topics, err := k.client.Topics(ctx, nil)
	maps.DeleteFunc(topics, func(name string, _ kafka.Topic) bool { return !pattern.MatchString(name) })
	return topics, err
}

func (k *kafkaSource) missingTopic(found map[string]kafka.Topic) error {
	config := &k.settings.config
	if k.settings.pattern != nil && len(found) == 0 {
		return fmt.Errorf("no topic matches topicPattern %q, which must match a whole name", config.TopicPattern)
	}
	for _, name := range config.Topics {
		if _, exists := found[name]; !exists {
			return fmt.Errorf("topic %s does not exist; create it, or correct kafka.topics", name)
		}
	}
	return nil
}

func (k *kafkaSource) Logs(
	ctx context.Context, partitions []checkpoint.Partition,
) (map[checkpoint.Partition]checkpoint.Log, error) {
	logs := make(map[checkpoint.Partition]checkpoint.Log, len(partitions))
	if len(partitions) == 0 {
		return logs, nil
	}
	names := map[string]bool{}
	for _, p := range partitions {
		names[p.Topic] = true
	}
	topics, err := k.client.Topics(ctx, slices.Sorted(maps.Keys(names)))
	if err != nil {
		return nil, err
	}
	bounds, err := k.client.Bounds(ctx, partitions)
	if err != nil {
		return nil, markLogChange(err)
	}
	for p, b := range bounds {
		logs[p] = checkpoint.Log{Origin: topics[p.Topic].Origin, Start: b.Start, Stable: b.Stable, End: b.End}
	}
	return logs, nil
}

func (k *kafkaSource) OffsetsAt(
	ctx context.Context, partitions []checkpoint.Partition, at time.Time,
) (source.Offsets, error) {
	offsets, err := k.client.OffsetsAt(ctx, partitions, at)
	return offsets, markLogChange(err)
}

func (k *kafkaSource) Recognises(
	ctx context.Context, p checkpoint.Partition, record checkpoint.Fingerprint,
) (bool, error) {
	same, err := k.client.Recognises(ctx, p, record)
	return same, markLogChange(err)
}
