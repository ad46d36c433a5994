package events

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

// binding maps the members of a row, or of a nested value, to their columns. It has a slot for each column.
type binding struct {
	slots []slot
	// owner is the nested column, or nil for a row.
	owner *slot
	// sparse is set for a struct of many optional members. An absent member then gets no null at once: its column is
	// padded with nulls when it next gets a value.
	sparse bool
	// keys and options are set for a row only.
	keys    []*slot
	options *Options
	// byName has lower-case names.
	byName map[string]*slot
	// lastMatches has the member last seen at each position. Records mostly repeat their order, which saves a look-up.
	lastMatches []memberMatch
	// generation goes up with each object. A slot is filled if its filledIn equals generation, so no slot needs
	// resetting between objects.
	generation uint64
	// metadataCount counts the slots that have isMetadata set.
	metadataCount int
}

// memberMatch says where a member goes. Without a slot, the member is either dropped or new.
type memberMatch struct {
	name    *jsonscan.Name
	slot    *slot
	dropped bool
	// declared says that a new member has a type even when it is null.
	declared bool
}

// slot is a column, with all that is known about the values that come for it.
type slot struct {
	column *columns.Column
	// filledIn is the generation of the binding in which the slot last got a value.
	filledIn uint64
	// passThrough is the kind of JSON value that is appended with no conversion and no check. Null means none.
	passThrough jsonscan.Kind

	field *rows.Field
	// path is the column's full name. configPath is its name in the options, which omits the "element" of lists.
	path, configPath string
	// width is the number of cells in each element of a list or a map.
	width  int
	parent *slot
	// members is set for a nested column.
	members *binding
	// declared is the user's type, or nil.
	declared *Declared
	// shape is the source's type, or noShape.
	shape *envelopes.Shape
	// unit is what a number counts in a date or a time, or 0.
	unit time.Duration

	isKey, isMetadata bool
	metadata          metadata
}

// minSparseMembers is the size from which a struct's binding is sparse.
const minSparseMembers = 64

// noShape stands for a type that the source does not give.
var noShape = &envelopes.Shape{}

func (t *tableBuffer) bindRoot(fields []rows.Field) *binding {
	b := newBinding(fields, t.columns, nil, t.shape, t.options)
	b.options = t.options
	for i := range b.slots {
		s := &b.slots[i]
		if slices.Contains(t.schema.Key, s.field.ID) {
			s.isKey = true
			b.keys = append(b.keys, s)
		}
	}
	b.assignMetadata(t.plan.metadata)
	return b
}

func newBinding(
	fields []rows.Field, to []columns.Column, owner *slot, shape *envelopes.Shape, options *Options,
) *binding {
	b := &binding{slots: make([]slot, len(fields)), owner: owner, byName: make(map[string]*slot, len(fields))}
	if owner != nil && owner.field.Type.Kind == rows.Struct && len(fields) >= minSparseMembers {
		b.sparse = !slices.ContainsFunc(fields, func(f rows.Field) bool { return f.Required })
	}
	shapes := map[string]*envelopes.Shape{}
	if shape != nil {
		for _, member := range shape.Members {
			shapes[strings.ToLower(member.Name)] = member.Shape
		}
	}
	for i := range fields {
		f, s := &fields[i], &b.slots[i]
		name := strings.ToLower(f.Name)
		*s = slot{
			column: &to[i], field: f, path: f.Name, configPath: f.Name, parent: owner, width: rows.Width(f.Type.Fields),
		}
		b.byName[name] = s
		if owner != nil {
			s.path = owner.path + "." + f.Name
			s.configPath = memberPath(owner.configPath, owner.field.Type.Kind, f.Name)
			s.declared = owner.declaredMember(f)
		}
		if s.declared == nil && (owner == nil || owner.field.Type.Kind == rows.Struct) {
			if declared, ok := options.declared(s.configPath); ok {
				s.declared = &declared
			}
		}
		s.setShape(shapes[name])
		if f.Type.Nested() {
			s.members = newBinding(f.Type.Fields, to[i].Members, s, shapes[name], options)
		}
	}
	return b
}

// declaredMember returns a member's part of the type that is declared for the whole slot, or nil.
func (s *slot) declaredMember(f *rows.Field) *Declared {
	if s.declared == nil {
		return nil
	}
	for i := range s.declared.Members {
		if strings.EqualFold(s.declared.Type.Fields[i].Name, f.Name) {
			return &s.declared.Members[i]
		}
	}
	return nil
}

func (s *slot) setShape(shape *envelopes.Shape) {
	s.shape = cmp.Or(shape, noShape)
	s.unit = s.shape.Unit
	if s.unit == 0 && s.declared != nil {
		s.unit = s.declared.Unit
	}
	s.passThrough = s.passThroughKind()
}

var passThroughKinds = map[rows.Kind]jsonscan.Kind{
	rows.Boolean: jsonscan.Bool, rows.Long: jsonscan.Integer, rows.Double: jsonscan.Fraction,
	rows.String: jsonscan.String,
}

// passThroughKind returns the kind of node that needs no conversion and no check, or Null.
func (s *slot) passThroughKind() jsonscan.Kind {
	isText := s.field.Type.Kind == rows.String
	switch {
	case s.shape.Encoding != envelopes.Plain, s.shape.Type.Kind == rows.Float, s.declared != nil && s.declared.JSON:
		return jsonscan.Null
	case isText && (s.shape.TimeOfDay || isDateOrTimestamp(s.shape.Type.Kind)):
		return jsonscan.Null
	case isText && !s.hasKnownType():
		// checkUntyped sets passThrough once the values are known not to be encoded decimals.
		return jsonscan.Null
	}
	return passThroughKinds[s.field.Type.Kind]
}

// hasKnownType reports whether the user or the source gives the values' type, so that it is not inferred.
func (s *slot) hasKnownType() bool { return s.declared != nil || s.shape != noShape }

// assignMetadata marks the columns that the decoder fills itself.
func (b *binding) assignMetadata(wanted []metadata) {
	b.metadataCount = 0
	b.lastMatches = b.lastMatches[:0]
	for i := range b.slots {
		b.slots[i].isMetadata = false
	}
	for _, m := range wanted {
		if s := b.byName[metadataColumns[m].column]; s != nil {
			s.isMetadata = true
			s.metadata = m
			b.metadataCount++
		}
	}
}

// configPathOf returns the name by which the options know a member of a row or a struct.
func (b *binding) configPathOf(member string) string {
	if b.owner == nil {
		return member
	}
	return memberPath(b.owner.configPath, rows.Struct, member)
}

func (b *binding) slotNamed(name string) *slot { return b.byName[strings.ToLower(name)] }

// matchMember looks up the member at a position, and remembers the answer in lastMatches.
func (b *binding) matchMember(name *jsonscan.Name, position int) *memberMatch {
	m := memberMatch{name: name, slot: b.slotNamed(name.Text)}
	if b.options != nil && b.options.drops(name.Text) {
		m.slot = nil
		m.dropped = true
	} else if b.options != nil {
		_, m.declared = b.options.declared(name.Text)
	}
	if position == len(b.lastMatches) {
		b.lastMatches = append(b.lastMatches, m)
	}
	b.lastMatches[position] = m
	return &b.lastMatches[position]
}

// keyDiffers reports whether an update changes the key. It ignores the key columns that the old image lacks or has as
// null, because that image may be partial.
func (b *binding) keyDiffers(before, after jsonscan.Value) bool {
	for _, s := range b.keys {
		old := memberFold(before, s.field.Name)
		if old.Kind() != jsonscan.Null && !old.Equal(memberFold(after, s.field.Name)) {
			return true
		}
	}
	return false
}
