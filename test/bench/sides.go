//go:build linux

package main

// side is a program that can run some of the stream workloads.
type side struct {
	name, title, workloads string
	// measure runs it once. Its table and group are named after id.
	measure func(b *bench, data *dataset, id string) (sample, error)
	plotted bool
}

var onOneCore = []string{"taskset", "--cpu-list", "0"}

var peers = []string{"flink", "connect", "paimon-java", "hudi-writer"}

var sides = []side{
	{"lakefeed", "lakefeed into Iceberg", "append upsert", (*bench).measureLakefeed, true},
	{"flink", "Flink into Iceberg", "append upsert", (*bench).measureFlink, true},
	{"connect", "Kafka Connect into Iceberg", "append", (*bench).measureConnect, true},
	{"paimon", "lakefeed into Paimon", "upsert", (*bench).measurePaimon, true},
	{"paimon-java", "Paimon's Java writer", "upsert", (*bench).measurePaimonPeer, true},
	{"hudi", "lakefeed into Hudi", "upsert", (*bench).measureHudi, true},
	{"hudi-writer", "Hudi's writer in Spark", "upsert", (*bench).measureHudiWriter, true},
	{"slow-store", "lakefeed, each request delayed", "append upsert", (*bench).measureSlowStore, false},
	{"tenth", "lakefeed, a tenth of the events", "append upsert", (*bench).measureLakefeed, false},
	{"limit", "Fetch and discard", "append upsert", (*bench).measureLimit, false},
	{"all-cores", "lakefeed on all cores", "partition", func(b *bench, data *dataset, id string) (sample, error) {
		return b.measureOnDisk(data, id)
	}, false},
	{"one-core", "lakefeed on one core", "partition", func(b *bench, data *dataset, id string) (sample, error) {
		return b.measureOnDisk(data, id, onOneCore...)
	}, false},
}
