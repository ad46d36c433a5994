package hudi

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/formats/rows"
)

// The field IDs of the columns that a table has besides the user's. lakefeed reads files by ID, and other engines by name.
const (
	commitTimeID = 1<<30 + iota
	sequenceID
	recordKeyID
	partitionPathID
	fileNameID
	// orderID is the precombine field. It rises with arrival, so that every reader's merge takes the last write.
	orderID
	// deletedID marks a tombstone. No kind of delete block suits all readers.
	deletedID
	firstDerivedID

	// entryIDs plus its key's ID is the ID of an entry of a map that is stored as a list.
	entryIDs = 1 << 29
)

const (
	metaFieldCount = 5
	orderName      = "_lakefeed_order"
)

var (
	stringType = rows.Type{Kind: rows.String}
	ownFields  = []rows.Field{
		{ID: commitTimeID, Name: "_hoodie_commit_time", Type: stringType},
		{ID: sequenceID, Name: "_hoodie_commit_seqno", Type: stringType},
		{ID: recordKeyID, Name: "_hoodie_record_key", Type: stringType},
		{ID: partitionPathID, Name: "_hoodie_partition_path", Type: stringType},
		{ID: fileNameID, Name: "_hoodie_file_name", Type: stringType},
		{ID: orderID, Name: orderName, Type: rows.Type{Kind: rows.Long}},
		{ID: deletedID, Name: "_hoodie_is_deleted", Type: rows.Type{Kind: rows.Boolean}},
	}
)

// shape is a schema with the forms in which it is stored.
type shape struct {
	user *rows.Schema
	// change is the schema of staged rows, and file that of the table's files.
	change, file *rows.Schema
	// avro is the text of file.
	avro string
}

func newShape(user *rows.Schema, s *spec) *shape {
	fields := slices.Clone(ownFields)
	for i, f := range s.Partitions {
		if f.Derived {
			fields = append(fields, rows.Field{ID: firstDerivedID + i, Name: f.Name, Type: stringType})
		}
	}
	// Hudi gives _hoodie_operation a meaning wherever it finds it.
	taken := nameSet{"_hoodie_operation": true}
	for _, f := range fields {
		taken.claim(f.Name)
	}
	for _, name := range s.Pinned {
		taken.claim(name)
	}
	// The user's columns come last, so that a new one extends the whole.
	for _, f := range user.Fields {
		name, pinned := s.Pinned[f.ID]
		if !pinned {
			name = taken.claim(f.Name)
		}
		fields = append(fields, rows.Field{ID: f.ID, Name: name, Type: storedType(f.Type)})
	}
	out := &shape{user: user, change: &rows.Schema{Fields: fields}}
	if out.file = out.change; s.Type == CopyOnWrite {
		out.file = without(out.change, orderID, deletedID)
	}
	out.avro = avroSchema(out.file.Fields)
	return out
}

func without(schema *rows.Schema, ids ...int) *rows.Schema {
	return &rows.Schema{Fields: slices.DeleteFunc(slices.Clone(schema.Fields), func(f rows.Field) bool { return slices.Contains(ids, f.ID) })}
}

// extends reports whether other engines read files of the older shape as this one. They match
// columns by name and convert nothing, so any change but a new top-level column needs a rewrite.
func (s *shape) extends(older *shape) bool {
	fields, old := s.file.Fields, older.file.Fields
	return len(fields) >= len(old) && slices.EqualFunc(fields[:len(old)], old, rows.Field.Equal)
}

// nameSet holds names in lower case, which is how Spark compares them.
type nameSet map[string]bool

// claim returns a name that Avro allows and that is not taken.
func (taken nameSet) claim(wanted string) string {
	var out strings.Builder
	for i, r := range wanted {
		if r == '_' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || i > 0 && '0' <= r && r <= '9' {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, "_x%X", r)
		}
	}
	name := out.String()
	for name == "" || taken[strings.ToLower(name)] {
		name += "_"
	}
	taken[strings.ToLower(name)] = true
	return name
}

// storedType is the nearest type that Hudi 0.12 has. Its arrays have the same layout.
// Every field is optional, because a tombstone has only its key.
func storedType(t rows.Type) rows.Type {
	members, taken := slices.Clone(t.Fields), nameSet{}
	for i, f := range members {
		members[i] = rows.Field{ID: f.ID, Name: taken.claim(f.Name), Type: storedType(f.Type)}
	}
	switch t.Fields = members; t.Kind {
	case rows.Time:
		t.Kind = rows.Long
	case rows.Timestamp:
		t.Kind = rows.TimestampTZ
	case rows.UUID:
		t.Kind, t.Length = rows.Fixed, 16
	case rows.Map:
		if members[0].Type.Kind != rows.String {
			entry := rows.Field{ID: entryIDs + members[0].ID, Name: "element", Type: rows.Type{Kind: rows.Struct, Fields: members}}
			t.Kind, t.Fields = rows.List, []rows.Field{entry}
		}
	}
	return t
}

// relabel gives an array a type with the same layout.
func relabel(column arrow.Array, to rows.Type) arrow.Array {
	return array.MakeFromData(relabelData(column.Data(), to.Arrow()))
}

func relabelData(data arrow.ArrayData, to arrow.DataType) arrow.ArrayData {
	var children []arrow.ArrayData
	if nested, ok := to.(arrow.NestedType); ok {
		for i, field := range nested.Fields() {
			children = append(children, relabelData(data.Children()[i], field.Type))
		}
	}
	return array.NewData(to, data.Len(), data.Buffers(), children, data.NullN(), 0)
}

// readSchema is what a merge must read to give the user's columns.
func readSchema(columns *rows.Schema) *rows.Schema {
	out := (&rows.Schema{Fields: ownFields}).Project([]int{recordKeyID, deletedID})
	for _, f := range columns.Fields {
		out.Fields = append(out.Fields, rows.Field{ID: f.ID, Name: f.Name, Type: storedType(f.Type)})
	}
	return out
}

// userRows takes the user's columns out of stored rows.
func userRows(stored rows.Batch, columns *rows.Schema) rows.Batch {
	out := rows.Batch{Schema: columns, Len: stored.Len}
	for _, f := range columns.Fields {
		out.Columns = append(out.Columns, relabel(stored.Column(f.ID), f.Type))
	}
	return out
}
