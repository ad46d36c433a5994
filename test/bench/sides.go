//go:build linux

package main

// side is a program that can run some of the stream workloads.
type side struct {
	name      string // as given to -sides
	title     string // as printed in the report
	workloads string // the workloads that it can run, separated by spaces
	// measure runs the side once. Its table and consumer group are named after id.
	measure func(b *bench, data *dataset, id string) (sample, error)
	// plotted says whether -plot draws the side.
	plotted bool
}

// onOneCore is the command prefix that pins a process to one core.
var onOneCore = []string{"taskset", "--cpu-list", "0"}

// jvmPeers are the sides that -peer-runs applies to.
var jvmPeers = []string{"flink", "connect", "paimon-java", "hudi-writer"}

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
	{"limit", "Fetch and discard", "append upsert", (*bench).measureDiscard, false},
	{"all-cores", "lakefeed on all cores", "partition", (*bench).measureAllCores, false},
	{"one-core", "lakefeed on one core", "partition", (*bench).measureOneCore, false},
}
