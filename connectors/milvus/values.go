package milvus

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/milvus-io/milvus-proto/go-api/v2/schemapb"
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
		if n := values.Value(row); c.Type == Int8 && n != int32(int8(n)) || c.Type == Int16 && n != int32(int16(n)) {
			return fmt.Errorf("%d is out of range for %s", n, c.Type)
		}
	case *array.Float32:
		return finite(float64(values.Value(row)))
	case *array.Float64:
		return finite(values.Value(row))
	case *array.String:
		return c.checkText(values.Value(row))
	case *array.Binary:
		return c.checkDimension(8 * values.ValueLen(row))
	case *array.Map:
		_, err := sparse(values, row)
		return err
	case *array.List:
		return c.checkList(values, row)
	}
	return nil
}

func finite(value float64) error {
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

func (f Field) checkList(list *array.List, row int) error {
	start, end := span(list, row)
	if f.Type == Array {
		if f.MaxCapacity > 0 && end-start > f.MaxCapacity {
			return fmt.Errorf("it has %d elements, and maxCapacity is %d", end-start, f.MaxCapacity)
		}
		elements := Column{Field{Type: f.Element, MaxLength: f.MaxLength}, list.ListValues()}
		for at := start; at < end; at++ {
			if err := elements.Check(at); err != nil {
				return fmt.Errorf("element %d: %w", at-start, err)
			}
		}
		return nil
	}
	numbers := list.ListValues().(*array.Float32)
	for at := start; at < end; at++ {
		value := numbers.Value(at)
		if numbers.IsNull(at) || finite(float64(value)) != nil ||
			f.Type == Float16Vector && !float16.Fromfloat32(value).IsFinite() || f.Type == BFloat16Vector && bfloat16(value)&0x7f80 == 0x7f80 {
			return errNotFinite
		}
	}
	return f.checkDimension(end - start)
}

func span(list array.ListLike, row int) (start, end int) {
	from, to := list.ValueOffsets(row)
	return int(from), int(to)
}

// bfloat16 rounds to the nearest, and a tie to even.
func bfloat16(value float32) uint16 {
	bits := math.Float32bits(value)
	return uint16((bits + 0x7fff + bits>>16&1) >> 16)
}

// sparse encodes a row as pairs of index and weight, in the order of the indexes.
func sparse(vectors *array.Map, row int) (encoded []byte, err error) {
	indexes, weights := vectors.Keys().(*array.Int64), vectors.Items().(*array.Float32)
	var order []int
	for at, end := span(vectors, row); at < end; at++ {
		order = append(order, at)
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(indexes.Value(a), indexes.Value(b)) })
	last := int64(-1)
	for _, at := range order {
		index, weight := indexes.Value(at), weights.Value(at)
		if index <= last || index >= math.MaxUint32 {
			return nil, fmt.Errorf("its index %d is repeated or out of range", index)
		}
		if weights.IsNull(at) || weight < 0 || finite(float64(weight)) != nil {
			return nil, fmt.Errorf("its weight at %d is negative or not a finite number", index)
		}
		encoded = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(encoded, uint32(index)), math.Float32bits(weight))
		last = index
	}
	return encoded, nil
}

// proto encodes values that have passed Check. Nulls are left out, and marked in ValidData.
func (c Column) proto() *schemapb.FieldData {
	data := &schemapb.FieldData{FieldName: c.Name, Type: c.Type.proto(), IsDynamic: c.Name == DynamicField}
	var present []int
	for row := range c.Values.Len() {
		if c.Values.IsValid(row) {
			present = append(present, row)
		}
		if c.TakesNull() {
			data.ValidData = append(data.ValidData, c.Values.IsValid(row))
		}
	}
	if c.Type.HasDimension() || c.Type == SparseFloatVector {
		data.Field = &schemapb.FieldData_Vectors{Vectors: c.vectors(present)}
	} else {
		data.Field = &schemapb.FieldData_Scalars{Scalars: c.scalars(present)}
	}
	return data
}

func pick[T any](rows []int, value func(int) T) []T {
	picked := make([]T, len(rows))
	for i, row := range rows {
		picked[i] = value(row)
	}
	return picked
}

func (c Column) scalars(rows []int) *schemapb.ScalarField {
	out := &schemapb.ScalarField{}
	switch values := c.Values.(type) {
	case *array.Boolean:
		out.Data = &schemapb.ScalarField_BoolData{BoolData: &schemapb.BoolArray{Data: pick(rows, values.Value)}}
	case *array.Int32:
		out.Data = &schemapb.ScalarField_IntData{IntData: &schemapb.IntArray{Data: pick(rows, values.Value)}}
	case *array.Int64:
		out.Data = &schemapb.ScalarField_LongData{LongData: &schemapb.LongArray{Data: pick(rows, values.Value)}}
	case *array.Float32:
		out.Data = &schemapb.ScalarField_FloatData{FloatData: &schemapb.FloatArray{Data: pick(rows, values.Value)}}
	case *array.Float64:
		out.Data = &schemapb.ScalarField_DoubleData{DoubleData: &schemapb.DoubleArray{Data: pick(rows, values.Value)}}
	case *array.String:
		if c.Type == JSON {
			texts := pick(rows, func(row int) []byte { return []byte(values.Value(row)) })
			out.Data = &schemapb.ScalarField_JsonData{JsonData: &schemapb.JSONArray{Data: texts}}
		} else {
			out.Data = &schemapb.ScalarField_StringData{StringData: &schemapb.StringArray{Data: pick(rows, values.Value)}}
		}
	case *array.List:
		elements := Column{Field{Type: c.Element}, values.ListValues()}
		arrays := pick(rows, func(row int) *schemapb.ScalarField {
			var members []int
			for at, end := span(values, row); at < end; at++ {
				members = append(members, at)
			}
			return elements.scalars(members)
		})
		out.Data = &schemapb.ScalarField_ArrayData{ArrayData: &schemapb.ArrayArray{Data: arrays, ElementType: c.Element.proto()}}
	}
	return out
}

func (c Column) vectors(rows []int) *schemapb.VectorField {
	out := &schemapb.VectorField{Dim: int64(c.Dimension)}
	switch values := c.Values.(type) {
	case *array.Binary:
		out.Data = &schemapb.VectorField_BinaryVector{BinaryVector: slices.Concat(pick(rows, values.Value)...)}
	case *array.Map:
		contents := pick(rows, func(row int) []byte {
			encoded, _ := sparse(values, row)
			if len(encoded) > 0 {
				out.Dim = max(out.Dim, 1+int64(binary.LittleEndian.Uint32(encoded[len(encoded)-8:])))
			}
			return encoded
		})
		out.Data = &schemapb.VectorField_SparseFloatVector{SparseFloatVector: &schemapb.SparseFloatArray{Contents: contents, Dim: out.Dim}}
	case *array.List:
		numbers := slices.Concat(pick(rows, func(row int) []float32 {
			start, end := span(values, row)
			return values.ListValues().(*array.Float32).Float32Values()[start:end]
		})...)
		switch c.Type {
		case Float16Vector:
			out.Data = &schemapb.VectorField_Float16Vector{Float16Vector: halve(numbers, func(v float32) uint16 { return float16.Fromfloat32(v).Bits() })}
		case BFloat16Vector:
			out.Data = &schemapb.VectorField_Bfloat16Vector{Bfloat16Vector: halve(numbers, bfloat16)}
		default:
			out.Data = &schemapb.VectorField_FloatVector{FloatVector: &schemapb.FloatArray{Data: numbers}}
		}
	}
	return out
}

func halve(numbers []float32, round func(float32) uint16) []byte {
	encoded := make([]byte, 0, 2*len(numbers))
	for _, value := range numbers {
		encoded = binary.LittleEndian.AppendUint16(encoded, round(value))
	}
	return encoded
}
