//go:build realsystem && linux

package system

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/test/rig"
)

// textRow holds a row's values in PostgreSQL's text form.
type textRow = map[string]string

// scanAsText reads a lake table with PyIceberg, and gives its rows and the type of each column.
func scanAsText(t *testing.T, table rig.Table) (rows []textRow, types map[string]string) {
	t.Helper()
	types = map[string]string{}
	for batch, err := range env.PyIceberg.Scan(table, "") {
		check(t, err)
		for _, field := range batch.Schema().Fields() {
			types[field.Name] = typeName(field.Type)
		}
		for i := range int(batch.NumRows()) {
			row := textRow{}
			for c, values := range batch.Columns() {
				row[batch.ColumnName(c)] = postgresText(values, i)
			}
			rows = append(rows, row)
		}
	}
	return rows, types
}

// typeName leaves out the width of offsets, which is the reader's choice.
func typeName(dataType arrow.DataType) string {
	if list, ok := dataType.(arrow.ListLikeType); ok {
		return "list<" + typeName(list.Elem()) + ">"
	}
	return strings.TrimPrefix(dataType.String(), "large_")
}

func postgresText(values arrow.Array, i int) string {
	if values.IsNull(i) {
		return rig.PostgresNull
	}
	switch values := values.(type) {
	case *array.Boolean:
		return values.ValueStr(i)[:1]
	case *array.Decimal128:
		return decimalText(values.Value(i).BigInt().String(), int(values.DataType().(*arrow.Decimal128Type).Scale))
	case *array.Time64:
		return values.Value(i).ToTime(arrow.Microsecond).Format("15:04:05.999999")
	case *array.Timestamp:
		text := values.Value(i).ToTime(arrow.Microsecond).Format("2006-01-02 15:04:05.999999")
		if values.DataType().(*arrow.TimestampType).TimeZone != "" {
			text += "+00"
		}
		return text
	case interface{ Value(int) []byte }:
		return fmt.Sprintf(`\x%x`, values.Value(i))
	case array.ListLike:
		var elements []string
		for from, to := values.ValueOffsets(i); from < to; from++ {
			elements = append(elements, arrayElement(postgresText(values.ListValues(), int(from))))
		}
		return "{" + strings.Join(elements, ",") + "}"
	}
	return strings.Clone(values.ValueStr(i))
}

func decimalText(unscaled string, scale int) string {
	digits := strings.TrimPrefix(unscaled, "-")
	sign := unscaled[:len(unscaled)-len(digits)]
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	return strings.TrimSuffix(sign+digits[:len(digits)-scale]+"."+digits[len(digits)-scale:], ".")
}

func arrayElement(text string) string {
	switch {
	case text == rig.PostgresNull:
		return "NULL"
	case text == "" || strings.ContainsAny(text, `{}," \`):
		return `"` + strings.NewReplacer(`"`, `\"`, `\`, `\\`).Replace(text) + `"`
	}
	return text
}

// normalize formats a source value as the same number is formatted in the lake.
func (c sourceColumn) normalize(text string) string {
	if bits, ok := map[string]int{"real": 32, "double precision": 64}[c.definition]; ok {
		if number, err := strconv.ParseFloat(text, bits); err == nil {
			return strconv.FormatFloat(number, 'g', -1, bits)
		}
	}
	if c.definition == "numeric" && strings.Contains(text, ".") { // Debezium drops the zeros that end a fraction
		return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	return text
}

// expectSameRows compares two multisets of rows, and shows the columns in which rows of the same id differ.
func expectSameRows(t *testing.T, lake, source []textRow) {
	t.Helper()
	missing := without(source, lake)
	extra := without(lake, source)
	if len(missing)+len(extra) == 0 {
		return
	}
	t.Errorf("the lake lacks %d of the source's %d rows, and has %d others", len(missing), len(source), len(extra))
	for _, want := range missing[:min(5, len(missing))] {
		i := slices.IndexFunc(extra, func(got textRow) bool { return got["id"] == want["id"] })
		if i < 0 {
			t.Errorf("only at the source: %.40q", want)
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(want)) {
			if got := extra[i][name]; got != want[name] {
				t.Errorf("id %s (%s): %s is %.80q, want %.80q", want["id"], want["note"], name, got, want[name])
			}
		}
		extra = slices.Delete(extra, i, i+1)
	}
	if len(extra) > 0 {
		t.Errorf("only in the lake: %.40q", extra[0])
	}
}

func without(rows, others []textRow) (rest []textRow) {
	counts := map[string]int{}
	for _, row := range others {
		counts[fmt.Sprintf("%q", row)]++
	}
	for _, row := range rows {
		formatted := fmt.Sprintf("%q", row)
		counts[formatted]--
		if counts[formatted] < 0 {
			rest = append(rest, row)
		}
	}
	return rest
}
