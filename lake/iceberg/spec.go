package iceberg

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"lakefeed/lake"
)

const firstPartitionFieldID = 1000

// newSpec returns the partition spec of a new table.
func newSpec(partitionBy []lake.PartitionField, schema *iceberg.Schema) (iceberg.PartitionSpec, error) {
	var fields []iceberg.PartitionField
	for i, wanted := range partitionBy {
		source, found := schema.FindFieldByNameCaseInsensitive(wanted.Column)
		if !found {
			return iceberg.PartitionSpec{}, wanted.NoColumnError()
		}
		transform, err := transformOf(wanted)
		if err != nil {
			return iceberg.PartitionSpec{}, err
		}
		if !transform.CanTransform(source.Type) {
			return iceberg.PartitionSpec{}, wanted.ColumnTypeError(source.Type)
		}
		column, _ := schema.FindColumnName(source.ID)
		fields = append(fields, iceberg.PartitionField{
			SourceIDs: []int{source.ID},
			FieldID:   firstPartitionFieldID + i,
			Name:      partitionFieldName(column, wanted.Transform, schema, fields),
			Transform: transform,
		})
	}
	return iceberg.NewPartitionSpec(fields...), nil
}

func transformOf(field lake.PartitionField) (iceberg.Transform, error) {
	if field.Width > 0 {
		return iceberg.ParseTransform(fmt.Sprintf("%s[%d]", field.Transform, field.Width))
	}
	return iceberg.ParseTransform(string(field.Transform))
}

// partitionFieldName returns a name that is valid in Avro, in which manifests are written, and that no earlier
// field has. Iceberg lets a partition field share a column's name only if it is that column's identity.
func partitionFieldName(
	column string, transform lake.Transform, schema *iceberg.Schema, earlier []iceberg.PartitionField,
) string {
	name := lake.AvroName(column)
	if transform != lake.Identity {
		name += "_" + string(transform)
	}
	for {
		_, namesColumn := schema.FindFieldByNameCaseInsensitive(name)
		isOwnColumn := transform == lake.Identity && name == column
		namesField := slices.ContainsFunc(earlier, func(f iceberg.PartitionField) bool { return f.Name == name })
		if !namesField && (!namesColumn || isOwnColumn) {
			return name
		}
		name += "_"
	}
}

// describeSpec returns a spec's fields in the syntax of partitionBy.
func describeSpec(spec iceberg.PartitionSpec, schema *iceberg.Schema) []string {
	var out []string
	for _, f := range spec.Fields() {
		column, _ := schema.FindColumnName(f.SourceID())
		field := lake.PartitionField{Column: column, Transform: lake.Transform(f.Transform.String())}
		switch t := f.Transform.(type) {
		case iceberg.VoidTransform:
			continue
		case iceberg.BucketTransform:
			field.Transform, field.Width = lake.Bucket, t.NumBuckets
		case iceberg.TruncateTransform:
			field.Transform, field.Width = lake.Truncate, t.Width
		}
		out = append(out, field.String())
	}
	return out
}

// checkSpec refuses a partitionBy that an existing table does not have. A
// column may be named as in any of the table's schemas, since it can be renamed.
func (t *Table) checkSpec(partitionBy []lake.PartitionField) error {
	if len(partitionBy) == 0 {
		return nil
	}
	var wanted []string
	for _, f := range partitionBy {
		wanted = append(wanted, f.String())
	}
	metadata := t.head.metadata
	for _, schema := range metadata.Schemas() {
		if slices.EqualFunc(wanted, describeSpec(metadata.PartitionSpec(), schema), strings.EqualFold) {
			return nil
		}
	}
	actual := describeSpec(metadata.PartitionSpec(), metadata.CurrentSchema())
	return fmt.Errorf("it is partitioned by [%s], and partitionBy says [%s]; "+
		"make them agree, or remove partitionBy to follow the table",
		strings.Join(actual, ", "), strings.Join(wanted, ", "))
}
