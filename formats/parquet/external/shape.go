package external

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"lakefeed/formats/convert/legacytime"
	"lakefeed/formats/convert/nanos"
	"lakefeed/formats/rows"
)

// shape ties a field of the rows to the Parquet columns and levels that hold it.
type shape struct {
	field   rows.Field
	members []*shape
	// A value is not null from this definition level. A list has elements from the next.
	defined int16
	// repeats is the repetition level at which a list or map goes on.
	repeats int16
	// The primitive columns under the field are those from first up to end.
	first, end int
	// weight is the least that a value, or a null, adds to the builders.
	weight int64
	open   opener // of a primitive
}

// reading is what decides, besides the schema, how a file's values arrive.
type reading struct {
	dialect
	policies nanos.Policies
	// assumedZone stands in for the writer's, where the footer does not name it. Nil is UTC.
	assumedZone *time.Location
}

func (r reading) writerZone() (*time.Location, error) {
	if r.zone == "" {
		return cmp.Or(r.assumedZone, time.UTC), nil
	}
	return legacytime.LoadZone(r.zone)
}

// shaper walks a Parquet schema in the order of its columns.
type shaper struct {
	// times are those of the top-level column being walked.
	times  times
	leaves int
}

type levels struct{ defined, repeats int16 }

// shapes returns the top-level columns and their schema.
func shapes(root *schema.GroupNode, how reading) ([]*shape, *rows.Schema, error) {
	w := &shaper{times: times{dialect: how.dialect, loadZone: sync.OnceValues(how.writerZone)}}
	top := make([]*shape, root.NumFields())
	for i := range top {
		var err error
		w.times.policy = how.policies.Of(i)
		if top[i], err = w.field(root.Field(i), levels{}); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", root.Field(i).Name(), err)
		}
	}
	out := &rows.Schema{}
	out.Fields = number(top, &out.LastID)
	return top, out, nil
}

// number gives siblings their IDs before their members, and returns their fields.
func number(siblings []*shape, lastID *int) (fields []rows.Field) {
	for _, s := range siblings {
		*lastID++
		s.field.ID = *lastID
	}
	for _, s := range siblings {
		s.field.Type.Fields = number(s.members, lastID)
		fields = append(fields, s.field)
	}
	return fields
}

func (w *shaper) fields(group *schema.GroupNode, at levels) ([]*shape, error) {
	members := make([]*shape, group.NumFields())
	for i := range members {
		var err error
		if members[i], err = w.field(group.Field(i), at); err != nil {
			return nil, fmt.Errorf("%s: %w", group.Field(i).Name(), err)
		}
	}
	return members, nil
}

func (w *shaper) field(node schema.Node, at levels) (s *shape, err error) {
	switch node.RepetitionType() {
	case parquet.Repetitions.Required:
		s, err = w.value(node, at)
	case parquet.Repetitions.Optional:
		s, err = w.value(node, levels{at.defined + 1, at.repeats})
	case parquet.Repetitions.Repeated: // outside a LIST or MAP, a list that is never null
		s, err = w.list(node, at, true)
	default:
		err = errMetadata
	}
	if err != nil {
		return nil, err
	}
	s.field.Name, s.field.Required = node.Name(), node.RepetitionType() != parquet.Repetitions.Optional
	return s, nil
}

// value shapes a node apart from its repetition, which the levels already count.
func (w *shaper) value(node schema.Node, at levels) (*shape, error) {
	group, ok := node.(*schema.GroupNode)
	if !ok {
		how := w.times
		if how.arrowTypes != nil {
			how.arrowType = how.arrowTypes[w.leaves]
		}
		t, open, err := primitive(node.(*schema.PrimitiveNode), how)
		w.leaves++
		return &shape{
			field: rows.Field{Type: t}, defined: at.defined, first: w.leaves - 1, end: w.leaves, weight: weigh(t), open: open,
		}, err
	}
	if group.NumFields() == 0 {
		return nil, errors.New("a group needs at least one field")
	}
	inner := group.Field(0)
	wraps := group.NumFields() == 1 && inner.RepetitionType() == parquet.Repetitions.Repeated
	switch group.LogicalType().(type) {
	case schema.ListLogicalType:
		if !wraps {
			return nil, errors.New("a LIST must hold exactly one field, which is repeated")
		}
		return w.list(inner, at, isElement(inner, group.Name()))
	case schema.MapLogicalType:
		if entry, ok := inner.(*schema.GroupNode); wraps && ok && entry.NumFields() <= 2 {
			return w.entries(entry, at)
		}
		if group.ConvertedType() != schema.ConvertedTypes.MapKeyValue {
			return nil, errors.New("a MAP must hold exactly one repeated group, of a key and a value")
		}
	}
	members, err := w.fields(group, at)
	if err != nil {
		return nil, err
	}
	return nest(rows.Struct, at, members...), nil
}

// isElement applies the format's rules for lists written before the standard
// three levels, in which the repeated field is itself the element.
func isElement(repeated schema.Node, list string) bool {
	group, ok := repeated.(*schema.GroupNode)
	return !ok || group.NumFields() != 1 || group.Field(0).RepetitionType() == parquet.Repetitions.Repeated ||
		group.Name() == "array" || group.Name() == list+"_tuple"
}

func (w *shaper) list(repeated schema.Node, at levels, isElement bool) (element *shape, err error) {
	inside := levels{at.defined + 1, at.repeats + 1}
	if isElement {
		element, err = w.value(repeated, inside)
	} else {
		element, err = w.field(repeated.(*schema.GroupNode).Field(0), inside)
	}
	if err != nil {
		return nil, err
	}
	element.field.Name, element.field.Required = "element", element.field.Required || isElement
	return nest(rows.List, at, element), nil
}

func (w *shaper) entries(entry *schema.GroupNode, at levels) (*shape, error) {
	if entry.NumFields() == 1 { // keys without values are a set
		return w.list(entry, at, false)
	}
	members, err := w.fields(entry, levels{at.defined + 1, at.repeats + 1})
	if err != nil {
		return nil, err
	}
	members[0].field.Name, members[0].field.Required, members[1].field.Name = "key", true, "value"
	return nest(rows.Map, at, members...), nil
}

func nest(kind rows.Kind, at levels, members ...*shape) *shape {
	s := &shape{
		field: rows.Field{Type: rows.Type{Kind: kind}}, members: members, defined: at.defined, repeats: at.repeats + 1,
		first: members[0].first, end: members[len(members)-1].end, weight: slotBytes,
	}
	if kind == rows.Struct {
		for _, m := range members {
			s.weight += m.weight
		}
	}
	return s
}

func weigh(t rows.Type) int64 {
	if t.Kind == rows.Decimal || t.Kind == rows.UUID {
		return slotBytes + 16
	}
	return slotBytes + int64(t.Length)
}
