package main

import (
	"maps"
	"slices"
	"strings"

	"lakefeed/configs"
	"lakefeed/connectors/store"
	"lakefeed/lake"
	"lakefeed/lake/hudi"
	"lakefeed/lake/iceberg"
)

var lakeFormats = map[string]func(store.Store, configs.Lake) lake.Warehouse{
	"iceberg": func(s store.Store, _ configs.Lake) lake.Warehouse { return iceberg.NewWarehouse(s) },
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
