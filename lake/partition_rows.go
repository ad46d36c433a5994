package lake

import (
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/formats/rows"
)

// ColumnPath locates the source of a partition field: a top-level column, or a member of nested structs.
type ColumnPath struct {
	// Field is the column or member at the end of the path.
	Field rows.Field
	// Name joins the names along the path with dots.
	Name string
	// indexes holds the position of each field on the path within its parent.
	indexes []int
}

// FindColumn returns the path of the field with this ID. It does not look inside lists or maps.
func FindColumn(schema *rows.Schema, id int) (ColumnPath, bool) {
	return findPath(schema.Fields, "", func(p ColumnPath) bool { return p.Field.ID == id })
}

// FindColumnNamed is FindColumn for a dotted name, in upper or lower case.
func FindColumnNamed(schema *rows.Schema, name string) (ColumnPath, bool) {
	return findPath(schema.Fields, "", func(p ColumnPath) bool { return strings.EqualFold(p.Name, name) })
}

func findPath(fields []rows.Field, namePrefix string, matches func(ColumnPath) bool) (ColumnPath, bool) {
	for i, field := range fields {
		path := ColumnPath{Field: field, Name: namePrefix + field.Name}
		found := matches(path)
		if !found && field.Type.Kind == rows.Struct {
			path, found = findPath(field.Type.Fields, path.Name+".", matches)
		}
		if found {
			path.indexes = append([]int{i}, path.indexes...)
			return path, true
		}
	}
	return ColumnPath{}, false
}

// InStruct reports whether the field is a member of a struct.
func (p ColumnPath) InStruct() bool { return len(p.indexes) > 1 }

// Column returns the field's values in a batch of the schema in which the path was found.
func (p ColumnPath) Column(batch *rows.Batch) PathColumn {
	column := PathColumn{Values: batch.Columns[p.indexes[0]]}
	for _, index := range p.indexes[1:] {
		column.parents = append(column.parents, column.Values)
		column.Values = column.Values.(*array.Struct).Field(index)
	}
	return column
}

// PathColumn is the values at the end of a ColumnPath.
type PathColumn struct {
	Values  arrow.Array
	parents []arrow.Array
}

// IsNull reports whether a row's value is null, or lies in a struct that is.
func (c *PathColumn) IsNull(row int) bool {
	for _, parent := range c.parents {
		if parent.IsNull(row) {
			return true
		}
	}
	return c.Values.IsNull(row)
}

// PartitionNumbers splits rows by partition. It numbers partitions from 0 in the order of their first rows,
// so a caller can keep its own data for them in a slice. The zero value is ready to use.
type PartitionNumbers struct{ byKey map[string]int }

// Number returns the number of the partition that key identifies, in an encoding of the caller's choice.
// It allocates only for a new partition.
func (p *PartitionNumbers) Number(key []byte) (number int, isNew bool) {
	if number, known := p.byKey[string(key)]; known {
		return number, false
	}
	if p.byKey == nil {
		p.byKey = map[string]int{}
	}
	number = len(p.byKey)
	p.byKey[string(key)] = number
	return number, true
}

// NamesFolders reports whether values of this kind can name a partition folder: all other engines
// write and parse them there in the same way.
func NamesFolders(kind rows.Kind) bool {
	return kind == rows.String || kind == rows.Int || kind == rows.Long || kind == rows.Date || kind == rows.Boolean
}

// FolderEscaping is a format's variant of how Hive escapes the two sides of a partition folder, name=value.
// Readers compute or parse these folders, so each byte must be as the format's own writer has it.
type FolderEscaping struct {
	// ClosingBrace escapes "}", which Hive leaves as it is.
	ClosingBrace bool
	// InvalidUTF8 escapes every byte above ASCII in a text that is not valid UTF-8.
	InvalidUTF8 bool
}

// Append appends text, with %XX in place of each byte that must be escaped.
func (e FolderEscaping) Append(dst, text []byte) []byte {
	const hiveSpecials = `"#%'*/:=?\{[]^`
	const hexDigits = "0123456789ABCDEF"
	escapeNonASCII := e.InvalidUTF8 && !utf8.Valid(text)
	for _, c := range text {
		isControl := c < ' ' || c == 0x7f
		isSpecial := strings.IndexByte(hiveSpecials, c) >= 0 || (c == '}' && e.ClosingBrace)
		if isControl || isSpecial || (c >= utf8.RuneSelf && escapeNonASCII) {
			dst = append(dst, '%', hexDigits[c>>4], hexDigits[c&15])
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}
