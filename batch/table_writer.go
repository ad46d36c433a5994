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
	"lakefeed/formats/text"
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
	// noKey is set by "key": [].
	noKey bool
	// partition holds the partition columns whose values the script gives.
	partition []partitionValue
	// replace and streamedRows are empty unless the script chooses.
	replace, streamedRows string

	// announced is set in a run's own copy of the step, before the run reads anything.
	announced *announcement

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
	t.noKey = p.Get("key").IsList() && len(t.key) == 0
	t.partition = readPartition(p.Get("partition"))
	t.replace = p.Get("replace").Choice("", replaceTable, replacePartitions)
	t.streamedRows = p.Get("streamedRows").Choice("", keepStreamed, replaceStreamed)
	t.checkChoices(p, j.sync != nil)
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

// checkChoices refuses parameters that contradict each other.
func (t *tableWriter) checkChoices(p script.Value, inSync bool) {
	// A sync settles its mode for each table.
	mayOverwrite := t.mode == overwrite || p.Get("writeMode").Blank() && inSync
	switch {
	case t.replace != "" && !mayOverwrite:
		p.Get("replace").Fail(`it says what an overwrite replaces, so it needs "writeMode": "overwrite"`)
	case t.replace == replaceTable && len(t.partition) > 0:
		p.Get("replace").Fail("with partition, only that partition is replaced: leave one of the two out")
	case t.streamedRows == keepStreamed && mayOverwrite:
		p.Get("streamedRows").Fail(`an overwrite would remove those rows: give "writeMode": "upsert"`)
	}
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
	objects, err := r.options.OpenStore(ctx, t.warehouse)
	if err != nil {
		return nil, fmt.Errorf("the warehouse: %w", err)
	}
	table := r.options.OpenWarehouse[t.format](objects, t.lake()).Table(t.name)
	state, err := table.Load(ctx)
	if err != nil {
		return nil, err
	}
	if state.Lost != nil {
		return nil, fmt.Errorf("table %s: %w", t.name, state.Lost)
	}
	t = t.settled(r, from, state.Schema)
	from = t.takeFolders(r, from, state.Schema)
	if err := table.Accepts(ctx, t.layout); err != nil {
		return nil, err
	}
	s := &tableSink{tableWriter: t, ctx: ctx, run: r, store: objects, table: table, stored: state.Schema}
	if err := s.fitTo(from); err != nil {
		return nil, fmt.Errorf("table %s: %w", t.name, err)
	}
	if r.previewing {
		return s, nil
	}
	return s, s.joinStream(state)
}

// settled returns the writer with what depends on the source and the table. Stored is nil for a new table.
func (t *tableWriter) settled(r *run, from, stored *rows.Schema) *tableWriter {
	own := *t
	if r.syncing != nil {
		if t.noKey {
			from = &rows.Schema{Fields: from.Fields}
		}
		own = *t.withOwnKey(r, from)
	}
	if stored == nil && len(own.layout.PartitionBy) == 0 {
		for _, given := range t.partition {
			field := lake.PartitionField{Column: given.column, Transform: lake.Identity}
			own.layout.PartitionBy = append(own.layout.PartitionBy, field)
		}
	}
	return &own
}

// fitTo works out how the input's rows become the table's.
func (s *tableSink) fitTo(from *rows.Schema) (err error) {
	s.partitionBy = s.layout.PartitionBy
	if s.stored != nil {
		s.partitionBy = partitioningOf(s.table)
	}
	if s.columns, err = s.jobColumns(s.run, from); err != nil {
		return err
	}
	if s.mapping, err = s.fit(s.run, from, s.columns, s.stored, s.partitionBy); err != nil {
		return err
	}
	s.distinctKeys = s.run.fromDatabase && s.mapping.keepsKey(from)
	if s.mapping.to == nil {
		return nil
	}
	if s.given, err = s.givenPartition(); err != nil {
		return err
	}
	s.overwrite, err = s.newOverwrite()
	return err
}

// jobColumns are those that a job has for its table: the input's, and then any that only partition gives.
type jobColumns struct {
	fields []rows.Field
	// constant goes with fields, and marks those whose value is in the script.
	constant []bool
}

func (t *tableWriter) jobColumns(r *run, from *rows.Schema) (jobColumns, error) {
	fields, err := completeFields(t.fields, from)
	if err == nil {
		err = checkNames(fields)
	}
	if err != nil || len(fields) == 0 {
		return jobColumns{}, err
	}
	columns := jobColumns{fields, make([]bool, len(fields))}
	if len(from.Fields) > 0 {
		columns.constant = constantColumns(r, len(fields))
	}
	for _, given := range t.partition {
		if findField(fields, given.column) < 0 {
			columns.fields = append(columns.fields, rows.Field{Name: given.column, Type: stringType})
			columns.constant = append(columns.constant, true)
		}
	}
	return columns, nil
}

func (c jobColumns) isConstant(name string) bool {
	at := findField(c.fields, name)
	return at >= 0 && c.constant[at]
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
func (t *tableWriter) fit(
	r *run, from *rows.Schema, columns jobColumns, stored *rows.Schema, partitionBy []lake.PartitionField,
) (*mapping, error) {
	fields := columns.fields
	if len(fields) == 0 {
		return &mapping{to: stored}, nil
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
	key, err := t.chooseKey(r, from, columns, stored, partitionBy)
	if err != nil {
		return nil, err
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
		if at >= len(from.Fields) {
			at = -1 // partition gives the value
		}
		m.sources = append(m.sources, columnSource{index: at, options: text.CastOptions{Zone: r.zone}})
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

// chooseKey returns the key that the table must have, or nothing if any will do.
func (t *tableWriter) chooseKey(
	r *run, from *rows.Schema, columns jobColumns, stored *rows.Schema, partitionBy []lake.PartitionField,
) ([]string, error) {
	// In a sync, t.key is the source's.
	if t.noKey || len(t.key) > 0 && r.syncing == nil {
		return t.key, nil
	}
	var constants []string
	for _, field := range partitionBy {
		if columns.isConstant(field.Column) {
			constants = append(constants, field.Column)
		}
	}
	key := t.key
	if r.syncing == nil && (stored == nil || len(constants) > 0) {
		key = sourceKey(r, from, columns.fields)
	}
	if len(key) == 0 {
		return nil, nil
	}
	// Each value of a constant has a snapshot of its own, with each of the source's keys again.
	joined := slices.Clone(key)
	for _, name := range constants {
		if !slices.ContainsFunc(joined, func(other string) bool { return strings.EqualFold(other, name) }) {
			joined = append(joined, name)
		}
	}
	switch {
	case stored != nil && len(joined) > len(key) && hasKey(stored, key):
		return nil, fmt.Errorf("its key lacks the constant partition column %q, so these rows would take the place of "+
			`those in other partitions; load a new table, or give "key": [%s] to move the rows`,
			joined[len(key)], fieldNames(stored.Project(stored.Key).Fields))
	case stored != nil && r.syncing == nil:
		return nil, nil
	}
	return joined, nil
}

func hasKey(schema *rows.Schema, names []string) bool {
	keyFields := schema.Project(schema.Key).Fields
	isAbsent := func(name string) bool { return findField(keyFields, name) < 0 }
	return len(names) == len(keyFields) && !slices.ContainsFunc(names, isAbsent)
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
	case t.noKey && len(to.Key) > 0:
		return fmt.Errorf(`its key is %s, and "key": [] asks for none: leave that out, or load another table`,
			fieldNames(to.Project(to.Key).Fields))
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
