package parquet

import (
	"math"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"lakefeed/formats/rows"
)

// MatchByName makes Read find columns and struct members by their names, whatever IDs the file has.
func (r *Reader) MatchByName() { r.byName = true }

// unwantedID is the ID of a field that the schema does not name.
const unwantedID = math.MaxInt32

// numberedByName returns the file's columns with the IDs that their names have in the schema.
func numberedByName(columns []pqarrow.SchemaField, wanted *rows.Schema) []pqarrow.SchemaField {
	columns = slices.Clone(columns)
	for i := range columns {
		columns[i].Field = new(numbered(*columns[i].Field, namesake(wanted.Fields, columns[i].Field.Name)))
	}
	return columns
}

func namesake(fields []rows.Field, name string) rows.Field {
	if at := slices.IndexFunc(fields, func(f rows.Field) bool { return f.Name == name }); at >= 0 {
		return fields[at]
	}
	return rows.Field{ID: unwantedID}
}

func numbered(f arrow.Field, as rows.Field) arrow.Field {
	f.Metadata = arrow.NewMetadata([]string{"PARQUET:field_id"}, []string{strconv.Itoa(as.ID)})
	member := func(i int) rows.Field {
		if i < len(as.Type.Fields) {
			return as.Type.Fields[i]
		}
		return rows.Field{ID: unwantedID}
	}
	switch t := f.Type.(type) {
	case *arrow.StructType:
		members := t.Fields()
		for i, m := range members {
			members[i] = numbered(m, namesake(as.Type.Fields, m.Name))
		}
		f.Type = arrow.StructOf(members...)
	case *arrow.MapType:
		f.Type = arrow.MapOfFields(numbered(t.KeyField(), member(0)), numbered(t.ItemField(), member(1)))
	case *arrow.ListType:
		f.Type = arrow.ListOfField(numbered(t.ElemField(), member(0)))
	}
	return f
}
