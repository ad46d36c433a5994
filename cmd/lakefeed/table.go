package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"lakefeed/configs"
	"lakefeed/lake"
)

const defaultWarehouse = "./lake"

func tableCommand() *cobra.Command {
	return group("table", "List, describe and read tables", tableListCommand(), tableShowCommand(), tableCatCommand())
}

// warehouses is the flags that say where to look for tables.
type warehouses struct {
	selection
	address, format string
}

func (w *warehouses) addFlags(cmd *cobra.Command) {
	w.selection.addFlags(cmd)
	cmd.Flags().StringVar(&w.address, "warehouse", "", "a folder, or s3://, oss:// or cos:// and bucket/prefix, instead of -c (default "+defaultWarehouse+")")
	cmd.Flags().StringVar(&w.format, "format", "", "only tables of this `FORMAT`: "+strings.Join(formatNames(), ", "))
}

func (w *warehouses) formats() []string {
	if w.format != "" {
		return []string{w.format}
	}
	return formatNames()
}

// each visits every distinct warehouse.
func (w *warehouses) each(ctx context.Context, visit func(address string, warehouse lake.Warehouse) error) error {
	if err := checkFormats(w.formats()...); err != nil {
		return err
	}
	var lakes []configs.Lake
	for _, format := range w.formats() {
		lakes = append(lakes, configs.Lake{Format: format, Warehouse: cmp.Or(w.address, defaultWarehouse)})
	}
	if w.file != "" || w.pipeline != "" {
		if w.address != "" {
			return usagef("give either --warehouse or a configuration")
		}
		_, all, err := w.load()
		if err != nil {
			return err
		}
		lakes = nil
		for _, settings := range all {
			if slices.Contains(w.formats(), settings.Lake.Format) {
				lakes = append(lakes, settings.Lake)
			}
		}
	}
	seen := map[string]bool{}
	for _, config := range lakes {
		opened, err := openLake(ctx, config)
		if err != nil {
			return err
		}
		address, place := config.Warehouse, config.Format+config.Store.Endpoint+opened.Store.URL("")
		if config.Catalog != nil {
			// Pipelines with different warehouses see the same tables in one catalog.
			address = config.Catalog.String()
			place = address
		}
		if !seen[place] {
			seen[place] = true
			if err := visit(address, opened.Warehouse); err != nil {
				return err
			}
		}
	}
	return nil
}

// loadedTable is a table that exists.
type loadedTable struct {
	lake.Table
	name  lake.Name
	state lake.State
}

func (w *warehouses) find(ctx context.Context, text string) (loadedTable, error) {
	name, err := lake.ParseName(text)
	if err != nil {
		return loadedTable{}, usageError{err}
	}
	var found []loadedTable
	var searched []string
	if err := w.each(ctx, func(address string, warehouse lake.Warehouse) error {
		table := warehouse.Table(name)
		state, err := table.Load(ctx)
		if searched = append(searched, address); state.Schema != nil {
			found = append(found, loadedTable{table, name, state})
		}
		return err
	}); err != nil {
		return loadedTable{}, err
	}
	switch len(found) {
	case 0:
		return loadedTable{}, fmt.Errorf("there is no table %s in %s; `lakefeed table ls` lists them", name, strings.Join(slices.Compact(searched), " or "))
	case 1:
		return found[0], nil
	default:
		return loadedTable{}, usagef("several warehouses or formats have a table %s; pick one with --pipeline or --format", name)
	}
}

type tableEntry struct {
	Name      string `json:"name"`
	Warehouse string `json:"warehouse"`
}

func tableListCommand() *cobra.Command {
	var where warehouses
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "ls",
		Short: "List the tables",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			entries := []tableEntry{}
			if err := where.each(cmd.Context(), func(address string, warehouse lake.Warehouse) error {
				names, err := warehouse.List(cmd.Context())
				for _, name := range names {
					entries = append(entries, tableEntry{name.String(), address})
				}
				return err
			}); err != nil {
				return err
			}
			slices.SortStableFunc(entries, func(a, b tableEntry) int { return cmp.Compare(a.Name, b.Name) })
			if asJSON {
				return printJSON(cmd.OutOrStdout(), entries)
			}
			out := newGrid(cmd.OutOrStdout(), "TABLE", "WAREHOUSE")
			for _, entry := range entries {
				out.row(entry.Name, entry.Warehouse)
			}
			return out.Flush()
		},
	}
	where.addFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
