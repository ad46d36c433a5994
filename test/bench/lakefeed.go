//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os/exec"
	"slices"
	"strings"

	"lakefeed/test/rig"
)

func (b *bench) pipeline(table rig.Table, data *dataset, id string) *rig.Pipeline {
	pipeline := b.NewPipeline(id, data.format, data.topic.Name, table)
	pipeline.Commit["interval"] = b.interval.String()
	pipeline.Memory = b.memory
	return pipeline
}

func (b *bench) measureLakefeed(data *dataset, id string) (sample, error) {
	return b.measureInto(b.table(id), data, b.pipeline(b.table(id), data, id), b.PyIceberg)
}

func (b *bench) measureAllCores(data *dataset, id string) (sample, error) {
	return b.measureOnDisk(data, id)
}

func (b *bench) measureOneCore(data *dataset, id string) (sample, error) {
	return b.measureOnDisk(data, id, onOneCore...)
}

// measureOnDisk mirrors to the local disk. With S3, a run pinned to one core would leave the other cores to the
// S3 server, while a run on all cores would share them with it.
func (b *bench) measureOnDisk(data *dataset, id string, wrapper ...string) (sample, error) {
	table := rig.Table{Warehouse: b.OnDisk, Name: "bench." + id}
	return b.measureInto(table, data, b.pipeline(table, data, id), b.PyIceberg, wrapper...)
}

// measureInto mirrors a dataset. An upsert's cost includes the compaction that is due at its end.
func (b *bench) measureInto(
	table rig.Table, data *dataset, pipeline *rig.Pipeline, reader rig.Reader, wrapper ...string,
) (sample, error) {
	process, err := b.start(pipeline, wrapper, "stream", "--until-caught-up")
	if err != nil {
		return sample{}, err
	}
	s, err := watch(process)
	if err == nil {
		s.indexBytesPerKey, err = indexBytesPerKey(process)
	}
	if err == nil && data.format == "debezium" && table.Format != "hudi" {
		err = b.addMaintenance(&s, pipeline)
	}
	if err == nil {
		s.outputBytes, err = b.verify(data, table, reader)
	}
	return s, err
}

// addMaintenance runs lakefeed maintain, and adds its cost to the sample.
func (b *bench) addMaintenance(s *sample, pipeline *rig.Pipeline) error {
	process, err := b.start(pipeline, nil, "maintain")
	if err != nil {
		return err
	}
	pass, err := watch(process)
	log.Printf("%s: maintenance took %.1f s and %.1f CPU-s", pipeline.Name, pass.wall.Seconds(), pass.cpu.Seconds())
	s.wall += pass.wall
	s.cpu += pass.cpu
	s.peakRSS = max(s.peakRSS, pass.peakRSS)
	return err
}

// start runs a command of lakefeed on a pipeline, through a wrapper such as taskset if there is one.
func (b *bench) start(pipeline *rig.Pipeline, wrapper []string, args ...string) (*rig.Process, error) {
	binary, err := b.Binary()
	if err != nil {
		return nil, err
	}
	config, err := pipeline.Write(b.Dir)
	if err != nil {
		return nil, err
	}
	line := slices.Concat(wrapper, []string{binary}, args, []string{"-c", config})
	return rig.Start(b.Dir, "lakefeed", exec.Command(line[0], line[1:]...))
}

// indexBytesPerKey reads the size of the key index from the log of a lakefeed process that has exited.
func indexBytesPerKey(process *rig.Process) (float64, error) {
	for line := range strings.Lines(process.Log()) {
		var entry struct {
			Msg                   string
			IndexKeys, IndexBytes float64
		}
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "pipeline stopped" {
			return entry.IndexBytes / max(1, entry.IndexKeys), nil
		}
	}
	return 0, fmt.Errorf("no closing figures: %s", process)
}
