package main

import (
	"maps"
	"slices"
	"strings"

	"lakefeed/configs"
	"lakefeed/connectors/store"
	"lakefeed/lake"
	"lakefeed/lake/hudi"
	"lakefeed/lake/paimon"
	"lakefeed/stream"
)

var lakeFormats = map[string]func(store.Store, configs.Lake) lake.Warehouse{
	"iceberg": openIceberg,
	"paimon":  func(s store.Store, _ configs.Lake) lake.Warehouse { return paimon.NewWarehouse(s) },
	"hudi": func(s store.Store, c configs.Lake) lake.Warehouse {
		return hudi.NewWarehouse(s, hudi.Options{Type: hudi.Type(c.Hudi.Type), Version: c.Hudi.Version, Buckets: c.Hudi.Buckets, Retain: c.Hudi.Retain})
	},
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
