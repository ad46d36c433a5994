package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"lakefeed/configs"
	"lakefeed/formats/rows"
	"lakefeed/internal/demo"
	"lakefeed/lake"
	"lakefeed/stream"
)

const (
	demoPipeline = "lakefeed_demo"
	demoConfig   = `
pipelines:
  - name: ` + demoPipeline + `
    kafka: {brokers: [%q], topics: [` + demo.Topic + `]}
    format: debezium
    lake: {format: %s, warehouse: %q, partitionBy: [region]}
    columns: {types: {total: "decimal(12,2)", updated_at: timestamptz}}
    commit: {interval: 1s}
`
)

var demoTable = lake.Name{Database: demo.Database, Table: demo.Table}

func demoCommand() *cobra.Command {
	var warehouse, format string
	var changes uint
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Mirror a generated change stream through an embedded broker",
		Long:  "Runs the real daemon on a generated Debezium stream, and shows the table.\nIt replaces the table of an earlier demo, and touches no other.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if changes == 0 {
				return usagef("--changes must be at least 1")
			}
			if err := checkFormats(format); err != nil {
				return err
			}
			return runDemo(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr(), warehouse, format, int(changes))
		},
	}
	cmd.Flags().StringVar(&warehouse, "warehouse", defaultWarehouse, "the folder to write to")
	cmd.Flags().StringVar(&format, "format", "iceberg", "the table's `FORMAT`: "+strings.Join(formatNames(), ", "))
	cmd.Flags().UintVar(&changes, "changes", 500_000, "how many changes to generate")
	return cmd
}

func runDemo(ctx context.Context, stdout, stderr io.Writer, warehouse, format string, changes int) error {
	shop, err := demo.OpenShop()
	if err != nil {
		return err
	}
	defer shop.Close()
	config, err := configs.Parse("demo", fmt.Appendf(nil, demoConfig, shop.Broker(), format, warehouse))
	if err != nil {
		return err
	}
	all, err := stream.Prepare(config, "demo")
	if err != nil {
		return err
	}
	to, err := openLake(ctx, all[0].Lake)
	if err != nil {
		return err
	}
	if err := clearDemo(ctx, to); err != nil {
		return err
	}
	log := newLogger(stderr, zap.WarnLevel)
	pipeline, err := stream.Connect(ctx, all[0], to, log)
	if err != nil {
		return err
	}
	defer pipeline.Close()

	fmt.Fprintf(stderr, "Mirroring %s inserts, updates and deletes from an embedded broker into %s\n", humanize.Comma(int64(changes)), warehouse)
	tasks, running := errgroup.WithContext(ctx)
	daemon, stop := context.WithCancel(running)
	defer stop()
	tasks.Go(func() error { return shop.Trade(running, changes) })
	tasks.Go(func() error {
		return runPipelines(daemon, []*stream.Pipeline{pipeline}, int64(config.Memory), false, log)
	})
	showProgress(running, stderr, pipeline, int64(changes))
	stop()
	if err := errors.Join(tasks.Wait(), ctx.Err()); err != nil {
		return err
	}
	return showDemoTable(ctx, stdout, warehouse, format, shop.Orders())
}

// clearDemo removes what an earlier demo wrote, whose broker is gone.
func clearDemo(ctx context.Context, from stream.Lake) error {
	// Formats can share a table's folder, so the earlier demo's may be in the way.
	for _, open := range lakeFormats {
		if err := dropDemoTable(ctx, open(from.Store, configs.Lake{})); err != nil {
			return err
		}
	}
	return stream.Forget(ctx, from.Store, demoPipeline)
}

func dropDemoTable(ctx context.Context, from lake.Warehouse) error {
	state, err := from.Table(demoTable).Load(ctx)
	if err != nil {
		return err
	}
	ours := state.Schema == nil || len(state.Offsets) > 0
	for _, entry := range state.Offsets {
		ours = ours && entry.Origin.ClusterID == demo.ClusterID
	}
	if !ours {
		return fmt.Errorf("table %s is not from a demo; choose another folder with --warehouse", demoTable)
	}
	if state.Schema == nil {
		return nil
	}
	return from.Drop(ctx, demoTable)
}

// showProgress returns once every change is committed.
func showProgress(ctx context.Context, w io.Writer, pipeline *stream.Pipeline, changes int64) {
	const width = 30
	live, shownCommits := isTerminal(w), int64(0)
	for status := pipeline.Status(); status.Records < changes; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(100 * time.Millisecond):
		}
		status = pipeline.Status()
		committed, read := int(status.Records*width/changes), int(min(status.Read, changes)*width/changes)
		line := fmt.Sprintf("[%s%s%s] %s read, %s committed, commit %d", strings.Repeat("#", committed), strings.Repeat("-", read-committed),
			strings.Repeat(" ", width-read), humanize.Comma(status.Read), humanize.Comma(status.Records), status.Commits)
		if live {
			fmt.Fprint(w, "\r", line)
		} else if status.Commits > shownCommits {
			fmt.Fprintln(w, line)
		}
		shownCommits = status.Commits
	}
	if live {
		fmt.Fprintln(w)
	}
}

func showDemoTable(ctx context.Context, w io.Writer, warehouse, format string, orders int) error {
	table, err := (&warehouses{address: warehouse, format: format}).find(ctx, demoTable.String())
	if err != nil {
		return err
	}
	fmt.Fprintln(w)
	if err := reportOn(table).print(w); err != nil {
		return err
	}
	fmt.Fprintln(w)
	if err := printRows(ctx, w, table, 5); err != nil {
		return err
	}
	count := 0
	if err := eachRow(ctx, table, 0, func(*rows.Batch, int) error { count++; return nil }); err != nil {
		return err
	}
	if count != orders {
		return fmt.Errorf("the table has %d rows, and the source has %d", count, orders)
	}
	_, err = fmt.Fprintf(w, "\nThe table has %s rows, as many as the source. Read them with: lakefeed table cat %s --warehouse %s --format %s\n",
		humanize.Comma(int64(count)), demoTable, warehouse, format)
	return err
}
