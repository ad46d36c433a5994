package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"lakefeed/batch"
	"lakefeed/batch/objects"
	"lakefeed/configs"
	"lakefeed/connectors/store"
)

const (
	// batchMemory is where the collector works hardest to keep a job within 256 MiB.
	batchMemory = 152 << 20
	// batchCores is a bound on memory too: every core has its own parser and encoder.
	batchCores = 6
)

// jobFlags are what a job takes from the command line.
type jobFlags struct {
	parameters             []string
	zone, scheduled, shard string
	restart                bool
}

func (f *jobFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&f.parameters, "parameter", "p", nil, "give a job's ${name} a value, as `name=value`; may be repeated")
	cmd.Flags().StringVar(&f.zone, "timezone", "",
		"the `ZONE` of a job that names none (default: the host's for scheduling, UTC for values)")
	cmd.Flags().StringVar(&f.scheduled, "scheduled", "",
		"a job's scheduled `TIME`, as 2025-01-31, 2025-01-31T02:00:00 or with Z or an offset (default now)")
	cmd.Flags().StringVar(&f.shard, "shard", "", "read only share `i/n` of a job's input, with i from 0")
}

func (f *jobFlags) load(file, configFile string) (_ *batch.Job, err error) {
	options := batch.Options{
		Parameters: map[string]string{},
		OpenStore: func(ctx context.Context, d configs.Datasource) (store.Store, error) {
			return openStore(ctx, d.Address(), d.Store)
		},
		OpenWarehouse: lakeFormats,
		Restart:       f.restart,
	}
	for _, assignment := range f.parameters {
		name, value, found := strings.Cut(assignment, "=")
		if !found || name == "" {
			return nil, usagef("-p takes name=value")
		}
		options.Parameters[name] = value
	}
	if f.zone != "" {
		if options.Zone, err = batch.ParseZone(f.zone); err != nil {
			return nil, usagef("--timezone: %v", err)
		}
	}
	if options.Scheduled, options.ScheduledHasZone, err = parseScheduled(f.scheduled); err != nil {
		return nil, err
	}
	if f.shard != "" {
		if options.Shard, err = objects.ParseShard(f.shard); err != nil {
			return nil, usagef("--shard: %v", err)
		}
	}
	if configFile != "" {
		config, err := configs.Load(configFile)
		if err != nil {
			return nil, err
		}
		options.Datasources = config.Datasources
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, usagef("cannot read the job: %v", err)
	}
	return batch.Load(file, text, options)
}

// Schedulers spell times in all the forms of ISO 8601. Any layout with seconds takes a fraction too.
var (
	scheduledLayouts = []string{
		"2006-01-02", "2006-01-02T15", "2006-01-02T15:04", "2006-01-02T15:04:05",
		"2006-01-02 15:04", "2006-01-02 15:04:05",
		"20060102", "20060102T1504", "20060102T150405", "20060102150405",
	}
	offsetLayouts = []string{"", "Z07:00", "Z0700", "Z07"}
)

func parseScheduled(text string) (at time.Time, hasZone bool, err error) {
	if text == "" {
		return at, false, nil
	}
	for _, layout := range scheduledLayouts {
		for _, offset := range offsetLayouts {
			// After a bare date, -02 is more likely an hour than an offset.
			if offset != "" && !strings.Contains(layout, "15") {
				continue
			}
			if at, err := time.Parse(layout+offset, strings.ToUpper(text)); err == nil {
				return at, offset != "", nil
			}
		}
	}
	return at, false, usagef("--scheduled: expected a time such as "+
		"2025-01-31, 2025-01-31T02:00:00 or 2025-01-31T02:00:00+08:00, not %q", text)
}

func batchCommand() *cobra.Command {
	var flags jobFlags
	var configFile, rejects string
	var dryRun, asJSON bool
	cmd := &cobra.Command{
		Use:   "batch JOB.json",
		Short: "Run a DataWorks or DataX job script",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			job, err := flags.load(args[0], configFile)
			if err != nil {
				return err
			}
			stdout, stderr := cmd.OutOrStdout(), cmd.ErrOrStderr()
			printNotes(stderr, job.Notes)
			if dryRun {
				return previewJob(cmd, job, asJSON)
			}
			defer limitBatchMemory()()
			streams := batch.Streams{Stdout: stdout, Rejects: rejectsFile(rejects, args[0]), Progress: &batch.Progress{}}
			printsToTerminal := job.PrintsRows() && isTerminal(stdout)
			if printsToTerminal {
				streams.Stdout = harmless{stdout}
			}
			stop := showJobProgress(stderr, streams.Progress, isTerminal(stderr) && !printsToTerminal)
			summary, err := job.Run(cmd.Context(), streams)
			stop()
			// Printed rows have standard output to themselves.
			if job.PrintsRows() && !asJSON {
				stdout = stderr
			}
			return errors.Join(err, printSummary(stdout, stderr, summary, err, asJSON))
		},
	}
	flags.addFlags(cmd)
	cmd.Flags().StringVarP(&configFile, "config", "c", "", "the configuration `FILE` with the datasources")
	cmd.Flags().StringVar(&rejects, "rejects", "", "keep dirty rows in this `FILE` (default JOB-TIME-N.rejects.jsonl in the current folder)")
	cmd.Flags().BoolVar(&flags.restart, "restart", false, "copy every table of a whole-database sync, also those that a failed run finished")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show the matched objects and the first rows, and write nothing")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the summary as JSON")
	return cmd
}

// limitBatchMemory collects rarely below the limit, unless the environment has settings of its own.
func limitBatchMemory() (restore func()) {
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) > batchCores {
		runtime.GOMAXPROCS(batchCores)
	}
	if os.Getenv("GOMEMLIMIT") != "" || os.Getenv("GOGC") != "" {
		return func() {}
	}
	percent, limit := debug.SetGCPercent(200), debug.SetMemoryLimit(batchMemory)
	// A key index can outgrow any limit, and collecting without end would not shrink it.
	done := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		for {
			select {
			case <-done:
				return
			case <-time.After(100 * time.Millisecond):
				metrics.Read(live)
				debug.SetMemoryLimit(max(batchMemory, int64(live[0].Value.Uint64())*9/8))
			}
		}
	})
	return func() {
		close(done)
		watching.Wait()
		debug.SetGCPercent(percent)
		debug.SetMemoryLimit(limit)
	}
}

// rejectsFile creates a file that only its owner can read, since it holds data.
func rejectsFile(name, jobFile string) func() (io.WriteCloser, string, error) {
	return func() (_ io.WriteCloser, _ string, err error) {
		var file *os.File
		job := strings.TrimSuffix(filepath.Base(jobFile), filepath.Ext(jobFile))
		pattern := fmt.Sprintf("%s-%s-*.rejects.jsonl", job, time.Now().UTC().Format("20060102T150405"))
		if name != "" {
			file, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		} else if file, err = os.CreateTemp(".", pattern); err != nil {
			// A container's working folder is often read-only.
			file, err = os.CreateTemp("", pattern)
		}
		if err != nil {
			return nil, "", err
		}
		return file, file.Name(), nil
	}
}

// checkJob is `lakefeed check` for a job.
func checkJob(cmd *cobra.Command, flags *jobFlags, file string, from selection, asJSON bool) error {
	if from.pipeline != "" {
		return usagef("check either a job or a pipeline")
	}
	job, err := flags.load(file, from.file)
	if err != nil {
		return err
	}
	printNotes(cmd.ErrOrStderr(), job.Notes)
	preview, err := job.Check(cmd.Context())
	printNotes(cmd.ErrOrStderr(), preview.Notes)
	printDirty(cmd.ErrOrStderr(), preview.Dirty)
	result := struct {
		Job         string `json:"job"`
		OK          bool   `json:"ok"`
		Source      string `json:"source,omitempty"`
		Objects     int64  `json:"objectCount"`
		Destination string `json:"destination,omitempty"`
		Error       string `json:"error,omitempty"`
	}{file, err == nil, preview.Source, preview.Count, preview.Destination, errorText(err)}
	if asJSON {
		return errors.Join(err, printJSON(cmd.OutOrStdout(), result))
	}
	if err != nil {
		return err
	}
	out := newGrid(cmd.OutOrStdout())
	out.row("ok", file, "reader", describeInput(preview)+" can be read")
	if preview.Destination != "" {
		out.row("ok", file, "writer", preview.Destination+" can be written")
	}
	return out.Flush()
}
