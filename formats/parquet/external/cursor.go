package external

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"lakefeed/formats/rows/columns"
)

// A cursor decodes this many entries at once, or fewer if their values could
// take more than cursorBytes.
const (
	cursorEntries = 512
	cursorBytes   = 32 << 20
)

var errShortColumn = errors.New("the column ends early: the file is corrupt")

// cursor steps through the entries of one primitive column: each has two levels
// and, if it is fully defined, a value.
type cursor struct {
	pages      *pages
	reader     file.ColumnChunkReader
	defs, reps []int16
	at, end    int
	source
}

// source hides the Go type of a column's values.
type source interface {
	// decode reads up to n entries of the current page.
	decode(n int, defs, reps []int16) (entries, values int, err error)
	// appendNext appends the next value and returns the size of its text.
	appendNext(to *columns.Column) (int, error)
	// widest is the size of the longest text that is decoded.
	widest() int
	// appendRun appends a value or a null for each level, and returns the size of their text and how many it has done.
	appendRun(to *columns.Column, defs []int16, defined int16) (size, done int, err error)
}

type (
	opener          func(file.ColumnChunkReader) source
	appender[T any] func(*columns.Column, T) error
)

func values[T any](add appender[T]) opener { return runsOfValues(add, nil) }

func runsOfValues[T any](add appender[T], addRun runAppender[T]) opener {
	return func(reader file.ColumnChunkReader) source {
		s := &typedSource[T]{reader: reader.(typedReader[T]), add: add, addRun: addRun}
		s.sizes, _ = any(sizesOf).(func([]T) (int, int))
		return s
	}
}

func sizesOf(values []parquet.ByteArray) (total, longest int) {
	for _, v := range values {
		total, longest = total+len(v), max(longest, len(v))
	}
	return total, longest
}

type typedReader[T any] interface {
	ReadBatchInPage(n int64, values []T, defs, reps []int16) (int64, int, error)
}

type typedSource[T any] struct {
	reader      typedReader[T]
	add         appender[T]
	addRun      runAppender[T]                 // may be nil
	sizes       func([]T) (total, longest int) // nil when values are of one size
	values      []T
	at, longest int
}

func (s *typedSource[T]) decode(n int, defs, reps []int16) (int, int, error) {
	if s.at = 0; len(s.values) < n {
		s.values = make([]T, n)
	}
	entries, values, err := s.reader.ReadBatchInPage(int64(n), s.values, defs, reps)
	if s.sizes != nil {
		_, s.longest = s.sizes(s.values[:values])
	}
	return int(entries), values, err
}

func (s *typedSource[T]) appendNext(to *columns.Column) (size int, err error) {
	v := s.values[s.at]
	if s.at++; s.sizes != nil {
		size, _ = s.sizes(s.values[s.at-1 : s.at])
	}
	if size > maxRowBytes {
		return 0, errHugeRow
	}
	return size, s.add(to, v)
}

// more reports whether there is an entry at the cursor.
func (c *cursor) more() (bool, error) {
	if c.at < c.end {
		return true, nil
	}
	return c.fill()
}

func (c *cursor) fill() (bool, error) {
	if !c.reader.HasNext() {
		return false, c.reader.Err()
	}
	widest := max(1, c.pages.column.TypeLength())
	if page := c.pages.page; parquet.Encoding(page.Encoding()) == parquet.Encodings.DeltaByteArray {
		widest = max(widest, len(page.Data())) // shared prefixes can make each value that long
	}
	entries, values, err := c.decode(max(1, min(len(c.defs), cursorBytes/widest)), c.defs, c.reps)
	if err != nil {
		return false, fmt.Errorf("%w: %w", errPage, err)
	}
	if entries == 0 || values != countLevel(c.defs[:entries], c.pages.column.MaxDefinitionLevel()) {
		return false, errPage
	}
	c.at, c.end = 0, entries
	return true, nil
}

// countLevel counts the levels that equal one.
func countLevel(levels []int16, level int16) (count int) {
	// Without nulls all are alike, which comparing them with their neighbours shows many at a time.
	if all := arrow.GetBytes(levels); len(levels) > 0 && levels[0] == level && bytes.Equal(all[2:], all[:len(all)-2]) {
		return len(levels)
	}
	for _, l := range levels {
		if l == level {
			count++
		}
	}
	return count
}
