package external

// These adapters make a decode.Converter from a function that converts one value. They serve the types that are rare,
// or whose conversion costs more than the call.

import (
	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/formats/parquet/internal/decode"
	"lakefeed/formats/parquet/internal/encoding"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

// appender converts one stored value and appends the result.
type appender[T any] func(to *columns.Column, stored T) error

// byValue returns a conversion that passes the bytes of each value to an appender.
func byValue(to rows.Type, add appender[[]byte]) conversion {
	return conversion{to, func() decode.Converter { return valueConverter(to, add) }}
}

// byInteger is byValue for a leaf of INT32 or INT64.
func byInteger(to rows.Type, add appender[int64]) conversion { return byValue(to, fromInteger(add)) }

func fromInteger(add appender[int64]) appender[[]byte] {
	return func(to *columns.Column, stored []byte) error { return add(to, encoding.Integer(stored)) }
}

func valueConverter(t rows.Type, add appender[[]byte]) decode.Converter {
	column := &columns.New([]rows.Field{{Type: t}})[0]
	return func(stored encoding.Values) (encoding.Values, error) {
		column.Truncate(0)
		for i := range stored.Count {
			if err := add(column, stored.At(i)); err != nil {
				return encoding.Values{Count: i}, err
			}
		}
		return valuesOf(column.Array(t).Data()), nil
	}
}

// valuesOf returns a view of an array that has no nulls, and is not of booleans.
func valuesOf(data arrow.ArrayData) encoding.Values {
	if fixed, isFixed := data.DataType().(arrow.FixedWidthDataType); isFixed {
		return encoding.Values{Count: data.Len(), Width: fixed.Bytes(), Data: rows.Bytes(data, 1)}
	}
	return encoding.Values{Count: data.Len(), Offsets: rows.Values[int32](data, 1), Data: rows.Bytes(data, 2)}
}

// checked returns a conversion that leaves the values as they are stored. check returns the index of a bad one.
func checked(to rows.Type, check func(encoding.Values) (int, error)) conversion {
	convert := func(stored encoding.Values) (encoding.Values, error) {
		if bad, err := check(stored); err != nil {
			return stored.Head(bad), err
		}
		return stored, nil
	}
	return conversion{to, func() decode.Converter { return convert }}
}
