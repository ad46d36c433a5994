package decode

// The footer lists the schema's elements depth first. They become Arrow's schema nodes, whose constructors check that
// each annotation fits its type.

import (
	"fmt"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"lakefeed/formats/parquet/internal/thrift"
)

// schemaElement is a SchemaElement of the footer.
type schemaElement struct {
	name       string
	repetition parquet.Repetition
	fieldID    int32
	children   int
	// physical is Undefined for a group.
	physical parquet.Type
	length   int

	// logical is the annotation. Where it is nil, the older converted type applies, with its precision and scale.
	logical          schema.LogicalType
	converted        schema.ConvertedType
	precision, scale int
}

func readSchemaElements(r *thrift.Reader, maxCount int) (elements []schemaElement) {
	for i := range r.Elements() {
		if i == maxCount {
			r.Fail(fmt.Errorf("there are more than %d columns", maxCount))
		}
		elements = append(elements, readSchemaElement(r))
	}
	return elements
}

func readSchemaElement(r *thrift.Reader) schemaElement {
	const physical, length, repetition, name, children = 1, 2, 3, 4, 5
	const converted, scale, precision, fieldID, logical = 6, 7, 8, 9, 10
	e := schemaElement{fieldID: -1, physical: parquet.Types.Undefined, converted: schema.ConvertedTypes.None}
	for id := range r.Fields() {
		switch id {
		case physical:
			e.physical = parquet.Type(r.Size())
		case length:
			e.length = int(r.I32())
		case repetition:
			e.repetition = parquet.Repetition(r.I32())
		case name:
			e.name = r.String()
		case children:
			e.children = r.Size()
		case converted:
			e.converted = schema.ConvertedType(r.I32())
		case scale:
			e.scale = int(r.I32())
		case precision:
			e.precision = int(r.I32())
		case fieldID:
			e.fieldID = r.I32()
		case logical:
			e.logical = readLogicalType(r)
		}
	}
	return e
}

// simpleLogicalTypes are the members of the LogicalType union that need no parameters.
var simpleLogicalTypes = map[int]schema.LogicalType{
	1: schema.StringLogicalType{}, 2: schema.MapLogicalType{}, 3: schema.ListLogicalType{},
	4: schema.EnumLogicalType{}, 6: schema.DateLogicalType{}, 11: schema.NullLogicalType{},
	12: schema.JSONLogicalType{}, 13: schema.BSONLogicalType{}, 14: schema.UUIDLogicalType{},
	15: schema.Float16LogicalType{}, 16: schema.VariantLogicalType{},
}

// readLogicalType returns nil for a type that it does not know. The column then falls back to its converted type, or
// else to its physical type.
func readLogicalType(r *thrift.Reader) (logical schema.LogicalType) {
	const decimal, time, timestamp, integer = 5, 7, 8, 10
	for id := range r.Fields() {
		switch id {
		case decimal:
			logical = readDecimalType(r)
		case time:
			logical = schema.NewTimeLogicalType(readTimeType(r))
		case timestamp:
			logical = schema.NewTimestampLogicalType(readTimeType(r))
		case integer:
			logical = readIntType(r)
		default:
			logical = simpleLogicalTypes[id]
		}
	}
	return logical
}

func readDecimalType(r *thrift.Reader) schema.LogicalType {
	const scaleID, precisionID = 1, 2
	var scale, precision int
	for id := range r.Fields() {
		switch id {
		case scaleID:
			scale = r.Size()
		case precisionID:
			precision = r.Size()
		}
	}
	if precision == 0 || scale > precision {
		r.Fail(fmt.Errorf("a decimal cannot have a precision of %d and a scale of %d", precision, scale))
		return nil
	}
	return schema.NewDecimalLogicalType(int32(precision), int32(scale))
}

// timeUnits are the members of the TimeUnit union.
var timeUnits = map[int]schema.TimeUnitType{
	1: schema.TimeUnitMillis, 2: schema.TimeUnitMicros, 3: schema.TimeUnitNanos,
}

// readTimeType reads a TimeType or a TimestampType.
func readTimeType(r *thrift.Reader) (isAdjustedToUTC bool, unit schema.TimeUnitType) {
	const adjustedID, unitID = 1, 2
	hasUnit := false
	for id := range r.Fields() {
		switch id {
		case adjustedID:
			isAdjustedToUTC = r.Bool()
		case unitID:
			for member := range r.Fields() {
				unit, hasUnit = timeUnits[member]
			}
		}
	}
	if !hasUnit {
		r.Fail(thrift.ErrCorrupt)
	}
	return isAdjustedToUTC, unit
}

func readIntType(r *thrift.Reader) schema.LogicalType {
	const widthID, signedID = 1, 2
	var width int8
	isSigned := false
	for id := range r.Fields() {
		switch id {
		case widthID:
			width = r.I8()
		case signedID:
			isSigned = r.Bool()
		}
	}
	if width != 8 && width != 16 && width != 32 && width != 64 {
		r.Fail(thrift.ErrCorrupt)
		return nil
	}
	return schema.NewIntLogicalType(width, isSigned)
}

// schemaBuilder consumes the list of elements.
type schemaBuilder struct {
	elements []schemaElement
	maxDepth int
}

func buildSchema(elements []schemaElement, maxDepth int) (*schema.GroupNode, error) {
	if len(elements) == 0 {
		return nil, thrift.ErrCorrupt
	}
	root := elements[0]
	b := schemaBuilder{elements: elements[1:], maxDepth: maxDepth}
	fields, err := b.nodes(root.children, 1)
	if err != nil {
		return nil, err
	}
	return schema.NewGroupNode(root.name, parquet.Repetitions.Required, fields, -1)
}

// nodes builds the members of a group that is depth deep.
func (b *schemaBuilder) nodes(count, depth int) (schema.FieldList, error) {
	if depth > b.maxDepth {
		return nil, fmt.Errorf("groups are nested more than %d deep", b.maxDepth)
	}
	var nodes schema.FieldList
	for range count {
		node, err := b.node(depth)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}

func (b *schemaBuilder) node(parentDepth int) (schema.Node, error) {
	if len(b.elements) == 0 {
		return nil, thrift.ErrCorrupt
	}
	e := b.elements[0]
	b.elements = b.elements[1:]
	if e.children == 0 && e.physical != parquet.Types.Undefined {
		return e.primitive()
	}
	members, err := b.nodes(e.children, parentDepth+1)
	if err != nil {
		return nil, err
	}
	if e.logical != nil {
		return schema.NewGroupNodeLogical(e.name, e.repetition, members, e.logical, e.fieldID)
	}
	if e.converted == schema.ConvertedTypes.Decimal {
		return nil, thrift.ErrCorrupt // the constructor would panic
	}
	return schema.NewGroupNodeConverted(e.name, e.repetition, members, e.converted, e.fieldID)
}

func (e schemaElement) primitive() (schema.Node, error) {
	switch {
	case e.physical > parquet.Types.FixedLenByteArray:
		return nil, thrift.ErrCorrupt
	case e.logical != nil:
		return schema.NewPrimitiveNodeLogical(e.name, e.repetition, e.logical, e.physical, e.length, e.fieldID)
	default:
		return schema.NewPrimitiveNodeConverted(
			e.name, e.repetition, e.physical, e.converted, e.length, e.precision, e.scale, e.fieldID)
	}
}
