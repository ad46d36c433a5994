package decode

// A field's array has a slot for each of its values and nulls. The levels of any leaf under the field say which
// entries start a slot, which slots are null, and where its lists end. The first leaf is used. The others must agree.

import (
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"lakefeed/formats/parquet/internal/encoding"
	"lakefeed/formats/rows"
)

// assembler makes arrays from the entries of leaves. The arrays share no memory with the entries.
type assembler struct {
	// flags is the buffer that validity returns.
	flags []uint8
}

// rowError is a failure in one row of a batch.
type rowError struct {
	row int
	error
}

func (e *rowError) Unwrap() error { return e.error }

// array returns the array of a field. leaves starts at the field's first leaf.
func (a *assembler) array(f *Field, t arrow.DataType, leaves []scannedLeaf) (arrow.ArrayData, error) {
	if f.Kind == 0 {
		return a.primitive(f, t, &leaves[0])
	}
	first := &leaves[0].batch
	slots := a.validity(f, first)
	bitmap, nulls := slots.bitmap()
	buffers := []*arrowmemory.Buffer{bitmap}
	if f.Kind != rows.Struct {
		offsets, err := listOffsets(f, first, slots.count)
		if err != nil {
			return nil, err
		}
		buffers = append(buffers, bufferOf(offsets))
	}
	var children []arrow.ArrayData
	var err error
	if f.Kind == rows.Map {
		children, err = a.mapEntries(f, t.(*arrow.MapType).Elem(), leaves)
	} else {
		children, err = a.members(f, t, leaves)
	}
	if err != nil {
		return nil, err
	}
	return array.NewData(t, slots.count, buffers, children, nulls, 0), nil
}

// members returns an array for each member of a field. The fields of t give their types.
func (a *assembler) members(f *Field, t arrow.DataType, leaves []scannedLeaf) ([]arrow.ArrayData, error) {
	inside := f.levels
	if f.Kind != rows.Struct {
		inside = f.element()
	}
	members := make([]arrow.ArrayData, len(f.Members))
	for i, arrowField := range t.(arrow.NestedType).Fields() {
		member := f.Members[i]
		memberLeaves := leaves[member.FirstLeaf-f.FirstLeaf:]
		if i > 0 && !levelsAgree(&leaves[0].batch, &memberLeaves[0].batch, inside) {
			return nil, errLevels
		}
		data, err := a.array(member, arrowField.Type, memberLeaves)
		if err != nil {
			return nil, err
		}
		members[i] = data
	}
	return members, nil
}

// mapEntries returns the one child of a map's array: structs of a key and a value.
func (a *assembler) mapEntries(f *Field, entry arrow.DataType, leaves []scannedLeaf) ([]arrow.ArrayData, error) {
	members, err := a.members(f, entry, leaves)
	if err != nil {
		return nil, err
	}
	keys := members[0]
	if keys.NullN() > 0 {
		return nil, errors.New("a map has a null key")
	}
	return []arrow.ArrayData{array.NewData(entry, keys.Len(), []*arrowmemory.Buffer{nil}, members, 0, 0)}, nil
}

func (a *assembler) primitive(f *Field, t arrow.DataType, leaf *scannedLeaf) (arrow.ArrayData, error) {
	e := &leaf.batch
	values := e.values
	if leaf.convert != nil {
		var err error
		values, err = leaf.convert(values)
		if err != nil {
			return nil, &rowError{e.rowOfValue(values.Count, f.defined), err}
		}
	}
	var slots validity
	switch {
	case values.Count == e.count:
		slots = validity{count: e.count, valid: e.count}
	case values.Count == 0 && f.lists == 0:
		slots = validity{count: e.count}
	case f.defined == 1 && f.lists == 0: // the levels are the flags
		slots = validity{count: e.count, valid: values.Count, flags: e.defs}
	default:
		slots = a.validity(f, e)
	}
	return primitiveArray(t, values, slots), nil
}

// validity says which of a field's slots are not null. The result is valid until the next call.
func (a *assembler) validity(f *Field, e *entries) validity {
	if len(e.defs) == 0 {
		return validity{count: e.count, valid: e.count}
	}
	a.flags = a.flags[:0]
	flags := encoding.Extend(&a.flags, e.count)
	count := 0
	for i, def := range e.defs {
		if def < f.exists || (len(e.reps) > 0 && e.reps[i] > f.lists) {
			continue
		}
		var flag uint8
		if def >= f.defined {
			flag = 1
		}
		flags[count] = flag
		count++
	}
	return validity{count: count, valid: countLevel(flags[:count], 1), flags: flags[:count]}
}

// listOffsets returns where each slot of a list or a map starts among its elements, and then where the last ends.
func listOffsets(f *Field, e *entries, slots int) ([]int32, error) {
	element := f.element()
	offsets := make([]int32, 0, slots+1)
	var elements int32
	isOpen := false // whether the current list has an element, and so may be continued
	for i, rep := range e.reps {
		def := e.defs[i]
		hasElement := def >= element.exists
		switch {
		case rep < element.lists:
			isOpen = hasElement
			if def >= f.exists {
				offsets = append(offsets, elements)
			}
		case !isOpen || !hasElement:
			return nil, errLevels
		}
		if hasElement && rep <= element.lists {
			elements++
		}
	}
	return append(offsets, elements), nil
}

// levelsAgree reports whether two leaves tell the same about the fields that they share, the lowest of which has
// the given levels.
func levelsAgree(a, b *entries, shared levels) bool {
	if shared.defined == 0 {
		return true // nothing shared can be null or repeat
	}
	if len(a.reps) == 0 && len(b.reps) == 0 {
		for i, def := range a.defs {
			if min(def, shared.defined) != min(b.defs[i], shared.defined) {
				return false
			}
		}
		return true
	}
	i, j := 0, 0
	for i < a.count && j < b.count {
		if a.rep(i) != b.rep(j) || min(a.defs[i], shared.defined) != min(b.defs[j], shared.defined) {
			return false
		}
		i = a.nextSlot(i, shared.lists)
		j = b.nextSlot(j, shared.lists)
	}
	return i == a.count && j == b.count
}

func (e *entries) rep(i int) uint8 {
	if len(e.reps) == 0 {
		return 0
	}
	return e.reps[i]
}

// nextSlot returns the first entry after i whose repetition level is at most lists. It skips the rest of deeper lists.
func (e *entries) nextSlot(i int, lists uint8) int {
	i++
	for i < len(e.reps) && e.reps[i] > lists {
		i++
	}
	return i
}

// rowOfValue returns the row that has the value with this index.
func (e *entries) rowOfValue(index int, defined uint8) int {
	row := -1
	for i := range e.count {
		if e.rep(i) == 0 {
			row++
		}
		if defined == 0 || e.defs[i] == defined {
			index--
		}
		if index < 0 {
			break
		}
	}
	return row
}
