// Package route decides which table a record goes to, and under which rules.
//
// A source is the database table that an event names. Records that name none, such as plain JSON, count as a
// source with their topic's name. Start at Routes.Route.
package route

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"lakefeed/checkpoint"
	"lakefeed/configs"
	"lakefeed/formats/events"
	"lakefeed/lake"
)

// Routes is a pipeline's routing. It does not change, so any goroutine may use it.
type Routes struct {
	include, exclude   []pattern
	renames, overrides []rule
	// defaultTable is lake.table, for the sources that no rename or override names.
	defaultTable *lake.Name
	defaults     *Rules
	isReserved   func(lake.Name) bool
	fingerprint  string
}

// rule is one entry of tables.rename or tables.overrides. It chooses a source's table, and Rules say how that table
// is written.
type rule struct {
	match pattern
	// template is a table's name with placeholders. It may be empty in an override.
	template string
	// rules is nil in a rename.
	rules *Rules
}

// Destination is where a source's events go. The zero value means that they are dropped.
type Destination struct {
	Table  lake.Name
	Source checkpoint.Source
	Rules  *Rules
	// namedByConfig says that the configuration chose the table's name. mergesServers says that it did so in a
	// way that is meant for tables of one name on several servers.
	namedByConfig, mergesServers bool
}

// Dropped reports whether the configuration leaves the source out.
func (d Destination) Dropped() bool { return d.Rules == nil }

// New checks the routing of the pipeline that the configuration has at path. No source is led to a reserved name.
func New(config *configs.Config, path string, p *configs.Pipeline, isReserved func(lake.Name) bool) (*Routes, error) {
	at := place{config, path + "."}
	r := &Routes{
		include: compileAll(p.Tables.Include), exclude: compileAll(p.Tables.Exclude),
		isReserved: isReserved, fingerprint: fingerprint(p),
	}
	var err error
	r.defaults, err = pipelineRules(p, at)
	if err != nil {
		return nil, err
	}
	if p.Lake.Table != "" {
		name, err := r.parseName(p.Lake.Table)
		if err != nil {
			return nil, at.errorAt("lake.table", err)
		}
		r.defaultTable = &name
	}
	for _, rename := range p.Tables.Rename {
		if err := r.checkTemplate(rename.To); err != nil {
			return nil, at.errorAt("tables.rename", err)
		}
		r.renames = append(r.renames, rule{match: compile(rename.From), template: rename.To})
	}
	for i, override := range p.Tables.Overrides {
		if err := r.addOverride(override, at.within(fmt.Sprintf("tables.overrides[%d].", i))); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *Routes) addOverride(override configs.Override, at place) error {
	rules, err := r.defaults.with(override, at, "partitionBy")
	if err != nil {
		return err
	}
	if override.Table != "" {
		if err := r.checkTemplate(override.Table); err != nil {
			return at.errorAt("table", err)
		}
	}
	r.overrides = append(r.overrides, rule{match: compile(override.Match), template: override.Table, rules: rules})
	return nil
}

// fingerprint is stored in the low mark, so the same rules must give the same one in every release.
func fingerprint(p *configs.Pipeline) string {
	text := fmt.Sprintf("%q %q %q", p.Lake.Table, p.Tables.Include, p.Tables.Exclude)
	for _, rename := range p.Tables.Rename {
		text += fmt.Sprintf(" %q %q", rename.From, rename.To)
	}
	for _, override := range p.Tables.Overrides {
		if override.Table != "" {
			text += fmt.Sprintf(" %q %q", override.Match, override.Table)
		}
	}
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}

// Only returns the destination of a pipeline that sends all records to a single table, and false for any other
// pipeline. The destination's Source is empty.
func (r *Routes) Only() (Destination, bool) {
	if r.defaultTable == nil || len(r.renames) > 0 || len(r.overrides) > 0 {
		return Destination{}, false
	}
	return Destination{Table: *r.defaultTable, Rules: r.defaults}, true
}

// Routing returns what package checkpoint must know of the routes.
func (r *Routes) Routing() checkpoint.Routing {
	routing := checkpoint.Routing{Fingerprint: r.fingerprint, TableOf: r.TableOf}
	if only, exists := r.Only(); exists {
		routing.OnlyTable = only.Table.String()
	}
	return routing
}

// TableOf returns the name of a source's table, or "" if it has none.
func (r *Routes) TableOf(topic string, source checkpoint.Source) string {
	to, _ := r.Route(topic, source)
	if to.Dropped() {
		return ""
	}
	return to.Table.String()
}

// Route returns a source's destination. For a source that makes no valid table name, it returns the zero
// Destination and an *events.Refusal.
func (r *Routes) Route(topic string, source checkpoint.Source) (Destination, error) {
	if source.Table == "" {
		source = checkpoint.Source{Table: topic}
	}
	source.Database = cmp.Or(source.Database, source.Schema, lake.DefaultDatabase)
	names := namesOf(topic, source)
	included := len(r.include) == 0 || slices.ContainsFunc(r.include, names.match)
	if !included || slices.ContainsFunc(r.exclude, names.match) {
		return Destination{}, nil
	}

	override := firstMatch(r.overrides, names)
	naming := override
	if naming.template == "" {
		naming = firstMatch(r.renames, names)
	}
	to := Destination{Source: source, Rules: cmp.Or(override.rules, r.defaults)}
	if source.Schema == source.Database {
		to.Source.Schema = ""
	}
	var err error
	switch {
	case naming.template != "":
		to.Table, err = r.parseName(fillTemplate(naming.template, topic, source))
		to.namedByConfig = true
		to.mergesServers = naming.match.namesServer || !strings.Contains(naming.template, "{")
	case r.defaultTable != nil:
		to.Table = *r.defaultTable
		to.namedByConfig = true
		to.mergesServers = true
	default:
		to.Table, err = r.unlessReserved(lake.NewName(source.Database, source.Table))
	}
	if err != nil {
		reason := fmt.Sprintf("source table: %v; name its table in tables.rename", err)
		return Destination{}, &events.Refusal{Reason: reason}
	}
	return to, nil
}

// firstMatch returns the zero rule if none matches.
func firstMatch(rules []rule, names sourceNames) rule {
	for _, candidate := range rules {
		if names.match(candidate.match) {
			return candidate
		}
	}
	return rule{}
}

// AllRules returns the pipeline's own rules, and then each override's.
func (r *Routes) AllRules() []*Rules {
	all := []*Rules{r.defaults}
	for _, override := range r.overrides {
		all = append(all, override.rules)
	}
	return all
}

// Defaults returns the rules of the tables that no override matches.
func (r *Routes) Defaults() *Rules { return r.defaults }

func fillTemplate(template, topic string, source checkpoint.Source) string {
	return strings.NewReplacer(
		"{server}", source.Server,
		"{database}", source.Database,
		"{schema}", source.Schema,
		"{table}", source.Table,
		"{topic}", topic,
	).Replace(template)
}

func (r *Routes) checkTemplate(template string) error {
	filled := fillTemplate(template, "x", checkpoint.Source{Server: "x", Database: "x", Schema: "x", Table: "x"})
	if strings.ContainsAny(filled, "{}") {
		return fmt.Errorf("%q has an unknown placeholder; use {server}, {database}, {schema}, {table} or {topic}",
			template)
	}
	_, err := r.parseName(filled)
	return err
}

func (r *Routes) parseName(text string) (lake.Name, error) {
	return r.unlessReserved(lake.ParseName(text))
}

func (r *Routes) unlessReserved(name lake.Name, err error) (lake.Name, error) {
	if err == nil && r.isReserved(name) {
		err = fmt.Errorf("the name %s is taken by lakefeed's own records", name)
	}
	return name, err
}

// TablesFunc lets a function lead a decoder to its tables.
type TablesFunc func(checkpoint.Source) (*events.Table, error)

// Route implements events.Tables.
func (f TablesFunc) Route(source checkpoint.Source) (*events.Table, error) { return f(source) }
