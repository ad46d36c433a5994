package hudi

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// The field IDs of the columns that a table has besides the user's.
// lakefeed reads files by ID, and other engines by name.
const (
	commitTimeID = 1<<30 + iota
	sequenceID
	recordKeyID
	partitionPathID
	fileNameID
	// orderID is the precombine field. It rises with arrival, so that every reader's merge takes the last write.
	orderID
	// deletedID marks a row as a tombstone. Hudi's delete blocks are not used: no version of them suits all readers.
	deletedID
	// firstDerivedID plus the position of a derived partition field is the ID of its column.
	firstDerivedID

	// A map that is stored as a list needs an ID for its entries: entryIDBase plus the ID of its key.
	entryIDBase = 1 << 29
)

const (
	// metaFieldCount counts the leading systemFields that Hudi leaves out of a commit's schema.
	metaFieldCount = 5
	orderName      = "_lakefeed_order"
)

var (
	stringType   = rows.Type{Kind: rows.String}
	systemFields = []rows.Field{
		{ID: commitTimeID, Name: "_hoodie_commit_time", Type: stringType},
		{ID: sequenceID, Name: "_hoodie_commit_seqno", Type: stringType},
		{ID: recordKeyID, Name: "_hoodie_record_key", Type: stringType},
		{ID: partitionPathID, Name: "_hoodie_partition_path", Type: stringType},
		{ID: fileNameID, Name: "_hoodie_file_name", Type: stringType},
		{ID: orderID, Name: orderName, Type: rows.Type{Kind: rows.Long}},
		{ID: deletedID, Name: "_hoodie_is_deleted", Type: rows.Type{Kind: rows.Boolean}},
	}
)

// storedSchema is the user's schema together with the forms in which its rows are stored.
type storedSchema struct {
	user *rows.Schema
	// change is the schema of rows in a merge: system columns, derived partition columns, and then the user's. A piece
	// stores these columns except for impliedIDs.
	change *rows.Schema
	// file is the schema of the table's files. A copy-on-write table merges nothing on reading, so its files
	// have no order or tombstone column.
	file *rows.Schema
	// avro is file as an Avro schema.
	avro string
}

func newStoredSchema(user *rows.Schema, s *spec) *storedSchema {
	fields := slices.Clone(systemFields)
	for i, f := range s.Partitions {
		if f.Derived {
			fields = append(fields, rows.Field{ID: firstDerivedID + i, Name: f.Name, Type: stringType})
		}
	}
	// Hudi gives a column named _hoodie_operation a special meaning, so no user's column may have that name.
	taken := nameSet{"_hoodie_operation": true}
	for _, f := range fields {
		taken.claim(f.Name)
	}
	for _, name := range s.Pinned {
		taken.claim(name)
	}
	// The user's columns come last, so that adding one leaves all others in their positions.
	for _, f := range user.Fields {
		name, pinned := s.Pinned[f.ID]
		if !pinned {
			name = taken.claim(f.Name)
		}
		fields = append(fields, rows.Field{ID: f.ID, Name: name, Type: storedType(f.Type)})
	}
	change := &rows.Schema{Fields: fields}
	file := change
	if s.Type == CopyOnWrite {
		file = without(change, orderID, deletedID)
	}
	return &storedSchema{user: user, change: change, file: file, avro: avroSchema(file.Fields)}
}

// without returns a schema that lacks the columns with these IDs.
func without(schema *rows.Schema, ids ...int) *rows.Schema {
	isExcluded := func(f rows.Field) bool { return slices.Contains(ids, f.ID) }
	return &rows.Schema{Fields: slices.DeleteFunc(slices.Clone(schema.Fields), isExcluded)}
}

// extends reports whether other engines can read files of the older schema under this one. They match
// columns by name and convert nothing, so any change but a new top-level column needs a rewrite.
func (s *storedSchema) extends(older *storedSchema) bool {
	fields, old := s.file.Fields, older.file.Fields
	return len(fields) >= len(old) && slices.EqualFunc(fields[:len(old)], old, rows.Field.Equal)
}

// nameSet holds names in lower case, which is how Spark compares them.
type nameSet map[string]bool

// claim adds a name to the set and returns it: the nearest to wanted that Avro allows and that is not taken.
func (taken nameSet) claim(wanted string) string {
	name := lake.AvroName(wanted)
	for name == "" || taken[strings.ToLower(name)] {
		name += "_"
	}
	taken[strings.ToLower(name)] = true
	return name
}

// storedType returns the nearest type that Hudi 0.12 has. Arrow lays both out alike, so relabel converts for free.
// Every field is optional, because a tombstone has only its key.
func storedType(t rows.Type) rows.Type {
	members := slices.Clone(t.Fields)
	taken := nameSet{}
	for i, f := range members {
		members[i] = rows.Field{ID: f.ID, Name: taken.claim(f.Name), Type: storedType(f.Type)}
	}
	t.Fields = members
	switch t.Kind {
	case rows.Time:
		t.Kind = rows.Long
	case rows.Timestamp:
		t.Kind = rows.TimestampTZ
	case rows.UUID:
		t.Kind, t.Length = rows.Fixed, 16
	case rows.Map:
		// Avro's maps have only string keys. Any other map is stored as a list of its entries.
		if key := members[0]; key.Type.Kind != rows.String {
			entryType := rows.Type{Kind: rows.Struct, Fields: members}
			t.Kind = rows.List
			t.Fields = []rows.Field{{ID: entryIDBase + key.ID, Name: "element", Type: entryType}}
		}
	}
	return t
}

// relabel returns the same buffers as an array of another type, which must have the same layout.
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

// columnsToRead returns the stored columns that a merge must read to give these columns of the user's: the record key,
// the tombstone mark, and the columns themselves in their stored types.
func columnsToRead(columns *rows.Schema) *rows.Schema {
	out := (&rows.Schema{Fields: systemFields}).Project([]int{recordKeyID, deletedID})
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
