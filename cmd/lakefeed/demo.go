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
	"lakefeed/internal/daemon"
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
`
)

var (
	demoTable       = lake.Name{Database: demo.Database, Table: demo.Table}
	demoDeadLetters = lake.Name{Database: "dead_letters", Table: demoPipeline}
)

func demoCommand() *cobra.Command {
	var warehouse, format string
	var changes uint
	var serve bool
	var listen serverFlags
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Mirror a generated change stream through an embedded broker",
		Long: "Runs the real daemon on a generated Debezium stream, and shows the table.\n" +
			"It replaces the tables of an earlier demo, and touches no other.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if changes == 0 {
				return usagef("--changes must be at least 1")
			}
			if err := checkFormats(format); err != nil {
				return err
			}
			if serve && cmd.Flags().Changed("changes") {
				return usagef("--serve makes changes until it is stopped; leave out --changes")
			}
			if serve {
				return serveDemo(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr(), warehouse, format, listen)
			}
			if err := refuseServerFlags(cmd, "--serve"); err != nil {
				return err
			}
			return runDemo(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr(), warehouse, format, int(changes))
		},
	}
	cmd.Flags().StringVar(&warehouse, "warehouse", defaultWarehouse, "the folder to write to")
	cmd.Flags().StringVar(&format, "format", "iceberg", "the table's `FORMAT`: "+strings.Join(formatNames(), ", "))
	cmd.Flags().UintVar(&changes, "changes", 500_000, "how many changes to generate")
	cmd.Flags().BoolVar(&serve, "serve", false, "keep the stream going, and serve the web console")
	listen.addFlags(cmd, "127.0.0.1:8080")
	return cmd
}

// runDemo mirrors a fixed number of changes, and then prints the table.
func runDemo(ctx context.Context, stdout, stderr io.Writer, warehouse, format string, changes int) error {
	shop, err := demo.OpenShop()
	if err != nil {
		return err
	}
	defer shop.Close()
	plan, err := planDemo(shop, warehouse, format, "    commit: {interval: 1s}\n")
	if err != nil {
		return err
	}
	if err := clearDemo(ctx, plan); err != nil {
		return err
	}
	d := daemon.New(plan, daemon.Options{Connect: connect, Log: newLogger(stderr, zap.WarnLevel)})

	fmt.Fprintf(stderr, "Mirroring %s inserts, updates and deletes from an embedded broker into %s\n",
		humanize.Comma(int64(changes)), warehouse)
	tasks, running := errgroup.WithContext(ctx)
	mirroring, stop := context.WithCancel(running)
	defer stop()
	tasks.Go(func() error { return shop.Generate(running, changes) })
	tasks.Go(func() error { return d.Run(mirroring) })
	showDemoProgress(running, stderr, d, int64(changes))
	stop()
	if err := errors.Join(tasks.Wait(), ctx.Err()); err != nil {
		return err
	}
	return showDemoTable(ctx, stdout, warehouse, format, shop.Orders())
}

// planDemo returns the demo's pipeline, with extraYAML added to its configuration.
func planDemo(shop *demo.Shop, warehouse, format, extraYAML string) (daemon.Plan, error) {
	text := fmt.Sprintf(demoConfig, shop.Broker(), format, warehouse) + extraYAML
	config, err := configs.Parse("demo", []byte(text))
	if err != nil {
		return daemon.Plan{}, err
	}
	all, err := stream.Prepare(config, "demo")
	return daemon.Plan{Pipelines: all, Memory: int64(config.Memory)}, err
}

// clearDemo removes what an earlier demo wrote. The stored offsets belong to that demo's broker, which is gone.
func clearDemo(ctx context.Context, plan daemon.Plan) error {
	from, err := openLake(ctx, plan.Pipelines[0].Lake)
	if err != nil {
		return err
	}
	// The earlier demo may have used another format, whose table has the same folder.
	for _, open := range lakeFormats {
		if err := dropDemoTable(ctx, open(from.Store, configs.Lake{})); err != nil {
			return err
		}
	}
	return stream.Forget(ctx, from.Store, demoPipeline)
}

// dropDemoTable drops the demo's tables. It refuses a table whose offsets are not those of the demo's broker.
func dropDemoTable(ctx context.Context, from lake.Warehouse) error {
	state, err := from.Table(demoTable).Load(ctx)
	if err != nil {
		return err
	}
	fromDemo := state.Schema == nil || len(state.Offsets) > 0
	for _, entry := range state.Offsets {
		fromDemo = fromDemo && entry.Origin.ClusterID == demo.ClusterID
	}
	if !fromDemo {
		return fmt.Errorf("table %s is not from a demo; choose another folder with --warehouse", demoTable)
	}
	if state.Schema == nil {
		return nil
	}
	deadLetters, err := from.Table(demoDeadLetters).Load(ctx)
	if err != nil {
		return err
	}
	if deadLetters.Schema != nil {
		if err := from.Drop(ctx, demoDeadLetters); err != nil {
			return err
		}
	}
	return from.Drop(ctx, demoTable)
}

// showDemoProgress prints a progress bar until every change is committed.
func showDemoProgress(ctx context.Context, w io.Writer, d *daemon.Daemon, changes int64) {
	live := isTerminal(w)
	shownCommits := int64(0)
	for status := (stream.Status{}); status.Records < changes; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(100 * time.Millisecond):
		}
		status = d.Report().Pipelines[0].Status
		line := demoProgressLine(status, changes)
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

// demoProgressLine draws committed changes as "#", and those that are only read as "-".
func demoProgressLine(status stream.Status, changes int64) string {
	const width = 30
	committed := int(status.Records * width / changes)
	read := int(min(status.Read, changes) * width / changes)
	bar := strings.Repeat("#", committed) + strings.Repeat("-", read-committed) + strings.Repeat(" ", width-read)
	return fmt.Sprintf("[%s] %s read, %s committed, commit %d",
		bar, humanize.Comma(status.Read), humanize.Comma(status.Records), status.Commits)
}

// showDemoTable prints the table, and fails unless it has as many rows as the source has orders.
func showDemoTable(ctx context.Context, w io.Writer, warehouse, format string, orders int) error {
	table, err := (&warehouseFlags{address: warehouse, format: format}).find(ctx, demoTable.String())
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
	countRow := func(*rows.Batch, int) error {
		count++
		return nil
	}
	if err := eachRow(ctx, table, 0, countRow); err != nil {
		return err
	}
	if count != orders {
		return fmt.Errorf("the table has %d rows, and the source has %d", count, orders)
	}
	_, err = fmt.Fprintf(w, "\nThe table has %s rows, as many as the source. "+
		"Read them with: lakefeed table cat %s --warehouse %s --format %s\n",
		humanize.Comma(int64(count)), demoTable, warehouse, format)
	return err
}
