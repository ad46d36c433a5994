package kafka

import (
	"context"
	"errors"
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/connectors/kafka/kafkatest"
)

const patience = 30 * time.Second

var orders = checkpoint.Partition{Topic: "orders"}

// TestMain raises the default parallelism, since these tests mostly wait for time-outs.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "32"); err != nil {
		panic(err)
	}
	m.Run()
}

// setUp creates the topic "orders" and connects to the cluster.
func setUp(t testing.TB, broker *kafkatest.Broker, partitions int) (*kafkatest.Broker, *Client) {
	t.Helper()
	broker.CreateTopic(orders.Topic, partitions)
	return broker, dial(t, Config{Brokers: broker.Addrs()})
}

func dial(t testing.TB, config Config) *Client {
	t.Helper()
	client, err := Dial(t.Context(), config)
	check(t, err)
	t.Cleanup(client.Close)
	return client
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantFatal checks for an error that says something and is not to be retried.
func wantFatal(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want a fatal error with %q", err, text)
	}
}

func receive[T any](t testing.TB, what string, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatalf("timed out waiting for %s", what)
		panic("unreachable")
	}
}

// records makes a record of each word.
func records(words string) []kafkatest.Record {
	var made []kafkatest.Record
	for word := range strings.FieldsSeq(words) {
		made = append(made, kafkatest.Record{Value: []byte(word)})
	}
	return made
}

func valuesOf(t testing.TB, chunk *Chunk) (values []string) {
	t.Helper()
	_, err := chunk.Read(new(Scratch), func(_, _ int64, _, value []byte) { values = append(values, string(value)) })
	check(t, err)
	return values
}

// tail is a running Fetch. It stays blocked in emit from when a chunk is taken until the next is asked for.
type tail struct {
	t      testing.TB
	chunks chan *Chunk
	resume chan struct{}
	paused bool
	ended  chan error
	next   map[checkpoint.Partition]int64
}

func follow(t testing.TB, client *Client, from map[checkpoint.Partition]Start, maxBytes int) *tail {
	f := &tail{
		t: t, chunks: make(chan *Chunk), resume: make(chan struct{}), ended: make(chan error, 1),
		next: map[checkpoint.Partition]int64{},
	}
	for p, start := range from {
		f.next[p] = start.Offset
	}
	ctx := t.Context()
	go func() {
		f.ended <- client.Fetch(ctx, from, maxBytes, func(chunk *Chunk) error {
			select {
			case f.chunks <- chunk:
			case <-ctx.Done():
			}
			select {
			case <-f.resume:
			case <-ctx.Done():
			}
			return nil
		})
	}()
	return f
}

func followOrders(t testing.TB, client *Client, offset int64) *tail {
	return follow(t, client, map[checkpoint.Partition]Start{orders: {Offset: offset}}, 1<<20)
}

// step returns the next chunk, or else the error that ended the fetch.
func (f *tail) step() (*Chunk, error) {
	f.t.Helper()
	if f.paused {
		f.resume <- struct{}{}
	}
	select {
	case chunk := <-f.chunks:
		if chunk.From != f.next[chunk.Partition] || chunk.Next <= chunk.From {
			f.t.Fatalf("%s: chunk [%d, %d) follows offset %d",
				chunk.Partition, chunk.From, chunk.Next, f.next[chunk.Partition])
		}
		f.paused, f.next[chunk.Partition] = true, chunk.Next
		return chunk, nil
	case err := <-f.ended:
		return nil, err
	case <-time.After(patience):
		f.t.Fatalf("timed out at offsets %v", f.next)
		return nil, nil
	}
}

func (f *tail) chunk() *Chunk {
	f.t.Helper()
	chunk, err := f.step()
	check(f.t, err)
	return chunk
}

// want checks the values of "orders" up to an offset.
func (f *tail) want(words string, next int64) {
	f.t.Helper()
	var got []string
	for f.next[orders] < next {
		got = append(got, valuesOf(f.t, f.chunk())...)
	}
	if !slices.Equal(got, strings.Fields(words)) || f.next[orders] != next {
		f.t.Fatalf("got %q up to offset %d, want %q up to %d", got, f.next[orders], words, next)
	}
}

// failure returns the error that must end the fetch before any further chunk.
func (f *tail) failure() error {
	f.t.Helper()
	chunk, err := f.step()
	if chunk != nil {
		f.t.Fatalf("got %q, want an error", valuesOf(f.t, chunk))
	}
	if errors.Is(err, ErrUnavailable) || errors.Is(err, context.Canceled) {
		f.t.Fatalf("got %v, want a fatal error", err)
	}
	return err
}
