//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakefeed/test/rig"
	"lakefeed/test/workload"
)

const (
	// 20,000 events a second. The first bursts warm a side up, and do not count.
	burstEvents, burstGap   = 200, 10 * time.Millisecond
	warmBursts, timedBursts = 1000, 3000
)

// burst is events that were produced together, and how far the topic reached with them.
type burst struct {
	sent time.Time
	ends map[int32]int64
}

func (b burst) within(committed map[int32]kadm.OffsetResponse) bool {
	for partition, end := range b.ends {
		if committed[partition].At < end {
			return false
		}
	}
	return true
}

func (b *bench) reportFreshness() error {
	fmt.Printf("\nFreshness: from produce to committed, for %v of 20,000 upserts a second with commits every second; medians of %d runs.\n\n",
		timedBursts*burstGap, b.runs)
	fmt.Println("| Side | Median | p99 | Longest |\n|---|--:|--:|--:|")
	for _, s := range sides {
		if !slices.Contains([]string{"lakefeed", "paimon", "hudi"}, s.name) || !slices.Contains(b.sides, s.name) {
			continue
		}
		var runs [][]time.Duration
		for run := 1; run <= b.runs; run++ {
			delays, err := b.measureFreshness(s.name, fmt.Sprintf("freshness_%s_%d", s.name, run))
			if err != nil {
				return fmt.Errorf("freshness of %s: %w", s.name, err)
			}
			slices.Sort(delays)
			runs = append(runs, delays)
		}
		at := func(percent int) float64 {
			return median(runs, func(delays []time.Duration) float64 { return delays[(len(delays)-1)*percent/100].Seconds() })
		}
		fmt.Printf("| %s | %.2f s | %.2f s | %.2f s |\n", s.title, at(50), at(99), at(100))
	}
	return nil
}

func (b *bench) measureFreshness(side, id string) ([]time.Duration, error) {
	topic, err := b.Kafka.CreateTopic(id, partitions, nil, kgo.ProducerLinger(0))
	if err != nil {
		return nil, err
	}
	defer topic.Producer.Close()
	data, table := &dataset{topic: topic, format: "debezium", model: workload.Upsert(seed)}, b.table(id)
	reader := map[string]rig.Reader{"lakefeed": b.PyIceberg, "paimon": b.PaimonJava, "hudi": b.Hudi.Spark}[side]
	if side != "lakefeed" {
		table.Format = side
	}
	pipeline := b.pipeline(table, data, id)
	pipeline.Commit["interval"] = "1s"
	process, err := b.start(pipeline, nil, "stream")
	if err != nil {
		return nil, err
	}
	defer process.Kill()
	err = rig.Eventually(5*time.Minute, func() error {
		if !strings.Contains(process.Log(), `"msg":"reading"`) {
			return errors.New("it is not reading yet")
		}
		return nil
	}, process)
	if err != nil {
		return nil, err
	}

	bursts, produced := make(chan burst, warmBursts+timedBursts), make(chan error, 1)
	go func() { produced <- produceSteadily(data, bursts) }()
	delays, err := b.awaitEach(bursts, topic.Name, "lakefeed-"+id, process)
	if err = errors.Join(err, <-produced); err != nil {
		return nil, err
	}
	process.Kill()
	_, err = b.verify(data, table, reader)
	return delays[warmBursts:], err
}

// produceSteadily dates each burst by the plan, so that a late one counts against the side.
func produceSteadily(data *dataset, bursts chan<- burst) error {
	defer close(bursts)
	last := burst{sent: time.Now(), ends: map[int32]int64{}}
	for range cap(bursts) {
		last.sent, last.ends = last.sent.Add(burstGap), maps.Clone(last.ends)
		records := make([]*kgo.Record, burstEvents)
		for i := range records {
			records[i] = kgo.KeySliceRecord(data.model.Next())
		}
		time.Sleep(time.Until(last.sent))
		if err := data.topic.Send(records...); err != nil {
			return err
		}
		for _, r := range records {
			last.ends[r.Partition] = r.Offset + 1
		}
		bursts <- last
	}
	return nil
}

// awaitEach goes by the consumer group's offsets, which lakefeed stores after the table's commit.
func (b *bench) awaitEach(bursts <-chan burst, topic, group string, process *rig.Process) (delays []time.Duration, err error) {
	var committed kadm.OffsetResponses
	for next := range bursts {
		for !next.within(committed[topic]) {
			if !process.Running() || time.Since(next.sent) > 2*time.Minute {
				return nil, fmt.Errorf("events were never committed: %s", process)
			}
			time.Sleep(2 * burstGap)
			if committed, err = b.Kafka.Admin.FetchOffsets(context.Background(), group); err != nil {
				return nil, err
			}
		}
		delays = append(delays, time.Since(next.sent))
	}
	return delays, nil
}
