//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"

	"go.uber.org/zap"

	"lakefeed/checkpoint"
	"lakefeed/connectors/kafka"
	"lakefeed/test/rig"
)

// discardCommand is the first argument that makes this program run discard instead of the benchmark.
const discardCommand = "discard"

// measureDiscard measures the "limit" side: a child process that only fetches, which bounds the rate of a mirror.
func (b *bench) measureDiscard(data *dataset, id string) (sample, error) {
	self, err := os.Executable()
	if err != nil {
		return sample{}, err
	}
	child := exec.Command(self, discardCommand, b.Kafka.Plaintext, data.topic.Name, strconv.Itoa(data.events))
	process, err := rig.Start(b.Dir, id, child)
	if err != nil {
		return sample{}, err
	}
	return watch(process)
}

// discard fetches and decompresses a topic with lakefeed's client, and checks only the number of records.
func discard(args []string) error {
	if len(args) != 3 {
		return errors.New("usage: bench discard BROKER TOPIC RECORDS")
	}
	broker, topic := args[0], args[1]
	want, err := strconv.Atoi(args[2])
	if err != nil {
		return err
	}
	ctx := context.Background()
	client, err := kafka.Dial(ctx, kafka.Config{Brokers: []string{broker}, Log: zap.NewNop()})
	if err != nil {
		return err
	}
	defer client.Close()
	from := map[checkpoint.Partition]kafka.Start{}
	for id := range int32(partitions) {
		from[checkpoint.Partition{Topic: topic, ID: id}] = kafka.Start{}
	}

	const fetchBytes = 8 << 20
	var scratch kafka.Scratch // one is enough, since the rig has one broker
	records := 0
	count := func(_, _ int64, _, _ []byte) { records++ }
	drained := errors.New("drained")
	err = client.Fetch(ctx, from, fetchBytes, func(chunk *kafka.Chunk) error {
		defer chunk.Release()
		if _, err := chunk.Read(&scratch, count); err != nil {
			return err
		}
		if records < want {
			return nil
		}
		return drained
	})
	if !errors.Is(err, drained) || records != want {
		return fmt.Errorf("fetched %d of %d records: %w", records, want, err)
	}
	return nil
}
