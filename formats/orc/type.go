package orc

import (
	"fmt"
	"strconv"
	"strings"

	"lakefeed/formats/convert/nanos"
	"lakefeed/formats/rows"
)

// Kind is an ORC type, numbered as files number it.
type Kind uint8

const (
	Boolean Kind = iota
	TinyInt
	SmallInt
	Int
	BigInt
	Float
	Double
	String
	Binary
	Timestamp
	Array
	Map
	Struct
	Union // read only
	Decimal
	Date
	Varchar
	Char
	Instant // timestamp with local time zone
)

// kinds has each kind's name in Hive, and the kind of its values in a batch.
var kinds = [...]struct {
	name string
	rows rows.Kind
}{
	Boolean:   {"boolean", rows.Boolean},
	TinyInt:   {"tinyint", rows.Int},
	SmallInt:  {"smallint", rows.Int},
	Int:       {"int", rows.Int},
	BigInt:    {"bigint", rows.Long},
	Float:     {"float", rows.Float},
	Double:    {"double", rows.Double},
	String:    {"string", rows.String},
	Binary:    {"binary", rows.Binary},
	Timestamp: {"timestamp", rows.Timestamp},
	Array:     {"array", rows.List},
	Map:       {"map", rows.Map},
	Struct:    {"struct", rows.Struct},
	Union:     {"uniontype", rows.Struct},
	Decimal:   {"decimal", rows.Decimal},
	Date:      {"date", rows.Date},
	Varchar:   {"varchar", rows.String},
	Char:      {"char", rows.String},
	Instant:   {"timestamp with local time zone", rows.TimestampTZ},
}

// kindsOfRows has the kind in which each kind of a batch is written.
var kindsOfRows = [...]Kind{
	rows.Boolean: Boolean, rows.Int: Int, rows.Long: BigInt, rows.Float: Float, rows.Double: Double,
	rows.Decimal: Decimal, rows.Date: Date, rows.Time: String, rows.Timestamp: Timestamp, rows.TimestampTZ: Timestamp,
	rows.String: String, rows.Binary: Binary, rows.UUID: String, rows.Fixed: Binary,
	rows.Struct: Struct, rows.List: Array, rows.Map: Map,
}

const (
	maxDepth     = 100
	maxPrecision = 38
	// defaultScale is Hive's for a decimal whose digits nobody declared.
	defaultScale = 18
)

// Type is a Kind with its parameters.
type Type struct {
	Kind             Kind
	Precision, Scale int // Decimal
	Length           int // Varchar and Char, in characters
	// Logical is rows.Time or rows.Timestamp for a BigInt that its file marks as microseconds.
	Logical rows.Kind
	// Members are a Struct's fields or, without names, an Array's element, a
	// Map's key and value, or a Union's variants.
	Members []Column
}

// Column is a top-level column or a member of a nested type.
type Column struct {
	Name string
	Type Type
}

// String spells the type as Hive does.
func (t Type) String() string {
	if int(t.Kind) >= len(kinds) {
		return fmt.Sprintf("type %d", t.Kind)
	}
	name := kinds[t.Kind].name
	switch t.Kind {
	case Decimal:
		return fmt.Sprintf("%s(%d,%d)", name, t.Precision, t.Scale)
	case Varchar, Char:
		return fmt.Sprintf("%s(%d)", name, t.Length)
	case Array, Map, Struct, Union:
		members := make([]string, len(t.Members))
		for i, m := range t.Members {
			members[i] = m.Type.String()
			if t.Kind == Struct {
				members[i] = quoteName(m.Name) + ":" + members[i]
			}
		}
		return name + "<" + strings.Join(members, ",") + ">"
	default:
		return name
	}
}

// Rows returns the type that the values have in a batch. Member IDs count from 1, so
// use Schema where they must be unique among several columns. A union is a
// struct of "tag" and "field0", "field1"..., of which the tagged one is set.
func (t Type) Rows() rows.Type { return t.rows(new(int), nanos.Refuse) }

// Schema returns the schema of batches with these columns.
func Schema(columns []Column) *rows.Schema { return schemaOf(columns, nanos.Policies{}) }

func schemaOf(columns []Column, policies nanos.Policies) *rows.Schema {
	schema := &rows.Schema{LastID: len(columns)}
	for i, c := range columns {
		t := c.Type.rows(&schema.LastID, policies.Of(i))
		schema.Fields = append(schema.Fields, rows.Field{ID: i + 1, Name: c.Name, Type: t})
	}
	return schema
}

// rows returns the type that the values have in a batch. It numbers the members from *lastID+1, and advances *lastID.
func (t Type) rows(lastID *int, policy nanos.Policy) rows.Type {
	if t.Logical != 0 {
		return policy.Type(t.Logical)
	}
	out := rows.Type{Kind: kinds[t.Kind].rows}
	switch t.Kind {
	case Timestamp, Instant:
		return policy.Type(out.Kind)
	case Decimal:
		out.Precision, out.Scale = t.Precision, t.Scale
	case Union:
		*lastID++
		out.Fields = []rows.Field{{ID: *lastID, Name: "tag", Type: rows.Type{Kind: rows.Int}}}
	}
	id := *lastID
	*lastID += len(t.Members)
	for i, m := range t.Members {
		out.Fields = append(out.Fields, rows.Field{
			ID:       id + 1 + i,
			Name:     t.memberName(i),
			Type:     m.Type.rows(lastID, policy),
			Required: t.Kind == Map && i == 0,
		})
	}
	return out
}

func (t Type) memberName(i int) string {
	switch t.Kind {
	case Array:
		return "element"
	case Map:
		return [...]string{"key", "value"}[i]
	case Union:
		return "field" + strconv.Itoa(i)
	default:
		return t.Members[i].Name
	}
}

// TypeOf returns the ORC type that holds every value of t. ORC has no times,
// UUIDs or fixed binaries: Write stores the first two as text, the last as binary.
// An instant becomes a plain timestamp in UTC, since Spark 3 cannot open a file
// that has a timestamp with local time zone.
func TypeOf(t rows.Type) Type {
	out := Type{Kind: kindsOfRows[t.Kind], Precision: t.Precision, Scale: t.Scale}
	for _, f := range t.Fields {
		member := Column{Type: TypeOf(f.Type)}
		if t.Kind == rows.Struct {
			member.Name = f.Name
		}
		out.Members = append(out.Members, member)
	}
	return out
}

// check validates the type's own parameters and its number of members. Unlike checkWritable, it does not descend into
// the members, and it accepts types that can only be read.
func (t Type) check() error {
	least, most := 0, 0 // members
	switch t.Kind {
	case Array:
		least, most = 1, 1
	case Map:
		least, most = 2, 2
	case Union:
		least, most = 1, 256
	case Struct:
		most = len(t.Members)
	case Decimal:
		if t.Precision < 1 || t.Precision > maxPrecision || t.Scale < 0 || t.Scale > t.Precision {
			return fmt.Errorf("%v needs a precision of 1 to 38 and a scale no larger", t)
		}
	}
	if int(t.Kind) >= len(kinds) {
		return fmt.Errorf("%v is not supported", t)
	}
	if n := len(t.Members); n < least || n > most {
		return fmt.Errorf("%s cannot have %d member types", kinds[t.Kind].name, n)
	}
	return nil
}

// columnCount is how many column IDs the type takes, with its members.
func (t Type) columnCount() int {
	n := 1
	for _, m := range t.Members {
		n += m.Type.columnCount()
	}
	return n
}
