package envelopes

import (
	"errors"
	"fmt"
	"strings"

	"lakefeed/formats/json/jsonscan"
)

// debezium reads Debezium's envelope, in JSON or Avro.
type debezium struct{ deserializer }

// ShardColumn is what Debezium's topic router adds to the Kafka key, to tell the rows of merged tables apart.
const ShardColumn = "__dbz__physicalTableIdentifier"

func (d *debezium) Traits() Traits {
	return Traits{Changes: true, Placeholders: true, PartialImages: true}
}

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
		return wrongFormat("Debezium", "members")
	}
	e.OldRowHasDefaults = true // unless the source names a connector whose old rows are complete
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
	e.Op = DebeziumOp(op.Bytes())
	switch {
	case e.Op == Truncate || op.Is("m"): // "m" is a PostgreSQL logical message, which changes no table
		return nil
	case len(op.Bytes()) == 0:
		return readDebeziumControl(v, e)
	case e.Op == None:
		return fmt.Errorf("unknown op %.20q", op.Bytes())
	}
	if after.Kind() == jsonscan.String {
		return errors.New("the row is JSON text, as MongoDB's connector sends it; " +
			"unwrap it with ExtractNewDocumentState and use the format json")
	}
	e.Shape = shape.Member("after")
	e.payload = v
	return e.addRow(before, after)
}

// DebeziumOp returns the operation that a letter stands for, or None.
func DebeziumOp(letter []byte) Op {
	switch string(letter) {
	case "c", "r":
		return Insert
	case "u":
		return Update
	case "d":
		return Delete
	case "t":
		return Truncate
	}
	return None
}

// VariableScalars returns, in document order, the scalars of a Debezium event that may differ between two events of one
// table. It leaves out the source's names, and a null that stands for a whole image. op is the operation's index in
// values.
func (e *Event) VariableScalars() (values []jsonscan.Node, op int) {
	add := func(v jsonscan.Value) {
		for _, n := range v {
			if n.Kind < jsonscan.Array {
				values = append(values, n)
			}
		}
	}
	for member := range e.payload.Children() {
		switch member.Name() {
		case "before", "after":
			add(member[1:])
		case "source":
			for part := range member.Children() {
				switch part.Name() {
				case "connector", "name", "db", "schema", "table":
				default:
					add(part)
				}
			}
		case "op":
			op = len(values)
			add(member)
		default:
			add(member)
		}
	}
	return values, op
}

func readDebeziumSource(source jsonscan.Value, e *Event) {
	if source.Kind() != jsonscan.Object {
		return
	}
	for member := range source.Children() {
		switch member.Name() {
		case "connector":
			e.OldRowHasDefaults = !member.Is("mysql") && !member.Is("mariadb") && !member.Is("sqlserver")
		case "name":
			e.Server = member.Bytes()
		case "db":
			e.Database = member.Bytes()
		case "schema":
			e.Schema = member.Bytes()
		case "table":
			e.Table = member.Bytes()
		case "ts_ms":
			e.Time = integerOrZero(member)
		case "lsn":
			e.Position = integerOrZero(member)
		}
	}
}

// readDebeziumControl reads a record that has no op: a schema change, a transaction marker or a heartbeat.
func readDebeziumControl(v jsonscan.Value, e *Event) error {
	status := v.Get("status")
	switch {
	case v.Get("position") != nil && v.Get("source") != nil: // the connector's own schema history
	case v.Get("ddl") != nil && v.Get("source") != nil:
		if len(e.Table) > 0 && !strings.Contains(string(e.Table), ",") {
			e.readDDL(string(v.Get("ddl").Bytes()))
		}
	case (status.Is("BEGIN") || status.Is("END")) && v.Get("id") != nil: // a transaction marker
	case v.Get("ts_ms") != nil && v.Len() == 1: // a heartbeat
	default:
		return errors.New("not a Debezium event: it has no op; for rows without an envelope use the format json")
	}
	return nil
}
