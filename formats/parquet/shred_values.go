package parquet

// These methods take a leaf's values out of its Arrow array, in their physical type.

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/formats/parquet/internal/encoding"
	"lakefeed/formats/rows"
)

// isStoredAsInArrow reports whether the leaf's values need no conversion.
func (l *leaf) isStoredAsInArrow() bool {
	kind := l.field().Type.Kind
	return kind != rows.Boolean && kind != rows.Decimal && !l.form.convertsTimes()
}

// valuesInPlace returns a view of a range without nulls, of a leaf that isStoredAsInArrow.
func (s *shredder) valuesInPlace(from, to int) encoding.Values {
	array := s.leafArray()
	v := encoding.Values{Count: to - from, Width: s.leaf.width}
	if v.Width == 0 {
		v.Offsets = rows.Values[int32](array, 1)[from : to+1]
		v.Data = rows.Bytes(array, 2)
	} else {
		v.Data = rows.Bytes(array, 1)[from*v.Width : to*v.Width]
	}
	return v
}

// valuesAtPositions collects and converts the values at s.positions.
func (s *shredder) valuesAtPositions() encoding.Values {
	array := s.leafArray()
	width := s.leaf.width
	if width == 0 {
		return s.byteArraysAtPositions(rows.Values[int32](array, 1), rows.Bytes(array, 2))
	}
	source := rows.Bytes(array, 1)
	out := s.data[:0]
	switch kind := s.leaf.field().Type.Kind; {
	case kind == rows.Boolean:
		for _, at := range s.positions {
			out = append(out, (source[at>>3]>>(at&7))&1)
		}
	case kind == rows.Decimal && s.leaf.physical == typeFixed:
		var bigEndian [arrow.Decimal128SizeBytes]byte
		for _, at := range s.positions {
			littleEndian := source[int(at)*len(bigEndian):]
			binary.BigEndian.PutUint64(bigEndian[:], binary.LittleEndian.Uint64(littleEndian[8:]))
			binary.BigEndian.PutUint64(bigEndian[8:], binary.LittleEndian.Uint64(littleEndian))
			out = append(out, bigEndian[len(bigEndian)-width:]...)
		}
	case kind == rows.Decimal: // an integer, which is the low bytes of Arrow's value
		for _, at := range s.positions {
			out = append(out, source[int(at)*arrow.Decimal128SizeBytes:][:width]...)
		}
	case s.leaf.form.convertsTimes():
		micros := rows.Values[int64](array, 1)
		for _, at := range s.positions {
			out = s.leaf.form.appendTime(out, micros[at], width)
		}
	case width == 8: // as the default, without a call for each value
		for _, at := range s.positions {
			out = binary.LittleEndian.AppendUint64(out, binary.LittleEndian.Uint64(source[8*int(at):]))
		}
	default:
		for _, at := range s.positions {
			out = append(out, source[int(at)*width:][:width]...)
		}
	}
	s.data = out
	return encoding.Values{Count: len(s.positions), Width: width, Data: out}
}

// byteArraysAtPositions leaves the bytes where they are, unless a null between two values has bytes of its own.
func (s *shredder) byteArraysAtPositions(sourceOffsets []int32, source []byte) encoding.Values {
	count := len(s.positions)
	s.offsets = s.offsets[:0]
	offsets := encoding.Extend(&s.offsets, count+1)
	var end, gaps int32
	if count > 0 {
		end = sourceOffsets[s.positions[0]]
	}
	for i, at := range s.positions {
		offsets[i] = end
		gaps |= sourceOffsets[at] - end
		end = sourceOffsets[at+1]
	}
	offsets[count] = end
	if gaps == 0 {
		return encoding.Values{Count: count, Data: source, Offsets: offsets}
	}
	s.data = s.data[:0]
	offsets[0] = 0
	for i, at := range s.positions {
		s.data = append(s.data, source[sourceOffsets[at]:sourceOffsets[at+1]]...)
		offsets[i+1] = int32(len(s.data))
	}
	return encoding.Values{Count: count, Data: s.data, Offsets: offsets}
}
