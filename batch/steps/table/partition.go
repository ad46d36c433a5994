package table

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"lakefeed/batch/flow"
	"lakefeed/batch/script"
	"lakefeed/formats/rows"
	"lakefeed/formats/text"
	"lakefeed/lake"
)

// partitionValue is one column of the parameter "partition", with its value as the script spells it.
type partitionValue struct{ column, text string }

// readPartition reads "dt=20250301,region=east", as DataWorks spells it, or an object for values with commas.
func readPartition(v script.Value) []partitionValue {
	if v.Blank() {
		if v.Given() {
			v.Fail(`it is blank; give a partition, as in "dt=20250301", or leave it out`)
		}
		return nil
	}
	var values []partitionValue
	if v.IsObject() {
		for _, name := range v.Names() {
			values = append(values, partitionValue{name, v.Get(name).Text()})
		}
	} else {
		for part := range strings.SplitSeq(v.Text(), ",") {
			column, value, _ := strings.Cut(part, "=")
			values = append(values, partitionValue{strings.TrimSpace(column), unquoted(strings.TrimSpace(value))})
		}
	}
	for i, value := range values {
		isSame := func(other partitionValue) bool { return strings.EqualFold(other.column, value.column) }
		isPath := !v.IsObject() && strings.Contains(value.text, "=")
		if value.column == "" || value.text == "" || isPath || slices.ContainsFunc(values[:i], isSame) {
			v.Fail(`expected each column once with a value, as in "dt=20250301,region=east" or {"dt": "20250301"}`)
			return nil
		}
	}
	return values
}

func unquoted(value string) string {
	if len(value) >= 2 && value[0] == '\'' && value[len(value)-1] == '\'' {
		return value[1 : len(value)-1]
	}
	return value
}

// partitioningOf returns an existing table's partition fields.
func partitioningOf(table lake.Table) []lake.PartitionField {
	var fields []lake.PartitionField
	for _, spelling := range table.Describe().PartitionBy {
		field, err := lake.ParsePartitionField(spelling)
		if err != nil {
			// Another engine's column may have parentheses in its name.
			field = lake.PartitionField{Column: spelling, Transform: lake.Identity}
		}
		fields = append(fields, field)
	}
	return fields
}

// applyPartitionValues gives the values of "partition" to s.mapping, as constants for the columns that the input lacks.
// It returns a row with those values in the table's types, and null elsewhere.
func (s *sink) applyPartitionValues() (rows.Batch, error) {
	to := s.mapping.To
	row := nullRows(to, 1)
	for _, given := range s.partition {
		at := flow.FindField(to.Fields, given.column)
		isGiven := func(f lake.PartitionField) bool {
			return f.Transform == lake.Identity && strings.EqualFold(f.Column, given.column)
		}
		if at < 0 || !slices.ContainsFunc(s.partitionBy, isGiven) {
			return row, fmt.Errorf("partition names %q, and the table is partitioned by %v: name one of those "+
				"that has no transform, or leave partition out", given.column, s.partitionBy)
		}
		value, err := flow.Constant(given.text, to.Fields[at].Type, text.CastOptions{Zone: s.run.Zone})
		if err != nil {
			return row, fmt.Errorf("partition: column %q: %w", given.column, err)
		}
		row.Columns[at] = value
		if len(s.mapping.Sources) > 0 {
			s.mapping.Sources[at].Constant = value
		}
	}
	return row, nil
}

func (w *writer) givesPartition(column string) bool {
	isColumn := func(given partitionValue) bool { return strings.EqualFold(given.column, column) }
	return slices.ContainsFunc(w.partition, isColumn)
}

// rejectOtherPartitions rejects the rows whose own values differ from those of "partition".
func (s *sink) rejectOtherPartitions(c *flow.Chunk) {
	var faults []text.Fault
	for _, given := range s.partition {
		at := flow.FindField(s.mapping.To.Fields, given.column)
		if s.mapping.Sources[at].Index < 0 {
			continue
		}
		want := lake.NewValueAppender(s.partitionRow.Columns[at])(nil, 0)
		appendValue := lake.NewValueAppender(c.Batch.Columns[at])
		reason := fmt.Sprintf("column %q: the job loads only the partition %[1]s=%s", given.column, given.text)
		var value []byte
		for row := range c.Batch.Len {
			value = appendValue(value[:0], row)
			if !bytes.Equal(value, want) {
				faults = append(faults, text.Fault{Row: row, Reason: reason})
			}
		}
	}
	c.Reject(faults)
}
