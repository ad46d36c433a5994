//go:build realsystem && linux

package system

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakefeed/test/rig"
)

func TestEveryCodec(t *testing.T) {
	t.Parallel()
	for name, codec := range map[string]kgo.CompressionCodec{
		"uncompressed": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	} {
		// The Java broker frames snappy and lz4 differently from the Go producer.
		for compressor, s := range map[string]setup{
			"producer": {producer: []kgo.Opt{kgo.ProducerBatchCompression(codec)}},
			"broker": {
				producer:      []kgo.Opt{kgo.ProducerBatchCompression(kgo.NoCompression())},
				topicSettings: map[string]string{"compression.type": name},
			},
		} {
			t.Run(name+" by the "+compressor, func(t *testing.T) {
				m := newMirror(t, s)
				m.generate(3000)
				m.catchUp()
				m.expectModel(env.PyIceberg)
			})
		}
	}
}

func TestAbortedTransactionLeavesNoRows(t *testing.T) {
	t.Parallel()
	m := newMirror(t, setup{producer: []kgo.Opt{kgo.TransactionalID(t.Name())}})
	transact := func(end kgo.TransactionEndTry, ids ...int64) {
		check(t, m.topic.Producer.BeginTransaction())
		m.sendIDs(ids...)
		check(t, m.topic.Producer.EndTransaction(context.Background(), end))
		// The broker writes the marker after it has replied.
		check(t, rig.Eventually(waitLimit, func() error {
			stable, err := env.Kafka.Admin.ListCommittedOffsets(context.Background(), m.topic.Name)
			if want := ids[len(ids)-1] / 2 * 3; err == nil && stable[m.topic.Name][0].Offset != want {
				return fmt.Errorf("the last stable offset is not yet %d", want)
			}
			return err
		}))
	}
	transact(kgo.TryCommit, 1, 2)
	transact(kgo.TryAbort, 3, 4)
	transact(kgo.TryCommit, 5, 6)
	m.catchUp()
	m.expectIDs(env.PyIceberg, "", []int64{1, 2, 5, 6})

	transact(kgo.TryAbort, 7, 8)
	m.catchUp()
	m.expectIDs(env.PyIceberg, "", []int64{1, 2, 5, 6})
}

func TestCompactedTopicWithOffsetGaps(t *testing.T) {
	t.Parallel()
	m := newMirror(t, setup{topicSettings: map[string]string{
		"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0",
	}})
	// A record's id is its offset.
	// Reusing keys empties some batches and thins out others, at the start, middle and end.
	next := int64(0)
	sendBatch := func(keys ...string) {
		var records []*kgo.Record
		for _, key := range keys {
			records = append(records, kgo.KeyStringRecord(key, fmt.Sprintf(`{"id":%d}`, next)))
			next++
		}
		check(t, m.topic.Send(records...))
	}
	sendBatch("a", "b")
	sendBatch("a", "kept", "b")
	sendBatch("a", "b")
	sendBatch("kept too", "a", "also kept")
	sendBatch("a", "b")
	time.Sleep(300 * time.Millisecond) // the next record then closes the segment, which lets the cleaner at it
	sendBatch("last")

	survivors := []int64{3, 7, 9, 10, 11, 12}
	check(t, rig.Eventually(waitLimit, func() error {
		if offsets := offsetsUpTo(t, m.topic.Name, next-1); !slices.Equal(offsets, survivors) {
			return fmt.Errorf("the log still has offsets %v", offsets)
		}
		return nil
	}))
	m.catchUp()
	m.expectIDs(env.PyIceberg, "", survivors)

	sendBatch("later")
	m.catchUp()
	m.expectIDs(env.PyIceberg, "", append(survivors, 13))
}

func offsetsUpTo(t *testing.T, topic string, last int64) (offsets []int64) {
	consumer, err := env.Kafka.Client(kgo.ConsumeTopics(topic))
	check(t, err)
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	defer cancel()
	for !slices.Contains(offsets, last) {
		fetches := consumer.PollFetches(ctx)
		check(t, fetches.Err())
		fetches.EachRecord(func(record *kgo.Record) { offsets = append(offsets, record.Offset) })
	}
	return offsets
}

func sasl(mechanism, password string) rig.Section {
	return rig.Section{"mechanism": mechanism, "username": rig.KafkaUser, "password": password}
}

func TestSecureListeners(t *testing.T) {
	t.Parallel()
	k := env.Kafka
	trusted := rig.Section{"caFile": env.Kafka.CAFile}
	for name, settings := range map[string]rig.Section{
		"TLS": {"brokers": []string{k.TLS}, "tls": trusted},
		"TLS by name": {
			"brokers": []string{k.TLS}, "tls": rig.Section{"caFile": k.CAFile, "serverName": rig.CertificateName},
		},
		"TLS unverified": {"brokers": []string{k.TLS}, "tls": rig.Section{"insecureSkipVerify": true}},
		"PLAIN":          {"brokers": []string{k.SASL}, "sasl": sasl("plain", rig.KafkaPassword)},
		"SCRAM-SHA-256":  {"brokers": []string{k.SASL}, "sasl": sasl("scram-sha-256", rig.KafkaPassword)},
		"SCRAM-SHA-512":  {"brokers": []string{k.SASL}, "sasl": sasl("scram-sha-512", rig.KafkaPassword)},
		"SCRAM over TLS": {
			"brokers": []string{k.SASLOverTLS}, "tls": trusted, "sasl": sasl("scram-sha-512", rig.KafkaPassword),
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMirror(t, setup{partitions: 2})
			maps.Copy(m.Kafka, settings)
			m.generate(1000)
			m.catchUp()
			m.expectModel(env.PyIceberg)
		})
	}
}
