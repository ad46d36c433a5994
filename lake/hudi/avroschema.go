package hudi

import (
	"encoding/json"
	"fmt"

	"lakefeed/formats/parquet"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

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

// avroSchema spells stored fields as a record.
func avroSchema(fields []rows.Field) string {
	text, _ := json.Marshal(avroRecord("record", "hoodie", fields))
	return string(text)
}

// avroRecord names the types inside it by their path, as Spark does, which keeps them apart and stable.
func avroRecord(name, namespace string, fields []rows.Field) avroType {
	record := avroType{Type: "record", Name: namespace + "." + name}
	for _, f := range fields {
		record.Fields = append(record.Fields, avroField{Name: f.Name, Type: optionalAvro(f.Type, f.Name, record.Name)})
	}
	return record
}

func optionalAvro(t rows.Type, name, namespace string) any {
	fixed := avroType{Type: "fixed", Name: fmt.Sprintf("%s.%s.fixed", namespace, name), Size: t.Length}
	var of any
	switch t.Kind {
	case rows.Binary:
		of = "bytes"
	case rows.Date:
		of = avroType{Type: "int", Logical: "date"}
	case rows.TimestampTZ:
		of = avroType{Type: "long", Logical: "timestamp-micros"}
	case rows.Fixed:
		of = fixed
	case rows.Decimal:
		fixed.Size, fixed.Logical, fixed.Precision, fixed.Scale = parquet.DecimalBytes(t.Precision), "decimal", t.Precision, &t.Scale
		of = fixed
	case rows.Struct:
		of = avroRecord(name, namespace, t.Fields)
	case rows.List:
		of = avroType{Type: "array", Items: optionalAvro(t.Fields[0].Type, name, namespace)}
	case rows.Map:
		of = avroType{Type: "map", Values: optionalAvro(t.Fields[1].Type, name, namespace)}
	default:
		of = lake.KindName(t.Kind)
	}
	return []any{"null", of}
}
