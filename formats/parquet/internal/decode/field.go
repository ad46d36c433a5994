package decode

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"lakefeed/formats/parquet/internal/thrift"
	"lakefeed/formats/rows"
)

// Field is a column or a member of one, without the wrapper groups in which Parquet spells lists and maps.
type Field struct {
	// Name is "element" within a list, and "key" or "value" within a map, whatever the file calls those.
	Name string
	// ID is the file's field ID, or negative if it has none.
	ID       int
	Required bool
	// Kind is rows.Struct, rows.List or rows.Map, or 0 for a leaf.
	Kind    rows.Kind
	Members []*Field
	// Primitive is the type of a leaf.
	Primitive *schema.PrimitiveNode
	// The leaves at or under the field are those from FirstLeaf up to EndLeaf.
	FirstLeaf, EndLeaf int

	levels
}

// levels say what an entry's levels mean for one field.
type levels struct {
	// defined is the definition level from which the field is not null. A list has elements from the next level.
	defined uint8
	// exists is the definition level from which the nearest list above has an element, or 0 if there is no such list.
	// From that level, the field's array has a slot for the entry.
	exists uint8
	// lists counts the lists and maps above the field. An entry with a higher repetition level continues a slot.
	lists uint8
}

func (l levels) optional() levels {
	l.defined++
	return l
}

// element returns the levels within a list or a map that has these.
func (l levels) element() levels {
	return levels{defined: l.defined + 1, exists: l.defined + 1, lists: l.lists + 1}
}

// Column returns Arrow's description of a leaf.
func (f *Field) Column() *schema.Column {
	return schema.NewColumn(f.Primitive, int16(f.defined), int16(f.lists))
}

// width returns the size of a leaf's values as encoding.Values holds them.
func (f *Field) width() int {
	switch f.Primitive.PhysicalType() {
	case parquet.Types.ByteArray:
		return 0
	case parquet.Types.FixedLenByteArray:
		return f.Primitive.TypeLength()
	default:
		return f.Primitive.PhysicalType().ByteSize()
	}
}

// FieldsOf returns a schema's top-level columns, and all its leaves.
func FieldsOf(root *schema.GroupNode) (columns, leaves []*Field, err error) {
	var w fieldWalker
	columns, err = w.members(root, levels{})
	return columns, w.leaves, err
}

// fieldWalker visits a schema in the order of its leaves.
type fieldWalker struct{ leaves []*Field }

func (w *fieldWalker) members(group *schema.GroupNode, at levels) ([]*Field, error) {
	members := make([]*Field, group.NumFields())
	for i := range members {
		member, err := w.field(group.Field(i), at)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", group.Field(i).Name(), err)
		}
		members[i] = member
	}
	return members, nil
}

// field takes the levels of the node's parent.
func (w *fieldWalker) field(node schema.Node, at levels) (f *Field, err error) {
	switch node.RepetitionType() {
	case parquet.Repetitions.Required:
		f, err = w.value(node, at)
	case parquet.Repetitions.Optional:
		f, err = w.value(node, at.optional())
	case parquet.Repetitions.Repeated: // outside a LIST or MAP, this is a list that is never null
		f, err = w.list(node, at, true)
	default:
		err = thrift.ErrCorrupt
	}
	if err != nil {
		return nil, err
	}
	f.Name = node.Name()
	f.ID = int(node.FieldID())
	f.Required = node.RepetitionType() != parquet.Repetitions.Optional
	return f, nil
}

// value describes a node apart from its name and its repetition, which the levels already count.
func (w *fieldWalker) value(node schema.Node, at levels) (*Field, error) {
	group, isGroup := node.(*schema.GroupNode)
	if !isGroup {
		index := len(w.leaves)
		leaf := &Field{Primitive: node.(*schema.PrimitiveNode), FirstLeaf: index, EndLeaf: index + 1, levels: at}
		w.leaves = append(w.leaves, leaf)
		return leaf, nil
	}
	if group.NumFields() == 0 {
		return nil, errors.New("a group needs at least one field")
	}
	inner := group.Field(0)
	isWrapper := group.NumFields() == 1 && inner.RepetitionType() == parquet.Repetitions.Repeated
	switch group.LogicalType().(type) {
	case schema.ListLogicalType:
		if !isWrapper {
			return nil, errors.New("a LIST must hold exactly one field, which is repeated")
		}
		return w.list(inner, at, isElement(inner, group.Name()))
	case schema.MapLogicalType:
		if entry, ok := inner.(*schema.GroupNode); isWrapper && ok && 0 < entry.NumFields() && entry.NumFields() <= 2 {
			return w.mapOf(entry, at)
		}
		if group.ConvertedType() != schema.ConvertedTypes.MapKeyValue {
			return nil, errors.New("a MAP must hold exactly one repeated group, of a key and a value")
		}
	}
	members, err := w.members(group, at)
	if err != nil {
		return nil, err
	}
	return nested(rows.Struct, at, members...), nil
}

// isElement applies the format's rules for lists that are older than the standard three levels.
// In those, the repeated field is itself the element.
func isElement(repeated schema.Node, listName string) bool {
	group, isGroup := repeated.(*schema.GroupNode)
	return !isGroup || group.NumFields() != 1 || group.Field(0).RepetitionType() == parquet.Repetitions.Repeated ||
		group.Name() == "array" || group.Name() == listName+"_tuple"
}

func (w *fieldWalker) list(repeated schema.Node, at levels, repeatedIsElement bool) (_ *Field, err error) {
	var element *Field
	if repeatedIsElement {
		element, err = w.value(repeated, at.element())
	} else {
		element, err = w.field(repeated.(*schema.GroupNode).Field(0), at.element())
	}
	if err != nil {
		return nil, err
	}
	element.Name = "element"
	if repeatedIsElement {
		element.ID = int(repeated.FieldID())
		element.Required = true
	}
	return nested(rows.List, at, element), nil
}

func (w *fieldWalker) mapOf(entry *schema.GroupNode, at levels) (*Field, error) {
	if entry.NumFields() == 1 { // keys without values are a set
		return w.list(entry, at, false)
	}
	members, err := w.members(entry, at.element())
	if err != nil {
		return nil, err
	}
	key, value := members[0], members[1]
	key.Name = "key"
	key.Required = true
	value.Name = "value"
	return nested(rows.Map, at, key, value), nil
}

func nested(kind rows.Kind, at levels, members ...*Field) *Field {
	first, last := members[0], members[len(members)-1]
	return &Field{Kind: kind, Members: members, FirstLeaf: first.FirstLeaf, EndLeaf: last.EndLeaf, levels: at}
}
