package stream

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"lakefeed/checkpoint"
	"lakefeed/configs"
	"lakefeed/formats/events"
	"lakefeed/lake"
)

// routes leads a source to its table. It does not change, so any goroutine may use it.
type routes struct {
	include, exclude []*regexp.Regexp
	renames          []route
	overrides        []route
	// table is lake.table, for the sources that no rename or override names.
	table    *lake.Name
	base     *tableRules
	reserved lake.Name
	// fingerprint changes when a record could go to another table than before.
	fingerprint string
}

type route struct {
	match *regexp.Regexp
	// table is a name with placeholders, or empty.
	table string
	rules *tableRules
}

// destination is where a source's events go. Without rules, they are dropped.
type destination struct {
	name   lake.Name
	source checkpoint.Source
	// named says that the configuration chose the name. mergesServers says that it did so in a way
	// that is meant for tables of one name on several servers.
	named, mergesServers bool
	rules                *tableRules
}

func newRoutes(p *configs.Pipeline, at blame) (*routes, error) {
	r := &routes{
		include: globs(p.Tables.Include), exclude: globs(p.Tables.Exclude),
		reserved: deadLetterName(p.Name),
	}
	var err error
	r.base, err = tableRules{layout: lake.Layout{Options: p.Lake.Paimon}}.with(configs.Override{
		Key: p.Lake.Key, PartitionBy: p.Lake.PartitionBy, Deletes: p.Lake.Iceberg.Deletes,
		Mode: p.Mode, Truncates: p.Truncates, Columns: &p.Columns,
	}, at, "lake.partitionBy")
	if err != nil {
		return nil, err
	}
	if p.Lake.Table != "" {
		name, err := r.parseName(p.Lake.Table)
		if err != nil {
			return nil, at("lake.table", err)
		}
		r.table = &name
	}
	naming := slices.Clone(p.Tables.Rename)
	for _, rename := range p.Tables.Rename {
		if err := r.checkTemplate(rename.To); err != nil {
			return nil, at("tables.rename", err)
		}
		r.renames = append(r.renames, route{match: glob(rename.From), table: rename.To})
	}
	for i, override := range p.Tables.Overrides {
		at := at.within(fmt.Sprintf("tables.overrides[%d].", i))
		rules, err := r.base.with(override, at, "partitionBy")
		if err != nil {
			return nil, err
		}
		if override.Table != "" {
			if err := r.checkTemplate(override.Table); err != nil {
				return nil, at("table", err)
			}
			naming = append(naming, configs.Rename{From: override.Match, To: override.Table})
		}
		r.overrides = append(r.overrides, route{glob(override.Match), override.Table, rules})
	}
	r.fingerprint = routingFingerprint(p, naming)
	return r, nil
}

// routingFingerprint is stored, so the same rules must always give the same one.
func routingFingerprint(p *configs.Pipeline, naming []configs.Rename) string {
	text := fmt.Sprintf("%q %q %q", p.Lake.Table, p.Tables.Include, p.Tables.Exclude)
	for _, rename := range naming {
		text += fmt.Sprintf(" %q %q", rename.From, rename.To)
	}
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}

// fixed returns the table that takes every record, if there is such a one.
func (r *routes) fixed() (lake.Name, bool) {
	if r.table == nil || len(r.renames) > 0 || len(r.overrides) > 0 {
		return lake.Name{}, false
	}
	return *r.table, true
}

// route returns an *events.Refusal for a source that makes no valid name.
func (r *routes) route(topic string, source events.Source) (destination, error) {
	if source.Table == "" {
		source = events.Source{Table: topic}
	}
	source.Database = cmp.Or(source.Database, source.Schema, lake.DefaultDatabase)
	to := destination{source: checkpoint.Source(source), rules: r.base}
	spellings := []string{source.Database + "." + source.Table}
	if source.Schema != "" && source.Schema != source.Database {
		spellings = append(spellings, source.Schema+"."+source.Table, source.Database+"."+source.Schema+"."+source.Table)
	} else {
		to.source.Schema = ""
	}
	if source.Table == topic {
		spellings = append(spellings, topic)
	}
	matches := func(pattern *regexp.Regexp) bool {
		return slices.ContainsFunc(spellings, func(spelling string) bool {
			return pattern.MatchString(spelling) || namesServer(pattern) && pattern.MatchString(source.Server+"/"+spelling)
		})
	}
	if len(r.include) > 0 && !slices.ContainsFunc(r.include, matches) || slices.ContainsFunc(r.exclude, matches) {
		return destination{}, nil
	}

	var naming route
	if i := slices.IndexFunc(r.overrides, func(o route) bool { return matches(o.match) }); i >= 0 {
		naming, to.rules = r.overrides[i], r.overrides[i].rules
	}
	if i := slices.IndexFunc(r.renames, func(o route) bool { return matches(o.match) }); i >= 0 && naming.table == "" {
		naming = r.renames[i]
	}
	var err error
	switch {
	case naming.table != "":
		to.name, err = r.parseName(fill(naming.table, topic, source))
		to.named, to.mergesServers = true, namesServer(naming.match) || !strings.Contains(naming.table, "{")
	case r.table != nil:
		to.name, to.named, to.mergesServers = *r.table, true, true
	default:
		if to.name, err = lake.NewName(source.Database, source.Table); err == nil {
			err = r.checkFree(to.name)
		}
	}
	if err != nil {
		return destination{}, &events.Refusal{Reason: fmt.Sprintf("source table: %v; name its table in tables.rename", err)}
	}
	return to, nil
}

// namesServer reports whether a pattern has the form server/table.
func namesServer(pattern *regexp.Regexp) bool { return strings.Contains(pattern.String(), "/") }

func fill(template, topic string, source events.Source) string {
	return strings.NewReplacer(
		"{server}", source.Server, "{database}", source.Database, "{schema}", source.Schema, "{table}", source.Table, "{topic}", topic,
	).Replace(template)
}

// allRules returns the pipeline's own rules, then each override's.
func (r *routes) allRules() []*tableRules {
	all := []*tableRules{r.base}
	for _, override := range r.overrides {
		all = append(all, override.rules)
	}
	return all
}

func (r *routes) checkTemplate(template string) error {
	filled := fill(template, "x", events.Source{Server: "x", Database: "x", Schema: "x", Table: "x"})
	if strings.ContainsAny(filled, "{}") {
		return fmt.Errorf("%q has an unknown placeholder; use {server}, {database}, {schema}, {table} or {topic}", template)
	}
	_, err := r.parseName(filled)
	return err
}

func (r *routes) parseName(text string) (lake.Name, error) {
	name, err := lake.ParseName(text)
	if err != nil {
		return name, err
	}
	return name, r.checkFree(name)
}

func (r *routes) checkFree(name lake.Name) error {
	if name == r.reserved || name.Database == markFolder {
		return fmt.Errorf("the name %s is taken by lakefeed's own records", name)
	}
	return nil
}

// glob matches whole names in any letter case, with * and ? as wildcards.
func glob(pattern string) *regexp.Regexp {
	return regexp.MustCompile("(?is)^" + strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "?"))) + "$")
}

func globs(patterns []string) []*regexp.Regexp {
	compiled := make([]*regexp.Regexp, len(patterns))
	for i, pattern := range patterns {
		compiled[i] = glob(pattern)
	}
	return compiled
}
