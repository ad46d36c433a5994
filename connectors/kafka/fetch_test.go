package kafka

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"lakefeed/checkpoint"
	"lakefeed/connectors/kafka/kafkatest"
)

// eachRelease runs a test against the protocol of each release that changed how a topic is recognised.
func eachRelease(t *testing.T, test func(*testing.T, *kafkatest.Broker, *Client), options ...kfake.Opt) {
	t.Parallel()
	for name, versions := range map[string]*kversion.Versions{
		"2.0 without epochs": kversion.V2_0_0(), "2.4 without ids": kversion.V2_4_0(),
		"2.8 fetching by name": kversion.V2_8_0(), "newest": kversion.Stable(),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			options := append([]kfake.Opt{kfake.MaxVersions(versions)}, options...)
			broker, client := setUp(t, kafkatest.Start(t, options...), 1)
			test(t, broker, client)
		})
	}
}

func TestEveryCodec(t *testing.T) {
	t.Parallel()
	at := time.UnixMilli(1700000000000)
	sent := []kafkatest.Record{
		{Key: nil, Value: []byte{}, Time: at},
		{Key: []byte{}, Value: nil, Time: at.Add(-time.Hour)},
		{Key: []byte("k"), Value: []byte(strings.Repeat("compressible ", 30000)), Time: at.Add(time.Second)},
	}
	for code, codec := range []kgo.CompressionCodec{
		kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(),
		kgo.Lz4Compression(), kgo.ZstdCompression(),
	} {
		broker, client := setUp(t, kafkatest.Start(t), 1)
		broker.UseOptions(kgo.ProducerBatchCompression(codec))
		for range 3 {
			broker.Produce(orders.Topic, 0, sent...)
		}
		var scratch Scratch
		for tail := followOrders(t, client, 0); tail.next[orders] < 9; {
			chunk := tail.chunk()
			if got := chunk.batches[0].codec(); int(got) != code {
				t.Fatalf("the producer used codec %d, not %d", got, code)
			}
			for range 2 {
				var got []kafkatest.Record
				last, err := chunk.Read(&scratch, func(_, timestamp int64, key, value []byte) {
					got = append(got, kafkatest.Record{Key: key, Value: value, Time: time.UnixMilli(timestamp)})
				})
				check(t, err)
				if int64(len(got)) != chunk.Next-chunk.From || last.Offset != chunk.Next-1 {
					t.Fatalf("codec %d: %d records, ending at %v, in [%d, %d)",
						code, len(got), last, chunk.From, chunk.Next)
				}
				for i := range got {
					if !reflect.DeepEqual(got[i], sent[i%3]) {
						t.Fatalf("codec %d: record %d differs", code, i)
					}
				}
			}
			chunk.Release()
		}
	}
}

func TestAbortedRecordsAreDropped(t *testing.T) {
	eachRelease(t, func(t *testing.T, broker *kafkatest.Broker, client *Client) {
		broker.Transact(orders.Topic, 0, true, records("a b")...)
		broker.Transact(orders.Topic, 0, false, records("x y")...)
		broker.Transact(orders.Topic, 0, true, records("c d")...)
		followOrders(t, client, 0).want("a b c d", 9)
	})
}

func TestInterleavedTransactionsFromEveryOffset(t *testing.T) {
	t.Parallel()
	broker, client := setUp(t, kafkatest.Start(t), 1)
	kept, dropped := broker.Begin(), broker.Begin()
	kept.Produce(orders.Topic, 0, records("a b")...)
	dropped.Produce(orders.Topic, 0, records("x y")...)
	broker.Produce(orders.Topic, 0, records("c")...)
	kept.Produce(orders.Topic, 0, records("d")...)
	kept.End(true)
	dropped.Produce(orders.Topic, 0, records("z")...)
	dropped.End(false)
	log := []string{"a", "b", "", "", "c", "d", "", "", ""}
	for offset := range log {
		for _, maxBytes := range []int{1, 1 << 20} {
			from := map[checkpoint.Partition]Start{orders: {Offset: int64(offset)}}
			follow(t, client, from, maxBytes).want(strings.Join(log[offset:], " "), 9)
		}
	}
}

func TestOpenTransactionHoldsBackLaterRecords(t *testing.T) {
	t.Parallel()
	broker, client := setUp(t, kafkatest.Start(t), 1)
	broker.Produce(orders.Topic, 0, records("a")...)
	open := broker.Begin()
	open.Produce(orders.Topic, 0, records("b")...)
	broker.Produce(orders.Topic, 0, records("c")...)

	bounds, err := client.Bounds(t.Context(), []checkpoint.Partition{orders})
	if want := (Bounds{Start: 0, Stable: 1, End: 3}); err != nil || bounds[orders] != want {
		t.Fatalf("got %v, %v, want %v", bounds, err, want)
	}
	tail, beyond := followOrders(t, client, 0), followOrders(t, client, 2)
	if chunk := tail.chunk(); chunk.Next != 1 || chunk.Stable != 1 {
		t.Fatalf("got a chunk up to %d with stable offset %d, want 1 and 1", chunk.Next, chunk.Stable)
	}
	open.End(true)
	tail.want("b c", 4)
	beyond.want("c", 4)
}

func TestCompactionIsNotAChange(t *testing.T) {
	eachRelease(t, func(t *testing.T, broker *kafkatest.Broker, client *Client) {
		broker.DeleteTopic(orders.Topic)
		check(t, broker.Cluster.CreateTopic(orders.Topic, 1, map[string]string{"cleanup.policy": "compact"}))
		put := func(words string) {
			keyed := records(words)
			for i := range keyed {
				keyed[i].Key = keyed[i].Value[:1]
			}
			broker.Produce(orders.Topic, 0, keyed...)
		}
		put("a1 b1 c1")
		tail := followOrders(t, client, 0)
		tail.want("a1 b1 c1", 3)
		put("a2")
		put("a3 c2")
		put("d1")
		broker.Cluster.Compact()
		broker.Cluster.ShufflePartitionLeaders()
		tail.want("a3 c2 d1", 7)
		followOrders(t, client, 0).want("b1 a3 c2 d1", 7)
	})
}

func TestOutOfRange(t *testing.T) {
	eachRelease(t, func(t *testing.T, broker *kafkatest.Broker, client *Client) {
		broker.Produce(orders.Topic, 0, records("a b")...)
		broker.Produce(orders.Topic, 0, records("c d")...)
		broker.DeleteRecords(orders.Topic, 0, 2)
		for _, offset := range []int64{0, 1, 5} {
			err := followOrders(t, client, offset).failure()
			got, _ := errors.AsType[*OutOfRangeError](err)
			if want := (OutOfRangeError{orders, offset, Bounds{2, 4, 4}}); got == nil || *got != want {
				t.Fatalf("got %v, want %v", err, &want)
			}
		}
		followOrders(t, client, 2).want("c d", 4)
	})
}

func TestOutOfRangeIsConfirmedFirst(t *testing.T) {
	t.Parallel()
	broker, client := setUp(t, kafkatest.Start(t), 1)
	broker.Produce(orders.Topic, 0, records("a b")...)
	broker.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.OffsetOutOfRange, Count: 3})
	followOrders(t, client, 1).want("b", 2)
}

func TestChangedTopic(t *testing.T) {
	t.Parallel()
	for name, refill := range map[string]string{"deleted": "", "shorter": "x", "longer": "x y|z z z"} {
		t.Run(name, func(t *testing.T) {
			eachRelease(t, func(t *testing.T, broker *kafkatest.Broker, client *Client) {
				broker.Produce(orders.Topic, 0, records("a b")...)
				tail := followOrders(t, client, 0)
				tail.want("a b", 2) // and so no request is in flight to see the topic go
				broker.DeleteTopic(orders.Topic)
				if refill != "" {
					broker.CreateTopic(orders.Topic, 1)
					for words := range strings.SplitSeq(refill, "|") {
						broker.Produce(orders.Topic, 0, records(words)...)
					}
				}
				if err := tail.failure(); !errors.Is(err, ErrTopicChanged) {
					t.Fatalf("got %v, want ErrTopicChanged", err)
				}
			})
		})
	}
}

func TestForeignOrigin(t *testing.T) {
	t.Parallel()
	broker, client := setUp(t, kafkatest.Start(t), 1)
	broker.Produce(orders.Topic, 0, records("a")...)
	for _, origin := range []checkpoint.Origin{{ClusterID: "other"}, {TopicID: "other"}} {
		err := follow(t, client, map[checkpoint.Partition]Start{orders: {Origin: origin}}, 1<<20).failure()
		if !errors.Is(err, ErrTopicChanged) {
			t.Fatalf("%v: got %v, want ErrTopicChanged", origin, err)
		}
	}
}

func TestUncleanElectionIsNoticed(t *testing.T) {
	t.Parallel()
	broker, client := setUp(t, kafkatest.Start(t), 1)
	broker.Produce(orders.Topic, 0, records("a b")...)
	tail := followOrders(t, client, 0)
	tail.want("a b", 2)

	broker.Cluster.ShufflePartitionLeaders()
	broker.Produce(orders.Topic, 0, records("c")...)
	// The new leader wrote records of its own at offsets 0 and 1.
	broker.Cluster.ControlKey(int16(kmsg.Fetch), func(r kmsg.Request) (kmsg.Response, error, bool) {
		topic := r.(*kmsg.FetchRequest).Topics[0]
		if topic.Partitions[0].FetchOffset != 1 {
			return nil, nil, false
		}
		response := r.ResponseKind().(*kmsg.FetchResponse)
		replaced := sample{epoch: 1, values: []string{"x", "y"}}.encode()
		parts := []kmsg.FetchResponseTopicPartition{{HighWatermark: 3, LastStableOffset: 3, RecordBatches: replaced}}
		response.Topics = []kmsg.FetchResponseTopic{{TopicID: topic.TopicID, Partitions: parts}}
		return response, nil, true
	})
	if err := tail.failure(); !errors.Is(err, ErrTopicChanged) {
		t.Fatalf("got %v, want ErrTopicChanged", err)
	}
}

func TestLeaderMoves(t *testing.T) {
	eachRelease(t, func(t *testing.T, broker *kafkatest.Broker, client *Client) {
		tail := followOrders(t, client, 0)
		for i := range int32(6) {
			check(t, broker.Cluster.MoveTopicPartition(orders.Topic, 0, i%3))
			broker.Produce(orders.Topic, 0, records(fmt.Sprint(i))...)
			tail.want(fmt.Sprint(i), int64(i+1))
		}
	}, kfake.NumBrokers(3))
}

func TestOutageIsRiddenOutWithOneWarning(t *testing.T) {
	t.Parallel()
	broker := kafkatest.Start(t)
	broker.CreateTopic(orders.Topic, 1)
	core, logs := observer.New(zap.WarnLevel)
	client := dial(t, Config{Brokers: broker.Addrs(), Log: zap.New(core)})
	broker.Produce(orders.Topic, 0, records("a")...)
	tail := followOrders(t, client, 0)
	tail.want("a", 1)
	tail.resume <- struct{}{}
	tail.paused = false

	broker.Disconnect()
	if _, err := client.Topics(t.Context(), nil); !errors.Is(err, ErrUnavailable) {
		t.Fatalf("got %v, want ErrUnavailable", err)
	}
	broker.Reconnect()
	broker.Produce(orders.Topic, 0, records("b")...)
	tail.want("b", 2)
	if logs.Len() != 1 {
		t.Fatalf("got %v, want one warning", logs.All())
	}
}

func TestEveryPartitionGetsItsTurn(t *testing.T) {
	t.Parallel()
	const partitions = 5
	broker, client := setUp(t, kafkatest.Start(t), partitions)
	from := map[checkpoint.Partition]Start{}
	for id := range int32(partitions) {
		from[checkpoint.Partition{Topic: orders.Topic, ID: id}] = Start{Offset: 1}
		for range 4 {
			broker.Produce(orders.Topic, id, records("a")...)
		}
	}
	tail := follow(t, client, from, 1)
	for range 2 * partitions {
		tail.chunk()
	}
	for p, next := range tail.next {
		if next != 3 {
			t.Errorf("%s is at offset %d after two rounds, want 3", p, next)
		}
	}
}

func TestHeldChunksSurviveTheReuseOfBuffers(t *testing.T) {
	t.Parallel()
	broker, client := setUp(t, kafkatest.Start(t), 1)
	broker.UseOptions(kgo.ProducerBatchCompression(kgo.NoCompression()))
	const count = 30
	value := func(offset int64) string { return strings.Repeat(string(rune('A'+offset)), 900<<10) }
	for offset := range int64(count) {
		broker.Produce(orders.Topic, 0, kafkatest.Record{Value: []byte(value(offset))})
	}
	tail := follow(t, client, map[checkpoint.Partition]Start{orders: {}}, 2<<20) // two chunks to a response
	var held []*Chunk
	for i := range count {
		chunk := tail.chunk()
		if i%3 == 0 {
			held = append(held, chunk)
		} else {
			chunk.Release()
			chunk.Release()
		}
	}
	for _, chunk := range held {
		if got := valuesOf(t, chunk); len(got) != 1 || got[0] != value(chunk.From) {
			t.Errorf("the record at offset %d was overwritten", chunk.From)
		}
	}
}

func TestFetchEnds(t *testing.T) {
	t.Parallel()
	broker, client := setUp(t, kafkatest.Start(t), 1)
	broker.Produce(orders.Topic, 0, records("a")...)
	from := map[checkpoint.Partition]Start{orders: {}}

	if err := client.Fetch(t.Context(), from, 1, func(*Chunk) error { return ErrUnavailable }); err != ErrUnavailable {
		t.Fatalf("got %v, want the error of emit", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	if err := client.Fetch(ctx, from, 1, func(*Chunk) error { cancel(); return nil }); err != context.Canceled {
		t.Fatalf("got %v, want the error of the context", err)
	}
	broker.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	wantFatal(t, followOrders(t, client, 0).failure(), "grant this user Read")
}
