package main

import (
	"errors"

	"github.com/spf13/cobra"

	"lakefeed/lake"
	"lakefeed/stream/admin"
)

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
			results := []maintainResult{}
			var failures []error
			for _, settings := range all {
				in, err := openLake(cmd.Context(), settings.Lake)
				if err != nil {
					return err
				}
				passes, err := admin.Maintain(cmd.Context(), settings, in, int64(config.Memory), dryRun)
				failures = append(failures, err)
				for _, pass := range passes {
					result := maintainResult{Table: pass.Table.String(), MaintenanceReport: pass.MaintenanceReport}
					if errors.Is(pass.Err, lake.ErrForeign) {
						result.Problem = lake.ErrForeign.Error()
					} else if pass.Err != nil {
						result.Problem, failures = "failed", append(failures, pass.Err)
					}
					results = append(results, result)
				}
			}
			if asJSON {
				return errors.Join(append(failures, printJSON(cmd.OutOrStdout(), results))...)
			}
			out := newGrid(cmd.OutOrStdout(), "TABLE", "FILES COMPACTED", "INTO", "SNAPSHOTS EXPIRED", "FILES DELETED", "ORPHANS", "UPLOADS", "")
			for _, r := range results {
				out.row(r.Table, r.FilesCompacted, r.FilesWritten, r.SnapshotsExpired, r.FilesDeleted, r.OrphansDeleted, r.UploadsAborted, r.Problem)
			}
			return errors.Join(append(failures, out.Flush())...)
		},
	}
	from.addFlags(cmd)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "count what a pass would do, and change nothing")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
