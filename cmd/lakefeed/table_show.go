package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"lakefeed/checkpoint"
	"lakefeed/lake"
)

// shownSnapshots is how many of the newest snapshots the text form lists.
const shownSnapshots = 10

// tableReport is the output of `table show`.
type tableReport struct {
	Name        string          `json:"name"`
	Format      string          `json:"format"`
	Location    string          `json:"location"`
	PartitionBy []string        `json:"partitionBy"`
	Columns     []columnReport  `json:"columns"`
	Snapshots   []lake.Snapshot `json:"snapshots"`
	Offsets     []offsetReport  `json:"offsets"`
	Problem     string          `json:"problem,omitempty"`
}

type columnReport struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Required bool   `json:"required"`
	Key      bool   `json:"key"`
}

type offsetReport struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Next      int64  `json:"next"`
}

func tableShowCommand() *cobra.Command {
	var where warehouseFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "show DATABASE.TABLE",
		Short: "Show a table's schema, snapshots and offsets",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			table, err := where.find(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), reportOn(table))
			}
			return reportOn(table).print(cmd.OutOrStdout())
		},
	}
	where.addFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, with every snapshot")
	return cmd
}

func reportOn(table loadedTable) tableReport {
	about := table.Describe()
	// The slices are never nil, so that JSON shows empty ones as [].
	report := tableReport{
		Name:        table.name.String(),
		Format:      about.Format,
		Location:    about.Location,
		PartitionBy: append([]string{}, about.PartitionBy...),
		Snapshots:   append([]lake.Snapshot{}, about.Snapshots...),
		Offsets:     []offsetReport{},
	}
	schema := table.state.Schema
	for _, f := range schema.Fields {
		report.Columns = append(report.Columns,
			columnReport{f.Name, f.Type.String(), f.Required, slices.Contains(schema.Key, f.ID)})
	}
	for _, p := range checkpoint.Sorted(table.state.Offsets) {
		report.Offsets = append(report.Offsets, offsetReport{p.Topic, p.ID, table.state.Offsets[p].Next})
	}
	if table.state.Lost != nil {
		report.Problem = table.state.Lost.Error()
	}
	return report
}

func (r tableReport) print(w io.Writer) error {
	out := newGrid(w, fmt.Sprintf("%s (%s) at %s", r.Name, r.Format, r.Location))
	if len(r.PartitionBy) > 0 {
		out.row("partitioned by " + strings.Join(r.PartitionBy, ", "))
	}
	if r.Problem != "" {
		out.row(r.Problem)
	}
	out.row()
	out.row("COLUMN", "TYPE", "")
	for _, c := range r.Columns {
		note := ""
		if c.Key {
			note = "key"
		} else if c.Required {
			note = "required"
		}
		out.row(c.Name, c.Type, note)
	}
	out.row()
	out.row("SNAPSHOT", "TIME", "OPERATION", "ADDED ROWS", "DELETED ROWS", "FILES", "")
	hidden := max(0, len(r.Snapshots)-shownSnapshots)
	if hidden > 0 {
		out.row(fmt.Sprintf("(%d earlier)", hidden), "", "", "", "", "", "")
	}
	for _, s := range r.Snapshots[hidden:] {
		note := ""
		if s.Current {
			note = "current"
		}
		out.row(s.ID, s.Time.Format(time.RFC3339), s.Operation, s.AddedRows, s.DeletedRows, s.AddedFiles, note)
	}
	out.row()
	out.row("TOPIC", "PARTITION", "NEXT OFFSET")
	for _, o := range r.Offsets {
		out.row(o.Topic, o.Partition, o.Next)
	}
	return out.Flush()
}
