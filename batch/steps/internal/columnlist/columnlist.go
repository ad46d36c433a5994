// Package columnlist reads the "column" parameter of a step, and the types in it. Start at Fields.
package columnlist

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"lakefeed/batch/flow"
	"lakefeed/batch/script"
	"lakefeed/formats/events"
	"lakefeed/formats/rows"
)

// ReaderType reads the type of a reader's column. It differs from Type in "date", which for a reader is an instant.
func ReaderType(v script.Value) rows.Type {
	if strings.EqualFold(strings.TrimSpace(v.Text()), "date") {
		return rows.Type{Kind: rows.TimestampTZ}
	}
	return Type(v)
}

// Type reads the type of a writer's column. A blank one is a string.
func Type(v script.Value) rows.Type {
	if v.Blank() {
		return flow.StringType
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
		return flow.StringType
	}
	return declared.Type
}

// IsAll reports whether a column list asks for every column: it is empty, ["*"] or [""]. The last is how the examples
// in DataWorks' pages show the asterisk.
func IsAll(list script.Value) bool {
	items := list.Items()
	if len(items) == 1 && !items[0].IsObject() {
		return items[0].Text() == "*" || items[0].Blank()
	}
	return len(items) == 0
}

// Fields reads a writer's column list. It returns nil if the writer takes the reader's columns. A field has no name
// or no type where its entry leaves that to the reader; Complete fills those in.
func Fields(list script.Value, readType func(script.Value) rows.Type) (fields []rows.Field) {
	if IsAll(list) {
		return nil
	}
	items := list.Items()
	// A list of nothing but numbers only says how many columns there are.
	placeholders := !slices.ContainsFunc(items, func(v script.Value) bool {
		return v.IsObject() || strings.Trim(v.Text(), "0123456789") != ""
	})
	for i, item := range items {
		var field rows.Field
		switch {
		case placeholders && item.Text() != strconv.Itoa(i):
			list.Fail(`numbers are placeholders, "0", "1" and so on; to pick or reorder columns, use the reader's list`)
		case placeholders:
		case item.IsObject():
			field.Name = item.Get("name").Required("the column's name").Text()
			if declared := item.Get("type"); !declared.Blank() {
				field.Type = readType(declared)
			}
		default:
			field.Name = item.Required("the column's name").Text()
		}
		fields = append(fields, field)
	}
	return fields
}

// Complete returns a copy of a writer's column list, with missing names and types taken from the reader's columns by
// position.
func Complete(fields []rows.Field, from *rows.Schema) ([]rows.Field, error) {
	if fields == nil {
		fields = make([]rows.Field, len(from.Fields))
	} else if len(from.Fields) > 0 && len(from.Fields) != len(fields) {
		return nil, CountError(from, len(fields))
	}
	fields = slices.Clone(fields)
	for i := range fields {
		given := rows.Field{Name: fmt.Sprintf("col%d", i), Type: flow.StringType}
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

// CompleteDistinct is Complete for a destination that stores names. It refuses those that differ only in letter case,
// which other engines could not tell apart.
func CompleteDistinct(fields []rows.Field, from *rows.Schema) ([]rows.Field, error) {
	fields, err := Complete(fields, from)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, field := range fields {
		name := strings.ToLower(field.Name)
		if seen[name] {
			return nil, fmt.Errorf("two columns are named %q: give the writer a column list with other names",
				field.Name)
		}
		seen[name] = true
	}
	return fields, nil
}

// CountError says that the reader's columns cannot pair with this many of the writer's.
func CountError(from *rows.Schema, writerColumns int) error {
	return fmt.Errorf("columns pair by position, but the reader gives %d (%s) and the writer takes %d",
		len(from.Fields), flow.FieldNames(from.Fields), writerColumns)
}

// RefuseInDatabaseSync records a fault for each of the named parameters that lists columns, because the tables of a
// sync have different columns.
func RefuseInDatabaseSync(p script.Value, names ...string) {
	for _, name := range names {
		if v := p.Get(name); !IsAll(v) {
			v.Fail("each of the reader's tables has its own columns and key, so leave this out")
		}
	}
}
