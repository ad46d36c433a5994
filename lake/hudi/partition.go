package hudi

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/formats/rows"
	"lakefeed/lake"
)

const (
	// defaultPartition stands for a null or empty value in a folder's name.
	defaultPartition = "__HIVE_DEFAULT_PARTITION__"
	// A commit is decided before its files are copied into place, and cannot be refused then. So these limits keep a
	// folder's name and a partition's path short enough for every store.
	maxFolderBytes, maxPartitionBytes = 255, 600
)

// partitionField is one entry of partitionBy, as a commit record stores it. It makes one level of folders.
type partitionField struct {
	// Column is the name that the source column had when the table was created. Source is its ID.
	Column    string         `json:"column"`
	Source    int            `json:"source"`
	Transform lake.Transform `json:"transform"`
	Width     int            `json:"width,omitempty"`
	// Name is the stored column that Hudi partitions by.
	Name string `json:"name"`
	// Derived says that Name is an added column, which holds the folder's value as a string. Hudi has no transforms,
	// and its readers fill a partition column from the folder's name, which suits only a few types.
	Derived bool `json:"derived,omitempty"`
}

// newSpec returns the settings of a new table, which never change afterwards.
func newSpec(options Options, layout lake.Layout, schema *rows.Schema) (*spec, error) {
	s := &spec{
		Type:    cmp.Or(options.Type, MergeOnRead),
		Version: cmp.Or(options.Version, defaultVersion),
		Buckets: cmp.Or(options.Buckets, defaultBuckets),
	}
	stored := newStoredSchema(schema, s).change
	s.Pinned = map[int]string{}
	taken := nameSet{}
	for _, f := range stored.Fields {
		taken.claim(f.Name)
		if slices.Contains(schema.Key, f.ID) {
			s.Pinned[f.ID] = f.Name
		}
	}
	for _, wanted := range layout.PartitionBy {
		source, found := lake.FindColumnNamed(schema, wanted.Column)
		if !found {
			return nil, wanted.NoColumnError()
		}
		f := partitionField{
			Column: wanted.Column, Source: source.Field.ID, Transform: wanted.Transform, Width: wanted.Width,
		}
		if !f.appliesTo(source.Field.Type) {
			return nil, wanted.ColumnTypeError(source.Field.Type)
		}
		f.Derived = f.Transform != lake.Identity || source.InStruct() || !lake.NamesFolders(source.Field.Type.Kind)
		if f.Derived {
			f.Name = taken.claim(strings.ReplaceAll(source.Name, ".", "_") + "_" + string(f.Transform))
		} else {
			f.Name = stored.Fields[stored.Index(f.Source)].Name
			s.Pinned[f.Source] = f.Name
		}
		if slices.ContainsFunc(s.Partitions, func(other partitionField) bool { return other.Name == f.Name }) {
			return nil, fmt.Errorf("partitionBy has %s twice", wanted)
		}
		s.Partitions = append(s.Partitions, f)
	}
	return s, nil
}

// keysMove reports whether a key can move between partitions, because some partition column is not in the key.
func (s *spec) keysMove(schema *rows.Schema) bool {
	outsideKey := func(f partitionField) bool { return !slices.Contains(schema.Key, f.Source) }
	return len(schema.Key) > 0 && slices.ContainsFunc(s.Partitions, outsideKey)
}

// appliesTo reports whether the field's transform can take a column of this type.
func (f *partitionField) appliesTo(t rows.Type) bool {
	switch f.Transform {
	case lake.Identity:
		return !t.Nested()
	case lake.Bucket:
		return f.Width > 0 && !t.Nested()
	case lake.Truncate:
		return f.Width > 0 && (t.Kind == rows.Int || t.Kind == rows.Long || t.Kind == rows.String)
	case lake.Hour:
		return t.Kind == rows.Timestamp || t.Kind == rows.TimestampTZ
	case lake.Day, lake.Month, lake.Year:
		return t.Kind == rows.Timestamp || t.Kind == rows.TimestampTZ || t.Kind == rows.Date
	default:
		return false
	}
}

// fitsSchema reports whether the schema has the field's source column, with a type that the transform takes. describe,
// matches and valueAppender need such a schema.
func (f *partitionField) fitsSchema(schema *rows.Schema) bool {
	source, found := lake.FindColumn(schema, f.Source)
	return found && f.appliesTo(source.Field.Type)
}

// describe returns the field as partitionBy would have it, with the column's current name.
func (f *partitionField) describe(schema *rows.Schema) lake.PartitionField {
	source, _ := lake.FindColumn(schema, f.Source)
	return lake.PartitionField{Column: source.Name, Transform: f.Transform, Width: f.Width}
}

// matches reports whether wanted means this field, by the column's original name or by its current one.
func (f *partitionField) matches(wanted lake.PartitionField, schema *rows.Schema) bool {
	return f.Transform == wanted.Transform && f.Width == wanted.Width &&
		(strings.EqualFold(wanted.Column, f.Column) || strings.EqualFold(wanted.Column, f.describe(schema).Column))
}

// valueAppender returns a function that appends a row's partition value as text, and nothing for a null.
func (f *partitionField) valueAppender(batch *rows.Batch) textAppender {
	source, _ := lake.FindColumn(batch.Schema, f.Source)
	column := source.Column(batch)
	appendValue := f.transformer(source.Field.Type, column.Values)
	return func(dst []byte, row int) []byte {
		if column.IsNull(row) {
			return dst
		}
		return appendValue(dst, row)
	}
}

var timeLayouts = map[lake.Transform]string{
	lake.Year: "2006", lake.Month: "2006-01", lake.Day: "2006-01-02", lake.Hour: "2006-01-02-15",
}

// transformer returns a function that appends the transform of a value that is not null.
func (f *partitionField) transformer(t rows.Type, column arrow.Array) textAppender {
	const secondsPerDay = 24 * 60 * 60
	appendText := newTextAppender(t, column)
	integerAt := lake.Integers(column)
	layout := timeLayouts[f.Transform]
	width := int64(f.Width)
	switch {
	case f.Transform.OfTime() && t.Kind == rows.Date:
		return func(dst []byte, row int) []byte {
			return time.Unix(integerAt(row)*secondsPerDay, 0).UTC().AppendFormat(dst, layout)
		}
	case f.Transform.OfTime():
		return func(dst []byte, row int) []byte {
			return time.UnixMicro(integerAt(row)).UTC().AppendFormat(dst, layout)
		}
	case f.Transform == lake.Bucket:
		return func(dst []byte, row int) []byte {
			start := len(dst)
			dst = appendText(dst, row)
			return strconv.AppendInt(dst[:start], partitionBucket(dst[start:], width), 10)
		}
	case f.Transform == lake.Truncate && integerAt != nil:
		return func(dst []byte, row int) []byte {
			value := integerAt(row)
			remainder := (value%width + width) % width // never negative
			return strconv.AppendInt(dst, value-remainder, 10)
		}
	case f.Transform == lake.Truncate:
		return func(dst []byte, row int) []byte {
			start := len(dst)
			dst = appendText(dst, row)
			return dst[:start+len(lake.FirstRunes(dst[start:], f.Width))]
		}
	default:
		return appendText
	}
}

// partitionBucket is the bucket transform. Hudi chooses a key's file group by javaHash too, so the hash is mixed
// first. Without that, the keys of one partition would fall into only a few of its file groups.
func partitionBucket(text []byte, buckets int64) int64 {
	const goldenRatio = 0x9e3779b1
	mixed := uint32(javaHash(text)) * goldenRatio
	return (int64(mixed) * buckets) >> 32
}

// partitioner computes the partition paths of one batch's rows, such as region=eu/at_day=2024-05-01.
type partitioner struct {
	fields []partitionField
	// appendValue holds a function for each field.
	appendValue []textAppender
	// value is scratch space.
	value []byte
}

func newPartitioner(s *spec, batch *rows.Batch) *partitioner {
	p := &partitioner{fields: s.Partitions}
	for i := range s.Partitions {
		p.appendValue = append(p.appendValue, s.Partitions[i].valueAppender(batch))
	}
	return p
}

// append appends a row's partition path.
func (p *partitioner) append(dst []byte, row int) []byte {
	for i, appendValue := range p.appendValue {
		if i > 0 {
			dst = append(dst, '/')
		}
		dst = append(dst, p.fields[i].Name...)
		dst = append(dst, '=')
		p.value = appendValue(p.value[:0], row)
		if len(p.value) == 0 {
			dst = append(dst, defaultPartition...)
		} else {
			dst = lake.FolderEscaping{InvalidUTF8: true}.Append(dst, p.value)
		}
	}
	return dst
}

func checkPartitionPath(path string) error {
	isTooLong := func(folder string) bool { return len(folder) > maxFolderBytes }
	if len(path) > maxPartitionBytes || slices.ContainsFunc(strings.Split(path, "/"), isTooLong) {
		return fmt.Errorf("the partition %.60s… is too long for a folder's name; "+
			"partition a new table by truncate(n, column) or bucket(n, column)", path)
	}
	return nil
}
