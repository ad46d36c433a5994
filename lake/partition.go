package lake

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Transform turns a column's value into a partition value.
type Transform string

// The transforms, as partitionBy spells them.
const (
	Identity Transform = "identity"
	Year     Transform = "year"
	Month    Transform = "month"
	Day      Transform = "day"
	Hour     Transform = "hour"
	Bucket   Transform = "bucket"
	Truncate Transform = "truncate"
)

// OfTime reports whether the transform reads a date or a timestamp.
func (t Transform) OfTime() bool { return t == Year || t == Month || t == Day || t == Hour }

// PartitionField is one entry of partitionBy.
type PartitionField struct {
	Column    string
	Transform Transform
	// Width is Bucket's count or Truncate's width.
	Width int
}

func (f PartitionField) String() string {
	switch {
	case f.Transform == Identity:
		return f.Column
	case f.Width > 0:
		return fmt.Sprintf("%s(%d, %s)", f.Transform, f.Width, f.Column)
	default:
		return fmt.Sprintf("%s(%s)", f.Transform, f.Column)
	}
}

// NoColumnError says that the rows of a new table lack the field's column.
func (f PartitionField) NoColumnError() error {
	return fmt.Errorf("partitionBy has %s, but the rows have no column %s with a value; "+
		"correct the name, or declare the column in columns.types", f, f.Column)
}

// ColumnTypeError says that the field's transform does not apply to its column's type.
func (f PartitionField) ColumnTypeError(columnType fmt.Stringer) error {
	return fmt.Errorf("partitionBy has %s, but %s is of type %s; declare its type in columns.types, "+
		"such as timestamptz or timestamptz(ms), or change the transform", f, f.Column, columnType)
}

// Partition identifies one partition of a table, with a text for each partition field. Each format writes
// those texts in its own way, so they serve only for comparing and for messages.
type Partition []string

// String returns a text that is different for each partition of a table.
func (p Partition) String() string { return strings.Join(p, "/") }

// PartitionSet holds partitions by their String.
type PartitionSet map[string]Partition

// NewPartitionSet returns the set of some partitions.
func NewPartitionSet(partitions []Partition) PartitionSet {
	set := make(PartitionSet, len(partitions))
	for _, p := range partitions {
		set.Add(p)
	}
	return set
}

// Add puts a partition into the set.
func (s PartitionSet) Add(p Partition) { s[p.String()] = p }

// Has reports whether the partition is in the set.
func (s PartitionSet) Has(p Partition) bool {
	_, has := s[p.String()]
	return has
}

// Sorted returns the partitions in the order of their String.
func (s PartitionSet) Sorted() []Partition {
	partitions := make([]Partition, 0, len(s))
	for _, name := range slices.Sorted(maps.Keys(s)) {
		partitions = append(partitions, s[name])
	}
	return partitions
}

var transformCall = regexp.MustCompile(`^(\w+)\s*\((.*)\)$`)

// ParsePartitionField reads a column name, day(column) and the like, or
// bucket(16, column). It takes Spark's plurals and either order of arguments.
func ParsePartitionField(text string) (PartitionField, error) {
	text = strings.TrimSpace(text)
	call := transformCall.FindStringSubmatch(text)
	if call == nil {
		if text == "" || strings.ContainsAny(text, "()") {
			return PartitionField{}, fmt.Errorf(`%q is neither a column nor a transform; `+
				`inside [...] quote one that has a comma: ["bucket(16, id)"]`, text)
		}
		return PartitionField{Column: text, Transform: Identity}, nil
	}
	field := PartitionField{
		Transform: Transform(strings.TrimSuffix(strings.ToLower(call[1]), "s")),
		Column:    strings.TrimSpace(call[2]),
	}
	switch {
	case field.Transform == Bucket || field.Transform == Truncate:
		field.Width, field.Column = parseWidthAndColumn(field.Column)
		if field.Width < 1 {
			return PartitionField{}, fmt.Errorf(
				"%q needs a positive number and a column, as in %s(16, id)", text, field.Transform)
		}
	case field.Transform != Identity && !field.Transform.OfTime():
		return PartitionField{}, fmt.Errorf(
			"%q has an unknown transform; use year, month, day, hour, bucket or truncate", text)
	}
	if field.Column == "" {
		return PartitionField{}, fmt.Errorf("%q names no column", text)
	}
	return field, nil
}

// parseWidthAndColumn reads "16, id" or "id, 16". The width is 0 if neither argument is a number.
func parseWidthAndColumn(arguments string) (width int, column string) {
	first, second, _ := strings.Cut(arguments, ",")
	first, second = strings.TrimSpace(first), strings.TrimSpace(second)
	if number, err := strconv.ParseInt(first, 10, 32); err == nil {
		return int(number), second
	}
	if number, err := strconv.ParseInt(second, 10, 32); err == nil {
		return int(number), first
	}
	return 0, ""
}
