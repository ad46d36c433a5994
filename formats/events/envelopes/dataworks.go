package envelopes

import (
	"fmt"
	"strings"
	"time"

	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

// dataWorks reads the messages of DataWorks' real-time sync to Kafka.
type dataWorks struct {
	jsonEnvelope
	shapes shapeCache
}

var dataWorksShapes = map[string]*Shape{
	"BOOLEAN": shapeOf(rows.Boolean),
	"BOOL":    shapeOf(rows.Boolean),
	"LONG":    shapeOf(rows.Long),
	"STRING":  shapeOf(rows.String),
	"BYTES":   bytesShape(Base64),
	"DATE":    epochShape(rows.TimestampTZ, time.Millisecond),
	// Decimals are sent as DOUBLE too.
	"DOUBLE": {Type: rows.Type{Kind: rows.Double}, Inexact: true},
}

func (d *dataWorks) Read(value []byte, e *Event) error {
	v, err := d.parse(value)
	if err != nil {
		return err
	}
	schema, payload := v.Get("schema"), v.Get("payload")
	source := schema.Get("source")
	e.Database = source.Get("dbName").Bytes()
	e.Schema = source.Get("schemaName").Bytes()
	e.Table = source.Get("tableName").Bytes()
	e.KeyNames = schema.Get("primaryKey")
	e.Time = max(0, integerOrZero(payload.Get("timestamp").Get("eventTime")))
	switch op := string(payload.Get("op").Bytes()); op {
	case "INSERT":
		e.Op = Insert
	case "UPDATE", "UPDATE_AFTER":
		e.Op = Update
	case "DELETE", "UPDATE_BEFOR", "UPDATE_BEFORE":
		// An update's first half is a delete, because the second may have another key and be in another partition.
		e.Op = Delete
	case "TRUNCATE":
		e.Op = Truncate
		return nil
	case "ALTER":
		e.readDDL(string(payload.Get("ddl").Get("text").Bytes()))
		return nil
	case "MHEARTBEAT", "TRANSACTION_BEGIN", "TRANSACTION_END", "CREATE", "QUERY", "RENAME",
		"CINDEX", "DINDEX", "GTID", "XACOMMIT", "XAROLLBACK", "ERASE":
		return nil
	case "":
		return wrongFormat("DataWorks", "payload.op")
	default:
		return fmt.Errorf("unknown op %.20q; check the pipeline's format", op)
	}
	if columns := schema.Get("dataColumn"); columns.Kind() == jsonscan.Array {
		e.Shape, err = d.shapes.get(columns[0].Raw, func() (*Shape, error) { return dataWorksShape(columns) })
		if err != nil {
			return err
		}
	}
	return e.addRow(payload.Get("before").Get("dataColumn"), payload.Get("after").Get("dataColumn"))
}

func dataWorksShape(columns jsonscan.Value) (*Shape, error) {
	s := nestedShape(rows.Struct)
	for column := range columns.Children() {
		name := string(column.Get("name").Bytes())
		kind := strings.ToUpper(string(column.Get("type").Bytes()))
		if dataWorksShapes[kind] == nil {
			return nil, fmt.Errorf("column %s has the unknown type %.20q", name, kind)
		}
		s.Members = append(s.Members, Member{name, dataWorksShapes[kind]})
	}
	return s, nil
}
