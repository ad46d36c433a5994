package parquet

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"lakefeed/formats/parquet/internal/encoding"
	"lakefeed/formats/rows"
)

// shredder takes one leaf out of a batch, a range of rows at a time.
type shredder struct {
	leaf *leaf
	// arrays has the batch's array for each of the leaf's steps.
	arrays []stepArray
	// defs and reps are the levels of the open page. defs has one for each entry even where the file omits them.
	defs, reps []uint8
	// positions says where in the leaf's array each value of the current range is.
	positions []int32
	// data and offsets are buffers for the values of the current range.
	data    []byte
	offsets []int32
	// err is the first null in a required field.
	err error
}

type stepArray struct {
	data     arrow.ArrayData
	validity []byte  // nil without nulls
	offsets  []int32 // of a list or a map
}

func (a stepArray) hasNulls() bool { return len(a.validity) > 0 }

func (s *shredder) leafArray() arrow.ArrayData { return s.arrays[len(s.arrays)-1].data }

func (s *shredder) clearLevels() {
	s.defs = s.defs[:0]
	s.reps = s.reps[:0]
}

// start points the shredder at a batch. It keeps the levels of the open page.
func (s *shredder) start(batch rows.Batch) {
	s.arrays = s.arrays[:0]
	data := batch.Columns[s.leaf.steps[0].index].Data()
	for i := range s.leaf.steps {
		step := &s.leaf.steps[i]
		if i > 0 {
			if s.leaf.steps[i-1].field.Type.Kind == rows.Map {
				data = data.Children()[0] // the structs of a key and a value
			}
			data = data.Children()[step.index]
		}
		array := stepArray{data: data}
		if data.NullN() != 0 {
			array.validity = rows.Bytes(data, 0)
		}
		if kind := step.field.Type.Kind; kind == rows.List || kind == rows.Map {
			array.offsets = rows.Values[int32](data, 1)
		}
		s.arrays = append(s.arrays, array)
	}
}

// ones are the definition levels of an optional top-level column without nulls.
var ones = bytes.Repeat([]uint8{1}, maxShredRows)

// shred adds the levels of some rows to the page, and returns their values, which are valid until the next call.
// The default case works for any leaf. The other cases are fast paths for common leaves.
func (s *shredder) shred(from, to int) encoding.Values {
	s.positions = s.positions[:0]
	isTopLevel := len(s.arrays) == 1
	switch {
	case isTopLevel && !s.arrays[0].hasNulls():
		s.defs = append(s.defs, ones[:to-from]...) // of a required leaf, only their count matters
		if s.leaf.isStoredAsInArrow() {
			return s.valuesInPlace(from, to)
		}
		for row := from; row < to; row++ {
			s.positions = append(s.positions, int32(row))
		}
	case isTopLevel && s.leaf.maxDef > 0:
		s.shredOptionalColumn(from, to)
	case s.isOnlyLeafNull():
		defs := encoding.Extend(&s.defs, to-from)
		for i := range defs {
			defs[i] = s.leaf.maxDef - 1
		}
	default:
		for row := from; row < to; row++ {
			s.descend(0, row, 0, 0, 0)
		}
	}
	return s.valuesAtPositions()
}

// isOnlyLeafNull reports whether the leaf is null in every row of the batch, under structs that never are.
func (s *shredder) isOnlyLeafNull() bool {
	array := s.leafArray()
	if s.leaf.maxRep > 0 || s.leaf.field().Required || array.NullN() != array.Len() {
		return false
	}
	return !slices.ContainsFunc(s.arrays[:len(s.arrays)-1], stepArray.hasNulls)
}

// shredOptionalColumn does what descend does, without a branch on the nulls.
func (s *shredder) shredOptionalColumn(from, to int) {
	defs := encoding.Extend(&s.defs, to-from)
	positions := encoding.Extend(&s.positions, to-from)
	validity := s.arrays[0].validity
	count := 0
	for i := range defs {
		row := from + i
		valid := (validity[row>>3] >> (row & 7)) & 1
		defs[i] = valid
		positions[count] = int32(row)
		count += int(valid)
	}
	s.positions = positions[:count]
}

// descend adds the entries under one value of a step's array. def and rep are the levels that the steps above have
// reached, and lists counts the lists and maps among those.
func (s *shredder) descend(depth, position int, def, rep, lists uint8) {
	array := &s.arrays[depth]
	field := &s.leaf.steps[depth].field
	if len(array.validity) != 0 && !bitutil.BitIsSet(array.validity, position) {
		if field.Required && s.err == nil {
			s.err = fmt.Errorf("column %s: %s is required and has a null", strings.Join(s.leaf.path, "."), field.Name)
		}
		s.addLevels(def, rep)
		return
	}
	if !field.Required {
		def++
	}
	switch {
	case depth == len(s.arrays)-1:
		s.addLevels(def, rep)
		s.positions = append(s.positions, int32(position))
	case field.Type.Kind == rows.Struct:
		s.descend(depth+1, position, def, rep, lists)
	case array.offsets[position] == array.offsets[position+1]:
		s.addLevels(def, rep)
	default:
		for element := array.offsets[position]; element < array.offsets[position+1]; element++ {
			s.descend(depth+1, int(element), def+1, rep, lists+1)
			rep = lists + 1 // the elements after the first continue this list
		}
	}
}

func (s *shredder) addLevels(def, rep uint8) {
	s.defs = append(s.defs, def)
	if s.leaf.maxRep > 0 {
		s.reps = append(s.reps, rep)
	}
}
