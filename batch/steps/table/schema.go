package table

import (
	"fmt"
	"slices"

	"lakefeed/batch/flow"
	"lakefeed/batch/steps/internal/columnlist"
	"lakefeed/formats/rows"
	"lakefeed/formats/text"
	"lakefeed/lake"
)

// addFolderColumns makes name=value folders fill the table's columns that the job would leave null, as sales/dt=1 can
// fill dt. It returns the input's new schema. It changes r.Input and w.fields, so w must be the run's own copy.
func (w *writer) addFolderColumns(r *flow.Run, from, stored *rows.Schema) *rows.Schema {
	folders, ok := r.Input.(flow.FolderSource)
	if !ok {
		return from
	}
	names := slices.Clone(w.key)
	for _, field := range w.layout.PartitionBy {
		names = append(names, field.Column)
	}
	if stored != nil {
		for _, field := range stored.Fields {
			names = append(names, field.Name)
		}
	}
	for _, name := range names {
		if w.givesPartition(name) || flow.FindField(w.fields, name) >= 0 {
			continue
		}
		added := folders.AddFolderColumn(name)
		if added && w.fields != nil {
			w.fields = append(slices.Clip(w.fields), rows.Field{Name: name})
		}
	}
	return r.Input.Schema()
}

// jobColumns are the columns that a job has for its table: the input's, and then any that only "partition" gives.
type jobColumns struct {
	fields []rows.Field
	// constant says, for each field, whether the script gives its value.
	constant []bool
}

func (w *writer) jobColumns(r *flow.Run, from *rows.Schema) (jobColumns, error) {
	fields, err := columnlist.CompleteDistinct(w.fields, from)
	if err != nil || len(fields) == 0 {
		return jobColumns{}, err
	}
	job := jobColumns{fields: fields, constant: make([]bool, len(fields))}
	if source, ok := flow.Untransformed(r.Input).(flow.ConstantSource); ok && len(from.Fields) > 0 {
		copy(job.constant, source.ConstantColumns())
	}
	for _, given := range w.partition {
		if flow.FindField(fields, given.column) < 0 {
			job.fields = append(job.fields, rows.Field{Name: given.column, Type: flow.StringType})
			job.constant = append(job.constant, true)
		}
	}
	return job, nil
}

func (c jobColumns) isConstant(name string) bool {
	at := flow.FindField(c.fields, name)
	return at >= 0 && c.constant[at]
}

// schemaPlanner works out a table's schema after the job, and how the input's rows become its rows.
type schemaPlanner struct {
	*writer
	run *flow.Run
	// from is the input's schema, and stored the table's, or nil for a new table.
	from, stored *rows.Schema
	job          jobColumns
	// partitionBy is an existing table's partitioning, or else the one that it is to get.
	partitionBy []lake.PartitionField
}

// mapping maps the job's columns to the table's by name, and adds those that the table lacks. Its To is nil if there
// is no table and the job does not know its columns.
func (p schemaPlanner) mapping() (*flow.Mapping, error) {
	if len(p.job.fields) == 0 {
		return &flow.Mapping{To: p.stored}, nil
	}
	to, err := p.extendedSchema()
	if err != nil {
		return nil, err
	}
	key, err := p.chooseKey()
	if err != nil {
		return nil, err
	}
	if err := p.applyKey(to, key); err != nil {
		return nil, err
	}
	for _, field := range p.layout.PartitionBy {
		if _, err := flow.NamedColumn(to, "partitionBy", field.Column); err != nil {
			return nil, err
		}
	}
	if p.mode == appendMode && len(to.Key) > 0 && !p.run.IsDatabaseSync {
		p.run.Notes.Addf("the table has a key, so an appended row replaces the one with its key")
	}
	if len(p.from.Fields) == 0 {
		return &flow.Mapping{To: to}, nil // the input is empty
	}
	return p.byName(to)
}

// extendedSchema returns the table's schema with the job's new columns at its end.
func (p schemaPlanner) extendedSchema() (*rows.Schema, error) {
	to := &rows.Schema{}
	if p.stored != nil {
		to = &rows.Schema{Fields: slices.Clone(p.stored.Fields), Key: p.stored.Key, LastID: p.stored.LastID}
	}
	isStored := func(f rows.Field) bool { return flow.FindField(to.Fields, f.Name) >= 0 }
	added := slices.DeleteFunc(slices.Clone(p.job.fields), isStored)
	if p.stored != nil && len(added) == len(p.job.fields) {
		return nil, fmt.Errorf("it has the columns %s, and the job has none of them (%s): "+
			"name them in the writer's column list", flow.FieldNames(to.Fields), flow.FieldNames(p.job.fields))
	}
	if p.stored != nil && len(added) > 0 {
		p.run.Notes.Addf("the table gains the columns %s", flow.FieldNames(added))
	}
	to.Fields = append(to.Fields, flow.WithIDs(added, &to.LastID)...)
	return to, nil
}

// byName fills each of the table's columns from the job's column of that name, or with null.
func (p schemaPlanner) byName(to *rows.Schema) (*flow.Mapping, error) {
	m := &flow.Mapping{To: to, Required: to.Key}
	var absent []rows.Field
	for _, field := range to.Fields {
		at := flow.FindField(p.job.fields, field.Name)
		switch {
		case at < 0 && (field.Required || slices.Contains(to.Key, field.ID)):
			return nil, fmt.Errorf("it requires the column %q, and the job has only %s",
				field.Name, flow.FieldNames(p.job.fields))
		case at < 0:
			absent = append(absent, field)
		case at >= len(p.from.Fields):
			at = -1 // applyPartitionValues sets the constant
		}
		m.Sources = append(m.Sources, flow.ColumnSource{Index: at, Options: text.CastOptions{Zone: p.run.Zone}})
	}
	if len(absent) > 0 {
		p.run.Notes.Addf("the job has no %s, which will be null in its rows", flow.FieldNames(absent))
	}
	return m, m.Check(p.from)
}
