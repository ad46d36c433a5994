//go:build linux

package main

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/dustin/go-humanize"

	"lakefeed/test/rig"
	"lakefeed/test/workload"
)

//go:embed batch_peers.py
var batchPeers string

// conversion is a case of the Batch workload.
type conversion struct {
	name     string // as given to -batch-inputs
	title    string // as printed in the report
	from, to string // file formats
	peers    []string
}

var conversions = []conversion{
	{"csv", "One CSV to Parquet", "csv", "parquet", []string{"duckdb", "pyarrow"}},
	{"gzip", "100 gzip CSVs to Parquet", "csv", "parquet", []string{"duckdb", "pyarrow"}},
	{"jsonl", "JSONL to Parquet", "jsonl", "parquet", []string{"duckdb", "pyarrow"}},
	// DuckDB has no ORC.
	{"parquet", "Parquet to ORC", "parquet", "orc", []string{"pyarrow"}},
	{"orc", "ORC to Parquet", "orc", "parquet", []string{"pyarrow"}},
}

// batchBench converts files on the local disk, so it needs no servers.
type batchBench struct {
	options
	dir              string // the temporary working folder
	lakefeed, python string // paths of the executables
}

func runBatch(opts options) (err error) {
	b := &batchBench{options: opts}
	b.dir, err = os.MkdirTemp("", "lakefeed-bench-batch-")
	if err != nil {
		return err
	}
	tool, err := rig.Tool("batch-peers")
	if err != nil {
		return err
	}
	b.python = filepath.Join(tool, "bin", "python")
	b.lakefeed, err = rig.BuildLakefeed(b.dir)
	if err != nil {
		return err
	}
	var table bytes.Buffer
	for _, c := range conversions {
		if opts.runs > 0 && slices.Contains(opts.batchInputs, c.name) {
			if err := b.measureConversion(c, &table); err != nil {
				return fmt.Errorf("%s: %w\nlogs and data remain in %s", c.title, err, b.dir)
			}
		}
	}
	fmt.Printf("\nBatch: medians of %d runs on %d cores, with %s rows on a local disk.\n\n",
		opts.runs, runtime.NumCPU(), humanize.Comma(int64(opts.batchRows)))
	fmt.Println("| Conversion | Side | Input bytes | Rows/s | Rows/CPU-s | Peak RSS, MiB | Output bytes |")
	fmt.Printf("|---|---|--:|--:|--:|--:|--:|\n%s", &table)
	return os.RemoveAll(b.dir)
}

// measureConversion runs the chosen sides in turns, and adds a row to the table for each.
func (b *batchBench) measureConversion(c conversion, table *bytes.Buffer) error {
	input := filepath.Join(b.dir, "input")
	output := filepath.Join(b.dir, "output")
	model, err := b.makeInput(c, input)
	if err != nil {
		return err
	}
	sides := append([]string{"lakefeed", "one-core"}, c.peers...)
	sides = slices.DeleteFunc(sides, func(side string) bool { return !slices.Contains(b.sides, side) })
	samples := map[string][]sample{}
	for run := 1; run <= b.runs; run++ {
		for _, side := range sides {
			s, err := b.convert(side, c.from, input, c.to, output)
			if err == nil {
				err = b.verify(model, c.to, output)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", side, err)
			}
			log.Printf("%s, %s, run %d: %.1f s and %.1f CPU-s", c.title, side, run, s.wall.Seconds(), s.cpu.Seconds())
			samples[side] = append(samples[side], s)
		}
	}
	inputBytes, err := folderBytes(input)
	for _, side := range sides {
		cell := func(figure func(sample) float64) string {
			return humanize.FormatFloat(whole, median(samples[side], figure))
		}
		fmt.Fprintf(table, "| %s | %s | %s | %s | %s | %s | %s |\n", c.title, side, humanize.Comma(inputBytes),
			cell(func(s sample) float64 { return float64(b.batchRows) / s.wall.Seconds() }),
			cell(func(s sample) float64 { return float64(b.batchRows) / s.cpu.Seconds() }),
			cell(sample.peakMiB),
			cell(func(s sample) float64 { return float64(s.outputBytes) }))
	}
	return err
}

// convert runs one side into an emptied folder. A peer times itself, without Python's start-up.
func (b *batchBench) convert(side, from, input, to, output string) (s sample, err error) {
	if err := emptyFolder(output); err != nil {
		return s, err
	}
	columns, _ := json.Marshal(workload.Columns)
	command := exec.Command(b.python, "-c", batchPeers, side, from, input, to, output, string(columns))
	isPeer := side != "lakefeed" && side != "one-core"
	if !isPeer {
		command, err = b.lakefeedJob(from, input, to, output)
		if err != nil {
			return s, err
		}
	}
	if side == "one-core" {
		command = exec.Command(onOneCore[0], slices.Concat(onOneCore[1:], command.Args)...)
	}
	var timing bytes.Buffer
	command.Stdout = &timing
	command.Dir = b.dir
	process, err := rig.Start(b.dir, side, command)
	if err != nil {
		return s, err
	}
	s, err = watch(process)
	if err != nil {
		return s, err
	}
	if isPeer {
		var wall, cpu float64
		if _, err := fmt.Fscan(&timing, &wall, &cpu); err != nil {
			return s, err
		}
		s.wall = time.Duration(wall * float64(time.Second))
		s.cpu = time.Duration(cpu * float64(time.Second))
	}
	s.outputBytes, err = folderBytes(output)
	return s, err
}

// lakefeedJob writes a configuration and a job to the working folder, and returns the command that runs them.
func (b *batchBench) lakefeedJob(from, input, to, output string) (*exec.Cmd, error) {
	config := fmt.Sprintf("datasources:\n  in: {type: local, root: %q}\n  out: {type: local, root: %q}\n",
		input, output)
	job := fmt.Sprintf(`{"setting": {"errorLimit": {"record": 0}}, "steps": [
		{"stepType": "oss", "parameter": {"datasource": "in", "object": "*", "fileFormat": %q, "column": %s}},
		{"stepType": "oss", "parameter": {"datasource": "out", "object": "part", `+
		`"fileFormat": %q, "compress": "zstd"}}]}`,
		from, workload.JobColumns(from != "jsonl"), to)
	err := errors.Join(
		os.WriteFile(filepath.Join(b.dir, "batch.yaml"), []byte(config), 0o600),
		os.WriteFile(filepath.Join(b.dir, "job.json"), []byte(job), 0o600),
	)
	return exec.Command(b.lakefeed, "batch", "job.json", "-c", "batch.yaml"), err
}

// verify has pyarrow read the output, and compares every row with the model.
func (b *batchBench) verify(model *workload.Stream, format, output string) error {
	command := exec.Command(b.python, "-c", batchPeers, "dump", format, output)
	command.Stderr = os.Stderr
	pipe, err := command.StdoutPipe()
	if err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	stream, err := ipc.NewReader(pipe)
	if err == nil {
		err = model.Compare(func(yield func(arrow.RecordBatch, error) bool) {
			for stream.Next() {
				if !yield(stream.RecordBatch(), nil) {
					return
				}
			}
		})
		err = errors.Join(err, stream.Err())
	}
	return errors.Join(err, pipe.Close(), command.Wait())
}
