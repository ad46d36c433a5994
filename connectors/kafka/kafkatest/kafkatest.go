// Package kafkatest runs an in-process Kafka cluster on loopback for tests. Start at Start, whose Broker
// creates topics, produces records and stages outages.
package kafkatest

import (
	"context"
	"crypto/rand"
	"errors"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakefeed/checkpoint"
)

const requestTimeout = 30 * time.Second

// Record is a record to produce. A nil key or value is null, and a zero time is now.
type Record struct {
	Key, Value []byte
	Time       time.Time
	Headers    []kgo.RecordHeader
}

// Broker is a cluster that lasts as long as its test. Its methods fail the test on any error.
type Broker struct {
	Cluster *kfake.Cluster

	t       testing.TB
	network *network

	mu            sync.Mutex
	clientOptions []kgo.Opt
	producer      *kgo.Client
	// responseLimitLifted is done at the first transaction.
	responseLimitLifted sync.Once
}

// Start starts a cluster, of one node unless the options say otherwise.
func Start(t testing.TB, options ...kfake.Opt) *Broker {
	t.Helper()
	b := &Broker{t: t, network: new(network)}
	defaults := []kfake.Opt{
		kfake.NumBrokers(1),
		kfake.GroupMinSessionTimeout(100 * time.Millisecond),
		kfake.ListenFn(b.network.listen),
	}
	var err error
	b.Cluster, err = kfake.NewCluster(append(defaults, options...)...)
	b.must("start the cluster", err)
	t.Cleanup(func() {
		b.dropProducer()
		b.Cluster.Close()
	})
	return b
}

// Addrs returns the address of every node.
func (b *Broker) Addrs() []string { return b.Cluster.ListenAddrs() }

// Disconnect breaks every connection and hangs up on new ones, until Reconnect.
func (b *Broker) Disconnect() {
	b.dropProducer()
	b.network.setDown(true)
}

// Reconnect ends the outage that Disconnect began.
func (b *Broker) Reconnect() { b.network.setDown(false) }

// UseOptions sets the codec, TLS, SASL and the like of the broker's own clients.
func (b *Broker) UseOptions(options ...kgo.Opt) {
	b.dropProducer()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.clientOptions = options
}

// CreateTopic creates a topic.
func (b *Broker) CreateTopic(name string, partitions int) {
	b.t.Helper()
	b.must("create "+name, b.Cluster.CreateTopic(name, int32(partitions), nil))
}

// AddPartitions gives a topic more partitions.
func (b *Broker) AddPartitions(topic string, more int) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	responses, err := kadm.NewClient(b.sharedClient()).CreatePartitions(ctx, more, topic)
	b.must("add partitions to "+topic, errors.Join(err, responses.Error()))
	b.dropProducer()
}

// DeleteTopic deletes a topic.
func (b *Broker) DeleteTopic(name string) {
	b.t.Helper()
	b.dropProducer() // the producer remembers the topic's ID and sequence numbers
	b.must("delete "+name, b.Cluster.DeleteTopic(name))
}

// DeleteRecords moves the start of a log up to below, as retention does.
func (b *Broker) DeleteRecords(topic string, partition int32, below int64) {
	b.t.Helper()
	b.must("delete records of "+topic, b.Cluster.DeleteRecords(topic, partition, below))
}

// Produce appends records, in one batch if they fit.
func (b *Broker) Produce(topic string, partition int32, records ...Record) {
	b.t.Helper()
	b.produce(b.sharedClient(), topic, partition, records)
}

// Transact appends records in one transaction, and commits or aborts it.
func (b *Broker) Transact(topic string, partition int32, commit bool, records ...Record) {
	b.t.Helper()
	transaction := b.Begin()
	transaction.Produce(topic, partition, records...)
	transaction.End(commit)
}

// Transaction is an open transaction with a producer of its own.
type Transaction struct {
	broker *Broker
	client *kgo.Client
}

// Begin opens a transaction.
func (b *Broker) Begin() *Transaction {
	b.t.Helper()
	b.responseLimitLifted.Do(b.liftResponseLimit)
	b.mu.Lock()
	defer b.mu.Unlock()
	client := b.newClient(kgo.TransactionalID(rand.Text()))
	b.t.Cleanup(client.Close)
	b.must("begin a transaction", client.BeginTransaction())
	return &Transaction{b, client}
}

// liftResponseLimit leaves fetches with only their limits per partition. Unlike Kafka, kfake omits the list of aborted
// transactions when it reaches the limit of the whole response, so that aborted records pass for committed.
func (b *Broker) liftResponseLimit() {
	b.Cluster.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		request.(*kmsg.FetchRequest).MaxBytes = math.MaxInt32
		return nil, nil, false
	})
}

// Produce appends records inside the transaction.
func (x *Transaction) Produce(topic string, partition int32, records ...Record) {
	x.broker.t.Helper()
	x.broker.produce(x.client, topic, partition, records)
}

// End commits or aborts the transaction.
func (x *Transaction) End(commit bool) {
	x.broker.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	x.broker.must("end a transaction", x.client.EndTransaction(ctx, kgo.TransactionEndTry(commit)))
}

// GroupOffsets returns the offsets that a group has committed.
func (b *Broker) GroupOffsets(group string) map[checkpoint.Partition]int64 {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	responses, err := kadm.NewClient(b.sharedClient()).FetchOffsets(ctx, group)
	if !errors.Is(err, kerr.GroupIDNotFound) {
		b.must("fetch the offsets of "+group, errors.Join(err, responses.Error()))
	}
	offsets := map[checkpoint.Partition]int64{}
	responses.Each(func(r kadm.OffsetResponse) {
		offsets[checkpoint.Partition{Topic: r.Topic, ID: r.Partition}] = r.At
	})
	return offsets
}

func (b *Broker) produce(client *kgo.Client, topic string, partition int32, records []Record) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	outcome := kgo.AbortingFirstErrPromise(client)
	for _, r := range records {
		record := &kgo.Record{
			Topic: topic, Partition: partition, Key: r.Key, Value: r.Value, Timestamp: r.Time, Headers: r.Headers,
		}
		client.Produce(ctx, record, outcome.Promise())
	}
	b.must("flush", client.Flush(ctx))
	b.must("produce to "+topic, outcome.Err())
}

func (b *Broker) sharedClient() *kgo.Client {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.producer == nil {
		b.producer = b.newClient()
	}
	return b.producer
}

func (b *Broker) dropProducer() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.producer != nil {
		b.producer.Close()
		b.producer = nil
	}
}

// newClient is called with the lock held.
func (b *Broker) newClient(extra ...kgo.Opt) *kgo.Client {
	b.t.Helper()
	options := append([]kgo.Opt{
		kgo.SeedBrokers(b.Addrs()...),
		kgo.DisableClientMetrics(),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ManualFlushing(),
		kgo.MaxBufferedRecords(1 << 30),
		kgo.MetadataMinAge(10 * time.Millisecond),
	}, b.clientOptions...)
	client, err := kgo.NewClient(append(options, extra...)...)
	b.must("make a client", err)
	return client
}

func (b *Broker) must(action string, err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatalf("kafkatest: %s: %v", action, err)
	}
}
