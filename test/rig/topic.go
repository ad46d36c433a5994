//go:build linux

package rig

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Topic is a topic with a producer.
type Topic struct {
	Name     string
	Producer *kgo.Client
	kafka    *Kafka
}

// CreateTopic creates a topic and waits until it is served. Its producer uses lz4 unless the options say otherwise.
func (k *Kafka) CreateTopic(
	name string, partitions int32, settings map[string]string, options ...kgo.Opt,
) (*Topic, error) {
	configs := map[string]*string{}
	for key, value := range settings {
		configs[key] = &value
	}
	if _, err := k.Admin.CreateTopic(context.Background(), partitions, 1, configs, name); err != nil {
		return nil, fmt.Errorf("create topic %s: %w", name, err)
	}
	producer, err := k.Client(append([]kgo.Opt{
		kgo.DefaultProduceTopic(name),
		kgo.ProducerBatchCompression(kgo.Lz4Compression()),
		kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.RecordDeliveryTimeout(2 * time.Minute),
	}, options...)...)
	if err != nil {
		return nil, err
	}
	topic := &Topic{Name: name, Producer: producer, kafka: k}
	return topic, Eventually(time.Minute, func() error {
		_, err := topic.EndOffsets()
		return err
	})
}

// Delete closes the producer and removes the topic.
func (t *Topic) Delete() error {
	t.Producer.Close()
	if _, err := t.kafka.Admin.DeleteTopic(context.Background(), t.Name); err != nil {
		return err
	}
	return Eventually(time.Minute, func() error {
		if _, err := t.EndOffsets(); !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return fmt.Errorf("topic %s is not gone: %v", t.Name, err)
		}
		return nil
	})
}

// Send produces records and fills in their partitions and offsets.
func (t *Topic) Send(records ...*kgo.Record) error {
	return t.Producer.ProduceSync(context.Background(), records...).FirstErr()
}

// Generate produces count records from next, and waits until the broker has them all.
func (t *Topic) Generate(count int, next func() (key, value []byte)) error {
	var failure atomic.Pointer[error]
	for sent := 0; sent < count && failure.Load() == nil; sent++ {
		t.Producer.Produce(context.Background(), kgo.KeySliceRecord(next()), func(_ *kgo.Record, err error) {
			if err != nil {
				failure.Store(&err)
			}
		})
	}
	if err := t.Producer.Flush(context.Background()); err != nil {
		return err
	}
	if err := failure.Load(); err != nil {
		return *err
	}
	return nil
}

// EndOffsets returns the next offset of each partition.
func (t *Topic) EndOffsets() (map[int32]kadm.ListedOffset, error) {
	ends, err := t.kafka.Admin.ListEndOffsets(context.Background(), t.Name)
	if err != nil {
		return nil, err
	}
	return ends[t.Name], ends.Error()
}

// Lag counts the offsets between a consumer group's committed ones and the end of the topic.
func (t *Topic) Lag(group string) (int64, error) {
	ends, err := t.EndOffsets()
	if err != nil {
		return 0, err
	}
	committed, err := t.kafka.Admin.FetchOffsets(context.Background(), group)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return 0, err
	}
	var lag int64
	for partition, end := range ends {
		lag += end.Offset - max(0, committed[t.Name][partition].At)
	}
	return lag, nil
}
