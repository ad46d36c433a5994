package iceberg

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"lakefeed/lake"
)

const firstPartitionFieldID = 1000

// newSpec binds partitionBy to a schema.
func newSpec(partitionBy []lake.PartitionField, schema *iceberg.Schema) (iceberg.PartitionSpec, error) {
	var fields []iceberg.PartitionField
	for i, wanted := range partitionBy {
		source, found := schema.FindFieldByNameCaseInsensitive(wanted.Column)
		if !found {
			return iceberg.PartitionSpec{}, fmt.Errorf("partitionBy has %s, but the rows have no column %s with a value; correct the name, or declare the column in columns.types",
				wanted, wanted.Column)
		}
		spelling := string(wanted.Transform)
		if wanted.Width > 0 {
			spelling = fmt.Sprintf("%s[%d]", wanted.Transform, wanted.Width)
		}
		transform, err := iceberg.ParseTransform(spelling)
		if err != nil {
			return iceberg.PartitionSpec{}, err
		}
		if !transform.CanTransform(source.Type) {
			return iceberg.PartitionSpec{}, fmt.Errorf("partitionBy has %s, but %s is of type %s; declare its type in columns.types, such as timestamptz or timestamptz(ms), or change the transform",
				wanted, wanted.Column, source.Type)
		}
		column, _ := schema.FindColumnName(source.ID)
		name := avroName(column)
		if wanted.Transform != lake.Identity {
			name += "_" + string(wanted.Transform)
		}
		// A partition field may share a name only with the column that it copies.
		for (wanted.Transform != lake.Identity || name != column) && hasColumn(schema, name) ||
			slices.ContainsFunc(fields, func(f iceberg.PartitionField) bool { return f.Name == name }) {
			name += "_"
		}
		fields = append(fields, iceberg.PartitionField{SourceIDs: []int{source.ID}, FieldID: firstPartitionFieldID + i, Name: name, Transform: transform})
	}
	return iceberg.NewPartitionSpec(fields...), nil
}

func hasColumn(schema *iceberg.Schema, name string) bool {
	_, found := schema.FindFieldByNameCaseInsensitive(name)
	return found
}

// avroName escapes a name for the manifests, where it names an Avro field.
func avroName(name string) string {
	var out strings.Builder
	for i, r := range name {
		if r == '_' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || i > 0 && '0' <= r && r <= '9' {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, "_x%X", r)
		}
	}
	return out.String()
}

// describeSpec spells a spec as partitionBy does.
func describeSpec(spec iceberg.PartitionSpec, schema *iceberg.Schema) []string {
	var out []string
	for _, f := range spec.Fields() {
		column, _ := schema.FindColumnName(f.SourceID())
		shown := lake.PartitionField{Column: column, Transform: lake.Transform(f.Transform.String())}
		switch t := f.Transform.(type) {
		case iceberg.VoidTransform:
			continue
		case iceberg.BucketTransform:
			shown.Transform, shown.Width = lake.Bucket, t.NumBuckets
		case iceberg.TruncateTransform:
			shown.Transform, shown.Width = lake.Truncate, t.Width
		}
		out = append(out, shown.String())
	}
	return out
}

// checkSpec refuses a partitionBy that an existing table does not have. A
// column may be named as in any of the table's schemas, since it can be renamed.
func (t *Table) checkSpec(partitionBy []lake.PartitionField) error {
	metadata := t.head.metadata
	var wanted []string
	for _, f := range partitionBy {
		wanted = append(wanted, f.String())
	}
	if len(wanted) == 0 || slices.ContainsFunc(metadata.Schemas(), func(schema *iceberg.Schema) bool {
		return slices.EqualFunc(wanted, describeSpec(metadata.PartitionSpec(), schema), strings.EqualFold)
	}) {
		return nil
	}
	return fmt.Errorf("it is partitioned by [%s], and partitionBy says [%s]; make them agree, or remove partitionBy to follow the table",
		strings.Join(describeSpec(metadata.PartitionSpec(), metadata.CurrentSchema()), ", "), strings.Join(wanted, ", "))
}
