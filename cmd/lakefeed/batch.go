package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"lakefeed/batch"
	"lakefeed/batch/flow"
)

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
			printNotes(cmd.ErrOrStderr(), job.Notes)
			if dryRun {
				return previewJob(cmd, job, asJSON)
			}
			return runBatchJob(cmd, job, rejectsFile(rejects, args[0]), asJSON)
		},
	}
	flags.addFlags(cmd)
	cmd.Flags().StringVarP(&configFile, "config", "c", "", "the configuration `FILE` with the datasources")
	cmd.Flags().StringVar(&rejects, "rejects", "",
		"keep dirty rows in this `FILE` (default JOB-TIME-N.rejects.jsonl in the current folder)")
	cmd.Flags().BoolVar(&flags.restart, "restart", false,
		"copy every table of a whole-database sync, also those that a failed run finished")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show the matched objects and the first rows, and write nothing")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the summary as JSON")
	return cmd
}

// runBatchJob runs a job with a display of its progress, and prints its summary.
func runBatchJob(cmd *cobra.Command, job *batch.Job, rejects createRejects, asJSON bool) error {
	restoreLimits := limitBatchMemory()
	defer restoreLimits()
	stdout, stderr := cmd.OutOrStdout(), cmd.ErrOrStderr()
	streams := batch.Streams{Stdout: stdout, Rejects: rejects, Progress: &flow.Progress{}}
	printsToTerminal := job.PrintsRows() && isTerminal(stdout)
	if printsToTerminal {
		streams.Stdout = controlFilter{stdout}
	}
	stopProgress := showJobProgress(stderr, streams.Progress, isTerminal(stderr) && !printsToTerminal)
	summary, err := job.Run(cmd.Context(), streams)
	stopProgress()
	// If the job prints rows, the summary goes to standard error, so that standard output has only the rows.
	if job.PrintsRows() && !asJSON {
		stdout = stderr
	}
	return errors.Join(err, printSummary(stdout, stderr, summary, err, asJSON))
}

// createRejects creates the file for a job's dirty rows.
type createRejects func() (file io.WriteCloser, name string, err error)

// rejectsFile returns a function that creates the file, under a generated name if name is empty. Only the owner can
// read a new file, since it holds data.
func rejectsFile(name, jobFile string) createRejects {
	return func() (io.WriteCloser, string, error) {
		file, err := openRejectsFile(name, jobFile)
		if err != nil {
			return nil, "", err
		}
		return file, file.Name(), nil
	}
}

func openRejectsFile(name, jobFile string) (*os.File, error) {
	if name != "" {
		return os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	}
	job := strings.TrimSuffix(filepath.Base(jobFile), filepath.Ext(jobFile))
	pattern := fmt.Sprintf("%s-%s-*.rejects.jsonl", job, time.Now().UTC().Format("20060102T150405"))
	file, err := os.CreateTemp(".", pattern)
	if err != nil {
		// A container's working folder is often read-only.
		return os.CreateTemp("", pattern)
	}
	return file, nil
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
