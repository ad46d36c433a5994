//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"lakefeed/test/rig"
)

func (b *bench) paimonTable(id string) rig.Table {
	table := b.table(id)
	table.Format = rig.Paimon
	return table
}

func (b *bench) measurePaimon(data *dataset, id string) (sample, error) {
	return b.measureInto(b.paimonTable(id), data, id)
}

// measurePaimonPeer has one process mirror warmUp, so that class loading and compilation are left out, and then data.
func (b *bench) measurePaimonPeer(warmUp, data *dataset, id string) (sample, error) {
	run := func(data *dataset, id string) rig.Section {
		return rig.Section{"topic": data.topic.Name, "events": data.events, "table": b.table(id).Name}
	}
	settings, err := json.Marshal(rig.Section{
		"hadoop": b.S3.HadoopSettings(), "warehouse": b.OnS3.URL, "broker": b.Kafka.Plaintext, "partitions": partitions,
		"intervalMillis": b.interval.Milliseconds(), "runs": []rig.Section{run(warmUp, id+"_warm_up"), run(data, id)},
	})
	if err != nil {
		return sample{}, err
	}
	process, err := rig.StartJava(b.Dir, "paimon", "-Xms256m", "-Xmx2g", "-XX:+UseParallelGC", rig.Source("bench", "PaimonPeer.java"), string(settings))
	if err != nil {
		return sample{}, err
	}
	s, err := watch(process)
	if err != nil {
		return s, err
	}
	_, cost, _ := strings.Cut(process.Log(), "cost ")
	if _, err := fmt.Sscan(cost, &s.wall, &s.cpu); err != nil {
		return s, fmt.Errorf("no closing figures: %s", process)
	}
	s.outputBytes, err = b.verify(data, b.paimonTable(id))
	return s, err
}
