//go:build linux

package main

import (
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakefeed/test/workload"
)

// reportRestart times new processes that each find a few events waiting, and so must rebuild the key index to commit.
func (b *bench) reportRestart() error {
	const id = "restart"
	data, err := b.load(id, "json", partitions, b.appendRows, workload.Append(seed))
	if err != nil {
		return err
	}
	data.topic.Producer, err = b.Kafka.Client(kgo.DefaultProduceTopic(id))
	if err != nil {
		return err
	}
	defer data.topic.Producer.Close()
	pipeline := b.pipeline(b.table(id), data, id)
	pipeline.Lake["key"] = []string{"id"}
	var samples []sample
	for range 1 + b.runs {
		if err := data.topic.Generate(1000, data.model.Next); err != nil {
			return err
		}
		process, err := b.start(pipeline, nil, "stream", "--until-caught-up")
		if err != nil {
			return err
		}
		s, err := watch(process)
		if err != nil {
			return err
		}
		samples = append(samples, s)
	}
	if _, err := b.verify(data, b.table(id), b.PyIceberg); err != nil {
		return err
	}
	samples = samples[1:] // the first run built the table
	seconds := median(samples, func(s sample) float64 { return s.wall.Seconds() })
	peakMiB := median(samples, func(s sample) float64 { return float64(s.peakRSS >> 20) })
	fmt.Printf("\nRestart with %s keys: %.1f s from start to exit after the first commit, in %.0f MiB.\n",
		humanize.Comma(int64(b.appendRows)), seconds, peakMiB)
	return nil
}
