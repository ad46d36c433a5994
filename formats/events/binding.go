package events

import (
	"slices"
	"strings"
	"time"

	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

// binding leads the members of a row, or of a value inside it, to their columns.
type binding struct {
	slots []slot
	// owner is the nested column, or nil for a row.
	owner *slot
	// sparse is set for a struct of many optional members. Their nulls are written in runs, when a value comes.
	sparse bool
	keys   []*slot
	// options is set for a row only.
	options *Options
	// byName has lower-case names. order remembers what each member was last time.
	byName map[string]*slot
	order  []match
	// stamp marks the slots that the present value has filled.
	stamp    uint64
	metadata int
}

// match is where a member goes. Without a slot it is new, or else dropped.
type match struct {
	name    *jsonscan.Name
	slot    *slot
	dropped bool
	// declared says that a new member has a type even when it is null.
	declared bool
}

// slot is a column, with all that is known of the values that come for it.
type slot struct {
	column *columns.Column
	stamp  uint64
	// direct is the kind of node that needs no conversion and no check, or Null.
	direct jsonscan.Kind

	field *rows.Field
	// path is the column's full name, and configPath the one by which the options know it.
	path, configPath string
	// width is the number of cells in each of its elements.
	width    int
	parent   *slot
	members  *binding
	declared *Declared
	// shape is the source's type. It is never nil, and has no kind if the source gives none.
	shape *envelopes.Shape
	unit  time.Duration

	isKey, isMetadata bool
	metadata          metadata
}

const sparseMembers = 64

var noShape = &envelopes.Shape{}

func (t *target) bindRoot(fields []rows.Field) *binding {
	b := bind(fields, t.columns, nil, t.shape, t.options)
	b.options = t.options
	for i := range b.slots {
		if s := &b.slots[i]; slices.Contains(t.schema.Key, s.field.ID) {
			s.isKey, b.keys = true, append(b.keys, s)
		}
	}
	b.assignMetadata(t.plan.metadata)
	return b
}

func bind(fields []rows.Field, to []columns.Column, owner *slot, shape *envelopes.Shape, options *Options) *binding {
	b := &binding{slots: make([]slot, len(fields)), owner: owner, byName: make(map[string]*slot, len(fields))}
	if owner != nil && owner.field.Type.Kind == rows.Struct && len(fields) >= sparseMembers {
		b.sparse = !slices.ContainsFunc(fields, func(f rows.Field) bool { return f.Required })
	}
	shapes := map[string]*envelopes.Shape{}
	for i := 0; shape != nil && i < len(shape.Members); i++ {
		shapes[strings.ToLower(shape.Members[i].Name)] = shape.Members[i].Shape
	}
	for i := range fields {
		f, s, name := &fields[i], &b.slots[i], strings.ToLower(fields[i].Name)
		*s = slot{column: &to[i], field: f, path: f.Name, configPath: f.Name, parent: owner, width: rows.Width(f.Type.Fields)}
		b.byName[name] = s
		if owner != nil {
			s.path, s.configPath = owner.path+"."+f.Name, memberPath(owner.configPath, owner.field.Type.Kind, f.Name)
			s.declared = owner.declaredMember(f)
		}
		if s.declared == nil && (owner == nil || owner.field.Type.Kind == rows.Struct) {
			if declared, ok := options.declared(s.configPath); ok {
				s.declared = &declared
			}
		}
		s.describe(shapes[name])
		if f.Type.Nested() {
			s.members = bind(f.Type.Fields, to[i].Members, s, shapes[name], options)
		}
	}
	return b
}

func (s *slot) declaredMember(f *rows.Field) *Declared {
	for i := 0; s.declared != nil && i < len(s.declared.Members); i++ {
		if strings.EqualFold(s.declared.Type.Fields[i].Name, f.Name) {
			return &s.declared.Members[i]
		}
	}
	return nil
}

func (s *slot) describe(shape *envelopes.Shape) {
	if s.shape = shape; shape == nil {
		s.shape = noShape
	}
	if s.unit = s.shape.Unit; s.unit == 0 && s.declared != nil {
		s.unit = s.declared.Unit
	}
	s.direct = s.directKind()
}

var directKinds = map[rows.Kind]jsonscan.Kind{
	rows.Boolean: jsonscan.Bool, rows.Long: jsonscan.Integer, rows.Double: jsonscan.Fraction, rows.String: jsonscan.String,
}

// typed reports whether someone has said what the values are, so that they are not guessed.
func (s *slot) typed() bool { return s.declared != nil || s.shape != noShape }

func (b *binding) assignMetadata(wanted []metadata) {
	b.metadata, b.order = 0, b.order[:0]
	for i := range b.slots {
		b.slots[i].isMetadata = false
	}
	for _, m := range wanted {
		if s := b.byName[metadataColumns[m].column]; s != nil {
			s.isMetadata, s.metadata = true, m
			b.metadata++
		}
	}
}

func (b *binding) slotNamed(name string) *slot { return b.byName[strings.ToLower(name)] }

// find matches the member at a position, and remembers it for the next value.
func (b *binding) find(name *jsonscan.Name, position int) *match {
	m := match{name: name, slot: b.slotNamed(name.Text)}
	if b.options != nil && b.options.drops(name.Text) {
		m.slot, m.dropped = nil, true
	} else if b.options != nil {
		_, m.declared = b.options.declared(name.Text)
	}
	if position == len(b.order) {
		b.order = append(b.order, m)
	}
	b.order[position] = m
	return &b.order[position]
}

// keyDiffers reports whether an update's old image, which may be partial, has another key.
func (b *binding) keyDiffers(before, after jsonscan.Value) bool {
	for _, s := range b.keys {
		if old := memberFold(before, s.field.Name); old.Kind() != jsonscan.Null && !old.Same(memberFold(after, s.field.Name)) {
			return true
		}
	}
	return false
}

func memberFold(object jsonscan.Value, name string) jsonscan.Value {
	if object.Kind() == jsonscan.Object {
		for member := range object.Children() {
			if strings.EqualFold(member.Name(), name) {
				return member
			}
		}
	}
	return nil
}
