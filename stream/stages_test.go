package stream_test

// These tests run on the clock of a synctest bubble, where work takes no time and only the store's delays do.

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"lakefeed/checkpoint"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/storetest"
	"lakefeed/stream"
	"lakefeed/stream/source/sourcetest"
)

// bubble is a source and a store in memory.
type bubble struct {
	testing.TB
	format string
	logs   *sourcetest.Memory
	store  store.Store
	// delay gives the time that a request for a key takes.
	delay func(key string) time.Duration
}

func inBubbles(t *testing.T, test func(*bubble)) {
	for _, format := range tableFormats {
		t.Run(format, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				test(newBubble(t, format))
			})
		})
	}
}

func newBubble(t testing.TB, format string) *bubble {
	return &bubble{
		TB: t, format: format, logs: sourcetest.NewMemory(simulatedPartitions...), store: storetest.NewMemory(),
		delay: func(string) time.Duration { return 0 },
	}
}

func (b *bubble) connect(keys string) *stream.Pipeline {
	settings := simulatedSettings(b.TB, fmt.Sprintf(`pipelines: [{name: test, format: debezium, %s,
		kafka: {brokers: ["unused:1"], topics: [one, two]}, lake: {warehouse: unused, format: %s}}]`, keys, b.format))
	objects := storetest.Intercept(b.store, func(_, key string, call func() error) error {
		time.Sleep(b.delay(key))
		return call()
	})
	to := stream.Lake{Store: objects, Warehouse: warehouseOf(b.format, objects)}
	return stream.New(settings, b.logs.Connect(), to, zap.NewNop())
}

// start runs a pipeline until the function that it returns is called.
func (b *bubble) start(keys string) (*stream.Pipeline, func()) {
	pipeline := b.connect(keys)
	ctx, cancel := context.WithCancel(b.Context())
	ended := make(chan error)
	go func() { ended <- pipeline.Run(ctx, stream.Options{Memory: 512 << 20}) }()
	return pipeline, func() {
		cancel()
		if err := <-ended; err != nil {
			b.Error(err)
		}
	}
}

func (b *bubble) insert(p checkpoint.Partition, table string, id int) {
	r := record(change(table, "c", id, "null", fmt.Sprintf(`{"id":%d}`, id)))
	b.logs.Append(p, r.Key, r.Value)
}

func commitsOf(pipeline *stream.Pipeline, table string) int64 {
	for _, status := range pipeline.TableStatuses() {
		if status.Name.Table == table {
			return status.Commits
		}
	}
	return 0
}

// commitTime returns how long the third checkpoint takes, with so many rows for each table and 200 ms a request.
func commitTime(t testing.TB, format string, tables, rowsEach int) time.Duration {
	b := newBubble(t, format)
	b.delay = func(string) time.Duration { return 200 * time.Millisecond }
	pipeline, stop := b.start("commit: {interval: 5s}")
	defer stop()
	for round := range 3 {
		for row := range rowsEach {
			for table := range tables {
				b.insert(simulatedPartitions[0], fmt.Sprint("t", table), round*rowsEach+row)
			}
		}
		for pipeline.Status().Rows < int64((round+1)*tables*rowsEach) {
			time.Sleep(100 * time.Millisecond)
		}
	}
	return pipeline.Status().CommitTimes.Last
}

// BenchmarkCommitTime runs on the real clock, so it counts the work too.
func BenchmarkCommitTime(b *testing.B) {
	for _, format := range tableFormats {
		for _, tables := range []int{1, 50} {
			b.Run(fmt.Sprint(format, "/", tables), func(b *testing.B) {
				for b.Loop() {
					b.ReportMetric(commitTime(b, format, tables, 2000).Seconds(), "s/commit")
				}
			})
		}
	}
}

func TestFiftyTablesCommitSideBySide(t *testing.T) {
	inBubbles(t, func(b *bubble) {
		one, fifty := commitTime(b, b.format, 1, 1), commitTime(b, b.format, 50, 1)
		b.Logf("one table commits in %v, and fifty in %v", one, fifty)
		if fifty > 2*one {
			b.Fail()
		}
	})
}

func TestASlowTableDelaysNoOther(t *testing.T) {
	inBubbles(t, func(b *bubble) {
		stalledUntil := time.Now().Add(time.Minute)
		stalledFrom := time.Now().Add(5 * time.Second)
		b.delay = func(key string) time.Duration {
			if strings.Contains(key, "/slow/") && time.Now().After(stalledFrom) {
				return time.Until(stalledUntil)
			}
			return 0
		}
		pipeline, stop := b.start("commit: {interval: 2s}")
		time.Sleep(time.Second)
		for id := range 20 {
			b.insert(simulatedPartitions[0], "slow", id)
			b.insert(simulatedPartitions[0], "quick", id)
			time.Sleep(2 * time.Second)
		}
		if quick, slow := commitsOf(pipeline, "quick"), commitsOf(pipeline, "slow"); quick != 20 || slow != 2 {
			b.Errorf("the quick table has made %d commits, and the slow one %d", quick, slow)
		}
		if status := pipeline.Status(); status.Read != 40 || status.Lag != 36 {
			b.Errorf("%d records are read, and the low mark lags by %d", status.Read, status.Lag)
		}
		stop()
		if status := pipeline.Status(); status.Rows != 40 || status.Lag != 0 {
			b.Errorf("%d rows are committed, and the low mark lags by %d", status.Rows, status.Lag)
		}
	})
}

func TestAKeyIndexIsFreedWithItsPartitions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBubble(t, "iceberg")
		first, stop := b.start("commit: {interval: 1s}")
		defer stop()
		for id := range 3 {
			b.insert(simulatedPartitions[0], "stays", id)
			b.insert(simulatedPartitions[1], "leaves", id)
		}
		time.Sleep(5 * time.Second)
		before := first.Status().IndexKeys

		_, stopSecond := b.start("commit: {interval: 1s}")
		defer stopSecond()
		time.Sleep(5 * time.Second)
		if after := first.Status().IndexKeys; before != 6 || after != 3 {
			t.Errorf("the first process indexes %d keys alone, and %d beside the second", before, after)
		}
	})
}

func TestTwoProcessesWithAHaltEachEndWhenCaughtUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBubble(t, "iceberg")
		b.delay = func(string) time.Duration { return 10 * time.Millisecond }
		for i, p := range simulatedPartitions {
			r := record(change(fmt.Sprint("t", i), "c", i, "null", fmt.Sprintf(`{"id":%d,"n":"misfit"}`, i)))
			b.logs.Append(p, r.Key, r.Value)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		ended := make(chan error)
		for range 2 {
			pipeline := b.connect("columns: {types: {n: long}}")
			go func() { ended <- pipeline.Run(ctx, stream.Options{Memory: 64 << 20, UntilCaughtUp: true}) }()
		}
		if first, second := <-ended, <-ended; first == nil || second == nil || ctx.Err() != nil {
			t.Errorf("they ended with %v and %v, and the time-out with %v", first, second, ctx.Err())
		}
	})
}

// A table that has gone past a record never rejects it again, so a crash in between would lose the record.
func TestATableCommitsOnlyAfterItsDeadLetters(t *testing.T) {
	inBubbles(t, func(b *bubble) {
		stalledFrom, stalledUntil := time.Now().Add(time.Second), time.Now().Add(time.Minute)
		b.delay = func(key string) time.Duration {
			if strings.HasPrefix(key, "dead_letters") && time.Now().After(stalledFrom) {
				return time.Until(stalledUntil)
			}
			return 0
		}
		pipeline, stop := b.start("onError: deadLetter, columns: {types: {n: long}}")
		defer stop()
		misfit := record(change("t", "c", 1, "null", `{"id":1,"n":"misfit"}`))
		b.logs.Append(simulatedPartitions[0], misfit.Key, misfit.Value)
		b.insert(simulatedPartitions[0], "t", 2)

		time.Sleep(59 * time.Second)
		during := commitsOf(pipeline, "t")
		time.Sleep(2 * time.Second)
		if after := commitsOf(pipeline, "t"); during != 0 || after != 1 {
			b.Errorf("%d commits while the dead letter is not stored, and %d after", during, after)
		}
	})
}
