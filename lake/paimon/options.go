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

	"lakefeed/lake"
	"lakefeed/lake/maintain"
)

const timeRetainedOption = "snapshot.time-retained"

// settings are the table options that a writer follows. numberOptions gives the names of most.
type settings struct {
	// buckets is -1 for an append table.
	buckets   int64
	fileBytes int64
	// changelog is set if commits store their input as changelog files.
	changelog bool
	// writeOnly leaves compaction and expiry to a separate job.
	writeOnly bool

	// A bucket is compacted once it has compactionTrigger runs. Writing waits once it has more than stopTrigger.
	compactionTrigger, stopTrigger int64
	// topLevel is the level of a fully compacted bucket.
	topLevel int64
	// mergeManifestsAt is how many manifests, beyond those that the files need, make a commit merge them.
	mergeManifestsAt int64

	// These say which snapshots stay, and how many one commit may expire.
	retainMin, retainMax, retainMillis int64
	expireLimit                        int64
}

// compactsInBackground reports whether writing may go on while a compaction is due.
func (s *settings) compactsInBackground() bool { return s.stopTrigger > s.compactionTrigger }

// numberOption is an option with a numeric value.
type numberOption struct {
	into *int64
	// fallback is the value when the option is not set.
	fallback int64
	least    int64
	// units has the factor for each unit that may follow the number.
	units map[string]int64
}

var (
	noUnits = map[string]int64{"": 1}
	// Spellings are split at spaces, so a leading space adds the empty one: a number without a unit.
	sizeUnits = unitTable(map[int64]string{
		1:       " b bytes",
		1 << 10: "k kb kibibytes",
		1 << 20: "m mb mebibytes",
		1 << 30: "g gb gibibytes",
	})
	timeUnits = unitTable(map[int64]string{
		1:          " ms milli millis millisecond milliseconds",
		1000:       "s sec secs second seconds",
		60_000:     "m min minute minutes",
		3_600_000:  "h hour hours",
		86_400_000: "d day days",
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

// numberOptions returns the numeric options by their names, each pointing at its field of s.
func (s *settings) numberOptions() map[string]numberOption {
	retainMillis := maintain.DefaultRetention.Milliseconds()
	return map[string]numberOption{
		"bucket":                            {&s.buckets, -1, -2, noUnits},
		"target-file-size":                  {&s.fileBytes, 128 << 20, 1, sizeUnits},
		"num-sorted-run.compaction-trigger": {&s.compactionTrigger, 5, 2, noUnits},
		"num-sorted-run.stop-trigger":       {&s.stopTrigger, 0, 1, noUnits},
		"num-levels":                        {&s.topLevel, 0, 2, noUnits},
		"manifest.merge-min-count":          {&s.mergeManifestsAt, 30, 1, noUnits},
		"snapshot.num-retained.min":         {&s.retainMin, 10, 1, noUnits},
		"snapshot.num-retained.max":         {&s.retainMax, math.MaxInt32, 1, noUnits},
		"snapshot.expire.limit":             {&s.expireLimit, 50, 1, noUnits},
		timeRetainedOption:                  {&s.retainMillis, retainMillis, 0, timeUnits},
	}
}

// supportedValues lists the values that lakefeed implements, for the options that change
// what a writer must do. An option with none must not be set.
var supportedValues = map[string][]string{
	"changelog-producer":              {"none", "input"},
	"write-only":                      {"false", "true"},
	"type":                            {"table"},
	"merge-engine":                    {"deduplicate"},
	"bucket-function.type":            {"default"},
	"branch":                          {"main"},
	"file.format":                     {"parquet"},
	"changelog-file.format":           {"parquet"},
	"manifest.format":                 {"avro"},
	"write.sequence-number-init-mode": {"scan"},
	"metadata.iceberg.storage":        {"disabled"},
	"tag.automatic-creation":          {"none"},
	"deletion-vectors.enabled":        {"false"},
	"force-lookup":                    {"false"},
	"sequence.snapshot-ordering":      {"false"},
	"ignore-delete":                   {"false"},
	"deduplicate.ignore-delete":       {"false"},
	"ignore-update-before":            {"false"},
	"primary-key.nullable":            {"false"},
	"row-tracking.enabled":            {"false"},
	"data-evolution.enabled":          {"false"},
	"pk-clustering-override":          {"false"},
	"clustering.incremental":          {"false"},
	"chain-table.enabled":             {"false"},
	"metastore.partitioned-table":     {"false"},
	"file.format.per.level":           nil,
	"sequence.field":                  nil,
	"rowkind.field":                   nil,
	"upsert-key":                      nil,
	"data-file.path-directory":        nil,
	"data-file.external-paths":        nil,
	"record-level.expire-time":        nil,
	"partition.expiration-time":       nil,
}

// readSettings parses a table's options, and refuses those that lakefeed does not implement.
func readSettings(options map[string]string) (s settings, err error) {
	numbers := s.numberOptions()
	for _, option := range numbers {
		*option.into = option.fallback
	}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if !isSupported(name, options[name]) {
			return s, fmt.Errorf("lakefeed does not implement the Paimon option %s=%s", name, options[name])
		}
		if option, isNumber := numbers[name]; isNumber {
			if err := option.parse(options[name]); err != nil {
				return s, fmt.Errorf("the Paimon option %s=%s %w", name, options[name], err)
			}
		}
	}
	if s.retainMax < s.retainMin {
		return s, fmt.Errorf("the Paimon option snapshot.num-retained.max is below snapshot.num-retained.min, "+
			"which is %d", s.retainMin)
	}
	s.changelog = strings.EqualFold(options["changelog-producer"], "input")
	s.writeOnly = isWriteOnly(options)
	// These two defaults depend on the compaction trigger, as in Paimon. Up to here, topLevel holds the option
	// num-levels.
	s.stopTrigger = max(cmp.Or(s.stopTrigger, s.compactionTrigger+3), s.compactionTrigger)
	s.topLevel = cmp.Or(s.topLevel, s.compactionTrigger+1) - 1
	return s, nil
}

func isWriteOnly(options map[string]string) bool {
	return strings.EqualFold(options["write-only"], "true")
}

func isSupported(name, value string) bool {
	// These options give a primary-key table an index that each writer must keep up.
	if strings.HasPrefix(name, "pk-") && strings.HasSuffix(name, ".index.columns") {
		return false
	}
	values, restricted := supportedValues[name]
	return !restricted || slices.Contains(values, strings.ToLower(value))
}

// parse sets the option's field. Its error follows the option's name and value in a sentence.
func (o numberOption) parse(text string) error {
	parts := quantity.FindStringSubmatch(strings.ToLower(text))
	if parts == nil || o.units[parts[2]] == 0 {
		return errors.New("is not a number with a known unit")
	}
	count, _ := strconv.ParseInt(parts[1], 10, 32) // a number out of range becomes the nearest limit
	*o.into = count * o.units[parts[2]]
	if *o.into < o.least {
		return fmt.Errorf("must be at least %d", o.least)
	}
	return nil
}

// settings is readSettings for a writer: it also checks the number of buckets against the key, and the columns.
func (s *schema) settings() (settings, error) {
	set, err := readSettings(s.Options)
	switch {
	case err != nil:
		return set, err
	case s.keyed() && set.buckets < 1:
		return set, fmt.Errorf("lakefeed does not implement the Paimon option bucket=%d; "+
			"a table with a primary key needs a fixed number of buckets", set.buckets)
	case !s.keyed() && set.buckets != -1:
		return set, fmt.Errorf("lakefeed does not implement the Paimon option bucket=%d "+
			"for a table without a primary key, only -1", set.buckets)
	}
	return set, s.checkColumns()
}

// keyedDefaults are the options of a new table with a key. An append table cannot have either.
var keyedDefaults = map[string]string{"bucket": "4", "changelog-producer": "input"}

// newOptions returns the options of a new table.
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

// CheckLayout refuses a layout that no Paimon table can have.
func CheckLayout(layout lake.Layout) error {
	for _, by := range layout.PartitionBy {
		if by.Transform != lake.Identity {
			return fmt.Errorf("partitionBy has %s, and Paimon partitions only by a column's own value; "+
				"name a column, such as a date, or set the option bucket", by)
		}
	}
	if layout.Deletes != "" {
		return errors.New("deletes is a setting of Iceberg tables; remove it")
	}
	known := append(slices.Collect(maps.Keys(new(settings).numberOptions())), "changelog-producer", "write-only")
	slices.Sort(known)
	for _, name := range slices.Sorted(maps.Keys(layout.Options)) {
		if !slices.Contains(known, name) {
			return fmt.Errorf("lakefeed does not set the Paimon option %s, only %s", name, strings.Join(known, ", "))
		}
	}
	set, err := readSettings(newOptions(layout, true))
	if err == nil && set.buckets < 1 {
		return errors.New("the Paimon option bucket must be at least 1")
	}
	return err
}

// checkLayout refuses a layout that differs from that of the existing table with this schema.
func (s *schema) checkLayout(layout lake.Layout) error {
	has, err := s.settings()
	if err != nil {
		return err
	}
	sameColumn := func(by lake.PartitionField, name string) bool { return strings.EqualFold(by.Column, name) }
	if len(layout.PartitionBy) > 0 && !slices.EqualFunc(layout.PartitionBy, s.PartitionKeys, sameColumn) {
		return fmt.Errorf("it is partitioned by %v, and partitionBy says %v; "+
			"make them agree, or write to another table", s.PartitionKeys, layout.PartitionBy)
	}
	for _, name := range slices.Sorted(maps.Keys(layout.Options)) {
		if !s.keyed() && keyedDefaults[name] != "" {
			continue
		}
		// Settings are compared, and not texts, since one value has many spellings and may be the default.
		options := maps.Clone(s.Options)
		options[name] = layout.Options[name]
		if wanted, err := readSettings(options); err != nil || wanted != has {
			return fmt.Errorf("its option %s is %s, and the configuration says %s; "+
				"change the table with Paimon, or take the option out of the configuration",
				name, cmp.Or(s.Options[name], "the default"), layout.Options[name])
		}
	}
	return nil
}
