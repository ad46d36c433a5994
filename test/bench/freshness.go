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

// The load is 20,000 events a second. The first bursts warm a side up, and are not timed.
const (
	burstEvents = 200
	burstGap    = 10 * time.Millisecond
	warmBursts  = 1000
	timedBursts = 3000
)

// burst is a group of events that were produced together.
type burst struct {
	sent time.Time       // when the burst was scheduled to be sent
	ends map[int32]int64 // the end offset of each partition after the burst
}

func (b burst) isCommitted(committed map[int32]kadm.OffsetResponse) bool {
	for partition, end := range b.ends {
		if committed[partition].At < end {
			return false
		}
	}
	return true
}

// reportFreshness prints percentiles of the delay from producing an event to its commit, for each table format.
func (b *bench) reportFreshness() error {
	fmt.Printf("\nFreshness: from produce to committed, "+
		"for %v of 20,000 upserts a second with commits every second; medians of %d runs.\n\n",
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
		percentile := func(percent int) float64 {
			return median(runs, func(delays []time.Duration) float64 {
				return delays[(len(delays)-1)*percent/100].Seconds()
			})
		}
		fmt.Printf("| %s | %.2f s | %.2f s | %.2f s |\n", s.title, percentile(50), percentile(99), percentile(100))
	}
	return nil
}

// measureFreshness runs one side under a steady load, and returns the delay of each timed burst.
func (b *bench) measureFreshness(side, id string) ([]time.Duration, error) {
	topic, err := b.Kafka.CreateTopic(id, partitions, nil, kgo.ProducerLinger(0))
	if err != nil {
		return nil, err
	}
	defer topic.Producer.Close()
	data := &dataset{topic: topic, format: "debezium", model: workload.Upsert(seed)}
	table := b.table(id)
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

	bursts := make(chan burst, warmBursts+timedBursts)
	produced := make(chan error, 1)
	go func() { produced <- produceSteadily(data, bursts) }()
	delays, err := b.awaitCommits(bursts, topic.Name, "lakefeed-"+id, process)
	err = errors.Join(err, <-produced)
	if err != nil {
		return nil, err
	}
	process.Kill()
	_, err = b.verify(data, table, reader)
	return delays[warmBursts:], err
}

// produceSteadily sends as many bursts as the channel holds. Each carries its scheduled time, not the time at which
// it was sent, so that a delay in producing counts against the side.
func produceSteadily(data *dataset, bursts chan<- burst) error {
	defer close(bursts)
	last := burst{sent: time.Now(), ends: map[int32]int64{}}
	for range cap(bursts) {
		last.sent = last.sent.Add(burstGap)
		last.ends = maps.Clone(last.ends)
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

// awaitCommits returns how long each burst took to be committed.
// It polls the consumer group's offsets, which lakefeed stores after the table's commit.
func (b *bench) awaitCommits(
	bursts <-chan burst, topic, group string, process *rig.Process,
) (delays []time.Duration, err error) {
	var committed kadm.OffsetResponses
	for next := range bursts {
		for !next.isCommitted(committed[topic]) {
			if !process.Running() || time.Since(next.sent) > 2*time.Minute {
				return nil, fmt.Errorf("events were never committed: %s", process)
			}
			time.Sleep(2 * burstGap)
			committed, err = b.Kafka.Admin.FetchOffsets(context.Background(), group)
			if err != nil {
				return nil, err
			}
		}
		delays = append(delays, time.Since(next.sent))
	}
	return delays, nil
}
