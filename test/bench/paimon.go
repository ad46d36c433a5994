//go:build linux

package main

import (
	"encoding/json"

	"lakefeed/test/rig"
)

func (b *bench) paimonTable(id string) rig.Table {
	table := b.table(id)
	table.Format = rig.Paimon
	return table
}

func (b *bench) measurePaimon(data *dataset, id string) (sample, error) {
	return b.measureInto(b.paimonTable(id), data, b.pipeline(b.paimonTable(id), data, id), b.PaimonJava)
}

// measurePaimonPeer has Paimon's Java writer mirror data.tenth and then data, in one process.
// The first run is a warm-up, which keeps class loading and compilation out of the measurement.
func (b *bench) measurePaimonPeer(data *dataset, id string) (sample, error) {
	run := func(data *dataset, id string) rig.Section {
		return rig.Section{"topic": data.topic.Name, "events": data.events, "table": b.table(id).Name}
	}
	settings, err := json.Marshal(rig.Section{
		"hadoop":         b.S3.HadoopSettings(),
		"warehouse":      b.OnS3.URL,
		"broker":         b.Kafka.Plaintext,
		"partitions":     partitions,
		"intervalMillis": b.interval.Milliseconds(),
		"runs":           []rig.Section{run(data.tenth, id+"_warm_up"), run(data, id)},
	})
	if err != nil {
		return sample{}, err
	}
	process, err := rig.StartJava(b.Dir, "paimon", "-Xms256m", "-Xmx2g", "-XX:+UseParallelGC",
		rig.Source("bench", "PaimonPeer.java"), string(settings))
	if err != nil {
		return sample{}, err
	}
	s, err := watchPeer(process)
	if err == nil {
		s.outputBytes, err = b.verify(data, b.paimonTable(id), b.PaimonJava)
	}
	return s, err
}
