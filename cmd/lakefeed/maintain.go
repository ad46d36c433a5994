package main

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"lakefeed/lake"
	"lakefeed/stream"
	"lakefeed/stream/admin"
)

// maintainResult is one line of the output: the result of one maintenance pass over one table.
type maintainResult struct {
	Table string `json:"table"`
	lake.MaintenanceReport
	Problem string `json:"problem,omitempty"`
}

func maintainCommand() *cobra.Command {
	var from selection
	var dryRun, asJSON bool
	cmd := &cobra.Command{
		Use:   "maintain -c FILE",
		Short: "Compact the pipelines' tables, expire snapshots and remove orphans and abandoned uploads, once",
		Long:  "Does once what the daemon does by itself. It is safe beside a running daemon.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, all, err := from.load()
			if err != nil {
				return err
			}
			run := maintainRun{results: []maintainResult{}}
			for _, settings := range all {
				in, err := openLake(cmd.Context(), settings.Lake)
				if err != nil {
					return err
				}
				run.addPipeline(cmd.Context(), settings, in, int64(config.Memory), dryRun)
			}
			return errors.Join(run.failures, run.print(cmd.OutOrStdout(), asJSON))
		},
	}
	from.addFlags(cmd)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "count what a pass would do, and change nothing")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// maintainRun collects the passes of one command. A failure does not stop the other tables' passes.
type maintainRun struct {
	results  []maintainResult
	failures error
}

func (r *maintainRun) addPipeline(
	ctx context.Context, settings *stream.Settings, in stream.Lake, memory int64, dryRun bool,
) {
	passes, err := admin.Maintain(ctx, settings, in, memory, dryRun)
	r.failures = errors.Join(r.failures, err)
	for _, pass := range passes {
		result := maintainResult{Table: pass.Table.String(), MaintenanceReport: pass.MaintenanceReport}
		switch {
		case errors.Is(pass.Err, lake.ErrForeign):
			result.Problem = lake.ErrForeign.Error()
		case pass.Err != nil:
			result.Problem = "failed"
			r.failures = errors.Join(r.failures, pass.Err)
		}
		r.results = append(r.results, result)
	}
}

func (r *maintainRun) print(to io.Writer, asJSON bool) error {
	if asJSON {
		return printJSON(to, r.results)
	}
	out := newGrid(to,
		"TABLE", "FILES COMPACTED", "INTO", "SNAPSHOTS EXPIRED", "FILES DELETED", "ORPHANS", "UPLOADS", "")
	for _, pass := range r.results {
		out.row(pass.Table, pass.FilesCompacted, pass.FilesWritten, pass.SnapshotsExpired, pass.FilesDeleted,
			pass.OrphansDeleted, pass.UploadsAborted, pass.Problem)
	}
	return out.Flush()
}
