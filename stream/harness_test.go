package stream_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"lakefeed/configs"
	"lakefeed/connectors/kafka/kafkatest"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/local"
	"lakefeed/connectors/store/storetest"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/hudi"
	"lakefeed/lake/iceberg"
	"lakefeed/lake/paimon"
	"lakefeed/stream"
)

const topic = "changes"

// world is a broker, a warehouse and the settings of one pipeline between them.
type world struct {
	*testing.T
	broker *kafkatest.Broker
	store  store.Store
	format string
	// kafka, lake and more are further keys, in flow style.
	kafka, lake, more string
	hook              storetest.Hook
	// tableFormat is empty for Iceberg.
	tableFormat string
}

func newWorld(t *testing.T, format string, partitions int) *world {
	t.Parallel()
	w := &world{T: t, broker: kafkatest.Start(t), format: format, kafka: "topics: [" + topic + "]"}
	w.broker.CreateTopic(topic, partitions)
	var err error
	w.store, err = local.Open(t.TempDir())
	w.must(err)
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) mustFail(err error, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			w.Fatalf("got %v, want an error with %q", err, part)
		}
	}
}

// record reads "key => value" or "value". An empty value is a tombstone.
func record(text string) (r kafkatest.Record) {
	if key, value, keyed := strings.Cut(text, " =>"); keyed {
		r.Key, text = []byte(key), strings.TrimSpace(value)
	}
	if text != "" {
		r.Value = []byte(text)
	}
	return r
}

func records(texts ...string) (all []kafkatest.Record) {
	for _, text := range texts {
		all = append(all, record(text))
	}
	return all
}

func (w *world) send(texts ...string) { w.sendTo(0, texts...) }

func (w *world) sendTo(partition int32, texts ...string) {
	w.broker.Produce(topic, partition, records(texts...)...)
}

// numbered returns {"id":from} up to {"id":to-1}.
func numbered(from, to int) (texts []string) {
	for id := from; id < to; id++ {
		texts = append(texts, fmt.Sprintf(`{"id":%d}`, id))
	}
	return texts
}

// change returns a Debezium event of the table shop.<table>, keyed by id.
func change(table, op string, id int, before, after string) string {
	return fmt.Sprintf(
		`{"id":%d} => {"before":%s,"after":%s,"source":{"db":"shop","schema":"public","table":%q},"op":%q}`,
		id, before, after, table, op)
}

func (w *world) warehouse(on store.Store) lake.Warehouse { return warehouseOf(w.tableFormat, on) }

func warehouseOf(tableFormat string, on store.Store) lake.Warehouse {
	switch tableFormat {
	case "paimon":
		return paimon.NewWarehouse(on)
	case "hudi":
		return hudi.NewWarehouse(on, hudi.Options{})
	}
	return iceberg.NewWarehouse(on)
}

// inEachFormat runs a test in a world of each table format.
func inEachFormat(t *testing.T, format string, partitions int, test func(*world)) {
	t.Parallel()
	for _, tableFormat := range tableFormats {
		t.Run(tableFormat, func(t *testing.T) {
			w := newWorld(t, format, partitions)
			w.tableFormat = tableFormat
			test(w)
		})
	}
}

func (w *world) connect() *stream.Pipeline {
	w.Helper()
	flow := func(parts ...string) string {
		return "{" + strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ", ") + "}"
	}
	kafkaSection := "kafka: " + flow(fmt.Sprintf("brokers: [%q]", w.broker.Addrs()[0]), w.kafka)
	lakeSection := "lake: " + flow("warehouse: unused", "format: "+cmp.Or(w.tableFormat, "iceberg"), w.lake)
	text := "pipelines:\n  - " + flow("name: test", "format: "+w.format, w.more, kafkaSection, lakeSection)
	config, err := configs.Parse("test.yaml", []byte(text))
	w.must(err)
	all, err := stream.Prepare(config, "test.yaml")
	w.must(err)
	objects := w.store
	if w.hook != nil {
		objects = storetest.Intercept(objects, w.hook)
	}
	target := stream.Lake{Store: objects, Warehouse: w.warehouse(objects)}
	pipeline, err := stream.Connect(w.Context(), all[0], target, zap.NewNop())
	w.must(err)
	w.Cleanup(pipeline.Close)
	return pipeline
}

// run is one life of the daemon, until it has caught up.
func (w *world) run() error {
	w.Helper()
	ctx, cancel := context.WithTimeout(w.Context(), time.Minute)
	defer cancel()
	err := w.connect().Run(ctx, stream.Options{Memory: 64 << 20, UntilCaughtUp: true})
	w.must(ctx.Err())
	return err
}

func (w *world) catchUp() {
	w.Helper()
	w.must(w.run())
}

// start runs the daemon until the function that it returns is called.
func (w *world) start() (pipeline *stream.Pipeline, stop func() error) {
	ctx, cancel := context.WithCancel(w.Context())
	pipeline, ended := w.connect(), make(chan error, 1)
	go func() { ended <- pipeline.Run(ctx, stream.Options{Memory: 64 << 20}) }()
	return pipeline, func() error { cancel(); return <-ended }
}

func (w *world) await(what string, holds func() bool) {
	w.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatal("gave up waiting for ", what)
		}
	}
}

func (w *world) table(name string) (lake.Table, lake.State) {
	w.Helper()
	parsed, err := lake.ParseName(name)
	w.must(err)
	table := w.warehouse(w.store).Table(parsed)
	state, err := table.Load(w.Context())
	w.must(err)
	return table, state
}

// rows returns a table's rows as sorted JSON, with only the given columns if there are any.
func (w *world) rows(name string, columns ...int) (lines []string) {
	w.Helper()
	table, state := w.table(name)
	if state.Schema == nil {
		return nil
	}
	if columns != nil {
		state.Schema = state.Schema.Project(columns)
	}
	for batch, err := range table.Scan(w.Context(), state.Schema) {
		w.must(err)
		for row := range batch.Len {
			lines = append(lines, string(rows.AppendJSON(nil, &batch, row)))
		}
	}
	slices.Sort(lines)
	return lines
}

func (w *world) expect(name string, want ...string) {
	w.Helper()
	if got := w.rows(name); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		w.Fatalf("%s has %d rows, want %d:\n%.600s\nwant:\n%.600s\ndead letters: %v", name, len(got), len(want),
			strings.Join(got, "\n"), strings.Join(want, "\n"), w.rows("dead_letters.test", 3, 6))
	}
}

// expectDead checks the dead letters, each by a part of its offset and reason.
func (w *world) expectDead(parts ...string) {
	w.Helper()
	got := w.rows("dead_letters.test", 3, 6)
	if !slices.EqualFunc(got, parts, strings.Contains) {
		w.Fatalf("dead letters are %v, want %q", got, parts)
	}
}
