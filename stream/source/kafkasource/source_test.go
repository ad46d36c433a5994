package kafkasource

import (
	"testing"

	"go.uber.org/zap"

	"lakefeed/checkpoint"
	"lakefeed/configs"
	"lakefeed/connectors/kafka/kafkatest"
	"lakefeed/stream/source"
	"lakefeed/stream/source/sourcetest"
)

func TestKafkaKeepsTheContract(t *testing.T) {
	sourcetest.Conformance(t, func(t *testing.T) sourcetest.Fixture {
		topic := sourcetest.Partitions[0].Topic
		broker := kafkatest.Start(t)
		broker.CreateTopic(topic, len(sourcetest.Partitions))
		section := configs.Kafka{Brokers: broker.Addrs(), Topics: []string{topic}, Group: "group"}
		settings, err := Prepare(&configs.Config{}, "kafka", section)
		if err != nil {
			t.Fatal(err)
		}
		return sourcetest.Fixture{
			Connect: func() source.Source {
				connected, err := settings.Dial(t.Context(), zap.NewNop())
				if err != nil {
					t.Fatal(err)
				}
				return connected
			},
			Append: func(p checkpoint.Partition, key, value []byte) {
				broker.Produce(p.Topic, p.ID, kafkatest.Record{Key: key, Value: value})
			},
			Acknowledged: func() source.Offsets { return broker.GroupOffsets(section.Group) },
		}
	})
}
