package envelopes

import (
	"errors"
	"fmt"
	"strings"

	"lakefeed/formats/jsonscan"
)

type debezium struct{ payloads }

func (d *debezium) Traits() Traits { return Traits{Changes: true, Placeholders: true} }

func (d *debezium) Key(key []byte) (jsonscan.Value, *Shape, error) {
	v, shape, err := d.key(key)
	if err != nil {
		return nil, nil, fmt.Errorf("the Kafka key: %w", err)
	}
	if v.Kind() != jsonscan.Object && v.Kind() != jsonscan.Null {
		return nil, nil, errors.New("the Kafka key is not an object of the key's columns")
	}
	return v, shape, nil
}

func (d *debezium) Read(value []byte, e *Event) error {
	v, shape, err := d.value(value)
	switch {
	case err != nil:
		return err
	case v.Kind() == jsonscan.Null:
		e.Op = Tombstone
		return nil
	case v.Kind() != jsonscan.Object:
		return notOf("Debezium", "members")
	}
	var before, after, op jsonscan.Value
	for member := range v.Children() {
		switch member.Name() {
		case "before":
			before = member
		case "after":
			after = member
		case "op":
			op = member
		case "source":
			readDebeziumSource(member, e)
		}
	}
	switch string(op.Bytes()) {
	case "c", "r":
		e.Op = Insert
	case "u":
		e.Op = Update
	case "d":
		e.Op = Delete
	case "t":
		e.Op = Truncate
		return nil
	case "m":
		return nil
	case "":
		return readDebeziumNotice(v, e)
	default:
		return fmt.Errorf("unknown op %.20q", op.Bytes())
	}
	if after.Kind() == jsonscan.String {
		return errors.New("the row is JSON text, as MongoDB's connector sends it; unwrap it with ExtractNewDocumentState and use the format json")
	}
	e.Shape = shape.Member("after")
	return e.addRow(before, after)
}

func readDebeziumSource(source jsonscan.Value, e *Event) {
	if source.Kind() != jsonscan.Object {
		return
	}
	for member := range source.Children() {
		switch member.Name() {
		case "db":
			e.Database = member.Bytes()
		case "schema":
			e.Schema = member.Bytes()
		case "table":
			e.Table = member.Bytes()
		case "ts_ms":
			e.Time = integer(member)
		case "lsn":
			e.Position = integer(member)
		}
	}
}

// readDebeziumNotice reads the records of the topics that hold no rows.
func readDebeziumNotice(v jsonscan.Value, e *Event) error {
	status := v.Get("status")
	switch {
	case v.Get("position") != nil && v.Get("source") != nil: // the connector's own schema history
	case v.Get("ddl") != nil && v.Get("source") != nil:
		if len(e.Table) > 0 && !strings.Contains(string(e.Table), ",") {
			e.readDDL(string(v.Get("ddl").Bytes()))
		}
	case (status.Is("BEGIN") || status.Is("END")) && v.Get("id") != nil:
	case v.Get("ts_ms") != nil && v.Len() == 1: // a heartbeat
	default:
		return errors.New("not a Debezium event: it has no op; for rows without an envelope use the format json")
	}
	return nil
}
