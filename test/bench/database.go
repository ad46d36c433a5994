//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/jackc/pgx/v5/pgconn"

	"lakefeed/test/rig"
	"lakefeed/test/workload"
)

const (
	dumpSide = "dump"
	loadRows = 250_000 // rows per bulk-load statement
)

type databaseSide struct{ name, title string }

var databaseSides = []databaseSide{
	{dumpSide, "The server's own dump to CSV"},
	{"lakefeed", "lakefeed to Parquet"},
	{"iceberg", "lakefeed to Iceberg, with the key"},
	{"paimon", "lakefeed to Paimon, with the key"},
	{"hudi", "lakefeed to Hudi, with the key"},
}

// databaseBench copies one table of a real server to the local disk.
type databaseBench struct {
	*bench
	source *rig.Database
	model  *workload.Stream
}

func (b *bench) measureDatabases() error {
	var table bytes.Buffer
	for _, product := range b.databases {
		source, err := rig.StartDatabase(product, b.Dir, "bench", nil)
		if err == nil {
			d := &databaseBench{bench: b, source: source, model: workload.Append(seed)}
			err = errors.Join(d.measureSides(product, &table), source.Stop())
		}
		if err != nil {
			return fmt.Errorf("%s: %w", product, err)
		}
	}
	fmt.Printf("\nDatabase: medians of %d runs on %d cores, with %s rows, to a local disk.\n\n",
		b.runs, runtime.NumCPU(), humanize.Comma(int64(b.databaseRows)))
	fmt.Println("| Server | Side | Rows/s | Server's CPU-s | lakefeed's CPU-s | Peak RSS, MiB | Output, MB |")
	fmt.Printf("|---|---|--:|--:|--:|--:|--:|\n%s", &table)
	return nil
}

// measureSides loads the source, runs the chosen sides in turns, and adds a row to the table for each.
func (d *databaseBench) measureSides(product string, table io.Writer) error {
	log.Printf("loading %d rows into %s", d.databaseRows, product)
	if err := d.load(); err != nil {
		return err
	}
	sides := slices.DeleteFunc(slices.Clone(databaseSides), func(side databaseSide) bool {
		return !slices.Contains(d.sides, side.name)
	})
	samples := make([][]sample, len(sides))
	for run := 1; run <= d.runs; run++ {
		for i, side := range sides {
			s, err := d.measure(side.name)
			if err != nil {
				return fmt.Errorf("%s: %w", side.title, err)
			}
			samples[i] = append(samples[i], s)
		}
	}
	for i, side := range sides {
		fmt.Fprintf(table, "| %s | %s |", product, side.title)
		d.printMedians(table, samples[i])
	}
	return nil
}

// printMedians completes a row of the table. A figure that does not apply leaves its cell empty.
func (d *databaseBench) printMedians(table io.Writer, samples []sample) {
	printCell := func(format string, figure func(sample) float64) {
		cell := ""
		if value := median(samples, figure); value > 0 {
			cell = humanize.FormatFloat(format, value)
		}
		fmt.Fprintf(table, " %s |", cell)
	}
	printCell(whole, func(s sample) float64 { return float64(d.databaseRows) / s.wall.Seconds() })
	printCell(tenths, func(s sample) float64 { return s.serverCPU.Seconds() })
	printCell(tenths, func(s sample) float64 { return s.cpu.Seconds() })
	printCell(whole, sample.peakMiB)
	printCell(whole, func(s sample) float64 { return float64(s.outputBytes) / 1e6 })
	fmt.Fprintln(table)
}

// exec runs a statement on the source. It connects to PostgreSQL itself, to avoid the time limit of the rig's Exec.
func (d *databaseBench) exec(statement string) error {
	if d.source.Kind == rig.MySQL {
		return d.source.Exec(statement)
	}
	ctx := context.Background()
	conn, err := pgconn.Connect(ctx, "postgres://postgres@"+rig.Loopback(d.source.Port)+"/bench?sslmode=disable")
	if err != nil {
		return err
	}
	return errors.Join(conn.Exec(ctx, statement).Close(), conn.Close(ctx))
}

// load creates the source table, bulk-loads the model's rows from CSV and updates the server's statistics.
func (d *databaseBench) load() error {
	file := filepath.Join(d.source.Files, "load.csv")
	types := map[string]string{
		"long":    "bigint",
		"double":  "double precision",
		"boolean": "boolean",
		"string":  "varchar(100)",
	}
	var columns, names []string
	for _, column := range workload.Columns {
		name, dataType := column[0], column[1]
		columns = append(columns, name+" "+types[dataType])
		names = append(names, name)
	}
	create := "CREATE TABLE orders (" + strings.Join(columns, ", ") + ", PRIMARY KEY (id))"
	load := fmt.Sprintf("COPY orders FROM '%s' CSV", file)
	analyze := "VACUUM ANALYZE orders"
	if d.source.Kind == rig.MySQL {
		create = strings.Replace(create, "boolean", "bit(1)", 1)
		analyze = "ANALYZE TABLE orders"
		load = fmt.Sprintf(
			"LOAD DATA INFILE '%s' INTO TABLE orders FIELDS TERMINATED BY ',' (%s) SET paid = @paid = 'true'",
			file, strings.Replace(strings.Join(names, ", "), "paid", "@paid", 1))
	}
	if err := d.exec(create); err != nil {
		return err
	}
	var text []byte
	for d.model.Len() < d.databaseRows {
		text = text[:0]
		for range min(loadRows, d.databaseRows-d.model.Len()) {
			text = d.model.NextCSV(text)
		}
		if err := os.WriteFile(file, text, 0o644); err != nil {
			return err
		}
		if err := d.exec(load); err != nil {
			return err
		}
	}
	return d.exec(analyze)
}

// measure runs one side once. It verifies the output only after it has read the server's CPU time.
func (d *databaseBench) measure(side string) (s sample, err error) {
	before, err := d.source.CPU()
	if err != nil {
		return s, err
	}
	run := d.copy
	if side == dumpSide {
		run = d.dump
	}
	s, verify, err := run(side)
	if err != nil {
		return s, err
	}
	time.Sleep(time.Second) // the CPU time of a server's backend process is counted only after it exits
	after, err := d.source.CPU()
	s.serverCPU = after - before
	log.Printf("%s: %.1f s; %.1f CPU-s and %d MiB, and the server's %.1f CPU-s",
		side, s.wall.Seconds(), s.cpu.Seconds(), s.peakRSS>>20, s.serverCPU.Seconds())
	return s, errors.Join(err, verify())
}

// dump has the server itself write the table as CSV.
func (d *databaseBench) dump(string) (s sample, verify func() error, err error) {
	file := filepath.Join(d.source.Files, "dump.csv")
	statement := fmt.Sprintf("COPY orders TO '%s' CSV", file)
	if d.source.Kind == rig.MySQL {
		statement = fmt.Sprintf(
			`SELECT * FROM orders INTO OUTFILE '%s' FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '"'`, file)
	}
	started := time.Now()
	if err := d.exec(statement); err != nil {
		return s, nil, err
	}
	s.wall = time.Since(started)
	text, err := os.ReadFile(file)
	s.outputBytes = int64(len(text))
	lines := bytes.Count(text, []byte("\n"))
	verify = func() error {
		if lines != d.databaseRows {
			return fmt.Errorf("the dump has %d lines", lines)
		}
		return os.Remove(file)
	}
	return s, verify, err
}

// copy has lakefeed copy the table with a batch job.
func (d *databaseBench) copy(side string) (s sample, verify func() error, err error) {
	output := filepath.Join(d.Dir, "copy")
	configFile := filepath.Join(d.Dir, "database.yaml")
	jobFile := filepath.Join(d.Dir, "database.json")
	config := fmt.Appendf(nil, "datasources:\n  db: %s\n  out: {type: local, root: %q}\n",
		d.source.Datasource(rig.DatabasePassword), output)
	err = errors.Join(
		emptyFolder(output),
		os.WriteFile(configFile, config, 0o600),
		os.WriteFile(jobFile, d.job(side), 0o600),
	)
	if err != nil {
		return s, nil, err
	}
	process, err := d.Lakefeed(nil, "batch", jobFile, "-c", configFile)
	if err == nil {
		s, err = watch(process)
	}
	if err == nil {
		s.outputBytes, err = folderBytes(output)
	}
	verify = func() error { return d.verifyCopy(side, output) }
	return s, verify, err
}

// job returns the JSON of a side's batch job.
func (d *databaseBench) job(side string) []byte {
	writer := fmt.Sprintf(`"stepType": %q, "parameter": {"datasource": "out"}`, side)
	switch side {
	case "lakefeed":
		writer = `"stepType": "oss", "parameter": {"datasource": "out", ` +
			`"object": "{table}/part", "fileFormat": "parquet", "compress": "zstd"}`
	case "hudi":
		writer = `"stepType": "hudi", "parameter": {"datasource": "out", "hudi": {"version": 6}}`
	}
	return fmt.Appendf(nil, `{"setting": {"errorLimit": {"record": 0}}, "steps": [
			{"stepType": %q, "parameter": {"datasource": "db", "tables": "*"}}, {%s}]}`, d.source.Kind, writer)
}

// verifyCopy has an outside reader read a side's output, and compares every row with the model.
func (d *databaseBench) verifyCopy(side, output string) error {
	pyarrow := rig.NewPyArrow(d.Dir)
	defer pyarrow.Stop()
	defer d.PyIceberg.Stop()
	defer d.PaimonJava.Stop()
	defer d.Hudi.Stop()
	readers := map[string]rig.Reader{"iceberg": d.PyIceberg, "paimon": d.PaimonJava, "hudi": d.Hudi.Rust}
	reader, isTable := readers[side]
	if !isTable {
		return d.model.Compare(pyarrow.Read(filepath.Join(output, "orders"), "parquet"))
	}
	table := rig.Table{Warehouse: &rig.Warehouse{URL: "file://" + output}, Name: "bench.orders", Format: side}
	return d.model.Compare(reader.Scan(table, ""))
}
