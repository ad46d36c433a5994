package hudi

import (
	"encoding/json"
	"fmt"

	"lakefeed/formats/parquet"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// avroType is the JSON form of an Avro type that a bare name cannot express.
type avroType struct {
	Type      string      `json:"type"`
	Name      string      `json:"name,omitempty"`
	Size      int         `json:"size,omitempty"`
	Logical   string      `json:"logicalType,omitempty"`
	Precision int         `json:"precision,omitempty"`
	Scale     *int        `json:"scale,omitempty"`
	Items     any         `json:"items,omitempty"`
	Values    any         `json:"values,omitempty"`
	Fields    []avroField `json:"fields,omitempty"`
}

type avroField struct {
	Name    string `json:"name"`
	Type    any    `json:"type"`
	Default any    `json:"default"`
}

// avroSchema returns the JSON of an Avro record of stored fields.
func avroSchema(fields []rows.Field) string {
	text, _ := json.Marshal(avroRecord("record", "hoodie", fields)) // it holds only strings and numbers
	return string(text)
}

// avroRecord names each type inside the record by its path, as Spark does. Such names are unique, and do not
// change when a column is added.
func avroRecord(name, namespace string, fields []rows.Field) avroType {
	record := avroType{Type: "record", Name: namespace + "." + name}
	for _, f := range fields {
		record.Fields = append(record.Fields, avroField{Name: f.Name, Type: optionalAvro(f.Type, f.Name, record.Name)})
	}
	return record
}

// optionalAvro returns the union of null and a stored type.
func optionalAvro(t rows.Type, name, namespace string) any {
	fixed := avroType{Type: "fixed", Name: fmt.Sprintf("%s.%s.fixed", namespace, name), Size: t.Length}
	var value any
	switch t.Kind {
	case rows.Binary:
		value = "bytes"
	case rows.Date:
		value = avroType{Type: "int", Logical: "date"}
	case rows.TimestampTZ:
		value = avroType{Type: "long", Logical: "timestamp-micros"}
	case rows.Fixed:
		value = fixed
	case rows.Decimal:
		fixed.Size = parquet.DecimalBytes(t.Precision)
		fixed.Logical = "decimal"
		fixed.Precision, fixed.Scale = t.Precision, &t.Scale
		value = fixed
	case rows.Struct:
		value = avroRecord(name, namespace, t.Fields)
	case rows.List:
		value = avroType{Type: "array", Items: optionalAvro(t.Fields[0].Type, name, namespace)}
	case rows.Map:
		value = avroType{Type: "map", Values: optionalAvro(t.Fields[1].Type, name, namespace)}
	default:
		value = lake.KindName(t.Kind) // the other stored kinds have the same names in Avro
	}
	return []any{"null", value}
}
