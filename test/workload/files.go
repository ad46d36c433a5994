package workload

import (
	"fmt"
	"strconv"
	"strings"
)

// Columns are a Row's names and types, in the order of AppendCSV.
var Columns = [][2]string{
	{"id", "long"}, {"customer_id", "long"}, {"quantity", "long"}, {"created_ms", "long"},
	{"price", "double"}, {"score", "double"}, {"paid", "boolean"},
	{"status", "string"}, {"region", "string"}, {"channel", "string"}, {"email", "string"}, {"note", "string"},
}

// JobColumns returns Columns as JSON for a job's reader: by position, or by name alone.
func JobColumns(byPosition bool) string {
	entries := make([]string, len(Columns))
	for i, column := range Columns {
		index := ""
		if byPosition {
			index = fmt.Sprintf(`"index": %d, `, i)
		}
		entries[i] = fmt.Sprintf(`{%s"name": %q, "type": %q}`, index, column[0], column[1])
	}
	return "[" + strings.Join(entries, ", ") + "]"
}

// AppendCSV appends the row as a line. Its strings need no quotes.
func (r *Row) AppendCSV(b []byte) []byte {
	for _, n := range [...]int64{r.ID, r.CustomerID, r.Quantity, r.CreatedMs} {
		b = append(strconv.AppendInt(b, n, 10), ',')
	}
	b = append(strconv.AppendFloat(b, r.Price, 'f', 2, 64), ',')
	b = append(strconv.AppendFloat(b, r.Score, 'f', 6, 64), ',')
	b = strconv.AppendBool(b, r.Paid)
	for _, text := range [...]string{r.Status, r.Region, r.Channel, r.Email, r.Note} {
		b = append(append(b, ','), text...)
	}
	return append(b, '\n')
}

// NextCSV is Next for an Append stream, with the row as a line of CSV.
func (s *Stream) NextCSV(b []byte) []byte { return s.insert().AppendCSV(b) }
