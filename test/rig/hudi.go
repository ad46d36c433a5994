//go:build linux

package rig

import (
	"fmt"
	"path"
	"runtime"
	"strings"
)

// HudiReader is one of Hudi's own readers. It leaves out the columns that are Hudi's or lakefeed's.
type HudiReader struct {
	name    string
	program clientProgram
}

// Hudi is the readers of Hudi tables.
type Hudi struct{ Rust, OldSpark, Spark *HudiReader }

func newHudi(dir string, server *S3) *Hudi {
	storage := map[string]string{
		"aws_endpoint": server.Endpoint, "aws_region": S3Region, "aws_allow_http": "true",
		"aws_access_key_id": S3AccessKey, "aws_secret_access_key": S3SecretKey,
	}
	return &Hudi{
		Rust: &HudiReader{
			"hudi-rs", clientProgram{dir: dir, tool: "hudi-readers", script: "hudi_rs", settings: storage},
		},
		OldSpark: &HudiReader{"Hudi 0.12", clientProgram{
			dir: dir, tool: "hudi-readers", script: "hudi_spark", settings: hudiSparkSettings(dir, server),
			env: append(sparkEnvironment("hudi-0.12"), "JAVA_HOME="+toolPath("java-11")+"/lib/jvm"),
		}},
		Spark: &HudiReader{"Hudi 1", clientProgram{
			dir:      dir,
			script:   "hudi_spark",
			settings: hudiSparkSettings(dir, server),
			env:      sparkEnvironment("hudi", "spark-jars"),
		}},
	}
}

// HudiWriter is Hudi's own writer, in Spark Structured Streaming with a task for each core.
type HudiWriter struct {
	program clientProgram
	brokers string
}

// NewHudiWriter returns a writer that starts at its first use.
func (r *Rig) NewHudiWriter() *HudiWriter {
	settings := hudiSparkSettings(r.Dir, r.S3)
	settings["spark.master"] = "local[*]"
	settings["spark.sql.shuffle.partitions"] = fmt.Sprint(runtime.NumCPU())
	settings["spark.driver.memory"] = "4g"
	settings["spark.driver.extraJavaOptions"] = "-XX:+UseParallelGC"
	settings["spark.hadoop.parquet.compression.codec.zstd.level"] = "1"
	return &HudiWriter{
		clientProgram{
			dir:      r.Dir,
			script:   "hudi_writer",
			settings: settings,
			env:      sparkEnvironment("hudi", "spark-jars", "spark-kafka"),
		}, r.Kafka.Plaintext,
	}
}

// Mirror applies a topic of the Upsert workload. Its one row holds the wall and CPU seconds, and the peak bytes.
func (w *HudiWriter) Mirror(topic string, table Table) Batches {
	return w.program.batches(map[string]string{"brokers": w.brokers, "topic": topic, "location": table.Location()})
}

// Stop ends the writer.
func (w *HudiWriter) Stop() { w.program.stop() }

// hudiSparkSettings configure a local Spark session for Hudi tables.
func hudiSparkSettings(dir string, server *S3) map[string]string {
	settings := newSpark(dir, server).program.settings
	delete(settings, "spark.sql.extensions")
	settings["spark.serializer"] = "org.apache.spark.serializer.KryoSerializer"
	// Results come back as Parquet. How Spark reads old dates stays at its default.
	settings["spark.sql.parquet.datetimeRebaseModeInWrite"] = "CORRECTED"
	settings["spark.sql.parquet.int96RebaseModeInWrite"] = "CORRECTED"
	return settings
}

func sparkEnvironment(jars ...string) []string {
	for i, tool := range jars {
		jars[i] = toolPath(tool) + "/*"
	}
	return []string{"SPARK_LOCAL_IP=127.0.0.1", "SPARK_DIST_CLASSPATH=" + strings.Join(jars, ":")}
}

// Readers returns those that take a table version.
func (h *Hudi) Readers(version int) []*HudiReader {
	if version == 5 {
		return []*HudiReader{h.OldSpark, h.Spark}
	}
	return []*HudiReader{h.Rust, h.OldSpark, h.Spark}
}

// Stop frees the readers' memory. The next scan starts one again.
func (h *Hudi) Stop() {
	for _, reader := range h.Readers(6) {
		reader.program.stop()
	}
}

// Name implements Reader.
func (r *HudiReader) Name() string { return r.name }

// Scan implements Reader. A filter is one comparison, with spaces round its operator.
func (r *HudiReader) Scan(table Table, filter string) Batches {
	return r.program.batches(map[string]string{"location": table.Location(), "filter": filter, "after": ""})
}

// Changes reads the rows that were written after an instant.
func (r *HudiReader) Changes(table Table, after string) Batches {
	return r.program.batches(map[string]string{"location": table.Location(), "filter": "", "after": after})
}

// HudiInstants returns a table's completed instants, oldest first.
func (t Table) HudiInstants() (instants []string, err error) {
	names, err := t.Files(".hoodie/2")
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if instant, action, _ := strings.Cut(path.Base(name), "."); action == "commit" || action == "deltacommit" {
			instants = append(instants, instant)
		}
	}
	if len(instants) == 0 {
		return nil, fmt.Errorf("%s has no completed instant", t.Name)
	}
	return instants, nil
}
