package main

import (
	"bufio"
	"context"
	"io"

	"github.com/spf13/cobra"

	"lakefeed/formats/rows"
)

// gridRows is how many rows are aligned together, and so held in memory.
const gridRows = 1000

func tableCatCommand() *cobra.Command {
	var where warehouseFlags
	var asJSON bool
	var limit uint64
	cmd := &cobra.Command{
		Use:   "cat DATABASE.TABLE",
		Short: "Print a table's rows",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			table, err := where.find(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if asJSON {
				return printJSONRows(cmd.Context(), cmd.OutOrStdout(), table, limit)
			}
			return printRows(cmd.Context(), cmd.OutOrStdout(), table, limit)
		},
	}
	where.addFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object a line")
	cmd.Flags().Uint64VarP(&limit, "limit", "n", 0, "print at most this many rows (default all)")
	return cmd
}

// eachRow visits at most limit rows, or all when that is 0.
func eachRow(ctx context.Context, table loadedTable, limit uint64, visit func(batch *rows.Batch, row int) error) error {
	var visited uint64
	for batch, err := range table.Scan(ctx, table.state.Schema) {
		if err != nil {
			return err
		}
		for row := range batch.Len {
			if err := visit(&batch, row); err != nil {
				return err
			}
			visited++
			if visited == limit {
				return nil
			}
		}
	}
	return nil
}

func printJSONRows(ctx context.Context, w io.Writer, table loadedTable, limit uint64) error {
	out := bufio.NewWriter(w)
	err := eachRow(ctx, table, limit, func(batch *rows.Batch, row int) error {
		_, err := out.Write(append(rows.AppendJSON(out.AvailableBuffer(), batch, row), '\n'))
		return err
	})
	if err != nil {
		return err
	}
	return out.Flush()
}

func printRows(ctx context.Context, w io.Writer, table loadedTable, limit uint64) error {
	fields := table.state.Schema.Fields
	cells := make([]any, len(fields))
	for i, f := range fields {
		cells[i] = f.Name
	}
	buffered := bufio.NewWriter(w)
	out := newGrid(buffered, cells...)
	count := 0
	err := eachRow(ctx, table, limit, func(batch *rows.Batch, row int) error {
		for i, f := range fields {
			cells[i] = string(rows.AppendText(nil, f.Type, batch.Columns[i], row))
		}
		out.row(cells...)
		count++
		if count%gridRows == 0 {
			return out.Flush()
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := out.Flush(); err != nil {
		return err
	}
	return buffered.Flush()
}
