package paimon

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"lakefeed/lake"
)

// settings are the table options that a writer follows.
type settings struct {
	// buckets is -1 for an append table.
	buckets, fileBytes                  int64
	changelog, writeOnly                bool
	compactAt, waitAt, topLevel         int64
	mergeManifestsAt                    int64
	retainMin, retainMax, expireAtATime int64
	retainMillis                        int64
}

// inBackground reports whether writing may go on while a compaction is due.
func (s *settings) inBackground() bool { return s.waitAt > s.compactAt }

// number is an option with a numeric value.
type number struct {
	into            *int64
	fallback, least int64
	units           map[string]int64
}

var (
	noUnits   = map[string]int64{"": 1}
	sizeUnits = unitTable(map[int64]string{1: " b bytes", 1 << 10: "k kb kibibytes", 1 << 20: "m mb mebibytes", 1 << 30: "g gb gibibytes"})
	timeUnits = unitTable(map[int64]string{
		1: " ms milli millis millisecond milliseconds", 1000: "s sec secs second seconds", 60_000: "m min minute minutes",
		3_600_000: "h hour hours", 86_400_000: "d day days",
	})
	quantity = regexp.MustCompile(`^\s*(-?\d{1,10})\s*([a-z]*)\s*$`)
)

func unitTable(spellings map[int64]string) map[string]int64 {
	units := map[string]int64{}
	for size, names := range spellings {
		for name := range strings.SplitSeq(names, " ") {
			units[name] = size
		}
	}
	return units
}

func (s *settings) numbers() map[string]number {
	return map[string]number{
		"bucket":                            {&s.buckets, -1, -2, noUnits},
		"target-file-size":                  {&s.fileBytes, 128 << 20, 1, sizeUnits},
		"num-sorted-run.compaction-trigger": {&s.compactAt, 5, 2, noUnits},
		"num-sorted-run.stop-trigger":       {&s.waitAt, 0, 1, noUnits},
		"num-levels":                        {&s.topLevel, 0, 2, noUnits},
		"manifest.merge-min-count":          {&s.mergeManifestsAt, 30, 1, noUnits},
		"snapshot.num-retained.min":         {&s.retainMin, 10, 1, noUnits},
		"snapshot.num-retained.max":         {&s.retainMax, math.MaxInt32, 1, noUnits},
		"snapshot.expire.limit":             {&s.expireAtATime, 50, 1, noUnits},
		"snapshot.time-retained":            {&s.retainMillis, time.Hour.Milliseconds(), 0, timeUnits},
	}
}

// choices lists the values that lakefeed implements, for the options that change
// what a writer must do. One with none must not be set.
var choices = map[string][]string{
	"changelog-producer": {"none", "input"}, "write-only": {"false", "true"},

	"type": {"table"}, "merge-engine": {"deduplicate"}, "bucket-function.type": {"default"}, "branch": {"main"},
	"file.format": {"parquet"}, "changelog-file.format": {"parquet"}, "manifest.format": {"avro"},
	"write.sequence-number-init-mode": {"scan"}, "metadata.iceberg.storage": {"disabled"}, "tag.automatic-creation": {"none"},
	"deletion-vectors.enabled": {"false"}, "force-lookup": {"false"}, "sequence.snapshot-ordering": {"false"},
	"ignore-delete": {"false"}, "deduplicate.ignore-delete": {"false"}, "ignore-update-before": {"false"}, "primary-key.nullable": {"false"},
	"row-tracking.enabled": {"false"}, "data-evolution.enabled": {"false"}, "pk-clustering-override": {"false"},
	"clustering.incremental": {"false"}, "chain-table.enabled": {"false"}, "metastore.partitioned-table": {"false"},
	"file.format.per.level": nil, "sequence.field": nil, "rowkind.field": nil, "upsert-key": nil,
	"data-file.path-directory": nil, "data-file.external-paths": nil, "record-level.expire-time": nil, "partition.expiration-time": nil,
}

func readSettings(options map[string]string) (s settings, err error) {
	numbers := s.numbers()
	for _, n := range numbers {
		*n.into = n.fallback
	}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		value := strings.ToLower(options[name])
		allowed, restricted := choices[name]
		if restricted = restricted || strings.HasPrefix(name, "pk-") && strings.HasSuffix(name, ".index.columns"); restricted && !slices.Contains(allowed, value) {
			return s, fmt.Errorf("lakefeed does not implement the Paimon option %s=%s", name, options[name])
		}
		if n, isNumber := numbers[name]; isNumber {
			parts := quantity.FindStringSubmatch(value)
			if parts == nil || n.units[parts[2]] == 0 {
				return s, fmt.Errorf("the Paimon option %s=%s is not a number with a known unit", name, options[name])
			}
			count, _ := strconv.ParseInt(parts[1], 10, 32) // it saturates
			if *n.into = count * n.units[parts[2]]; *n.into < n.least {
				return s, fmt.Errorf("the Paimon option %s=%s must be at least %d", name, options[name], n.least)
			}
		}
	}
	if s.retainMax < s.retainMin {
		return s, fmt.Errorf("the Paimon option snapshot.num-retained.max is below snapshot.num-retained.min, which is %d", s.retainMin)
	}
	s.changelog, s.writeOnly = strings.EqualFold(options["changelog-producer"], "input"), strings.EqualFold(options["write-only"], "true")
	s.waitAt, s.topLevel = max(cmp.Or(s.waitAt, s.compactAt+3), s.compactAt), cmp.Or(s.topLevel, s.compactAt+1)-1
	return s, nil
}

// settings says how to write the table, or why lakefeed cannot.
func (s *schema) settings() (settings, error) {
	set, err := readSettings(s.Options)
	switch {
	case err != nil:
		return set, err
	case s.keyed() && set.buckets < 1:
		return set, fmt.Errorf("lakefeed does not implement the Paimon option bucket=%d; a table with a primary key needs a fixed number of buckets", set.buckets)
	case !s.keyed() && set.buckets != -1:
		return set, fmt.Errorf("lakefeed does not implement the Paimon option bucket=%d for a table without a primary key, only -1", set.buckets)
	}
	return set, s.checkColumns()
}

// keyedDefaults are the options of a new table with a key. An append table cannot have either.
var keyedDefaults = map[string]string{"bucket": "4", "changelog-producer": "input"}

func newOptions(layout lake.Layout, keyed bool) map[string]string {
	// Under the legacy names, Java and pypaimon look for a date's partition in different folders.
	options := map[string]string{"file.format": "parquet", "partition.legacy-name": "false"}
	maps.Copy(options, keyedDefaults)
	maps.Copy(options, layout.Options)
	if !keyed {
		options["bucket"] = "-1"
		delete(options, "changelog-producer")
	}
	return options
}

// CheckLayout says why no Paimon table can have a layout.
func CheckLayout(layout lake.Layout) error {
	for _, by := range layout.PartitionBy {
		if by.Transform != lake.Identity {
			return fmt.Errorf("partitionBy has %s, and Paimon partitions only by a column's own value; name a column, such as a date, or set the option bucket", by)
		}
	}
	if layout.Deletes != "" {
		return errors.New("deletes is a setting of Iceberg tables; remove it")
	}
	known := append(slices.Collect(maps.Keys(new(settings).numbers())), "changelog-producer", "write-only")
	for _, name := range slices.Sorted(maps.Keys(layout.Options)) {
		if !slices.Contains(known, name) {
			return fmt.Errorf("lakefeed does not set the Paimon option %s, only %s", name, strings.Join(slices.Sorted(slices.Values(known)), ", "))
		}
	}
	set, err := readSettings(newOptions(layout, true))
	if err == nil && set.buckets < 1 {
		return errors.New("the Paimon option bucket must be at least 1")
	}
	return err
}

// checkLayout refuses a layout that an existing table does not have.
func (s *schema) checkLayout(layout lake.Layout) error {
	has, err := s.settings()
	if err != nil {
		return err
	}
	sameColumn := func(by lake.PartitionField, name string) bool { return strings.EqualFold(by.Column, name) }
	if len(layout.PartitionBy) > 0 && !slices.EqualFunc(layout.PartitionBy, s.PartitionKeys, sameColumn) {
		return fmt.Errorf("it is partitioned by %v, and partitionBy says %v; make them agree, or write to another table", s.PartitionKeys, layout.PartitionBy)
	}
	for _, name := range slices.Sorted(maps.Keys(layout.Options)) {
		if !s.keyed() && keyedDefaults[name] != "" {
			continue
		}
		options := maps.Clone(s.Options)
		options[name] = layout.Options[name]
		if wanted, err := readSettings(options); err != nil || wanted != has {
			return fmt.Errorf("its option %s is %s, and the configuration says %s; change the table with Paimon, or take the option out of the configuration",
				name, cmp.Or(s.Options[name], "the default"), layout.Options[name])
		}
	}
	return nil
}
