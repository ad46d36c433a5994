package batch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"lakefeed/batch/script"
	"lakefeed/configs"
	"lakefeed/formats/rows"
	"lakefeed/formats/textfile"
	"lakefeed/lake"
)

const (
	upsert    = "upsert"
	overwrite = "overwrite"
)

// tableWriter is a writer step named after a lake format.
type tableWriter struct {
	format    string
	warehouse configs.Datasource
	name      lake.Name
	mode      string
	key       []string
	layout    lake.Layout
	hudi      configs.Hudi
	catalog   *configs.Catalog
	fields    []rows.Field

	// In a sync, template stands for name. allRows says that one table is read whole.
	template               string
	modeByDefault, allRows bool
}

func (j *Job) newTableWriter(step script.Step) writer {
	p := step.Parameter
	p.Unused("envType")
	mode, table := p.Get("writeMode"), p.Get("table")
	if j.sync == nil {
		table.Required("the table, as in shop.orders")
	}
	t := &tableWriter{
		format: p.Get("format").Choice(step.Type, step.Type), warehouse: j.readWarehouse(p),
		mode: mode.Choice(appendMode, appendMode, upsert, overwrite), key: p.Get("key").Texts(), fields: readFields(p.Get("column"), columnType),
	}
	var err error
	if t.name, err = lake.ParseName(table.Text()); err != nil && !table.Blank() {
		table.Fail("%v", err)
	}
	for _, item := range p.Get("partitionBy").Items() {
		field, err := lake.ParsePartitionField(item.Text())
		if err != nil {
			item.Fail("%v", err)
		}
		t.layout.PartitionBy = append(t.layout.PartitionBy, field)
	}
	if t.format == "hudi" {
		t.hudi = readHudi(p.Get("hudi"))
	}
	if t.format == "iceberg" {
		t.catalog = readCatalog(p.Get("catalog"))
		t.layout.Deletes = lake.DeleteMode(p.Get("iceberg").Get("deletes").Choice("", "position", "vectors", "rewrite"))
	}
	if t.format == "paimon" {
		options := p.Get("paimon")
		t.layout.Options = map[string]string{}
		for _, name := range options.Names() {
			t.layout.Options[name] = options.Get(name).Text()
		}
	}
	if j.options.Shard.Partial() && t.mode == overwrite {
		mode.Fail("each shard would overwrite the others' rows: with --shard, use append or upsert")
	}
	return t
}

func readHudi(p script.Value) configs.Hudi {
	hudi := configs.Hudi{
		Type: p.Get("type").Choice("", "mor", "cow"), Version: int(p.Get("version").Int(0, 5, 6)), Buckets: int(p.Get("buckets").Int(0, 1, configs.MaxHudiBuckets)),
	}
	if retain := p.Get("retain"); !retain.Blank() {
		var err error
		if hudi.Retain, err = time.ParseDuration(retain.Text()); err != nil || hudi.Retain <= 0 {
			retain.Fail("expected a length of time with its unit, such as 5m")
		}
	}
	return hudi
}

func (t *tableWriter) open(ctx context.Context, r *run, from *rows.Schema) (sink, error) {
	if r.syncing != nil {
		t = t.withOwnKey(r, from)
	}
	objects, err := r.options.OpenStore(ctx, t.warehouse)
	if err != nil {
		return nil, fmt.Errorf("the warehouse: %w", err)
	}
	s := &tableSink{tableWriter: t, ctx: ctx, store: objects, table: r.options.OpenWarehouse[t.format](objects, t.lake()).Table(t.name)}
	state, err := s.table.Load(ctx)
	if err != nil {
		return nil, err
	}
	if state.Lost != nil {
		return nil, fmt.Errorf("table %s: %w", t.name, state.Lost)
	}
	if err := s.table.Accepts(ctx, t.layout); err != nil {
		return nil, err
	}
	if s.mapping, err = t.fit(r, from, state.Schema); err != nil {
		return nil, fmt.Errorf("table %s: %w", t.name, err)
	}
	s.exists, s.distinctKeys = state.Schema != nil, r.fromDatabase && s.mapping.keepsKey(from)
	return s, nil
}

// keepsKey reports whether the key is that of from, unconverted.
func (m *mapping) keepsKey(from *rows.Schema) bool {
	return len(from.Key) > 0 && len(m.to.Key) == len(from.Key) && !slices.ContainsFunc(m.to.Key, func(id int) bool {
		at := m.to.Index(id)
		source := m.sources[at].index
		return source < 0 || !slices.Contains(from.Key, from.Fields[source].ID) || !from.Fields[source].Type.Equal(m.to.Fields[at].Type)
	})
}

// fit maps the job's columns to the table's by name, and adds those that it lacks.
func (t *tableWriter) fit(r *run, from, stored *rows.Schema) (*mapping, error) {
	fields, err := completeFields(t.fields, from)
	if err == nil {
		err = checkNames(fields)
	}
	if err != nil || len(fields) == 0 {
		return &mapping{to: stored}, err
	}
	to := &rows.Schema{}
	if stored != nil {
		to = &rows.Schema{Fields: slices.Clone(stored.Fields), Key: stored.Key, LastID: stored.LastID}
	}
	added := slices.DeleteFunc(slices.Clone(fields), func(f rows.Field) bool { return findField(to.Fields, f.Name) >= 0 })
	if stored != nil && len(added) > 0 {
		if len(added) == len(fields) {
			return nil, fmt.Errorf("it has the columns %s, and the job has none of them (%s): name them in the writer's column list", fieldNames(to.Fields), fieldNames(fields))
		}
		r.notes = append(r.notes, fmt.Sprintf("the table gains the columns %s", fieldNames(added)))
	}
	to.Fields = append(to.Fields, withIDs(added, &to.LastID)...)
	key := t.key
	if len(key) == 0 && stored == nil && r.syncing == nil {
		key = sourceKey(r, from, fields)
	}
	if err := t.fitKey(to, key, stored == nil); err != nil {
		return nil, err
	}
	for _, field := range t.layout.PartitionBy {
		if findField(to.Fields, field.Column) < 0 {
			return nil, fmt.Errorf("partitionBy names %q, which is not among the columns %s", field.Column, fieldNames(to.Fields))
		}
	}
	if t.mode == appendMode && len(to.Key) > 0 && r.syncing == nil {
		r.notes = append(r.notes, "the table has a key, so an appended row replaces the one with its key")
	}
	if len(from.Fields) == 0 {
		return &mapping{to: to}, nil
	}
	return byName(r, from, fields, to)
}

// byName fills a table's columns from the job's, which go by the given names.
func byName(r *run, from *rows.Schema, names []rows.Field, to *rows.Schema) (*mapping, error) {
	m := &mapping{to: to, required: to.Key}
	var absent []rows.Field
	for _, field := range to.Fields {
		at := findField(names, field.Name)
		if at < 0 && (field.Required || slices.Contains(to.Key, field.ID)) {
			return nil, fmt.Errorf("it requires the column %q, and the job has only %s", field.Name, fieldNames(names))
		}
		if at < 0 {
			absent = append(absent, field)
		}
		m.sources = append(m.sources, columnSource{index: at, options: textfile.CastOptions{Zone: r.zone}})
	}
	if len(absent) > 0 {
		r.notes = append(r.notes, fmt.Sprintf("the job has no %s, which will be null in its rows", fieldNames(absent)))
	}
	return m, m.check(from)
}

func canBeKey(t rows.Type) bool { return !t.Nested() && t.Kind != rows.Float && t.Kind != rows.Double }

// sourceKey returns the primary key of a database's table, by the names that its columns get.
func sourceKey(r *run, from *rows.Schema, names []rows.Field) (key []string) {
	if !r.fromDatabase {
		return nil
	}
	for _, id := range from.Key {
		field := names[from.Index(id)]
		if !canBeKey(field.Type) {
			r.notes = append(r.notes, fmt.Sprintf("the table gets no key, because its primary key has %q, which is floating-point or nested", field.Name))
			return nil
		}
		key = append(key, field.Name)
	}
	return key
}

// fitKey gives a new table its key, and checks an old one's.
func (t *tableWriter) fitKey(to *rows.Schema, names []string, isNew bool) error {
	var key []int
	for _, name := range names {
		at := findField(to.Fields, name)
		if at < 0 {
			return fmt.Errorf("key names %q, which is not among the columns %s", name, fieldNames(to.Fields))
		}
		field := &to.Fields[at]
		if !canBeKey(field.Type) || slices.Contains(key, field.ID) {
			return fmt.Errorf("%q cannot be in the key: it is floating-point, nested or named twice", name)
		}
		if key = append(key, field.ID); isNew {
			field.Required = true
		}
	}
	switch sorted := func(ids []int) []int { return slices.Sorted(slices.Values(ids)) }; {
	case isNew:
		to.Key = key
	case len(to.Key) == 0 && (len(key) > 0 || t.mode == upsert):
		return errors.New("it has no key, and cannot be given one: use append or overwrite without a key, or another table")
	case len(key) > 0 && !slices.Equal(sorted(key), sorted(to.Key)):
		return fmt.Errorf("its key is %s, not %s", fieldNames(to.Project(to.Key).Fields), strings.Join(names, ", "))
	}
	if t.mode == upsert && len(to.Key) == 0 {
		return errors.New(`upsert needs a key, as in "key": ["id"]`)
	}
	return nil
}
