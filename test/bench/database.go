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
	loadRows = 250_000
)

var databaseSides = [][2]string{
	{dumpSide, "The server's own dump to CSV"}, {"lakefeed", "lakefeed to Parquet"},
	{"iceberg", "lakefeed to Iceberg, with the key"}, {"paimon", "lakefeed to Paimon, with the key"}, {"hudi", "lakefeed to Hudi, with the key"},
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
			d := &databaseBench{b, source, workload.Append(seed)}
			err = errors.Join(d.contest(product, &table), source.Stop())
		}
		if err != nil {
			return fmt.Errorf("%s: %w", product, err)
		}
	}
	fmt.Printf("\nDatabase: medians of %d runs on %d cores, with %s rows, to a local disk.\n\n", b.runs, runtime.NumCPU(), humanize.Comma(int64(b.databaseRows)))
	fmt.Println("| Server | Side | Rows/s | Server's CPU-s | lakefeed's CPU-s | Peak RSS, MiB | Output, MB |")
	fmt.Printf("|---|---|--:|--:|--:|--:|--:|\n%s", &table)
	return nil
}

func (d *databaseBench) contest(product string, table io.Writer) error {
	log.Printf("loading %d rows into %s", d.databaseRows, product)
	if err := d.load(); err != nil {
		return err
	}
	sides := slices.DeleteFunc(slices.Clone(databaseSides), func(side [2]string) bool { return !slices.Contains(d.sides, side[0]) })
	samples := make([][]sample, len(sides))
	for run := 1; run <= d.runs; run++ {
		for i, side := range sides {
			s, err := d.measure(side[0])
			if err != nil {
				return fmt.Errorf("%s: %w", side[1], err)
			}
			samples[i] = append(samples[i], s)
		}
	}
	for i, side := range sides {
		fmt.Fprintf(table, "| %s | %s |", product, side[1])
		for column, figure := range []func(sample) float64{
			func(s sample) float64 { return float64(d.databaseRows) / s.wall.Seconds() },
			func(s sample) float64 { return s.serverCPU.Seconds() }, func(s sample) float64 { return s.cpu.Seconds() },
			func(s sample) float64 { return float64(s.peakRSS) / (1 << 20) }, func(s sample) float64 { return float64(s.outputBytes) / 1e6 },
		} {
			cell := ""
			if value := median(samples[i], figure); value > 0 {
				cell = humanize.FormatFloat([]string{"#,###.", "#,###.#", "#,###.#", "#,###.", "#,###."}[column], value)
			}
			fmt.Fprintf(table, " %s |", cell)
		}
		fmt.Fprintln(table)
	}
	return nil
}

// exec has no time limit, unlike the rig's.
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

func (d *databaseBench) load() error {
	file := filepath.Join(d.source.Files, "load.csv")
	types := map[string]string{"long": "bigint", "double": "double precision", "boolean": "boolean", "string": "varchar(100)"}
	var columns, names []string
	for _, column := range workload.Columns {
		columns, names = append(columns, column[0]+" "+types[column[1]]), append(names, column[0])
	}
	create := "CREATE TABLE orders (" + strings.Join(columns, ", ") + ", PRIMARY KEY (id))"
	load, settle := fmt.Sprintf("COPY orders FROM '%s' CSV", file), "VACUUM ANALYZE orders"
	if d.source.Kind == rig.MySQL {
		create, settle = strings.Replace(create, "boolean", "bit(1)", 1), "ANALYZE TABLE orders"
		load = fmt.Sprintf("LOAD DATA INFILE '%s' INTO TABLE orders FIELDS TERMINATED BY ',' (%s) SET paid = @paid = 'true'",
			file, strings.Replace(strings.Join(names, ", "), "paid", "@paid", 1))
	}
	err := d.exec(create)
	for text := []byte(nil); err == nil && d.model.Len() < d.databaseRows; text = text[:0] {
		for range min(loadRows, d.databaseRows-d.model.Len()) {
			text = d.model.NextCSV(text)
		}
		if err = os.WriteFile(file, text, 0o644); err == nil {
			err = d.exec(load)
		}
	}
	if err != nil {
		return err
	}
	return d.exec(settle)
}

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
	time.Sleep(time.Second) // a backend's time counts once it has ended
	after, err := d.source.CPU()
	s.serverCPU = after - before
	log.Printf("%s: %.1f s; %.1f CPU-s and %d MiB, and the server's %.1f CPU-s", side, s.wall.Seconds(), s.cpu.Seconds(), s.peakRSS>>20, s.serverCPU.Seconds())
	return s, errors.Join(err, verify())
}

func (d *databaseBench) dump(string) (s sample, verify func() error, err error) {
	file := filepath.Join(d.source.Files, "dump.csv")
	statement := fmt.Sprintf("COPY orders TO '%s' CSV", file)
	if d.source.Kind == rig.MySQL {
		statement = fmt.Sprintf(`SELECT * FROM orders INTO OUTFILE '%s' FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '"'`, file)
	}
	started := time.Now()
	if err := d.exec(statement); err != nil {
		return s, nil, err
	}
	s.wall = time.Since(started)
	text, err := os.ReadFile(file)
	s.outputBytes = int64(len(text))
	lines := bytes.Count(text, []byte("\n"))
	return s, func() error {
		if lines != d.databaseRows {
			return fmt.Errorf("the dump has %d lines", lines)
		}
		return os.Remove(file)
	}, err
}

func (d *databaseBench) copy(side string) (s sample, verify func() error, err error) {
	output, config, job := filepath.Join(d.Dir, "copy"), filepath.Join(d.Dir, "database.yaml"), filepath.Join(d.Dir, "database.json")
	writer := fmt.Sprintf(`"stepType": %q, "parameter": {"datasource": "out"}`, side)
	switch side {
	case "lakefeed":
		writer = `"stepType": "oss", "parameter": {"datasource": "out", "object": "{table}/part", "fileFormat": "parquet", "compress": "zstd"}`
	case "hudi":
		writer = `"stepType": "hudi", "parameter": {"datasource": "out", "hudi": {"version": 6}}`
	}
	if err := errors.Join(
		emptyFolder(output),
		os.WriteFile(config, fmt.Appendf(nil, "datasources:\n  db: %s\n  out: {type: local, root: %q}\n", d.source.Datasource(rig.DatabasePassword), output), 0o600),
		os.WriteFile(job, fmt.Appendf(nil, `{"setting": {"errorLimit": {"record": 0}}, "steps": [
			{"stepType": %q, "parameter": {"datasource": "db", "tables": "*"}}, {%s}]}`, d.source.Kind, writer), 0o600),
	); err != nil {
		return s, nil, err
	}
	process, err := d.Lakefeed(nil, "batch", job, "-c", config)
	if err == nil {
		s, err = watch(process)
	}
	if err == nil {
		s.outputBytes, err = folderBytes(output)
	}
	return s, func() error {
		pyarrow := rig.NewPyArrow(d.Dir)
		defer pyarrow.Stop()
		defer d.PyIceberg.Stop()
		defer d.PaimonJava.Stop()
		defer d.Hudi.Stop()
		reader, isTable := map[string]rig.Reader{"iceberg": d.PyIceberg, "paimon": d.PaimonJava, "hudi": d.Hudi.Rust}[side]
		if !isTable {
			return d.model.Compare(pyarrow.Read(filepath.Join(output, "orders"), "parquet"))
		}
		return d.model.Compare(reader.Scan(rig.Table{Warehouse: &rig.Warehouse{URL: "file://" + output}, Name: "bench.orders", Format: side}, ""))
	}, err
}
