package iceberg

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"
	"github.com/twmb/murmur3"

	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// partition is one partition under one of the table's partition specs.
type partition struct {
	// spec is the spec's ID.
	spec int
	// values holds each partition field's value by the field's ID, and nil for a null.
	values map[int]any
}

// key returns a text that is different for each partition of a table.
func (p partition) key() string { return fmt.Sprintf("%d%#v", p.spec, p.values) }

// partitionRows is the rows of one partition.
type partitionRows struct {
	partition partition
	// folder is where the partition's data files go. It is empty, or ends in a slash.
	folder string
	// picks are positions in the list of rows that was split.
	picks []int32
}

// splitByPartition groups rows by partition, in the order of each partition's first row.
//
// The library's transforms allocate for every value, so they do not run for every row. Rows are first put into
// classes by cheap typed code, such that all rows of a class share a partition. The transforms run once per class.
func splitByPartition(spec *iceberg.PartitionSpec, batches []rows.Batch, refs []rows.Ref) ([]*partitionRows, error) {
	var (
		classes, partitions  lake.PartitionNumbers
		groupOfClass, groups []*partitionRows
		sources              []partitionSource
		classKey             []byte
	)
	for i, ref := range refs {
		if i == 0 || ref.Batch != refs[i-1].Batch {
			var err error
			sources, err = partitionSources(spec, &batches[ref.Batch])
			if err != nil {
				return nil, err
			}
		}
		classKey = classKey[:0]
		for s := range sources {
			classKey = sources[s].appendClass(classKey, int(ref.Row))
		}
		class, isNewClass := classes.Number(classKey)
		if isNewClass {
			candidate := partitionOf(spec.ID(), sources, int(ref.Row))
			number, isNewPartition := partitions.Number([]byte(candidate.partition.key()))
			if isNewPartition {
				groups = append(groups, candidate)
			}
			groupOfClass = append(groupOfClass, groups[number])
		}
		group := groupOfClass[class]
		group.picks = append(group.picks, int32(i))
	}
	return groups, nil
}

// partitionSource is the source column of one partition field, in one batch.
type partitionSource struct {
	field iceberg.PartitionField
	// isVoid marks a field whose value is always null. Its column may have been dropped, so the rest is unset.
	isVoid     bool
	columnType rows.Type
	column     lake.PathColumn
	classify   lake.ValueAppender
}

func partitionSources(spec *iceberg.PartitionSpec, batch *rows.Batch) ([]partitionSource, error) {
	var sources []partitionSource
	for _, field := range spec.Fields() {
		if _, isVoid := field.Transform.(iceberg.VoidTransform); isVoid {
			sources = append(sources, partitionSource{field: field, isVoid: true})
			continue
		}
		path, found := lake.FindColumn(batch.Schema, field.SourceID())
		if _, isUnknown := field.Transform.(iceberg.UnknownTransform); isUnknown || !found {
			return nil, fmt.Errorf("partition field %s cannot be computed: its transform is unknown, "+
				"or its column is gone or inside a list or map", field.Name)
		}
		column := path.Column(batch)
		sources = append(sources, partitionSource{
			field:      field,
			columnType: path.Field.Type,
			column:     column,
			classify:   classifier(field.Transform, column.Values),
		})
	}
	return sources, nil
}

func (s *partitionSource) isNull(row int) bool { return s.isVoid || s.column.IsNull(row) }

// appendClass appends this field's part of a row's class key.
func (s *partitionSource) appendClass(dst []byte, row int) []byte {
	if s.isNull(row) {
		return append(dst, 0)
	}
	return s.classify(append(dst, 1), row)
}

// classifier returns a function that appends equal bytes only for values of one partition.
// Appending the value itself is always right. The other cases make fewer classes.
func classifier(transform iceberg.Transform, column arrow.Array) lake.ValueAppender {
	integerAt, bytesAt := lake.Integers(column), lake.Bytes(column)
	switch t := transform.(type) {
	case iceberg.HourTransform:
		return classifyByQuotient(integerAt, time.Hour.Microseconds())
	case iceberg.DayTransform, iceberg.MonthTransform, iceberg.YearTransform:
		if column.DataType().ID() == arrow.TIMESTAMP {
			return classifyByQuotient(integerAt, 24*time.Hour.Microseconds())
		}
	case iceberg.BucketTransform:
		if integerAt != nil {
			return classifyByBucket(littleEndianBytes(integerAt), t.NumBuckets)
		}
		if bytesAt != nil {
			return classifyByBucket(bytesAt, t.NumBuckets)
		}
	case iceberg.TruncateTransform:
		if integerAt != nil {
			return classifyByQuotient(integerAt, int64(t.Width))
		}
		if column.DataType().ID() == arrow.STRING {
			return classifyByPrefix(bytesAt, t.Width)
		}
	}
	return lake.NewValueAppender(column)
}

// classifyByQuotient classifies integers by value/divisor, rounded down also below zero.
func classifyByQuotient(integerAt func(row int) int64, divisor int64) lake.ValueAppender {
	return func(dst []byte, row int) []byte {
		value := integerAt(row)
		quotient := value / divisor
		if value%divisor < 0 {
			quotient--
		}
		return binary.LittleEndian.AppendUint64(dst, uint64(quotient))
	}
}

// classifyByBucket computes the bucket as Iceberg's specification does.
func classifyByBucket(bytesAt func(row int) []byte, buckets int) lake.ValueAppender {
	return func(dst []byte, row int) []byte {
		hash := murmur3.Sum32(bytesAt(row)) & math.MaxInt32
		return binary.LittleEndian.AppendUint32(dst, hash%uint32(buckets))
	}
}

// littleEndianBytes reads integers in the form that Iceberg hashes. Each call overwrites the last one's result.
func littleEndianBytes(integerAt func(row int) int64) func(row int) []byte {
	var encoded [8]byte
	return func(row int) []byte {
		return binary.LittleEndian.AppendUint64(encoded[:0], uint64(integerAt(row)))
	}
}

func classifyByPrefix(bytesAt func(row int) []byte, runes int) lake.ValueAppender {
	return func(dst []byte, row int) []byte {
		prefix := lake.FirstRunes(bytesAt(row), runes)
		dst = binary.AppendUvarint(dst, uint64(len(prefix)))
		return append(dst, prefix...)
	}
}

// partitionOf runs the library's transforms on one row, and returns its partition with no rows in it.
func partitionOf(specID int, sources []partitionSource, row int) *partitionRows {
	group := &partitionRows{partition: partition{spec: specID, values: map[int]any{}}}
	for _, source := range sources {
		var value any
		text := "null"
		if !source.isNull(row) {
			transform := source.field.Transform
			literal := literalOf(source.columnType, valueAt(source.column.Values, row))
			value = transform.Apply(iceberg.Optional[iceberg.Literal]{Valid: true, Val: literal}).Val.Any()
			text = transform.ToHumanStrType(toIcebergType(source.columnType, nil), value)
		}
		group.partition.values[source.field.FieldID] = value
		group.folder += folderText(source.field.Name) + "=" + folderText(text) + "/"
	}
	return group
}

// folderText makes text safe and short for a folder name. It may lose information: readers take
// partition values from the manifests, so the folder is only for people.
func folderText(text string) string {
	const maxBytes = 48
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '.' || ('0' <= r && r <= '9') || ('a' <= r && r <= 'z') || ('A' <= r && r <= 'Z') {
			return r
		}
		return '_'
	}, text[:min(len(text), maxBytes)])
}
