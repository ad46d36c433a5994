//go:build linux

package rig

import (
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

// Paimon is the Format of a Paimon table.
const Paimon = "paimon"

// Request names an action of readers/PaimonTables.java, with its arguments.
type Request = map[string]string

// PaimonJava reads and changes tables with Paimon's Java library. A filter is one "column operator value".
type PaimonJava struct{ program clientProgram }

func newPaimonJava(dir string, server *S3) *PaimonJava {
	return &PaimonJava{
		clientProgram{
			dir:      dir,
			script:   "PaimonTables",
			tool:     "paimon",
			settings: server.HadoopSettings(),
			command: func(jars, settings string) *exec.Cmd {
				return exec.Command("java", "-cp", jars+"/*", "-Xmx1g", "-XX:TieredStopAtLevel=1",
					"-XX:+UseSerialGC", "-XX:-UsePerfData",
					"-Djava.io.tmpdir="+dir, Source("rig", "readers", "PaimonTables.java"), settings)
			},
		},
	}
}

// Source returns the path of a file below the folder test.
func Source(path ...string) string {
	return filepath.Join(repositoryRoot(), "test", filepath.Join(path...))
}

// Name implements Reader.
func (*PaimonJava) Name() string { return "Paimon's Java library" }

// Scan implements Reader.
func (p *PaimonJava) Scan(table Table, filter string) Batches {
	return p.Query(table, Request{"action": "scan", "filter": filter})
}

// Do runs an action that returns no rows.
func (p *PaimonJava) Do(table Table, request Request) error {
	request = maps.Clone(request)
	request["warehouse"] = table.Warehouse.URL
	request["table"] = table.Name
	return p.program.call(request)
}

// Query runs an action that returns rows, which the program hands over as Parquet.
func (p *PaimonJava) Query(table Table, request Request) Batches {
	return func(yield func(arrow.RecordBatch, error) bool) {
		scratch, err := os.MkdirTemp(p.program.dir, "result-")
		if err == nil {
			defer func() { _ = os.RemoveAll(scratch) }() // it goes with the rig's folder at the latest
			request["output"] = filepath.Join(scratch, "rows")
			err = p.Do(table, request)
		}
		if err == nil {
			err = eachParquetBatch(request["output"], func(batch arrow.RecordBatch) bool { return yield(batch, nil) })
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

func eachParquetBatch(path string, use func(arrow.RecordBatch) bool) error {
	opened, err := file.OpenParquetFile(path, false)
	if err != nil {
		return err
	}
	defer func() { _ = opened.Close() }()
	reader, err := pqarrow.NewFileReader(opened, pqarrow.ArrowReadProperties{BatchSize: 1 << 16},
		memory.DefaultAllocator)
	if err != nil {
		return err
	}
	records, err := reader.GetRecordReader(context.Background(), nil, nil)
	if err != nil {
		return err
	}
	for records.Next() && use(records.RecordBatch()) {
	}
	return records.Err()
}

// Stop frees the program's memory. The next request starts it again.
func (p *PaimonJava) Stop() { p.program.stop() }

// PyPaimon reads tables with pypaimon. Its filters are those of PaimonJava.
type PyPaimon struct{ program clientProgram }

func newPyPaimon(dir string, server *S3) *PyPaimon {
	return &PyPaimon{clientProgram{dir: dir, script: "pypaimon_scan", tool: "pypaimon", settings: map[string]string{
		"fs.s3.endpoint":        server.Endpoint,
		"fs.s3.region":          S3Region, // without it, PyArrow asks AWS for the bucket's region
		"fs.s3.accessKeyId":     S3AccessKey,
		"fs.s3.accessKeySecret": S3SecretKey,
		"s3.path.style.access":  "true",
	}}}
}

// Name implements Reader.
func (*PyPaimon) Name() string { return "pypaimon" }

// Scan implements Reader.
func (p *PyPaimon) Scan(table Table, filter string) Batches {
	return p.program.batches(Request{"warehouse": table.Warehouse.URL, "table": table.Name, "filter": filter})
}

// currentPaimonSnapshot returns the snapshot that the table's hint names.
func (t Table) currentPaimonSnapshot() (Snapshot, error) {
	hint, err := t.read("snapshot/LATEST")
	id, invalid := strconv.ParseInt(strings.TrimSpace(hint), 10, 64)
	return Snapshot{ID: id}, errors.Join(err, invalid)
}
