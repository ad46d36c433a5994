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
	workload, side string
	data           *dataset
	// measure runs the side once. Its table and group are named after id.
	measure func(data *dataset, id string) (sample, error)
	samples []sample
}

func (b *bench) measureAll() error {
	var contests []*contest
	for _, name := range b.workloads {
		if name == "database" {
			continue
		}
		planned, err := b.plan(name)
		if err != nil {
			return err
		}
		contests = append(contests, planned...)
	}
	for run := 1; run <= b.runs; run++ {
		for _, c := range contests {
			id := fmt.Sprintf("%s_%s_%d", c.workload, c.side, run)
			s, err := c.measure(c.data, id)
			if err != nil {
				return fmt.Errorf("%s: %w", id, err)
			}
			log.Printf("%s: %d events in %.1f s and %.1f CPU-s", id, c.data.events, s.wall.Seconds(), s.cpu.Seconds())
			c.samples = append(c.samples, s)
		}
	}
	if b.runs > 0 && len(contests) > 0 {
		report(os.Stdout, contests, b.options)
	}
	if b.runs > 0 && slices.Contains(b.workloads, "database") {
		return b.measureDatabases()
	}
	return nil
}

// plan loads a workload's topics and lists the chosen sides that can run it.
func (b *bench) plan(name string) ([]*contest, error) {
	format, events, generate := "json", b.appendRows, workload.Append
	if name == "upsert" {
		format, events, generate = "debezium", b.upsertRows, workload.Upsert
	}
	full, err := b.load(name, format, events, generate(seed))
	if err != nil {
		return nil, err
	}
	tenth, err := b.load(name+"_tenth", format, events/10, generate(seed))
	if err != nil {
		return nil, err
	}
	connect := func(data *dataset, id string) (sample, error) { return b.measureConnect(tenth, data, id) }
	hudiWriter := func(data *dataset, id string) (sample, error) { return b.measureHudiWriter(tenth, data, id) }
	paimonPeer := func(data *dataset, id string) (sample, error) { return b.measurePaimonPeer(tenth, data, id) }
	return slices.DeleteFunc([]*contest{
		{workload: name, side: "lakefeed", data: full, measure: b.measureLakefeed},
		{workload: name, side: "connect", data: full, measure: connect},
		{workload: name, side: "paimon", data: full, measure: b.measurePaimon},
		{workload: name, side: "paimon-java", data: full, measure: paimonPeer},
		{workload: name, side: "hudi", data: full, measure: b.measureHudi},
		{workload: name, side: "hudi-writer", data: full, measure: hudiWriter},
		{workload: name, side: "limit", data: full, measure: b.measureLimit},
		{workload: name, side: "tenth", data: tenth, measure: b.measureLakefeed},
	}, func(c *contest) bool {
		cannotUpsert := c.side == "connect" && name == "upsert"
		onlyUpserts := (strings.HasPrefix(c.side, "paimon") || strings.HasPrefix(c.side, "hudi")) && name != "upsert"
		return cannotUpsert || onlyUpserts || !slices.Contains(b.sides, c.side)
	}), nil
}

func (b *bench) load(name, format string, events int, model *workload.Stream) (*dataset, error) {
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
func (b *bench) verify(data *dataset, table rig.Table) (bytes int64, err error) {
	defer b.PyIceberg.Stop()
	defer b.PaimonJava.Stop()
	var reader rig.Reader = b.PyIceberg
	if table.Format == rig.Paimon {
		reader = b.PaimonJava
	}
	if err := data.model.Compare(reader.Scan(table, "")); err != nil {
		return 0, err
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
