package external

import (
	"encoding/binary"
	"fmt"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/parquet"

	"lakefeed/formats/rows/columns"
)

// Where no column is nested, rows are read column by column, which takes half the time of going row by row.

func isFlat(shapes []*shape) bool {
	for _, s := range shapes {
		if s.open == nil {
			return false
		}
	}
	return len(shapes) > 0
}

// flatRun appends as many rows as every cursor has decoded and as are sure to fit in room bytes. That may be none.
func (s *scan) flatRun(most int, room int64) (count int, err error) {
	var widestRow int64
	for _, column := range s.shapes {
		c := s.cursors[column.first]
		most, widestRow = min(most, c.end-c.at), widestRow+column.weight+int64(c.widest())
	}
	count, s.rowBytes = min(most, int(room/widestRow)), 0
	for i, column := range s.shapes {
		c := s.cursors[column.first]
		size, done, err := c.appendRun(&s.builders[i], c.defs[c.at:c.at+count], column.defined)
		if err != nil {
			return 0, fmt.Errorf("row %d, column %q: %w", s.done+int64(done)+1, column.field.Name, err)
		}
		c.at, s.rowBytes = c.at+count, s.rowBytes+int64(size)+int64(count)*column.weight
	}
	return count, nil
}

func (s *typedSource[T]) widest() int { return s.longest }

func (s *typedSource[T]) appendRun(to *columns.Column, defs []int16, defined int16) (size, done int, err error) {
	start := s.at
	if s.addRun != nil && countLevel(defs, defined) == len(defs) {
		done = s.addRun(to, s.values[start:start+len(defs)])
		s.at += done
	}
	for ; done < len(defs); done++ {
		switch def := defs[done]; {
		case def == defined:
			err = s.add(to, s.values[s.at])
			s.at++
		case def < 0 || def > defined:
			err = errLevels
		default:
			to.AppendNull()
		}
		if err != nil {
			return 0, done, err
		}
	}
	if s.sizes != nil {
		size, _ = s.sizes(s.values[start:s.at])
	}
	return size, done, nil
}

// runAppender saves the calls of an appender. It stops before a value that needs a closer look, and returns how many it has done.
type runAppender[T any] func(*columns.Column, []T) int

func appendInts[T int32 | int64](to *columns.Column, values []T) int {
	for _, v := range values {
		to.AppendInt(int64(v))
	}
	return len(values)
}

func appendFloats[T float32 | float64](to *columns.Column, values []T) int {
	for _, v := range values {
		to.AppendFloat(float64(v))
	}
	return len(values)
}

func appendStrings(to *columns.Column, values []parquet.ByteArray) int {
	for i, v := range values {
		if !isShortASCII(v) && !utf8.Valid(v) {
			return i
		}
		to.AppendBytes(v)
	}
	return len(values)
}

// isShortASCII takes no branch by length. It also looks at bytes behind the value, which can only make it say no.
func isShortASCII(v []byte) bool {
	const short, highBits = 16, 0x8080808080808080
	return len(v) <= short && cap(v) >= short && (binary.LittleEndian.Uint64(v[:8])|binary.LittleEndian.Uint64(v[8:short]))&highBits == 0
}
