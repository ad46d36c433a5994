package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"lakefeed/lake"
	"lakefeed/stream"
)

type checkResult struct {
	Pipeline string `json:"pipeline"`
	Check    string `json:"check"`
	OK       bool   `json:"ok"`
	Detail   string `json:"detail"`
}

func checkCommand() *cobra.Command {
	var from selection
	var job jobFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check -c FILE [JOB.json]",
		Short: "Check the configuration, connections and permissions, writing no data",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				return checkJob(cmd, &job, args[0], from, asJSON)
			}
			_, all, err := from.load()
			if err != nil {
				return err
			}
			var results []checkResult
			var failures []error
			for _, settings := range all {
				for _, finding := range checkPipeline(cmd, settings) {
					result := checkResult{settings.Name, finding.Subject, finding.Err == nil, finding.Detail}
					if finding.Err != nil {
						result.Detail, failures = finding.Err.Error(), append(failures, finding.Err)
					}
					results = append(results, result)
				}
			}
			if asJSON {
				return errors.Join(append(failures, printJSON(cmd.OutOrStdout(), results))...)
			}
			out := newGrid(cmd.OutOrStdout())
			for _, result := range results {
				if result.OK {
					out.row("ok", result.Pipeline, result.Check, result.Detail)
				} else {
					out.row("FAILED", result.Pipeline, result.Check, "see below")
				}
			}
			return errors.Join(append(failures, out.Flush())...)
		},
	}
	from.addFlags(cmd)
	job.addFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func checkPipeline(cmd *cobra.Command, settings *stream.Settings) []stream.Finding {
	pipeline, err := connect(cmd.Context(), settings, zap.NewNop())
	findings := []stream.Finding{{Subject: "connection", Detail: fmt.Sprintf("Kafka answers at %v", settings.Kafka.Brokers), Err: err}}
	if err != nil {
		return findings
	}
	defer pipeline.Close()
	if settings.Lake.Catalog != nil {
		finding := checkCatalog(cmd.Context(), settings)
		if findings = append(findings, finding); finding.Err != nil {
			return findings
		}
	}
	return append(findings, pipeline.Check(cmd.Context())...)
}

// checkCatalog asks for the dead-letter table, which any pipeline may need. None needs the right to list tables.
func checkCatalog(ctx context.Context, settings *stream.Settings) stream.Finding {
	opened, err := openLake(ctx, settings.Lake)
	if err == nil {
		_, err = opened.Warehouse.Table(lake.Name{Database: "dead_letters", Table: settings.Name}).Load(ctx)
	}
	return stream.Finding{Subject: "catalog", Detail: settings.Lake.Catalog.String() + " answers", Err: err}
}
