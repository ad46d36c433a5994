package envelopes

import (
	"fmt"
	"strings"

	"lakefeed/formats/json/jsonscan"
)

// maxwell reads the events of Maxwell's daemon.
type maxwell struct {
	jsonEnvelope
	keyParser jsonscan.Parser
}

func (m *maxwell) Read(value []byte, e *Event) error {
	v, err := m.parse(value)
	if err != nil {
		return err
	}
	e.Database = v.Get("database").Bytes()
	e.Table = v.Get("table").Bytes()
	e.KeyNames = v.Get("primary_key_columns")
	e.Time = integerOrZero(v.Get("ts")) * 1000
	switch kind := string(v.Get("type").Bytes()); kind {
	case "insert", "bootstrap-insert":
		e.Op = Insert
		return e.addRow(nil, v.Get("data"))
	case "update":
		e.Op = Update
		return e.addRow(v.Get("old"), v.Get("data"))
	case "delete":
		e.Op = Delete
		return e.addRow(v.Get("data"), nil)
	case "table-alter":
		e.readDDL(string(v.Get("sql").Bytes()))
	case "bootstrap-start", "bootstrap-complete", "heartbeat", "table-create", "table-drop",
		"database-create", "database-alter", "database-drop":
	case "":
		return wrongFormat("Maxwell", "type")
	default:
		return fmt.Errorf("unknown type %.20q; check the pipeline's format", kind)
	}
	return nil
}

// Key reads {"database": …, "table": …, "pk.id": 1} and ["database", "table", [{"id": 1}]].
func (m *maxwell) Key(key []byte) (jsonscan.Value, *Shape, error) {
	v, err := m.keyParser.Parse(key)
	if err != nil {
		return nil, nil, fmt.Errorf("the Kafka key: %w", invalidJSON(key, err))
	}
	columns := jsonscan.Value{{Kind: jsonscan.Object}}
	for _, n := range v[1:] {
		if n.Name == nil || n.Kind >= jsonscan.Array {
			continue
		}
		// In the array form, only the key's columns are members of an object. All other values have an empty name.
		name, hasPrefix := strings.CutPrefix(n.Name.Text, "pk.")
		if hasPrefix || (v.Kind() == jsonscan.Array && name != "") {
			n.Name = &jsonscan.Name{Text: name}
			columns = append(columns, n)
		}
	}
	columns[0].Descendants = int32(len(columns) - 1)
	return columns, nil, nil
}

func (m *maxwell) Release() {
	m.parser.Release()
	m.keyParser.Release()
}
