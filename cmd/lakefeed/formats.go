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

// lakeFormats opens a warehouse of each table format, by the format's name.
var lakeFormats = map[string]func(store.Store, configs.Lake) lake.Warehouse{
	"iceberg": openIceberg,
	"paimon":  openPaimon,
	"hudi":    openHudi,
}

func openPaimon(s store.Store, _ configs.Lake) lake.Warehouse { return paimon.NewWarehouse(s) }

func openHudi(s store.Store, config configs.Lake) lake.Warehouse {
	return hudi.NewWarehouse(s, hudi.Options{
		Type:    hudi.Type(config.Hudi.Type),
		Version: config.Hudi.Version,
		Buckets: config.Hudi.Buckets,
		Retain:  config.Hudi.Retain,
	})
}

func formatNames() []string { return slices.Sorted(maps.Keys(lakeFormats)) }

// checkFormats checks the values of the flag --format.
func checkFormats(names ...string) error {
	for _, name := range names {
		if lakeFormats[name] == nil {
			return usagef("--format takes %s, not %q", strings.Join(formatNames(), " or "), name)
		}
	}
	return nil
}

// checkLayouts refuses table settings that Paimon does not support. Otherwise they would fail only at a table's
// first row.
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
