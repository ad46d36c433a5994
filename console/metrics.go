package console

import (
	"net/http"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"lakefeed/connectors/store"
	"lakefeed/internal/daemon"
)

func (s *Server) metrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(s.options.Report))
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{Namespace: "lakefeed"}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
}

// collector reads the daemon's report at each scrape, so that pipelines need no metrics code of their own.
type collector func() daemon.Report

// Describe implements prometheus.Collector. Describing nothing leaves the metrics to Collect.
func (collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c collector) Collect(out chan<- prometheus.Metric) {
	report := c()
	process := series{out: out}
	process.put("memory_budget_bytes", float64(report.Memory), "The memory budget of the process.")
	process.put("memory_used_bytes", float64(usedMemory()), "The memory that the Go runtime holds.")
	process.put("config_reload_refused", boolValue(report.ReloadRefused != nil), "1 if the last reload was refused.")
	for _, p := range report.Pipelines {
		process.with("pipeline", p.Settings.Name).putPipeline(p)
	}
}

func (s series) putPipeline(p daemon.Pipeline) {
	status := p.Status
	s.put("pipeline_up", boolValue(p.State == daemon.Running),
		"1 while the pipeline is running, and 0 while it starts, retries or has failed.")
	s.put("restarts_total", float64(status.Restarts),
		"Times that a failure made the pipeline start again from the stored offsets.")
	s.put("records_read_total", float64(status.Read), "Records decoded, those read again after a failure included.")
	s.put("records_committed_total", float64(status.Records), "Records committed.")
	s.put("rows_committed_total", float64(status.Rows), "Inserts, updates and deletes committed.")
	s.put("dead_letters_total", float64(status.DeadLetters), "Records committed to the dead-letter table.")
	s.put("tables_halted", float64(len(status.Halted)), "Tables that have stopped at a record.")
	s.put("key_index_keys", float64(status.IndexKeys), "Keys in the key indexes.")
	s.put("key_index_bytes", float64(status.IndexBytes), "The memory of the key indexes.")
	commitDuration := s.describe("commit_duration_seconds",
		"How long commits took, from writing the last files to storing the offsets.")
	s.out <- prometheus.MustNewConstHistogram(commitDuration,
		uint64(status.Commits), status.CommitTimes.Total.Seconds(), status.CommitTimes.Within(), s.values...)
	if status.Commits > 0 {
		s.put("last_commit_timestamp_seconds", float64(status.LastCommit.UnixMilli())/1000,
			"The time of the last commit.")
	}
	if p.Connected == nil {
		return
	}
	s.put("freshness_seconds", status.Freshness.Seconds(),
		"The age of the oldest record that is in Kafka and not in the lake, or 0 if there is none.")
	for _, partition := range p.Connected.PartitionStatuses() {
		s.with("topic", partition.Topic).with("partition", strconv.Itoa(int(partition.ID))).
			put("lag_records", float64(partition.Lag()), "Offsets that are in Kafka and not in the lake.")
	}
	for _, table := range p.Connected.TableStatuses() {
		s.with("table", table.Name.String()).
			put("table_rows_committed_total", float64(table.Rows),
				"Inserts, updates and deletes committed to the table.")
	}
	if files, counted := p.Connected.Destination().Store.(*store.Counted); counted {
		s.put("files_written_total", float64(files.Written.Load()),
			"Files written to the warehouse, metadata and maintenance included.")
		s.put("files_written_bytes_total", float64(files.WrittenBytes.Load()), "The size of the files written.")
		s.put("files_deleted_total", float64(files.Deleted.Load()), "Files deleted from the warehouse.")
	}
}

// series sends metrics that share their labels.
type series struct {
	out            chan<- prometheus.Metric
	labels, values []string
}

// with returns a copy of the series that has one more label.
func (s series) with(label, value string) series {
	s.labels = append(slices.Clip(s.labels), label)
	s.values = append(slices.Clip(s.values), strings.ToValidUTF8(value, "\uFFFD"))
	return s
}

func (s series) describe(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("lakefeed_"+name, help, s.labels, nil)
}

// put sends one value. A name that ends in _total is a counter, and any other a gauge.
func (s series) put(name string, value float64, help string) {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	s.out <- prometheus.MustNewConstMetric(s.describe(name, help), kind, value, s.values...)
}

func boolValue(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

// usedMemory returns the memory that counts against the Go runtime's limit.
func usedMemory() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}
