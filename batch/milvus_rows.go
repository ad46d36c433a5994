package batch

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/connectors/milvus"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
	"lakefeed/formats/text"
)

// milvusRows makes a collection's rows out of the job's.
type milvusRows struct {
	// mapping gives a column for each of own, and then for each of dynamic.
	mapping      *mapping
	own, dynamic []milvus.Field
	// sent is own, and then the dynamic values as one column of JSON if there are any.
	sent   []milvus.Field
	schema *rows.Schema
	// key is the position of the primary key, or -1 if Milvus makes it.
	key int
}

var dynamicField = milvus.Field{Name: milvus.DynamicField, Type: milvus.JSON}

// pair says which column of the job goes to which name.
func (w *milvusWriter) pair(from *rows.Schema, schema *milvus.Schema) (pairs []columnPair, err error) {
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
	if !slices.ContainsFunc(pairs, func(p columnPair) bool { return findField(from.Fields, p.from) < 0 }) {
		return pairs, nil
	}
	if len(pairs) != len(from.Fields) {
		return nil, fmt.Errorf("%w: pair them by name in columnMapping", countError(from, len(pairs)))
	}
	for i := range pairs {
		pairs[i].from = from.Fields[i].Name
	}
	return pairs, nil
}

// fit plans the conversion, or says why no row could ever be written.
func (w *milvusWriter) fit(r *run, from *rows.Schema, schema *milvus.Schema) (*milvusRows, error) {
	pairs, err := w.pair(from, schema)
	if err != nil {
		return nil, err
	}
	var own, dynamic []columnPair
	for _, pair := range pairs {
		if _, found := schema.Find(pair.to); found {
			own = append(own, pair)
		} else if dynamic = append(dynamic, pair); !schema.Dynamic || w.noDynamic || pair.to == milvus.DynamicField {
			return nil, fmt.Errorf("it has no field %q, and cannot take that as a dynamic field; its fields are %s", pair.to, milvusNames(schema.Fields))
		}
	}
	m := &milvusRows{mapping: &mapping{}, key: -1}
	var converted []rows.Field
	for _, pair := range slices.Concat(own, dynamic) {
		at, err := sourceColumn(from, "columnMapping", pair.from)
		if err != nil {
			return nil, err
		}
		field, found := schema.Find(pair.to)
		if found {
			m.own = append(m.own, field)
		} else {
			field, _ = w.declared.Find(pair.to)
			field.Name, field.Nullable = pair.to, true
			m.dynamic = append(m.dynamic, field)
		}
		if field.PrimaryKey {
			m.key = len(converted)
		}
		if err := w.accepts(field, embeddedDimension(r.reader, from.Fields[at].Name)); err != nil {
			return nil, err
		}
		converted = append(converted, rows.Field{Name: field.Name, Type: milvusColumnType(field, from.Fields[at].Type)})
		m.mapping.sources = append(m.mapping.sources, columnSource{index: at, options: text.CastOptions{Zone: r.zone}})
	}
	for _, field := range schema.Fields {
		if !slices.Contains(m.own, field) && !field.TakesNull() && !field.AutoID && !field.Computed {
			return nil, fmt.Errorf("it requires the field %q, and the job gives only %s", field.Name, fieldNames(converted))
		}
	}
	m.mapping.to = newSchema(converted)
	if m.sent, m.schema = m.own, m.mapping.to; len(m.dynamic) > 0 {
		m.sent = append(slices.Clone(m.own), dynamicField)
		m.schema = newSchema(append(converted[:len(m.own)], rows.Field{Name: dynamicField.Name, Type: stringType}))
	}
	return m, m.mapping.check(from)
}

// accepts says why a field cannot be given values. The dimension is theirs, or 0 if unknown.
func (w *milvusWriter) accepts(field milvus.Field, dimension int) error {
	switch {
	case field.Computed || field.AutoID && w.mode != upsert:
		return fmt.Errorf("it fills its field %q itself: give that no column", field.Name)
	case field.Type != "" && !slices.Contains(milvus.Types, field.Type):
		return fmt.Errorf("its field %q has a type that lakefeed cannot write (%s)", field.Name, field.Type)
	case dimension != 0 && field.Dimension != 0 && dimension != field.Dimension:
		return fmt.Errorf("its field %q has dimension %d, but the embedding step's is %d", field.Name, field.Dimension, dimension)
	}
	return nil
}

func milvusNames(fields []milvus.Field) string {
	named := make([]rows.Field, len(fields))
	for i, field := range fields {
		named[i].Name = field.Name
	}
	return fieldNames(named)
}

var milvusKinds = map[milvus.Type]rows.Kind{
	milvus.Bool: rows.Boolean, milvus.Int8: rows.Int, milvus.Int16: rows.Int, milvus.Int32: rows.Int, milvus.Int64: rows.Long,
	milvus.Float: rows.Float, milvus.Double: rows.Double, milvus.VarChar: rows.String, milvus.JSON: rows.String, milvus.BinaryVector: rows.Binary,
}

// milvusColumnType is the form in which milvus.Column takes a field. A dynamic field without a type keeps its source's.
func milvusColumnType(field milvus.Field, source rows.Type) rows.Type {
	switch {
	case milvusKinds[field.Type] != 0:
		return rows.Type{Kind: milvusKinds[field.Type]}
	case field.Type.HasDimension():
		return vectorType
	case field.Type == milvus.SparseFloatVector:
		return rows.Type{Kind: rows.Map, Fields: []rows.Field{{Name: "key", Type: rows.Type{Kind: rows.Long}}, {Name: "value", Type: rows.Type{Kind: rows.Float}}}}
	case field.Element != "":
		return rows.Type{Kind: rows.List, Fields: []rows.Field{{Name: "element", Type: rows.Type{Kind: milvusKinds[field.Element]}}}}
	}
	return source
}

// apply converts a chunk and rejects the rows that Milvus would refuse. It returns one fault of dimension, if there was any.
func (m *milvusRows) apply(c *chunk) (misfit, err error) {
	if err := m.mapping.apply(c); err != nil {
		return nil, err
	}
	var faults []text.Fault
	check := func(field milvus.Field, values arrow.Array) {
		column := milvus.Column{Field: field, Values: values}
		for row := 0; field.Type != "" && row < c.batch.Len; row++ {
			if err := column.Check(row); err != nil {
				if err = fmt.Errorf("field %q: %w", field.Name, err); errors.Is(err, milvus.ErrDimension) {
					misfit = err
				}
				faults = append(faults, text.Fault{Row: row, Reason: err.Error()})
			}
		}
	}
	for i, field := range slices.Concat(m.own, m.dynamic) {
		if field.Type != milvus.Array || field.Element != "" {
			check(field, c.batch.Columns[i])
		}
	}
	next := rows.Batch{Schema: m.schema, Columns: slices.Clone(c.batch.Columns[:len(m.own)]), Len: c.batch.Len}
	if len(m.dynamic) > 0 {
		next.Columns = append(next.Columns, m.dynamicColumn(&c.batch))
		check(dynamicField, next.Columns[len(m.own)])
	}
	c.reject(faults, next)
	return misfit, nil
}

// dynamicColumn spells each row's dynamic values as a JSON object, without the nulls.
func (m *milvusRows) dynamicColumn(batch *rows.Batch) arrow.Array {
	members := make([]rows.Batch, len(m.dynamic))
	for i := range members {
		at := len(m.own) + i
		members[i] = rows.Batch{Schema: &rows.Schema{Fields: batch.Schema.Fields[at : at+1]}, Columns: batch.Columns[at : at+1], Len: batch.Len}
	}
	column := &columns.New([]rows.Field{{Type: stringType}})[0]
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
	return column.Array(stringType)
}
