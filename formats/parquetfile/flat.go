package parquetfile

import (
	"fmt"

	"lakefeed/formats/columns"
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
	for i, def := range defs {
		switch {
		case def == defined:
			err = s.add(to, s.values[s.at])
			s.at++
		case def < 0 || def > defined:
			err = errLevels
		default:
			to.AppendNull()
		}
		if err != nil {
			return 0, i, err
		}
	}
	for i := start; s.size != nil && i < s.at; i++ {
		size += s.size(s.values[i])
	}
	return size, len(defs), nil
}
