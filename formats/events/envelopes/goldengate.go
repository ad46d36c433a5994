package envelopes

import (
	"bytes"
	"fmt"
	"slices"

	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/json/jsonscan"
)

// goldenGate reads the JSON formatter of Oracle GoldenGate.
type goldenGate struct{ jsonEnvelope }

// Traits has Sparse because GoldenGate logs, by default, only the columns that an update changes. It has
// OptionalKeyNames because GoldenGate names the key's columns only with includePrimaryKeys.
func (g *goldenGate) Traits() Traits {
	return Traits{Changes: true, Sparse: true, PartialImages: true, OptionalKeyNames: true}
}

func (g *goldenGate) Read(value []byte, e *Event) error {
	v, err := g.parse(value)
	if err != nil {
		return err
	}
	switch parts := bytes.SplitN(v.Get("table").Bytes(), []byte("."), 3); len(parts) {
	case 1:
		e.Table = parts[0]
	case 2:
		e.Database, e.Table = parts[0], parts[1]
	default:
		e.Database, e.Schema, e.Table = parts[0], parts[1], parts[2]
	}
	if at, ok := scalars.ParseTimestamp(v.Get("op_ts").Bytes()); ok {
		e.Time = at.Micros / 1000
	}
	e.KeyNames = v.Get("primary_keys")
	switch op := string(v.Get("op_type").Bytes()); op {
	case "I":
		e.Op = Insert
	case "U":
		e.Op = Update
	case "D":
		e.Op = Delete
	case "T":
		e.Op = Truncate
		return nil
	case "":
		return wrongFormat("GoldenGate", "op_type")
	default:
		return fmt.Errorf("unknown op_type %.20q; leave the formatter's operation keys at I, U, D and T", op)
	}
	return e.addRow(v.Get("before"), v.Get("after"))
}

// maxKeySearchSteps ends the search in a row that has many equal values.
const maxKeySearchSteps = 100_000

// ColumnsInKey returns the columns whose values, joined by underscores, make up a Kafka key, as GoldenGate's
// ${primaryKeys} template writes it. It returns nil unless exactly one list of columns does.
func ColumnsInKey(key []byte, row jsonscan.Value) []string {
	var matches [][]string
	steps := 0
	var search func(rest []byte, columns []string)
	search = func(rest []byte, columns []string) {
		for member := range row.Children() {
			steps++
			if len(matches) > 1 || steps > maxKeySearchSteps {
				return
			}
			after, starts := bytes.CutPrefix(rest, member.Bytes())
			if !starts || member.Kind() == jsonscan.Null || slices.Contains(columns, member.Name()) {
				continue
			}
			longer := append(slices.Clone(columns), member.Name())
			if len(after) == 0 {
				matches = append(matches, longer)
			} else if after[0] == '_' {
				search(after[1:], longer)
			}
		}
	}
	search(key, nil)
	if len(key) == 0 || len(matches) != 1 || steps > maxKeySearchSteps {
		return nil
	}
	return matches[0]
}
