// Package demo is the data source of `lakefeed demo`: a made-up shop whose orders table is captured, as Debezium
// would capture it, into an embedded Kafka broker. Start reading at OpenShop and Shop.Generate.
package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// The shop's names.
const (
	ClusterID = "lakefeed-demo"
	Database  = "demo"
	Table     = "orders"
	Topic     = Database + "." + Table
)

const (
	partitions = 4
	// changesPerSecond is slow enough to watch.
	changesPerSecond = 100_000
	// changesPerBatch is how many changes are produced at a time.
	changesPerBatch = 2_000
	// retainedBytes is the retention of each partition, which the broker keeps in memory.
	retainedBytes = "4000000"
)

var (
	regions  = []string{"americas", "asia", "europe"}
	products = []string{"kettle", "lamp", "notebook", "teapot", "umbrella", "wall clock"}
	statuses = []string{"paid", "packed", "shipped", "delivered"}
)

// Shop is the source database and its broker.
type Shop struct {
	cluster  *kfake.Cluster
	producer *kgo.Client
	random   *rand.Rand
	// orders holds the ids of the rows in the source table, oldest first.
	orders []int
	lastID int
}

// OpenShop starts the broker on loopback.
func OpenShop() (*Shop, error) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.ClusterID(ClusterID),
		kfake.SeedTopics(partitions, Topic),
		kfake.BrokerConfigs(map[string]string{"log.retention.bytes": retainedBytes}))
	if err != nil {
		return nil, fmt.Errorf("start the embedded broker: %w", err)
	}
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic(Topic))
	if err != nil {
		cluster.Close()
		return nil, err
	}
	return &Shop{cluster: cluster, producer: producer, random: rand.New(rand.NewPCG(1, 1))}, nil
}

// Broker returns the broker's address.
func (s *Shop) Broker() string { return s.cluster.ListenAddrs()[0] }

// Orders returns how many rows the source table has, once Generate has returned.
func (s *Shop) Orders() int { return len(s.orders) }

// Close stops the broker.
func (s *Shop) Close() {
	s.producer.Close()
	s.cluster.Close()
}

// Generate makes this many changes, one record each.
func (s *Shop) Generate(ctx context.Context, changes int) error {
	pace := time.NewTicker(time.Second * changesPerBatch / changesPerSecond)
	defer pace.Stop()
	for ; changes > 0; changes -= changesPerBatch {
		records := make([]*kgo.Record, min(changes, changesPerBatch))
		for i := range records {
			records[i] = s.change()
		}
		if err := s.producer.ProduceSync(ctx, records...).FirstErr(); err != nil {
			return err
		}
		<-pace.C
	}
	return nil
}

// change makes one change at random: 60% are inserts, 30% updates and 10% deletes.
func (s *Shop) change() *kgo.Record {
	roll := s.random.IntN(10)
	if roll < 6 || len(s.orders) < 10 {
		s.lastID++
		s.orders = append(s.orders, s.lastID)
		return event("c", s.lastID, "null", row(s.lastID, "new"))
	}
	// Recent orders are the ones that change.
	at := len(s.orders) - 1 - s.random.IntN(min(len(s.orders), 50_000))
	id := s.orders[at]
	if roll < 9 {
		return event("u", id, "null", row(id, statuses[s.random.IntN(len(statuses))]))
	}
	s.orders = slices.Delete(s.orders, at, at+1)
	return event("d", id, fmt.Sprintf(`{"id":%d}`, id), "null")
}

func row(id int, status string) string {
	quantity := 1 + id%4
	cents := quantity * (499 + id%len(products)*750)
	return fmt.Sprintf(`{"id":%d,"region":%q,"product":%q,"quantity":%d,"total":%d.%02d,"status":%q,"updated_at":%q}`,
		id, regions[id/7%len(regions)], products[id%len(products)], quantity, cents/100, cents%100, status,
		time.Now().UTC().Format("2006-01-02T15:04:05.000Z"))
}

func event(op string, id int, before, after string) *kgo.Record {
	return &kgo.Record{
		Key: fmt.Appendf(nil, `{"id":%d}`, id),
		Value: fmt.Appendf(nil, `{"before":%s,"after":%s,"source":{"db":%q,"table":%q},"op":%q,"ts_ms":%d}`,
			before, after, Database, Table, op, time.Now().UnixMilli()),
	}
}
