//go:build linux

package main

import (
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/test/rig"
)

// measureHudi runs lakefeed into a merge-on-read table. Its compactions are part of its commits.
func (b *bench) measureHudi(data *dataset, id string) (sample, error) {
	pipeline := b.pipeline(b.table(id), data, id)
	pipeline.Lake["format"] = "hudi"
	config, err := pipeline.Write(b.Dir)
	if err != nil {
		return sample{}, err
	}
	process, err := b.Lakefeed(nil, "stream", "-c", config, "--until-caught-up")
	if err != nil {
		return sample{}, err
	}
	s, err := watch(process)
	if err == nil {
		s.outputBytes, err = b.verifyHudi(data, b.table(id))
	}
	return s, err
}

// measureHudiWriter leaves out the peer's start-up, and a first run that warms it up.
func (b *bench) measureHudiWriter(warmUp, data *dataset, id string) (s sample, err error) {
	writer := b.NewHudiWriter()
	defer writer.Stop()
	for _, err := range writer.Mirror(warmUp.topic.Name, b.table(id+"_warm_up")) {
		if err != nil {
			return s, err
		}
	}
	for cost, err := range writer.Mirror(data.topic.Name, b.table(id)) {
		if err != nil {
			return s, err
		}
		figure := func(i int) float64 { return cost.Column(i).(*array.Float64).Value(0) }
		s = sample{wall: time.Duration(figure(0) * 1e9), cpu: time.Duration(figure(1) * 1e9), peakRSS: int64(figure(2))}
	}
	writer.Stop()
	s.outputBytes, err = b.verifyHudi(data, b.table(id))
	return s, err
}

// verifyHudi is verify with Hudi's Spark bundle as the reader.
func (b *bench) verifyHudi(data *dataset, table rig.Table) (bytes int64, err error) {
	defer b.Hudi.Stop()
	if err := data.model.Compare(b.Hudi.Spark.Scan(table, "")); err != nil {
		return 0, err
	}
	sizes, err := b.S3.List(table.Key(""))
	for _, size := range sizes {
		bytes += size
	}
	return bytes, err
}
