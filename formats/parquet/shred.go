package parquet

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"lakefeed/formats/rows"
)

// values are a leaf's values without its nulls, in their physical type.
type values struct {
	count int
	data  []byte
	// offsets has count+1 positions in data, for byte arrays only.
	offsets []int32
	width   int
}

func (v *values) at(i int) []byte {
	if v.width == 0 {
		return v.data[v.offsets[i]:v.offsets[i+1]]
	}
	return v.data[i*v.width : (i+1)*v.width]
}

func (v *values) span(i int) (start, size int) {
	if v.width == 0 {
		return int(v.offsets[i]), int(v.offsets[i+1] - v.offsets[i])
	}
	return i * v.width, v.width
}

// shredder takes a leaf out of a column, a range of rows at a time.
type shredder struct {
	leaf *leaf
	// arrays go with the leaf's steps.
	arrays []level
	// def and rep are the levels of the page being made.
	def, rep []uint8
	// picks are the leaf's rows that have a value.
	picks   []int32
	data    []byte
	offsets []int32
	err     error
}

type level struct {
	data     arrow.ArrayData
	validity []byte // nil without nulls
	offsets  []int32
}

func (s *shredder) start(column arrow.ArrayData) {
	s.arrays = s.arrays[:0]
	for i, step := range s.leaf.steps {
		if i > 0 {
			if s.leaf.steps[i-1].field.Type.Kind == rows.Map {
				column = column.Children()[0]
			}
			column = column.Children()[step.index]
		}
		at := level{data: column}
		if column.NullN() != 0 {
			at.validity = rows.Bytes(column, 0)
		}
		if kind := step.field.Type.Kind; kind == rows.List || kind == rows.Map {
			at.offsets = rows.Values[int32](column, 1)
		}
		s.arrays = append(s.arrays, at)
	}
}

// shred adds the rows' levels to the page and returns their values, which hold until the next call.
func (s *shredder) shred(from, to int) values {
	s.picks = s.picks[:0]
	if len(s.arrays) == 1 && len(s.arrays[0].validity) == 0 {
		if s.def = append(s.def, make([]uint8, to-from)...); s.leaf.maxDef > 0 {
			copy(s.def[len(s.def)-(to-from):], allOnes[:])
		}
		if kind := s.leaf.field().Type.Kind; kind != rows.Boolean && kind != rows.Decimal && !s.leaf.form.convertsTimes() {
			return s.inPlace(from, to)
		}
		for row := from; row < to; row++ {
			s.picks = append(s.picks, int32(row))
		}
		return s.picked()
	}
	if len(s.arrays) == 1 && s.leaf.maxDef > 0 {
		s.pickValid(from, to)
		return s.picked()
	}
	if def, known := s.levelOfNulls(); known {
		s.def = slices.Grow(s.def, to-from)
		for range to - from {
			s.def = append(s.def, def)
		}
		return s.picked()
	}
	for row := from; row < to; row++ {
		s.descend(0, row, 0, 0, 0)
	}
	return s.picked()
}

// levelOfNulls returns the definition level of every row, if the leaf is null in each and no struct above it is.
func (s *shredder) levelOfNulls() (uint8, bool) {
	last := len(s.arrays) - 1
	column := s.arrays[last].data
	if s.leaf.maxRep > 0 || s.leaf.field().Required || column.NullN() != column.Len() {
		return 0, false
	}
	return s.leaf.maxDef - 1, !slices.ContainsFunc(s.arrays[:last], func(above level) bool { return len(above.validity) > 0 })
}

// pickValid is descend for the rows of an optional top-level column, without a branch on the nulls.
func (s *shredder) pickValid(from, to int) {
	s.def = append(s.def, make([]uint8, to-from)...)
	def, picks, validity, count := s.def[len(s.def)-(to-from):], slices.Grow(s.picks, to-from)[:to-from], s.arrays[0].validity, 0
	for i := range def {
		row := from + i
		valid := validity[row>>3] >> (row & 7) & 1
		def[i], picks[count] = valid, int32(row)
		count += int(valid)
	}
	s.picks = picks[:count]
}

// pickedText leaves the bytes where they are, unless a null between the values has some.
func (s *shredder) pickedText(offsets []int32, text []byte) values {
	s.offsets = slices.Grow(s.offsets[:0], len(s.picks)+1)[:len(s.picks)+1]
	var end, gaps int32
	if len(s.picks) > 0 {
		end = offsets[s.picks[0]]
	}
	for i, row := range s.picks {
		s.offsets[i], gaps, end = end, gaps|(offsets[row]-end), offsets[row+1]
	}
	if s.offsets[len(s.picks)] = end; gaps != 0 {
		s.data, s.offsets[0] = s.data[:0], 0
		for i, row := range s.picks {
			s.data = append(s.data, text[offsets[row]:offsets[row+1]]...)
			s.offsets[i+1] = int32(len(s.data))
		}
		text = s.data
	}
	return values{count: len(s.picks), data: text, offsets: s.offsets}
}

var allOnes = func() (ones [stripRows]uint8) {
	for i := range ones {
		ones[i] = 1
	}
	return ones
}()

// descend visits one value at a step. lists counts the lists and maps above it.
func (s *shredder) descend(depth, row int, def, rep, lists uint8) {
	at, field := &s.arrays[depth], &s.leaf.steps[depth].field
	if len(at.validity) != 0 && !bitutil.BitIsSet(at.validity, row) {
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
		s.picks = append(s.picks, int32(row))
	case field.Type.Kind == rows.Struct:
		s.descend(depth+1, row, def, rep, lists)
	case at.offsets[row] == at.offsets[row+1]:
		s.addLevels(def, rep)
	default:
		for element := at.offsets[row]; element < at.offsets[row+1]; element++ {
			s.descend(depth+1, int(element), def+1, rep, lists+1)
			rep = lists + 1
		}
	}
}

func (s *shredder) addLevels(def, rep uint8) {
	if s.def = append(s.def, def); s.leaf.maxRep > 0 {
		s.rep = append(s.rep, rep)
	}
}

func (s *shredder) inPlace(from, to int) values {
	data, width := s.arrays[0].data, s.leaf.width
	if width == 0 {
		return values{count: to - from, data: rows.Bytes(data, 2), offsets: rows.Values[int32](data, 1)[from : to+1]}
	}
	return values{count: to - from, data: rows.Bytes(data, 1)[from*width : to*width], width: width}
}

func (s *shredder) picked() values {
	column, width := s.arrays[len(s.arrays)-1].data, s.leaf.width
	source, out := rows.Bytes(column, 1), s.data[:0]
	switch kind := s.leaf.field().Type.Kind; {
	case kind == rows.Boolean:
		for _, row := range s.picks {
			out = append(out, source[row>>3]>>(row&7)&1)
		}
	case kind == rows.Decimal && s.leaf.physical == typeFixed:
		var bigEndian [16]byte
		for _, row := range s.picks {
			binary.BigEndian.PutUint64(bigEndian[:], binary.LittleEndian.Uint64(source[16*int(row)+8:]))
			binary.BigEndian.PutUint64(bigEndian[8:], binary.LittleEndian.Uint64(source[16*int(row):]))
			out = append(out, bigEndian[16-width:]...)
		}
	case s.leaf.form.convertsTimes():
		micros := rows.Values[int64](column, 1)
		for _, row := range s.picks {
			out = s.leaf.form.appendTime(out, micros[row], width)
		}
	case width == 0:
		return s.pickedText(rows.Values[int32](column, 1), rows.Bytes(column, 2))
	case width == 8 && kind != rows.Decimal:
		for _, row := range s.picks {
			out = binary.LittleEndian.AppendUint64(out, binary.LittleEndian.Uint64(source[8*int(row):]))
		}
	default:
		// A small decimal is the low bytes of Arrow's 16.
		stride := width
		if kind == rows.Decimal {
			stride = 16
		}
		for _, row := range s.picks {
			out = append(out, source[int(row)*stride:][:width]...)
		}
	}
	s.data = out
	return values{count: len(s.picks), data: out, offsets: s.offsets, width: width}
}
