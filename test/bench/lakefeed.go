//go:build linux

package main

import (
	"encoding/json"
	"fmt"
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
	return b.measureInto(b.table(id), data, id)
}

func (b *bench) measureInto(table rig.Table, data *dataset, id string) (sample, error) {
	config, err := b.pipeline(table, data, id).Write(b.Dir)
	if err != nil {
		return sample{}, err
	}
	process, err := b.Lakefeed(nil, "stream", "-c", config, "--until-caught-up")
	if err != nil {
		return sample{}, err
	}
	s, err := watch(process)
	if err != nil {
		return s, err
	}
	if s.indexBytesPerKey, err = indexBytesPerKey(process); err != nil {
		return s, err
	}
	s.outputBytes, err = b.verify(data, table)
	return s, err
}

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
