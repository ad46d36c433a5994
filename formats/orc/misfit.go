package orc

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/formats/rows"
)

// ValueError names a value that its column's type cannot hold.
type ValueError struct {
	Row    int // in the batch, from 0
	Column string
	Err    error
}

func (e *ValueError) Error() string { return fmt.Sprintf("ORC column %q: %v", e.Column, e.Err) }
func (e *ValueError) Unwrap() error { return e.Err }

// Misfits yields an error for each misfit of a batch, column by column. A misfit is a value that its column's type
// cannot hold. Write refuses a batch that has any.
func Misfits(columns []Column, batch rows.Batch) iter.Seq[*ValueError] {
	return func(yield func(*ValueError) bool) {
		for i, c := range columns {
			for from := 0; from < batch.Len; {
				row, err := firstMisfit(c.Type, batch.Columns[i], from, batch.Len)
				if err == nil {
					break
				}
				if !yield(&ValueError{Row: row, Column: c.Name, Err: err}) {
					return
				}
				from = row + 1
			}
		}
	}
}

// accepts reports whether Write takes values of this type for the column.
func (t Type) accepts(from rows.Type) bool {
	switch want := kinds[t.Kind].rows; {
	case want == rows.Timestamp || want == rows.TimestampTZ:
		return from.Kind == rows.Timestamp || from.Kind == rows.TimestampTZ
	case want == rows.Int || want == rows.Long:
		return from.Kind == rows.Int || from.Kind == rows.Long
	case from.Kind != want:
		return TypeOf(from).Kind == t.Kind
	case t.Kind == Decimal:
		return from.Scale == t.Scale
	case len(from.Fields) != len(t.Members):
		return false
	}
	for i, m := range t.Members {
		if !m.Type.accepts(from.Fields[i].Type) {
			return false
		}
	}
	return true
}

// firstMisfit returns the first position in a range whose value the type cannot hold, and why.
func firstMisfit(t Type, column arrow.Array, from, to int) (int, error) {
	switch t.Kind {
	case Boolean, BigInt, Float, Double, Binary, Date:
		return 0, nil
	}
	// The check of the whole range is tried only from row 0. Otherwise Misfits would repeat it after every misfit.
	if text, ok := column.(*array.String); ok && t.Kind == String && from == 0 && allUTF8(text, from, to) {
		return 0, nil
	}
	for i := from; i < to; i++ {
		if column.IsValid(i) {
			if err := misfit(t, column, i); err != nil {
				return i, err
			}
		}
	}
	return 0, nil
}

// misfit says why the type cannot hold one value that is not null, or returns nil.
func misfit(t Type, column arrow.Array, i int) error {
	from, to := i, i+1
	switch column := column.(type) {
	case *array.Int32:
		return intMisfit(t, int64(column.Value(i)))
	case *array.Int64:
		return intMisfit(t, column.Value(i))
	case *array.Decimal128:
		if v := column.Value(i); !fits(v, t.Precision) {
			return fmt.Errorf("%s is out of range for %v", decimalText(v, t.Scale), t)
		}
	case *array.String:
		v := column.Value(i)
		if !utf8.ValidString(v) {
			return errNotUTF8
		}
		if t.Kind != String && len(v) > t.Length && utf8.RuneCountInString(v) > t.Length {
			return fmt.Errorf("%d characters are too many for %v", utf8.RuneCountInString(v), t)
		}
	case *array.Timestamp:
		micros := int64(column.Value(i))
		if micros < math.MinInt64+2e6 || micros > math.MaxInt64-2e6 {
			return fmt.Errorf("a timestamp %d microseconds from 1970 is out of range", micros)
		}
		if _, _, ok := splitMicros(micros); !ok {
			return errors.New(
				"ORC cannot store a timestamp in the last 999 ms of 1969 (UTC): it would be read a second late")
		}
	case array.ListLike:
		from, to = elements(column, from, to)
	}
	for at, m := range t.Members {
		if _, err := firstMisfit(m.Type, member(column, at), from, to); err != nil {
			return fmt.Errorf("%s: %w", t.memberName(at), err)
		}
	}
	return nil
}

func intMisfit(t Type, v int64) error {
	narrowed := int64(int32(v))
	switch t.Kind {
	case TinyInt:
		narrowed = int64(int8(v))
	case SmallInt:
		narrowed = int64(int16(v))
	}
	if narrowed != v {
		return fmt.Errorf("%d is out of range for %v", v, t)
	}
	return nil
}
