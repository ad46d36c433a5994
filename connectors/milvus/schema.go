package milvus

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/milvus-io/milvus-proto/go-api/v2/commonpb"
	"github.com/milvus-io/milvus-proto/go-api/v2/schemapb"
)

// Type is a field's data type, spelt as Milvus spells it.
type Type string

// The types that can be written.
const (
	Bool              Type = "Bool"
	Int8              Type = "Int8"
	Int16             Type = "Int16"
	Int32             Type = "Int32"
	Int64             Type = "Int64"
	Float             Type = "Float"
	Double            Type = "Double"
	VarChar           Type = "VarChar"
	JSON              Type = "JSON"
	Array             Type = "Array"
	FloatVector       Type = "FloatVector"
	Float16Vector     Type = "Float16Vector"
	BFloat16Vector    Type = "BFloat16Vector"
	BinaryVector      Type = "BinaryVector"
	SparseFloatVector Type = "SparseFloatVector"
)

var (
	// ElementTypes are those that an Array can hold.
	ElementTypes = []Type{Bool, Int8, Int16, Int32, Int64, Float, Double, VarChar}
	// Types are all that can be written.
	Types = slices.Concat(ElementTypes, []Type{
		JSON, Array, FloatVector, Float16Vector, BFloat16Vector, BinaryVector, SparseFloatVector,
	})
)

// The limits of a Milvus with its default settings.
const (
	MaxDimension = 32768
	MaxLength    = 65535
	MaxCapacity  = 4096
	maxJSONBytes = 65536
)

// HasDimension reports whether the type is a dense vector.
func (t Type) HasDimension() bool {
	return t == FloatVector || t == Float16Vector || t == BFloat16Vector || t == BinaryVector
}

func (t Type) isVector() bool { return t.HasDimension() || t == SparseFloatVector }

func (t Type) proto() schemapb.DataType { return schemapb.DataType(schemapb.DataType_value[string(t)]) }

// Field is a column of a collection. Element is the type of an Array's elements, and a limit of 0 means none.
type Field struct {
	Name                              string
	Type, Element                     Type
	Dimension, MaxLength, MaxCapacity int
	PrimaryKey, AutoID, PartitionKey  bool
	Nullable, HasDefault              bool
	// Computed marks the output of a function, such as BM25.
	Computed bool
}

// DynamicField holds, as one JSON object, a row's values that have no field of their own.
const DynamicField = "$meta"

// TakesNull reports whether a row may lack the value.
func (f Field) TakesNull() bool { return f.Nullable || f.HasDefault }

// Schema describes a collection. Its fields leave out the DynamicField.
type Schema struct {
	Fields  []Field
	Dynamic bool
}

// Find returns the field of exactly this name.
func (s *Schema) Find(name string) (Field, bool) {
	for _, f := range s.Fields {
		if f.Name == name {
			return f, true
		}
	}
	return Field{}, false
}

var validName = regexp.MustCompile(`^[A-Za-z_]\w{0,254}$`)

// CheckName refuses what cannot name a collection or a field.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%q is no name for Milvus, "+
			"which takes up to 255 letters, digits and underscores, and no digit first", name)
	}
	return nil
}

// Check refuses a schema that Milvus would refuse whatever its settings.
func (s *Schema) Check() error {
	keys, vectors := 0, 0
	for _, f := range s.Fields {
		if err := CheckName(f.Name); err != nil {
			return err
		}
		if need := f.unmetNeed(); need != "" {
			return fmt.Errorf("column %q needs %s", f.Name, need)
		}
		if f.PrimaryKey {
			keys++
		}
		if f.Type.isVector() {
			vectors++
		}
	}
	if keys != 1 {
		return errors.New(`exactly one column must be the primary key, ` +
			`as in {"name": "id", "type": "Int64", "primaryKey": true, "autoId": true}`)
	}
	if vectors == 0 {
		return errors.New("a column must be a vector")
	}
	return nil
}

// unmetNeed completes the sentence "the column needs", or is empty for a valid field.
func (f Field) unmetNeed() string {
	switch {
	case f.Type == "":
		return "a type"
	case f.Type.HasDimension() && f.Dimension < 2:
		return "a dimension of at least 2"
	case f.Type == BinaryVector && f.Dimension%8 != 0:
		return "a dimension that is a multiple of 8"
	case f.Type == Array && f.Element == "":
		return "an elementType"
	case (f.PrimaryKey || f.PartitionKey) && ((f.Type != Int64 && f.Type != VarChar) || f.Nullable):
		return "to be Int64 or VarChar, and not nullable, as it is a key"
	case f.AutoID && !f.PrimaryKey:
		return "to be the primary key, as it has autoId"
	}
	return ""
}

// limits maps the names of Milvus's type parameters to the struct fields that hold them.
func (f *Field) limits() map[string]*int {
	return map[string]*int{"dim": &f.Dimension, "max_length": &f.MaxLength, "max_capacity": &f.MaxCapacity}
}

func (s *Schema) proto(name string) *schemapb.CollectionSchema {
	out := &schemapb.CollectionSchema{Name: name, EnableDynamicField: s.Dynamic}
	for _, f := range s.Fields {
		field := &schemapb.FieldSchema{
			Name: f.Name, DataType: f.Type.proto(), ElementType: f.Element.proto(),
			IsPrimaryKey: f.PrimaryKey, AutoID: f.AutoID, IsPartitionKey: f.PartitionKey, Nullable: f.Nullable,
		}
		for key, limit := range f.limits() {
			if *limit > 0 {
				pair := &commonpb.KeyValuePair{Key: key, Value: strconv.Itoa(*limit)}
				field.TypeParams = append(field.TypeParams, pair)
			}
		}
		out.Fields = append(out.Fields, field)
	}
	return out
}

func schemaOf(described *schemapb.CollectionSchema) *Schema {
	s := &Schema{Dynamic: described.GetEnableDynamicField()}
	for _, field := range described.GetFields() {
		if field.IsDynamic {
			continue
		}
		f := Field{
			Name: field.Name, Type: Type(field.DataType.String()),
			PrimaryKey: field.IsPrimaryKey, AutoID: field.AutoID, PartitionKey: field.IsPartitionKey,
			Nullable: field.Nullable, HasDefault: field.DefaultValue != nil, Computed: field.IsFunctionOutput,
		}
		if f.Type == Array {
			f.Element = Type(field.ElementType.String())
		}
		for _, pair := range field.TypeParams {
			if limit := f.limits()[pair.Key]; limit != nil {
				*limit, _ = strconv.Atoi(pair.Value) // a limit that we cannot read is left to the server
			}
		}
		s.Fields = append(s.Fields, f)
	}
	return s
}
