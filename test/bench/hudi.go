//go:build linux

package main

import (
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
)

// measureHudi runs lakefeed into a merge-on-read table. Its compactions are part of its commits.
func (b *bench) measureHudi(data *dataset, id string) (sample, error) {
	table := b.table(id)
	table.Format = "hudi"
	return b.measureInto(table, data, b.pipeline(table, data, id), b.Hudi.Spark)
}

// measureHudiWriter measures Hudi's own writer in Spark, without its start-up and a warm-up run.
func (b *bench) measureHudiWriter(data *dataset, id string) (s sample, err error) {
	writer := b.NewHudiWriter()
	defer writer.Stop()
	for _, err := range writer.Mirror(data.tenth.topic.Name, b.table(id+"_warm_up")) {
		if err != nil {
			return s, err
		}
	}
	for cost, err := range writer.Mirror(data.topic.Name, b.table(id)) {
		if err != nil {
			return s, err
		}
		figure := func(i int) float64 { return cost.Column(i).(*array.Float64).Value(0) }
		s = sample{
			wall:    time.Duration(figure(0) * 1e9),
			cpu:     time.Duration(figure(1) * 1e9),
			peakRSS: int64(figure(2)),
		}
	}
	writer.Stop()
	s.outputBytes, err = b.verify(data, b.table(id), b.Hudi.Spark)
	return s, err
}
