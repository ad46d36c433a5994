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
	return commandGroup("table", "List, describe and read tables",
		tableListCommand(), tableShowCommand(), tableCatCommand())
}

// warehouseFlags say where to look for tables: in a configuration's warehouses, or in --warehouse.
type warehouseFlags struct {
	selection
	address, format string
}

func (w *warehouseFlags) addFlags(cmd *cobra.Command) {
	w.selection.addFlags(cmd)
	cmd.Flags().StringVar(&w.address, "warehouse", "",
		"a folder, or s3://, oss:// or cos:// and bucket/prefix, instead of -c (default "+defaultWarehouse+")")
	cmd.Flags().StringVar(&w.format, "format", "", "only tables of this `FORMAT`: "+strings.Join(formatNames(), ", "))
}

func (w *warehouseFlags) formats() []string {
	if w.format != "" {
		return []string{w.format}
	}
	return formatNames()
}

// lakes returns the lake settings that the flags select.
func (w *warehouseFlags) lakes() (lakes []configs.Lake, err error) {
	if err := checkFormats(w.formats()...); err != nil {
		return nil, err
	}
	if w.file == "" && w.pipeline == "" {
		for _, format := range w.formats() {
			lakes = append(lakes, configs.Lake{Format: format, Warehouse: cmp.Or(w.address, defaultWarehouse)})
		}
		return lakes, nil
	}
	if w.address != "" {
		return nil, usagef("give either --warehouse or a configuration")
	}
	_, pipelines, err := w.load()
	if err != nil {
		return nil, err
	}
	for _, pipeline := range pipelines {
		if slices.Contains(w.formats(), pipeline.Lake.Format) {
			lakes = append(lakes, pipeline.Lake)
		}
	}
	return lakes, nil
}

// each visits every distinct warehouse.
func (w *warehouseFlags) each(ctx context.Context, visit func(address string, warehouse lake.Warehouse) error) error {
	lakes, err := w.lakes()
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	for _, config := range lakes {
		opened, err := openLake(ctx, config)
		if err != nil {
			return err
		}
		address := config.Warehouse
		identity := config.Format + config.Store.Endpoint + opened.Store.URL("")
		if config.Catalog != nil {
			// Pipelines that share a catalog see the same tables, even if their warehouses differ.
			address = config.Catalog.String()
			identity = address
		}
		if !seen[identity] {
			seen[identity] = true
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

// find loads the one table of this name in the selected warehouses.
func (w *warehouseFlags) find(ctx context.Context, text string) (loadedTable, error) {
	name, err := lake.ParseName(text)
	if err != nil {
		return loadedTable{}, usageError{err}
	}
	var found []loadedTable
	var searched []string
	err = w.each(ctx, func(address string, warehouse lake.Warehouse) error {
		table := warehouse.Table(name)
		state, err := table.Load(ctx)
		searched = append(searched, address)
		if state.Schema != nil {
			found = append(found, loadedTable{table, name, state})
		}
		return err
	})
	if err != nil {
		return loadedTable{}, err
	}
	switch len(found) {
	case 0:
		return loadedTable{}, fmt.Errorf("there is no table %s in %s; `lakefeed table ls` lists them",
			name, strings.Join(slices.Compact(searched), " or "))
	case 1:
		return found[0], nil
	default:
		return loadedTable{}, usagef(
			"several warehouses or formats have a table %s; pick one with --pipeline or --format", name)
	}
}

type tableEntry struct {
	Name      string `json:"name"`
	Warehouse string `json:"warehouse"`
}

func tableListCommand() *cobra.Command {
	var where warehouseFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "ls",
		Short: "List the tables",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			entries := []tableEntry{}
			err := where.each(cmd.Context(), func(address string, warehouse lake.Warehouse) error {
				names, err := warehouse.List(cmd.Context())
				for _, name := range names {
					entries = append(entries, tableEntry{name.String(), address})
				}
				return err
			})
			if err != nil {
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
