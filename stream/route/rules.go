package route

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"lakefeed/configs"
	"lakefeed/formats/events"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// Rules say how one table is decoded and stored.
type Rules struct {
	Options   events.Options
	Layout    lake.Layout
	Truncates TruncatePolicy
}

// TruncatePolicy is the setting truncates. When it is empty, a truncate is applied if its order is certain.
type TruncatePolicy string

// The values of truncates.
const (
	ApplyTruncates  TruncatePolicy = "apply"
	SkipTruncates   TruncatePolicy = "skip"
	StopAtTruncates TruncatePolicy = "stop"
)

// place is a section of the configuration, for errors that name a line.
type place struct {
	config *configs.Config
	prefix string
}

func (p place) within(prefix string) place { return place{p.config, p.prefix + prefix} }

func (p place) errorAt(key string, cause error) error {
	return p.config.Errorf(p.prefix+key, "%v", cause)
}

func pipelineRules(p *configs.Pipeline, at place) (*Rules, error) {
	base := Rules{Layout: lake.Layout{Options: p.Lake.Paimon}}
	own := configs.Override{
		Key: p.Lake.Key, PartitionBy: p.Lake.PartitionBy, Deletes: p.Lake.Iceberg.Deletes,
		Mode: p.Mode, Truncates: p.Truncates, Columns: &p.Columns,
	}
	return base.with(own, at, "lake.partitionBy")
}

// with returns a copy of the rules under an override, whose empty settings change nothing.
// partitionKey is the YAML key of the override's partitionBy, for error messages.
func (r Rules) with(o configs.Override, at place, partitionKey string) (*Rules, error) {
	r.Options.Mode = cmp.Or(events.Mode(o.Mode), r.Options.Mode)
	r.Layout.Deletes = cmp.Or(lake.DeleteMode(o.Deletes), r.Layout.Deletes)
	r.Truncates = cmp.Or(TruncatePolicy(o.Truncates), r.Truncates)
	if o.Key != nil {
		r.Options.Key = o.Key
	}
	if o.PartitionBy != nil {
		if err := r.setPartitions(o.PartitionBy, at.within(partitionKey)); err != nil {
			return nil, err
		}
	}
	if o.Columns != nil {
		if err := r.setColumns(o.Columns, at); err != nil {
			return nil, err
		}
	}
	if err := r.Options.Check(); err != nil {
		return nil, at.errorAt("columns", err)
	}
	return &r, nil
}

func (r *Rules) setPartitions(partitionBy []string, at place) error {
	r.Layout.PartitionBy, r.Options.Partitions, r.Options.Times = nil, nil, nil
	for i, text := range partitionBy {
		field, err := lake.ParsePartitionField(text)
		if err != nil {
			return at.errorAt(fmt.Sprintf("[%d]", i), err)
		}
		r.Layout.PartitionBy = append(r.Layout.PartitionBy, field)
		r.Options.Partitions = append(r.Options.Partitions, field.Column)
		if field.Transform.OfTime() {
			r.Options.Times = append(r.Options.Times, field.Column)
		}
	}
	return nil
}

func (r *Rules) setColumns(columns *configs.Columns, at place) error {
	if columns.Keep != nil || columns.Drop != nil {
		r.Options.Keep, r.Options.Drop = columns.Keep, columns.Drop
	}
	if columns.Metadata != nil {
		r.Options.Metadata = columns.Metadata
	}
	types := map[string]events.Declared{}
	maps.Copy(types, r.Options.Types)
	for _, column := range slices.Sorted(maps.Keys(columns.Types)) {
		declared, err := events.ParseDeclared(columns.Types[column])
		if err != nil {
			return at.errorAt("columns.types."+column, err)
		}
		types[column] = declared
	}
	r.Options.Types = types
	return nil
}

// CheckKey refuses a configured key or mode that an existing table does not have. The schema is nil for a new table.
func (r *Rules) CheckKey(schema *rows.Schema) error {
	if schema == nil || len(schema.Key) == 0 {
		return nil
	}
	stored := events.KeyNames(schema)
	configured := r.Options.Key
	switch {
	case r.Options.Mode == events.ChangeLog:
		return fmt.Errorf("it has the key [%s], so it cannot be a change log; write to another table",
			strings.Join(stored, ", "))
	case len(configured) > 0 && !maps.Equal(lowerCaseSet(stored), lowerCaseSet(configured)):
		return fmt.Errorf("its key is [%s], and the configuration says [%s]; "+
			"make them agree, or write to another table", strings.Join(stored, ", "), strings.Join(configured, ", "))
	}
	return nil
}

func lowerCaseSet(names []string) map[string]bool {
	set := map[string]bool{}
	for _, name := range names {
		set[strings.ToLower(name)] = true
	}
	return set
}
