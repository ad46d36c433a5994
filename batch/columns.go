package batch

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/batch/script"
	"lakefeed/formats/events"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
	"lakefeed/formats/text"
)

var stringType = rows.Type{Kind: rows.String}

// readerType reads the type of a reader's column. There, date is an instant with its time of day.
func readerType(v script.Value) rows.Type {
	if strings.EqualFold(strings.TrimSpace(v.Text()), "date") {
		return rows.Type{Kind: rows.TimestampTZ}
	}
	return columnType(v)
}

func columnType(v script.Value) rows.Type {
	if v.Blank() {
		return stringType
	}
	if strings.EqualFold(strings.TrimSpace(v.Text()), "decimal") {
		return rows.Type{Kind: rows.Decimal, Precision: 38, Scale: 18}
	}
	declared, err := events.ParseDeclared(v.Text())
	if err == nil && declared.Unit != 0 {
		err = errors.New("a job's types take no unit: a number counts milliseconds")
	}
	if err == nil && (declared.Encoding != "" || declared.Unsigned) {
		err = errors.New("a job's types do not say how values are encoded: use decimal(p,s) or binary")
	}
	if err != nil {
		v.Fail("%v", err)
		return stringType
	}
	return declared.Type
}

// isAll reports whether a column list asks for every column. The vendor's pages
// have lost the asterisk, so [""] does too.
func isAll(list script.Value) bool {
	items := list.Items()
	if len(items) == 1 && !items[0].IsObject() {
		return items[0].Text() == "*" || items[0].Blank()
	}
	return len(items) == 0
}

// readColumns reads an object reader's column list, which is empty for all columns.
func readColumns(list script.Value) (wanted []text.Column) {
	if isAll(list) {
		return nil
	}
	for _, item := range list.Items() {
		if !item.IsObject() {
			item.Fail(`expected a column such as {"index": 0, "type": "long"}, or "*" alone`)
			continue
		}
		index, value := item.Get("index"), item.Get("value")
		column := text.Column{
			Name: item.Get("name").Text(), Index: int(index.Int(text.ByName, 0, 1<<20)),
			Type: readerType(item.Get("type")), Pattern: item.Get("format").Text(),
		}
		switch {
		case !index.Blank() && !value.Blank():
			value.Fail("a column has an index or a value, not both")
		case index.Blank() && value.Given():
			column.Constant = new(value.JSON())
		case index.Blank() && column.Name == "":
			index.Fail("missing; a column needs an index, a value or a name")
			continue
		}
		wanted = append(wanted, column)
	}
	return wanted
}

// readFields reads a writer's column list, which is nil for the reader's columns.
// What an entry leaves out, completeFields takes from the reader.
func readFields(list script.Value, readType func(script.Value) rows.Type) (fields []rows.Field) {
	if isAll(list) {
		return nil
	}
	items := list.Items()
	placeholders := !slices.ContainsFunc(items, func(v script.Value) bool { return v.IsObject() || strings.Trim(v.Text(), "0123456789") != "" })
	for i, item := range items {
		var field rows.Field
		switch {
		case placeholders && item.Text() != strconv.Itoa(i):
			list.Fail(`numbers are placeholders, "0", "1" and so on; to pick or reorder columns, use the reader's list`)
		case placeholders:
		case item.IsObject():
			if field.Name = item.Get("name").Required("the column's name").Text(); !item.Get("type").Blank() {
				field.Type = readType(item.Get("type"))
			}
		default:
			field.Name = item.Required("the column's name").Text()
		}
		fields = append(fields, field)
	}
	return fields
}

// completeFields fills in what a writer's column list leaves to the reader.
func completeFields(fields []rows.Field, from *rows.Schema) ([]rows.Field, error) {
	if fields == nil {
		fields = make([]rows.Field, len(from.Fields))
	} else if len(from.Fields) > 0 && len(from.Fields) != len(fields) {
		return nil, countError(from, len(fields))
	}
	fields = slices.Clone(fields)
	for i := range fields {
		given := rows.Field{Name: fmt.Sprintf("col%d", i), Type: stringType}
		if len(from.Fields) > 0 {
			given = from.Fields[i]
		}
		if fields[i].Name == "" {
			fields[i].Name = given.Name
		}
		if fields[i].Type.Kind == 0 {
			fields[i].Type = given.Type
		}
	}
	return fields, nil
}

// constant converts text to an array of one value.
func constant(written string, to rows.Type, options text.CastOptions) (arrow.Array, error) {
	column := columns.New([]rows.Field{{Type: stringType}})[0]
	column.AppendString(written)
	value, faults, err := text.Cast(column.Array(stringType), stringType, to, options)
	if len(faults) > 0 {
		err = errors.New(faults[0].Reason)
	}
	return value, err
}

// newSchema gives the fields their IDs.
func newSchema(fields []rows.Field) *rows.Schema {
	schema := &rows.Schema{}
	schema.Fields = withIDs(fields, &schema.LastID)
	return schema
}

// withIDs copies fields with fresh IDs, those of each level before their members'.
func withIDs(fields []rows.Field, last *int) []rows.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		*last++
		fields[i].ID = *last
	}
	for i := range fields {
		t := &fields[i].Type
		if t.Fields = withIDs(t.Fields, last); t.Kind == rows.Map {
			t.Fields[0].Required = true
		}
	}
	return fields
}

// findField prefers the exact name to one in another case. It returns -1 for none.
func findField(fields []rows.Field, name string) int {
	if i := slices.IndexFunc(fields, func(f rows.Field) bool { return f.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(fields, func(f rows.Field) bool { return strings.EqualFold(f.Name, name) })
}

func fieldNames(fields []rows.Field) string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = fmt.Sprintf("%q", field.Name)
	}
	return strings.Join(names, ", ")
}

// checkNames refuses columns that other engines could not tell apart.
func checkNames(fields []rows.Field) error {
	seen := map[string]bool{}
	for _, field := range fields {
		name := strings.ToLower(field.Name)
		if seen[name] {
			return fmt.Errorf("two columns are named %q: give the writer a column list with other names", field.Name)
		}
		seen[name] = true
	}
	return nil
}

// byPosition pairs the reader's columns with the writer's, as DataWorks does.
func byPosition(from, to *rows.Schema, pattern string, zone *time.Location) (*mapping, error) {
	m := &mapping{to: to}
	if len(from.Fields) == 0 {
		return m, nil // the input is empty
	}
	if len(from.Fields) != len(to.Fields) {
		return nil, countError(from, len(to.Fields))
	}
	for i, field := range to.Fields {
		m.sources = append(m.sources, columnSource{index: i, options: castOptions(from.Fields[i].Type, field.Type, pattern, zone)})
	}
	return m, m.check(from)
}

// castOptions applies a writer's dateFormat only where a time becomes text. The script has declared the new type,
// so a struct takes only the members that it names.
func castOptions(from, to rows.Type, pattern string, zone *time.Location) text.CastOptions {
	if to.Kind != rows.String && to.Kind != rows.Binary || !isTime(from) {
		pattern = ""
	}
	return text.CastOptions{Pattern: pattern, Zone: zone, DropMembers: true}
}

func isTime(t rows.Type) bool {
	return t.Kind == rows.Date || t.Kind == rows.Timestamp || t.Kind == rows.TimestampTZ
}

func countError(from *rows.Schema, writer int) error {
	return fmt.Errorf("columns pair by position, but the reader gives %d (%s) and the writer takes %d", len(from.Fields), fieldNames(from.Fields), writer)
}
