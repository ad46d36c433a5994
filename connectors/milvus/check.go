package milvus

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/x448/float16"
)

// Column is a field's values. Int8 and Int16 are in an int32 array, JSON in a string
// array, dense vectors in a list of float32, a BinaryVector in a binary array, and a
// SparseFloatVector in a map from int64 to float32.
type Column struct {
	Field
	Values arrow.Array
}

// ErrDimension marks a vector of another size than its field's.
var ErrDimension = errors.New("the dimension is wrong")

var errNotFinite = errors.New("it holds a number that is not finite, or too large for its type")

// Check says why Milvus would refuse a value, and with it the whole request.
func (c Column) Check(row int) error {
	if c.Values.IsNull(row) {
		if c.TakesNull() {
			return nil
		}
		return errors.New("it is null, and the field is not nullable")
	}
	switch values := c.Values.(type) {
	case *array.Int32:
		return c.checkInteger(values.Value(row))
	case *array.Float32:
		return checkFinite(float64(values.Value(row)))
	case *array.Float64:
		return checkFinite(values.Value(row))
	case *array.String:
		return c.checkText(values.Value(row))
	case *array.Binary:
		return c.checkDimension(8 * values.ValueLen(row))
	case *array.Map:
		_, err := encodeSparse(values, row)
		return err
	case *array.List:
		if c.Type == Array {
			return c.checkArray(values, row)
		}
		return c.checkVector(values, row)
	}
	return nil
}

func (f Field) checkInteger(n int32) error {
	if (f.Type == Int8 && n != int32(int8(n))) || (f.Type == Int16 && n != int32(int16(n))) {
		return fmt.Errorf("%d is out of range for %s", n, f.Type)
	}
	return nil
}

func checkFinite(value float64) error {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return errNotFinite
	}
	return nil
}

func (f Field) checkText(text string) error {
	switch {
	case !utf8.ValidString(text):
		return errors.New("it is not UTF-8")
	case f.Type == JSON && len(text) > maxJSONBytes:
		return fmt.Errorf("it has %d bytes, and Milvus takes %d of JSON", len(text), maxJSONBytes)
	case f.Type == JSON && !json.Valid([]byte(text)):
		return errors.New("it is not JSON")
	case f.Type == VarChar && f.MaxLength > 0 && len(text) > f.MaxLength:
		return fmt.Errorf("it has %d bytes, and maxLength is %d", len(text), f.MaxLength)
	}
	return nil
}

func (f Field) checkDimension(size int) error {
	if f.Dimension > 0 && size != f.Dimension {
		return fmt.Errorf("%w: the vector has %d, and the field %d", ErrDimension, size, f.Dimension)
	}
	return nil
}

func (f Field) checkArray(list *array.List, row int) error {
	start, end := elementRange(list, row)
	if f.MaxCapacity > 0 && end-start > f.MaxCapacity {
		return fmt.Errorf("it has %d elements, and maxCapacity is %d", end-start, f.MaxCapacity)
	}
	elements := Column{Field: Field{Type: f.Element, MaxLength: f.MaxLength}, Values: list.ListValues()}
	for at := start; at < end; at++ {
		if err := elements.Check(at); err != nil {
			return fmt.Errorf("element %d: %w", at-start, err)
		}
	}
	return nil
}

func (f Field) checkVector(list *array.List, row int) error {
	// A bfloat16 whose exponent bits are all set is infinite or not a number.
	const bfloat16Exponent = 0x7f80
	start, end := elementRange(list, row)
	numbers := list.ListValues().(*array.Float32)
	for at := start; at < end; at++ {
		value := numbers.Value(at)
		switch {
		case numbers.IsNull(at), checkFinite(float64(value)) != nil,
			f.Type == Float16Vector && !float16.Fromfloat32(value).IsFinite(),
			f.Type == BFloat16Vector && toBFloat16(value)&bfloat16Exponent == bfloat16Exponent:
			return errNotFinite
		}
	}
	return f.checkDimension(end - start)
}

// elementRange says where a row's elements are in the list's child array.
func elementRange(list array.ListLike, row int) (start, end int) {
	from, to := list.ValueOffsets(row)
	return int(from), int(to)
}
