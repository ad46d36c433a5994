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

type bench struct {
	options
	*rig.Rig
	datasets []*dataset
}

// dataset is a loaded topic and the model of the table that it must give.
type dataset struct {
	topic  *rig.Topic
	format string
	events int
	model  *workload.Stream
	// tenth has a tenth of the events. Peers warm up on it.
	tenth *dataset
}

// sample is what one run cost. Figures that do not apply are 0.
type sample struct {
	wall, cpu            time.Duration
	peakRSS, outputBytes int64
	indexBytesPerKey     float64
	// serverCPU is the source database's.
	serverCPU time.Duration
}

// contest is one line of the report: a side on a dataset.
type contest struct {
	workload string
	side     side
	data     *dataset
	samples  []sample
}

func (b *bench) measureAll() error {
	var contests []*contest
	for _, name := range []string{"append", "upsert", "partition"} {
		if slices.Contains(b.workloads, name) {
			planned, err := b.plan(name)
			if err != nil {
				return err
			}
			contests = append(contests, planned...)
		}
	}
	for run := 1; run <= b.runs; run++ {
		for _, c := range contests {
			if b.peerRuns > 0 && run > b.peerRuns && slices.Contains(peers, c.side.name) {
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
	if b.runs == 0 {
		return nil
	}
	err := report(os.Stdout, contests, b.options)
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

// plan loads a workload's topics and lists the chosen sides that can run it.
func (b *bench) plan(name string) (contests []*contest, err error) {
	format, events, generate, parts := "json", b.appendRows, workload.Append, int32(partitions)
	switch name {
	case "upsert":
		format, events, generate = "debezium", b.upsertRows, workload.Upsert
	case "partition":
		parts = 1
	}
	full, err := b.load(name, format, parts, events, generate(seed))
	if err != nil {
		return nil, err
	}
	if full.tenth, err = b.load(name+"_tenth", format, parts, events/10, generate(seed)); err != nil {
		return nil, err
	}
	for _, s := range sides {
		if strings.Contains(s.workloads, name) && slices.Contains(b.sides, s.name) {
			c := &contest{workload: name, side: s, data: full}
			if s.name == "tenth" {
				c.data = full.tenth
			}
			contests = append(contests, c)
		}
	}
	return contests, nil
}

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

func (b *bench) table(id string) rig.Table { return rig.Table{Warehouse: b.OnS3, Name: "bench." + id} }

// verify has an outside reader read the table back, compares every row with the model, and returns the table's size.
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

// watch measures a process, just started, from now to its exit. Its start-up counts against it.
func watch(process *rig.Process) (sample, error) {
	var s sample
	started := time.Now()
	for process.Running() && time.Since(started) < runTimeout {
		if peak, err := process.PeakRSS(); err == nil { // it fails once the process is exiting
			s.peakRSS = max(s.peakRSS, peak)
		}
		time.Sleep(10 * time.Millisecond)
	}
	s.wall = time.Since(started)
	if status, err := process.Wait(time.Second); err != nil || status != 0 {
		return s, fmt.Errorf("%s", process)
	}
	var err error
	s.cpu, err = process.CPU()
	return s, err
}

// watchPeer is watch for a peer that leaves its start-up out, and prints "cost" with its wall and CPU nanoseconds.
func watchPeer(process *rig.Process) (sample, error) {
	s, err := watch(process)
	if err != nil {
		return s, err
	}
	_, cost, _ := strings.Cut(process.Log(), "cost ")
	if _, err := fmt.Sscan(cost, &s.wall, &s.cpu); err != nil {
		return s, fmt.Errorf("no closing figures: %s", process)
	}
	return s, nil
}
