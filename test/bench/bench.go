//go:build linux

package main

import (
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"lakefeed/test/rig"
	"lakefeed/test/workload"
)

const (
	partitions = 8
	seed       = 1
	runTimeout = time.Hour
)

// bench runs the workloads that need the rig's servers.
type bench struct {
	options
	*rig.Rig
	datasets []*dataset // every topic loaded so far
}

// dataset is a loaded topic and the model of the table that mirroring it must produce.
type dataset struct {
	topic  *rig.Topic
	format string
	events int
	model  *workload.Stream
	// tenth is a second dataset with a tenth of the events. Peers warm up on it.
	tenth *dataset
}

// sample is what one run cost. Figures that do not apply are 0.
type sample struct {
	wall, cpu            time.Duration
	peakRSS, outputBytes int64
	indexBytesPerKey     float64
	// serverCPU is the CPU time of the source database's server.
	serverCPU time.Duration
}

func (s sample) peakMiB() float64 { return float64(s.peakRSS) / (1 << 20) }

// benchCase is one line of the report: a side on a dataset.
type benchCase struct {
	workload string
	side     side
	data     *dataset
	samples  []sample
}

// measureAll runs the chosen workloads and prints their reports.
func (b *bench) measureAll() error {
	var cases []*benchCase
	for _, name := range []string{"append", "upsert", "partition"} {
		if slices.Contains(b.workloads, name) {
			planned, err := b.plan(name)
			if err != nil {
				return err
			}
			cases = append(cases, planned...)
		}
	}
	if b.runs == 0 {
		return nil
	}
	if err := b.measureCases(cases); err != nil {
		return err
	}
	err := report(os.Stdout, cases, b.options)
	if err == nil && slices.Contains(b.workloads, "freshness") {
		err = b.reportFreshness()
	}
	if err == nil && slices.Contains(b.workloads, "restart") {
		err = b.reportRestart()
	}
	if err == nil && slices.Contains(b.workloads, "database") {
		err = b.measureDatabases()
	}
	return err
}

// measureCases collects the samples. The cases take turns, so that a slow spell of the machine affects them all.
func (b *bench) measureCases(cases []*benchCase) error {
	for run := 1; run <= b.runs; run++ {
		for _, c := range cases {
			if b.peerRuns > 0 && run > b.peerRuns && slices.Contains(jvmPeers, c.side.name) {
				continue
			}
			id := fmt.Sprintf("%s_%s_%d", c.workload, strings.ReplaceAll(c.side.name, "-", "_"), run)
			s, err := c.side.measure(b, c.data, id)
			if err != nil {
				return fmt.Errorf("%s: %w", id, err)
			}
			log.Printf("%s: %d events in %.1f s, %.1f CPU-s and %d MiB, to %d bytes",
				id, c.data.events, s.wall.Seconds(), s.cpu.Seconds(), s.peakRSS>>20, s.outputBytes)
			c.samples = append(c.samples, s)
		}
	}
	return nil
}

// plan loads a workload's topics and returns a case for each chosen side that can run it.
func (b *bench) plan(name string) (cases []*benchCase, err error) {
	format := "json"
	events := b.appendRows
	generate := workload.Append
	partitionCount := int32(partitions)
	switch name {
	case "upsert":
		format = "debezium"
		events = b.upsertRows
		generate = workload.Upsert
	case "partition":
		partitionCount = 1
	}
	full, err := b.load(name, format, partitionCount, events, generate(seed))
	if err != nil {
		return nil, err
	}
	full.tenth, err = b.load(name+"_tenth", format, partitionCount, events/10, generate(seed))
	if err != nil {
		return nil, err
	}
	for _, s := range sides {
		if strings.Contains(s.workloads, name) && slices.Contains(b.sides, s.name) {
			c := &benchCase{workload: name, side: s, data: full}
			if s.name == "tenth" {
				c.data = full.tenth
			}
			cases = append(cases, c)
		}
	}
	return cases, nil
}

// load creates a topic and fills it with the model's events.
func (b *bench) load(name, format string, partitions int32, events int, model *workload.Stream) (*dataset, error) {
	log.Printf("producing %d events to %s", events, name)
	topic, err := b.Kafka.CreateTopic(name, partitions, nil)
	if err != nil {
		return nil, err
	}
	defer topic.Producer.Close()
	data := &dataset{topic: topic, format: format, events: events, model: model}
	b.datasets = append(b.datasets, data)
	return data, topic.Generate(events, model.Next)
}

func (b *bench) table(id string) rig.Table {
	return rig.Table{Warehouse: b.OnS3, Name: "bench." + id}
}

// verify has an outside reader read the table back, compares every row with the model, and returns the table's size.
// A table on the local disk is deleted instead, and its size is given as 0.
func (b *bench) verify(data *dataset, table rig.Table, reader rig.Reader) (bytes int64, err error) {
	defer b.PyIceberg.Stop()
	defer b.PaimonJava.Stop()
	defer b.Spark.Stop()
	defer b.Hudi.Stop()
	if err := data.model.Compare(reader.Scan(table, "")); err != nil {
		return 0, err
	}
	if table.Warehouse == b.OnDisk {
		return 0, os.RemoveAll(strings.TrimPrefix(table.Location(), "file://"))
	}
	sizes, err := b.S3.List(table.Key(""))
	for _, size := range sizes {
		bytes += size
	}
	return bytes, err
}
