//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"lakefeed/test/rig"
)

// The sink looks for commit requests only when the worker calls it, which on a drained topic is once per
// offset.flush.interval.ms.
const workerProperties = `bootstrap.servers=%s
listeners=%s
plugin.path=%s
plugin.discovery=service_load
offset.storage.file.filename=%s
offset.flush.interval.ms=1000
key.converter=org.apache.kafka.connect.converters.ByteArrayConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
value.converter.schemas.enable=false
consumer.max.poll.records=5000
consumer.max.partition.fetch.bytes=4194304
consumer.isolation.level=read_committed
`

// connectWorker is a standalone Kafka Connect worker with Iceberg's sink.
type connectWorker struct {
	*bench
	process *rig.Process
	url     string
}

// measureConnect warms a new worker up on one dataset, so that class loading and compilation are left out, and then
// measures it on another.
func (b *bench) measureConnect(data *dataset, id string) (sample, error) {
	worker, err := b.startConnect()
	if err != nil {
		return sample{}, err
	}
	defer worker.process.Kill()
	if _, err := worker.runSink(data.tenth, id+"_warm_up"); err != nil {
		return sample{}, err
	}
	s, err := worker.runSink(data, id)
	if err != nil {
		return s, err
	}
	worker.process.Kill()
	s.outputBytes, err = b.verify(data, b.table(id), b.PyIceberg)
	return s, err
}

func (b *bench) startConnect() (*connectWorker, error) {
	sink, err := rig.Tool("iceberg-sink")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(b.Dir, "connect-")
	if err != nil {
		return nil, err
	}
	w := &connectWorker{bench: b, url: "http://" + rig.Loopback(rig.FreePort())}
	plugins := filepath.Join(dir, "plugins")
	properties := filepath.Join(dir, "worker.properties")
	offsets := filepath.Join(dir, "offsets")
	err = errors.Join(
		os.Mkdir(plugins, 0o700),
		os.Symlink(sink, filepath.Join(plugins, "iceberg")),
		os.WriteFile(properties, fmt.Appendf(nil, workerProperties, b.Kafka.Plaintext, w.url, plugins, offsets), 0o600),
	)
	if err != nil {
		return nil, err
	}
	// The heap is that of Kafka's start script. The collector is the one that spends the least CPU.
	w.process, err = rig.StartJava(dir, "connect", "-Xms256m", "-Xmx2g", "-XX:+UseParallelGC",
		"org.apache.kafka.connect.cli.ConnectStandalone", properties)
	if err != nil {
		return nil, err
	}
	checkHealth := func() error { return w.call(http.MethodGet, "/health", nil, nil) }
	return w, rig.Eventually(3*time.Minute, checkHealth, w.process)
}

// runSink measures one connector on a dataset, from when its tasks hold all partitions to its last commit.
func (w *connectWorker) runSink(data *dataset, id string) (sample, error) {
	table := w.table(id)
	path := "/connectors/" + id
	settings, err := w.prepareSink(data, table, id)
	if err != nil {
		return sample{}, err
	}
	if err := w.call(http.MethodPut, path+"/config", settings, nil); err != nil {
		return sample{}, err
	}
	checkAssigned := func() error { return w.checkAssigned("connect-" + id) }
	if err := rig.Eventually(3*time.Minute, checkAssigned, w.process); err != nil {
		return sample{}, errors.Join(err, w.checkTasks(path))
	}
	s, err := measureWhileBusy(w.process, func() (bool, error) {
		// A table without a snapshot, or whose version hint is being replaced, counts as not done.
		snapshot, _ := table.CurrentSnapshot()
		committed, _ := strconv.Atoi(snapshot.Summary["total-records"])
		return committed >= data.events, w.checkTasks(path)
	})
	if err != nil {
		return s, err
	}
	return s, w.call(http.MethodDelete, path, nil, nil)
}

// checkAssigned fails until every task has joined the sink's consumer group and the group is stable.
func (w *connectWorker) checkAssigned(group string) error {
	groups, err := w.Kafka.Admin.DescribeGroups(context.Background(), group)
	if err != nil {
		return err
	}
	if described := groups[group]; described.State != "Stable" || len(described.Members) < sinkTasks() {
		return fmt.Errorf("group %s is %s with %d members", group, described.State, len(described.Members))
	}
	return nil
}

func (w *connectWorker) checkTasks(path string) error {
	var status struct {
		Tasks []struct{ State, Trace string }
	}
	if err := w.call(http.MethodGet, path+"/status", nil, &status); err != nil {
		return err
	}
	for _, task := range status.Tasks {
		if task.State == "FAILED" {
			return fmt.Errorf("a sink task failed: %s", task.Trace)
		}
	}
	return nil
}

// call sends a request to the worker's REST API. body and result are JSON, and either may be nil.
func (w *connectWorker) call(method, path string, body, result any) error {
	var content []byte
	if body != nil {
		var err error
		content, err = json.Marshal(body)
		if err != nil {
			return err
		}
	}
	request, err := http.NewRequest(method, w.url+path, bytes.NewReader(content))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	client := &http.Client{Timeout: 2 * time.Minute}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode >= 300:
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, reply)
	case result != nil:
		return json.Unmarshal(reply, result)
	}
	return nil
}
