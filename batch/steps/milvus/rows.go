package milvus

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/batch/flow"
	"lakefeed/batch/steps/internal/columnlist"
	"lakefeed/connectors/milvus"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
	"lakefeed/formats/text"
)

// converter makes a collection's rows out of the job's.
type converter struct {
	// static are the collection's declared fields that the job fills. dynamic are the job's other columns, which Milvus
	// keeps together in one hidden field of JSON.
	static, dynamic []milvus.Field
	// mapping gives a column for each static field, and then for each dynamic one.
	mapping *flow.Mapping
	// sent are the fields of a request: the static ones, and then the hidden field if any are dynamic.
	sent []milvus.Field
	// schema has a column for each of sent.
	schema *rows.Schema
	// key is the position of the primary key, or -1 if Milvus generates it.
	key int
}

var dynamicField = milvus.Field{Name: milvus.DynamicField, Type: milvus.JSON}

// pairColumns says which column of the job goes to which field. Without columnMapping, the column list pairs by name if
// the job has all of its names, and otherwise by position.
func (w *writer) pairColumns(from *rows.Schema, schema *milvus.Schema) (pairs []columnPair, err error) {
	if len(w.pairs) > 0 {
		return w.pairs, nil
	}
	if len(w.declared.Fields) == 0 {
		for _, field := range from.Fields {
			pairs = append(pairs, columnPair{field.Name, field.Name})
		}
		return pairs, nil
	}
	for _, declared := range w.declared.Fields {
		field, _ := schema.Find(declared.Name)
		if !field.Computed && (!field.AutoID || w.mode == upsert) {
			pairs = append(pairs, columnPair{declared.Name, declared.Name})
		}
	}
	if !slices.ContainsFunc(pairs, func(p columnPair) bool { return flow.FindField(from.Fields, p.from) < 0 }) {
		return pairs, nil
	}
	if len(pairs) != len(from.Fields) {
		return nil, fmt.Errorf("%w: pair them by name in columnMapping", columnlist.CountError(from, len(pairs)))
	}
	for i := range pairs {
		pairs[i].from = from.Fields[i].Name
	}
	return pairs, nil
}

// newConverter plans the conversion of the run's input, or says why no row could ever be written.
func (w *writer) newConverter(r *flow.Run, from *rows.Schema, schema *milvus.Schema) (*converter, error) {
	pairs, err := w.pairColumns(from, schema)
	if err != nil {
		return nil, err
	}
	pairs, err = w.dynamicLast(pairs, schema)
	if err != nil {
		return nil, err
	}
	m := &converter{mapping: &flow.Mapping{}, key: -1}
	var converted []rows.Field
	for i, pair := range pairs {
		at, err := flow.NamedColumn(from, "columnMapping", pair.from)
		if err != nil {
			return nil, err
		}
		field, isStatic := schema.Find(pair.to)
		if isStatic {
			m.static = append(m.static, field)
		} else {
			field, _ = w.declared.Find(pair.to)
			field.Name = pair.to
			field.Nullable = true
			m.dynamic = append(m.dynamic, field)
		}
		if field.PrimaryKey {
			m.key = i
		}
		if err := w.checkWritable(field, flow.VectorDimension(r.Input, from.Fields[at].Name)); err != nil {
			return nil, err
		}
		converted = append(converted, rows.Field{Name: field.Name, Type: columnType(field, from.Fields[at].Type)})
		source := flow.ColumnSource{Index: at, Options: text.CastOptions{Zone: r.Zone}}
		m.mapping.Sources = append(m.mapping.Sources, source)
	}
	for _, field := range schema.Fields {
		if !slices.Contains(m.static, field) && !field.TakesNull() && !field.AutoID && !field.Computed {
			return nil, fmt.Errorf("it requires the field %q, and the job gives only %s",
				field.Name, flow.FieldNames(converted))
		}
	}
	m.setSchemas(converted)
	return m, m.mapping.Check(from)
}

// dynamicLast orders the pairs that name a field of the collection before the others. It fails if one of the others
// cannot be a dynamic field.
func (w *writer) dynamicLast(pairs []columnPair, schema *milvus.Schema) ([]columnPair, error) {
	var static, dynamic []columnPair
	for _, pair := range pairs {
		if _, found := schema.Find(pair.to); found {
			static = append(static, pair)
			continue
		}
		if !schema.Dynamic || w.noDynamic || pair.to == milvus.DynamicField {
			return nil, fmt.Errorf("it has no field %q, and cannot take that as a dynamic field; its fields are %s",
				pair.to, fieldNames(schema.Fields))
		}
		dynamic = append(dynamic, pair)
	}
	return append(static, dynamic...), nil
}

// setSchemas sets m.mapping.To, m.sent and m.schema from the mapping's output columns. It may overwrite converted.
func (m *converter) setSchemas(converted []rows.Field) {
	m.mapping.To = flow.NewSchema(converted)
	m.sent = m.static
	m.schema = m.mapping.To
	if len(m.dynamic) > 0 {
		m.sent = append(slices.Clone(m.static), dynamicField)
		hidden := rows.Field{Name: dynamicField.Name, Type: flow.StringType}
		m.schema = flow.NewSchema(append(converted[:len(m.static)], hidden))
	}
}

// checkWritable fails if a field cannot be given values. dimension is the length of the job's vectors, or 0 if unknown.
func (w *writer) checkWritable(field milvus.Field, dimension int) error {
	switch {
	case field.Computed || (field.AutoID && w.mode != upsert):
		return fmt.Errorf("it fills its field %q itself: give that no column", field.Name)
	case field.Type != "" && !slices.Contains(milvus.Types, field.Type):
		return fmt.Errorf("its field %q has a type that lakefeed cannot write (%s)", field.Name, field.Type)
	case dimension != 0 && field.Dimension != 0 && dimension != field.Dimension:
		return fmt.Errorf("its field %q has dimension %d, but the embedding step's is %d",
			field.Name, field.Dimension, dimension)
	}
	return nil
}

func fieldNames(fields []milvus.Field) string {
	named := make([]rows.Field, len(fields))
	for i, field := range fields {
		named[i].Name = field.Name
	}
	return flow.FieldNames(named)
}

var scalarKinds = map[milvus.Type]rows.Kind{
	milvus.Bool:         rows.Boolean,
	milvus.Int8:         rows.Int,
	milvus.Int16:        rows.Int,
	milvus.Int32:        rows.Int,
	milvus.Int64:        rows.Long,
	milvus.Float:        rows.Float,
	milvus.Double:       rows.Double,
	milvus.VarChar:      rows.String,
	milvus.JSON:         rows.String,
	milvus.BinaryVector: rows.Binary,
}

// columnType is the form in which milvus.Column takes a field. A dynamic field without a type keeps its source's.
func columnType(field milvus.Field, source rows.Type) rows.Type {
	switch {
	case scalarKinds[field.Type] != 0:
		return rows.Type{Kind: scalarKinds[field.Type]}
	case field.Type.HasDimension():
		return flow.VectorType
	case field.Type == milvus.SparseFloatVector:
		return rows.Type{Kind: rows.Map, Fields: []rows.Field{
			{Name: "key", Type: rows.Type{Kind: rows.Long}},
			{Name: "value", Type: rows.Type{Kind: rows.Float}},
		}}
	case field.Element != "":
		element := rows.Field{Name: "element", Type: rows.Type{Kind: scalarKinds[field.Element]}}
		return rows.Type{Kind: rows.List, Fields: []rows.Field{element}}
	}
	return source
}

// apply converts a chunk, and rejects the rows that Milvus would refuse. dimensionErr is set if any row has a vector of
// the wrong dimension.
func (m *converter) apply(c *flow.Chunk) (dimensionErr, err error) {
	if err := m.mapping.Apply(c); err != nil {
		return nil, err
	}
	var faults []text.Fault
	check := func(field milvus.Field, values arrow.Array) {
		column := milvus.Column{Field: field, Values: values}
		for row := range c.Batch.Len {
			err := column.Check(row)
			if err == nil {
				continue
			}
			err = fmt.Errorf("field %q: %w", field.Name, err)
			if errors.Is(err, milvus.ErrDimension) {
				dimensionErr = err
			}
			faults = append(faults, text.Fault{Row: row, Reason: err.Error()})
		}
	}
	for i, field := range slices.Concat(m.static, m.dynamic) {
		// The script may leave out the type of a dynamic field, or of its elements.
		isUntyped := field.Type == "" || (field.Type == milvus.Array && field.Element == "")
		if !isUntyped {
			check(field, c.Batch.Columns[i])
		}
	}
	sent := rows.Batch{Schema: m.schema, Columns: slices.Clone(c.Batch.Columns[:len(m.static)]), Len: c.Batch.Len}
	if len(m.dynamic) > 0 {
		hidden := m.dynamicColumn(&c.Batch)
		check(dynamicField, hidden)
		sent.Columns = append(sent.Columns, hidden)
	}
	c.Replace(sent, faults)
	return dimensionErr, nil
}

// dynamicColumn spells each row's dynamic values as a JSON object, without the nulls.
func (m *converter) dynamicColumn(batch *rows.Batch) arrow.Array {
	// Each value is spelt as the JSON object of a batch with that one column, less the braces.
	members := make([]rows.Batch, len(m.dynamic))
	for i := range members {
		at := len(m.static) + i
		members[i] = rows.Batch{
			Schema:  &rows.Schema{Fields: batch.Schema.Fields[at : at+1]},
			Columns: batch.Columns[at : at+1],
			Len:     batch.Len,
		}
	}
	column := &columns.New([]rows.Field{{Type: flow.StringType}})[0]
	var object, member []byte
	for row := range batch.Len {
		object = append(object[:0], '{')
		for i, field := range m.dynamic {
			values := members[i].Columns[0]
			if values.IsNull(row) {
				continue
			}
			if len(object) > 1 {
				object = append(object, ',')
			}
			if field.Type == milvus.JSON {
				name, _ := json.Marshal(field.Name)
				object = fmt.Appendf(object, "%s:%s", name, values.(*array.String).Value(row))
			} else {
				member = rows.AppendJSON(member[:0], &members[i], row)
				object = append(object, member[1:len(member)-1]...)
			}
		}
		column.AppendBytes(append(object, '}'))
	}
	return column.Array(flow.StringType)
}
