package main

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"lakefeed/batch"
	"lakefeed/batch/flow"
	"lakefeed/configs"
	"lakefeed/connectors/store"
)

// jobFlags are what a job takes from the command line.
type jobFlags struct {
	parameters             []string
	zone, scheduled, shard string
	restart                bool
}

func (f *jobFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&f.parameters, "parameter", "p", nil,
		"give a job's ${name} a value, as `name=value`; may be repeated")
	cmd.Flags().StringVar(&f.zone, "timezone", "",
		"the `ZONE` of a job that names none (default: the host's for scheduling, UTC for values)")
	cmd.Flags().StringVar(&f.scheduled, "scheduled", "",
		"a job's scheduled `TIME`, as 2025-01-31, 2025-01-31T02:00:00 or with Z or an offset (default now)")
	cmd.Flags().StringVar(&f.shard, "shard", "", "read only share `i/n` of a job's input, with i from 0")
}

// load reads and checks a job's script. configFile, if given, has its datasources.
func (f *jobFlags) load(file, configFile string) (*batch.Job, error) {
	options, err := f.options()
	if err != nil {
		return nil, err
	}
	if configFile != "" {
		config, err := configs.Load(configFile)
		if err != nil {
			return nil, err
		}
		options.Datasources = config.Datasources
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, usagef("cannot read the job: %v", err)
	}
	return batch.Load(file, text, options)
}

func (f *jobFlags) options() (options batch.Options, err error) {
	options = batch.Options{
		Parameters: map[string]string{},
		OpenStore: func(ctx context.Context, d configs.Datasource) (store.Store, error) {
			return openStore(ctx, d.Address(), d.Store)
		},
		OpenWarehouse: lakeFormats,
		Restart:       f.restart,
	}
	for _, assignment := range f.parameters {
		name, value, found := strings.Cut(assignment, "=")
		if !found || name == "" {
			return options, usagef("-p takes name=value")
		}
		options.Parameters[name] = value
	}
	if f.zone != "" {
		options.Zone, err = batch.ParseZone(f.zone)
		if err != nil {
			return options, usagef("--timezone: %v", err)
		}
	}
	options.Scheduled, options.ScheduledHasZone, err = parseScheduled(f.scheduled)
	if err != nil {
		return options, err
	}
	if f.shard != "" {
		options.Shard, err = flow.ParseShard(f.shard)
		if err != nil {
			return options, usagef("--shard: %v", err)
		}
	}
	return options, nil
}

// Schedulers spell times in all the forms of ISO 8601. Any layout with seconds takes a fraction too.
var (
	scheduledLayouts = []string{
		"2006-01-02", "2006-01-02T15", "2006-01-02T15:04", "2006-01-02T15:04:05",
		"2006-01-02 15:04", "2006-01-02 15:04:05",
		"20060102", "20060102T1504", "20060102T150405", "20060102150405",
	}
	offsetLayouts = []string{"", "Z07:00", "Z0700", "Z07"}
)

func parseScheduled(text string) (at time.Time, hasZone bool, err error) {
	if text == "" {
		return at, false, nil
	}
	for _, layout := range scheduledLayouts {
		for _, offset := range offsetLayouts {
			// After a bare date, -02 is more likely an hour than an offset.
			if offset != "" && !strings.Contains(layout, "15") {
				continue
			}
			if at, err := time.Parse(layout+offset, strings.ToUpper(text)); err == nil {
				return at, offset != "", nil
			}
		}
	}
	return at, false, usagef("--scheduled: expected a time such as "+
		"2025-01-31, 2025-01-31T02:00:00 or 2025-01-31T02:00:00+08:00, not %q", text)
}
