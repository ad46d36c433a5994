package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"lakefeed/stream"
	"lakefeed/stream/admin"
	"lakefeed/stream/deadletter"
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
			return checkPipelines(cmd, from, asJSON)
		},
	}
	from.addFlags(cmd)
	job.addFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func checkPipelines(cmd *cobra.Command, from selection, asJSON bool) error {
	_, all, err := from.load()
	if err != nil {
		return err
	}
	var results []checkResult
	var failures []error
	for _, settings := range all {
		for _, finding := range checkPipeline(cmd.Context(), settings) {
			result := checkResult{Pipeline: settings.Name, Check: finding.Subject, OK: true, Detail: finding.Detail}
			if finding.Err != nil {
				result.OK = false
				result.Detail = finding.Err.Error()
				failures = append(failures, finding.Err)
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
}

func checkPipeline(ctx context.Context, settings *stream.Settings) []admin.Finding {
	pipeline, err := connect(ctx, settings, zap.NewNop())
	detail := fmt.Sprintf("Kafka answers at %v", settings.Kafka.Brokers)
	findings := []admin.Finding{{Subject: "connection", Detail: detail, Err: err}}
	if err != nil {
		return findings
	}
	defer pipeline.Close()
	if settings.Lake.Catalog != nil {
		catalog := checkCatalog(ctx, pipeline)
		findings = append(findings, catalog)
		if catalog.Err != nil {
			return findings
		}
	}
	return append(findings, admin.Check(ctx, pipeline)...)
}

// checkCatalog tests the catalog by loading the dead-letter table, which any pipeline may need. It does not list
// tables, because a pipeline does not need that permission.
func checkCatalog(ctx context.Context, p *stream.Pipeline) admin.Finding {
	_, err := p.Destination().Warehouse.Table(deadletter.TableName(p.Name)).Load(ctx)
	return admin.Finding{Subject: "catalog", Detail: p.Lake.Catalog.String() + " answers", Err: err}
}
