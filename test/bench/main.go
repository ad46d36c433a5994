//go:build linux

// Bench runs lakefeed and other programs on the same data, checks their output and prints Markdown tables.
//
// A workload is a task, such as mirroring upserts. A side is a program or a setup that performs it, and a peer is a
// side other than lakefeed. A sample is the cost of one run. Start reading at run, then at measureAll.
// See docs/testing.md for the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"lakefeed/test/rig"
)

// options holds the flags, which parseFlags describes.
type options struct {
	workloads, sides       []string
	runs, peerRuns         int
	appendRows, upsertRows int
	batchRows              int
	batchInputs            []string
	databaseRows           int
	databases              []string
	interval, storeDelay   time.Duration
	memory                 string
	plot                   string
	keep                   bool
}

func main() {
	log.SetFlags(log.Ltime)
	if len(os.Args) > 1 && os.Args[1] == discardCommand {
		if err := discard(os.Args[2:]); err != nil {
			log.Fatal(err)
		}
		return
	}
	opts, err := parseFlags()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	if err := run(opts); err != nil {
		log.Fatal(err)
	}
}

func parseFlags() (options, error) {
	const allWorkloads = "append,upsert,partition,freshness,restart,batch,database"
	allSides := "duckdb,pyarrow,dump,iceberg"
	for _, s := range sides {
		allSides += "," + s.name
	}
	const allBatchInputs = "csv,gzip,jsonl,parquet,orc"
	var o options
	flag.IntVar(&o.appendRows, "append-rows", 10_000_000, "events of the Append workload")
	flag.IntVar(&o.upsertRows, "upsert-rows", 5_000_000, "events of the Upsert workload")
	flag.IntVar(&o.batchRows, "batch-rows", 5_800_000, "rows of the Batch workload; the default is 1 GB of CSV")
	batchInputs := flag.String("batch-inputs", allBatchInputs, "inputs of the Batch workload")
	flag.IntVar(&o.databaseRows, "database-rows", 10_000_000, "rows of the Database workload")
	databases := flag.String("databases", "postgresql,mariadb", "servers of the Database workload; mysql is a third")
	flag.IntVar(&o.runs, "runs", 3, "alternating runs of each side; the table gives their medians")
	flag.IntVar(&o.peerRuns, "peer-runs", 0, "fewer runs for the peers on a JVM, which take most of the time")
	workloads := flag.String("workloads", allWorkloads, "workloads to run")
	sides := flag.String("sides", allSides, "sides to run; tenth is lakefeed on a tenth of the events")
	flag.DurationVar(&o.interval, "interval", 10*time.Second, "commit interval of every side")
	flag.DurationVar(&o.storeDelay, "store-delay", 200*time.Millisecond, "what slow-store adds to each request")
	flag.StringVar(&o.memory, "memory", "", "lakefeed's memory budget, if not its default")
	flag.StringVar(&o.plot, "plot", "", "an SVG file in which to draw the Append and Upsert figures")
	flag.BoolVar(&o.keep, "keep", false, "afterwards, keep the servers and topics up until interrupted, for profiling")
	flag.Parse()

	o.workloads = strings.Split(*workloads, ",")
	o.sides = strings.Split(*sides, ",")
	o.batchInputs = strings.Split(*batchInputs, ",")
	o.databases = strings.Split(*databases, ",")
	if o.appendRows < 10 || o.batchRows < 10 || o.databaseRows < 10 || o.upsertRows < 10 || o.runs < 0 {
		return o, errors.New("a workload needs at least 10 events, and -runs cannot be negative")
	}
	return o, errors.Join(
		checkChoices(o.workloads, allWorkloads),
		checkChoices(o.sides, allSides),
		checkChoices(o.batchInputs, allBatchInputs),
		checkChoices(o.databases, "postgresql,mariadb,mysql"),
	)
}

func checkChoices(chosen []string, choices string) error {
	for _, name := range chosen {
		if !slices.Contains(strings.Split(choices, ","), name) {
			return fmt.Errorf("%q is not one of %s", name, choices)
		}
	}
	return nil
}

// run measures the Batch workload first, because it alone needs no servers, and then the others.
func run(opts options) error {
	if slices.Contains(opts.workloads, "batch") {
		opts.workloads = slices.DeleteFunc(opts.workloads, func(name string) bool { return name == "batch" })
		if err := runBatch(opts); err != nil || len(opts.workloads) == 0 {
			return err
		}
	}
	dir, err := os.MkdirTemp("", "lakefeed-bench-")
	if err != nil {
		return err
	}
	log.Printf("starting the servers in %s", dir)
	servers, err := rig.New(dir)
	if err != nil {
		return err
	}
	b := &bench{options: opts, Rig: servers}
	err = b.measureAll()
	if err == nil && opts.keep {
		err = b.keepServing()
	}
	servers.Close()
	if err != nil {
		return fmt.Errorf("%w\nlogs and data remain in %s", err, dir)
	}
	return os.RemoveAll(dir)
}

// keepServing prints a command that mirrors each loaded topic, and waits for an interrupt.
func (b *bench) keepServing() error {
	fmt.Printf("\nKafka is at %s and S3 at %s. Interrupt process %d to stop them.\n",
		b.Kafka.Plaintext, b.S3.Endpoint, os.Getpid())
	fmt.Println("Give RUN a new value each time, so that the run starts on an empty table:")
	for _, data := range b.datasets {
		pipeline := b.pipeline(b.table(data.topic.Name+"_${RUN}"), data, data.topic.Name)
		pipeline.Kafka["group"] = data.topic.Name + "_${RUN}"
		config, err := pipeline.Write(b.Dir)
		if err != nil {
			return err
		}
		fmt.Printf("  RUN=1 lakefeed stream --until-caught-up -c %s\n", config)
	}
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	<-interrupted.Done()
	return nil
}
