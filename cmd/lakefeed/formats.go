package main

import (
	"maps"
	"slices"
	"strings"

	"lakefeed/connectors/store"
	"lakefeed/lake"
	"lakefeed/lake/iceberg"
	"lakefeed/lake/paimon"
	"lakefeed/stream"
)

var lakeFormats = map[string]func(store.Store) lake.Warehouse{
	"iceberg": func(s store.Store) lake.Warehouse { return iceberg.NewWarehouse(s) },
	"paimon":  func(s store.Store) lake.Warehouse { return paimon.NewWarehouse(s) },
}

func formatNames() []string { return slices.Sorted(maps.Keys(lakeFormats)) }

func checkFormats(names ...string) error {
	for _, name := range names {
		if lakeFormats[name] == nil {
			return usagef("--format takes %s, not %q", strings.Join(formatNames(), " or "), name)
		}
	}
	return nil
}

// checkLayouts refuses at start what the format would refuse only at a table's first row.
func checkLayouts(settings *stream.Settings) error {
	if settings.Lake.Format != "paimon" {
		return nil
	}
	for _, layout := range settings.Layouts() {
		if err := paimon.CheckLayout(layout); err != nil {
			return err
		}
	}
	return nil
}
