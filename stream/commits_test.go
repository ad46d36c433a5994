package stream_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/connectors/store"
	"lakefeed/lake"
	"lakefeed/stream/admin"
)

const plainTable = "default." + topic

var errKilled = errors.New("killed")

func isCommit(op, key string) bool {
	return op == "PutIfAbsent" && strings.HasSuffix(key, ".metadata.json")
}

// crash runs the daemon with a store that dies after the request that last picks.
// It reports whether that request came.
func (w *world) crash(last func(op, key string) bool) bool {
	w.Helper()
	var lock sync.Mutex
	dead := false
	w.hook = func(op, key string, call func() error) error {
		lock.Lock()
		defer lock.Unlock()
		if dead {
			return errKilled
		}
		err := call()
		if !last(op, key) {
			return err
		}
		dead = true
		return errKilled
	}
	if err := w.run(); err != nil && !errors.Is(err, errKilled) {
		w.Fatal(err)
	}
	w.hook = nil
	return dead
}

func TestKillBetweenTheCommitAndKafka(t *testing.T) {
	w := newWorld(t, "json", 1)
	w.send(numbered(0, 10)...)
	if !w.crash(isCommit) || w.broker.GroupOffsets("lakefeed-test")[checkpoint.Partition{Topic: topic}] != 0 {
		t.Fatal("the kill did not come between the two")
	}
	w.send(numbered(10, 12)...)
	w.catchUp()
	w.expect(plainTable, numbered(0, 12)...)
}

// Two tables and a dead letter share a partition, and one table is new.
func TestKillAfterEveryWrite(t *testing.T) {
	for n := 1; n <= 24; n++ {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			w := newWorld(t, "debezium", 1)
			w.send(change("a", "c", 1, "null", `{"id":1,"v":1}`), change("a", "c", 2, "null", `{"id":2,"v":1}`))
			w.catchUp()
			log := `{"after":{"n":1},"source":{"db":"shop","table":"log"},"op":"c"}`
			w.send(change("a", "u", 1, "null", `{"id":1,"v":2}`), log, "broken",
				change("a", "d", 2, "null", "null"), log)
			writes := 0
			crashed := w.crash(func(op, _ string) bool {
				if strings.HasPrefix(op, "Put") || op == "Commit" || op == "Delete" {
					writes++
				}
				return writes == n
			})
			if n == 24 && crashed {
				t.Error("a commit makes more writes than this test covers")
			}
			w.catchUp()
			w.expect("shop.a", `{"id":1,"v":2}`)
			w.expect("shop.log", `{"n":1,"_op":"insert"}`, `{"n":1,"_op":"insert"}`)
			w.expectDead(`"offset":4,"reason":"invalid JSON`)
		})
	}
}

func TestFrozenWriterIsRefused(t *testing.T) {
	w := newWorld(t, "json", 1)
	w.send(numbered(0, 5)...)
	frozen, thaw := make(chan struct{}), make(chan struct{})
	var once sync.Once
	w.more, w.kafka = "commit: {interval: 20ms}", w.kafka+", group: first"
	w.hook = func(op, key string, call func() error) error {
		if isCommit(op, key) {
			once.Do(func() { close(frozen); <-thaw })
		}
		return call()
	}
	first, stop := w.start()
	<-frozen
	w.hook, w.kafka = nil, strings.Replace(w.kafka, "first", "second", 1)
	w.send(numbered(5, 8)...)
	w.catchUp()
	close(thaw)
	w.send(numbered(8, 9)...)
	w.await("the thawed writer to go on", func() bool { return first.Status().Records > 0 })
	w.must(stop())
	w.expect(plainTable, numbered(0, 9)...)
}

func TestRecreatedTopicStops(t *testing.T) {
	for _, count := range []int{5, 150} {
		t.Run(fmt.Sprint(count), func(t *testing.T) {
			w := newWorld(t, "json", 1)
			w.send(numbered(0, 100)...)
			w.catchUp()
			w.broker.DeleteTopic(topic)
			w.broker.CreateTopic(topic, 1)
			w.send(numbered(100, 100+count)...)
			w.mustFail(w.run(), "recreated",
				"lakefeed offsets reset -c test.yaml --pipeline test --topic changes --partition 0 --to 0")
			w.expect(plainTable, numbered(0, 100)...)
			_, _, err := admin.Reset(t.Context(), w.connect(), admin.ResetRequest{Offset: new(int64(0))})
			w.must(err)
			w.catchUp()
			w.expect(plainTable, numbered(0, 100+count)...)
		})
	}
}

func TestRecordsLostToRetentionStop(t *testing.T) {
	inEachFormat(t, "json", 1, func(w *world) {
		w.send(numbered(0, 10)...)
		w.catchUp()
		w.send(numbered(10, 25)...)
		w.broker.DeleteRecords(topic, 0, 20)
		w.mustFail(w.run(), "10-19", "--to 20")
		w.expect(plainTable, numbered(0, 10)...)
		_, _, err := admin.Reset(w.Context(), w.connect(), admin.ResetRequest{Offset: new(int64(20))})
		w.must(err)
		w.catchUp()
		w.expect(plainTable, slices.Concat(numbered(0, 10), numbered(20, 25))...)
	})
}

func TestLostReplyIsRecognised(t *testing.T) {
	w := newWorld(t, "json", 1)
	w.send(numbered(0, 10)...)
	var commits atomic.Int32
	w.hook = func(op, key string, call func() error) error {
		if err := call(); err != nil || !isCommit(op, key) || commits.Add(1) > 1 {
			return err
		}
		return store.ErrUnavailable
	}
	w.catchUp()
	w.expect(plainTable, numbered(0, 10)...)
	if commits.Load() != 1 {
		t.Errorf("%d commits", commits.Load())
	}
}

func TestOutagesAreWaitedOut(t *testing.T) {
	inEachFormat(t, "json", 2, func(w *world) {
		var down atomic.Bool
		var refused atomic.Int32
		w.more, w.hook = "commit: {interval: 20ms}", func(_, _ string, call func() error) error {
			if down.Load() {
				refused.Add(1)
				return store.ErrUnavailable
			}
			return call()
		}
		pipeline, stop := w.start()
		w.send(numbered(0, 5)...)
		w.await("a commit", func() bool { return pipeline.Status().Records == 5 })
		down.Store(true)
		w.sendTo(1, numbered(5, 10)...)
		w.await("retries", func() bool { return refused.Load() > 2 })
		w.broker.Disconnect()
		down.Store(false)
		w.broker.Reconnect()
		w.await("the rest", func() bool { return len(w.rows(plainTable)) >= 10 })
		w.must(stop())
		w.expect(plainTable, numbered(0, 10)...)
	})
}

func TestAbortedTransactionsAreLeftOut(t *testing.T) {
	w := newWorld(t, "json", 1)
	for i, commit := range []bool{true, false, true} {
		w.broker.Transact(topic, 0, commit, records(numbered(2*i, 2*i+2)...)...)
	}
	w.catchUp()
	w.expect(plainTable, slices.Concat(numbered(0, 2), numbered(4, 6))...)
}

func TestStopCommitsAndIdleMakesNoSnapshots(t *testing.T) {
	w := newWorld(t, "json", 1)
	w.more = "commit: {interval: 1h}"
	w.send(numbered(0, 3)...)
	pipeline, stop := w.start()
	w.await("the records", func() bool { return pipeline.Status().Read == 3 })
	w.must(stop())
	w.expect(plainTable, numbered(0, 3)...)
	w.catchUp()
	if table, _ := w.table(plainTable); len(table.Describe().Snapshots) != 1 {
		t.Errorf("snapshots: %v", table.Describe().Snapshots)
	}
}

func TestStartAt(t *testing.T) {
	for startAt, first := range map[string]int{"earliest": 0, "2026-01-02": 1, "latest": 2} {
		t.Run(startAt, func(t *testing.T) {
			w := newWorld(t, "json", 1)
			w.kafka += ", startAt: " + startAt
			for i, r := range records(numbered(0, 2)...) {
				r.Time = time.Date(2026, 1, 1+2*i, 0, 0, 0, 0, time.UTC)
				w.broker.Produce(topic, 0, r)
			}
			w.catchUp()
			w.send(numbered(2, 3)...)
			w.catchUp()
			w.expect(plainTable, numbered(first, 3)...)
		})
	}
}

func TestOnErrorStopHaltsAtTheRecord(t *testing.T) {
	w := newWorld(t, "json", 1)
	w.more = "onError: stop"
	w.send(`{"id":0}`, `{"id":"x"}`, `{"id":1}`)
	for range 2 {
		w.mustFail(w.run(), "offset 1", "column id")
		w.expect(plainTable, `{"id":0}`)
	}
	w.more = ""
	w.catchUp()
	w.expect(plainTable, numbered(0, 2)...)
	w.expectDead(`"offset":1`)
}

func TestDaemonMaintainsItsTable(t *testing.T) {
	w := newWorld(t, "json", 1)
	w.lake, w.more = "key: [id]", "commit: {interval: 10ms}, maintenance: {retention: 1ms}"
	pipeline, stop := w.start()
	for i := range 20 {
		w.send(numbered(i, i+2)...)
		w.await("a commit", func() bool { return pipeline.Status().Records == int64(2*i+2) })
	}
	w.await("a pass", func() bool {
		table, _ := w.table(plainTable)
		snapshots := table.Describe().Snapshots
		isCompaction := func(s lake.Snapshot) bool { return s.Operation == "replace" }
		return len(snapshots) < 20 && slices.ContainsFunc(snapshots, isCompaction)
	})
	w.must(stop())
	w.expect(plainTable, numbered(0, 21)...)
}
