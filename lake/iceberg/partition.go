package iceberg

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
	"github.com/twmb/murmur3"

	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// partition is a spec's id with a value for each of its fields.
type partition struct {
	spec   int
	values map[int]any
}

func (p partition) key() string { return fmt.Sprintf("%d%#v", p.spec, p.values) }

// partitionRows is the rows of one partition.
type partitionRows struct {
	partition partition
	folder    string
	// picks are positions in the list of rows that was split.
	picks []int32
}

// splitByPartition groups rows by partition. Iceberg's transforms box every
// value, so they run once per class of rows that cheap typed code finds alike.
func splitByPartition(spec *iceberg.PartitionSpec, batches []rows.Batch, refs []rows.Ref) ([]*partitionRows, error) {
	var groups []*partitionRows
	byClass, byKey := map[string]*partitionRows{}, map[string]*partitionRows{}
	var sources []partitionSource
	var class []byte
	current := int32(-1)
	for i, ref := range refs {
		if ref.Batch != current {
			var err error
			if sources, err = partitionSources(spec, &batches[ref.Batch]); err != nil {
				return nil, err
			}
			current = ref.Batch
		}
		class = class[:0]
		for s := range sources {
			if sources[s].isNull(int(ref.Row)) {
				class = append(class, 0)
			} else {
				class = sources[s].classify(append(class, 1), int(ref.Row))
			}
		}
		group := byClass[string(class)]
		if group == nil {
			found := partitionOf(spec.ID(), sources, int(ref.Row))
			key := found.partition.key()
			if group = byKey[key]; group == nil {
				group, byKey[key] = found, found
				groups = append(groups, found)
			}
			byClass[string(class)] = group
		}
		group.picks = append(group.picks, int32(i))
	}
	return groups, nil
}

// partitionSource is one partition field's column in one batch.
type partitionSource struct {
	field iceberg.PartitionField
	typ   rows.Type
	// path runs from the top-level column down through structs to the values.
	// It is empty for a void field, whose column may be gone.
	path     []arrow.Array
	classify lake.ValueAppender
}

func (s *partitionSource) isNull(row int) bool {
	for _, column := range s.path {
		if column.IsNull(row) {
			return true
		}
	}
	return len(s.path) == 0
}

func partitionSources(spec *iceberg.PartitionSpec, batch *rows.Batch) ([]partitionSource, error) {
	var sources []partitionSource
	for _, field := range spec.Fields() {
		source := partitionSource{field: field}
		if _, void := field.Transform.(iceberg.VoidTransform); !void {
			source.path, source.typ = findColumn(batch.Schema.Fields, func(i int) arrow.Array { return batch.Columns[i] }, field.SourceID())
			if _, unknown := field.Transform.(iceberg.UnknownTransform); unknown || source.path == nil {
				return nil, fmt.Errorf("partition field %s cannot be computed: its transform is unknown, or its column is gone or inside a list or map", field.Name)
			}
			source.classify = classifier(field.Transform, source.path[len(source.path)-1])
		}
		sources = append(sources, source)
	}
	return sources, nil
}

func findColumn(fields []rows.Field, column func(int) arrow.Array, id int) ([]arrow.Array, rows.Type) {
	for i, f := range fields {
		if f.ID == id {
			return []arrow.Array{column(i)}, f.Type
		}
		if f.Type.Kind == rows.Struct {
			if path, typ := findColumn(f.Type.Fields, column(i).(*array.Struct).Field, id); path != nil {
				return append([]arrow.Array{column(i)}, path...), typ
			}
		}
	}
	return nil, rows.Type{}
}

// classifier gives equal bytes only to values of one partition. The value
// itself always will do; the cases here keep the classes few.
func classifier(transform iceberg.Transform, column arrow.Array) lake.ValueAppender {
	integer, bytes := lake.Integers(column), lake.Bytes(column)
	quotient := func(divisor int64) lake.ValueAppender {
		return func(dst []byte, row int) []byte {
			value := integer(row)
			floor := value / divisor
			if value%divisor < 0 {
				floor--
			}
			return binary.LittleEndian.AppendUint64(dst, uint64(floor))
		}
	}
	switch t := transform.(type) {
	case iceberg.HourTransform:
		return quotient(time.Hour.Microseconds())
	case iceberg.DayTransform, iceberg.MonthTransform, iceberg.YearTransform:
		if column.DataType().ID() == arrow.TIMESTAMP {
			return quotient(24 * time.Hour.Microseconds())
		}
	case iceberg.BucketTransform:
		if integer != nil {
			var encoded [8]byte
			bytes = func(row int) []byte { return binary.LittleEndian.AppendUint64(encoded[:0], uint64(integer(row))) }
		}
		if bytes != nil {
			return func(dst []byte, row int) []byte {
				return binary.LittleEndian.AppendUint32(dst, murmur3.Sum32(bytes(row))&math.MaxInt32%uint32(t.NumBuckets))
			}
		}
	case iceberg.TruncateTransform:
		if integer != nil {
			return quotient(int64(t.Width))
		}
		if column.DataType().ID() == arrow.STRING {
			return func(dst []byte, row int) []byte {
				prefix := firstRunes(bytes(row), t.Width)
				return append(binary.AppendUvarint(dst, uint64(len(prefix))), prefix...)
			}
		}
	}
	return lake.NewValueAppender(column)
}

func firstRunes(text []byte, count int) []byte {
	end := 0
	for ; count > 0 && end < len(text); count-- {
		_, size := utf8.DecodeRune(text[end:])
		end += size
	}
	return text[:end]
}

func partitionOf(spec int, sources []partitionSource, row int) *partitionRows {
	out := &partitionRows{partition: partition{spec: spec, values: map[int]any{}}}
	for _, s := range sources {
		var value any
		shown := "null"
		if !s.isNull(row) {
			literal := literalOf(s.typ, valueAt(s.path[len(s.path)-1], row))
			value = s.field.Transform.Apply(iceberg.Optional[iceberg.Literal]{Valid: true, Val: literal}).Val.Any()
			shown = s.field.Transform.ToHumanStrType(writeType(s.typ, nil), value)
		}
		out.partition.values[s.field.FieldID] = value
		out.folder += folderText(s.field.Name) + "=" + folderText(shown) + "/"
	}
	return out
}

// folderText makes text safe and short for a folder name. Readers take
// partition values from the manifests, so the folder is only for people.
func folderText(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '.' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, text[:min(len(text), 48)])
}
