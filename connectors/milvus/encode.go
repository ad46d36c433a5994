package milvus

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/milvus-io/milvus-proto/go-api/v2/schemapb"
	"github.com/x448/float16"
)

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
	if c.Type.isVector() {
		data.Field = &schemapb.FieldData_Vectors{Vectors: c.vectors(present)}
	} else {
		data.Field = &schemapb.FieldData_Scalars{Scalars: c.scalars(present)}
	}
	return data
}

// pick returns the values of some rows.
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
			texts := pick(rows, values.Value)
			out.Data = &schemapb.ScalarField_StringData{StringData: &schemapb.StringArray{Data: texts}}
		}
	case *array.List:
		elements := Column{Field: Field{Type: c.Element}, Values: values.ListValues()}
		arrays := pick(rows, func(row int) *schemapb.ScalarField {
			return elements.scalars(elementPositions(values, row))
		})
		out.Data = &schemapb.ScalarField_ArrayData{
			ArrayData: &schemapb.ArrayArray{Data: arrays, ElementType: c.Element.proto()},
		}
	}
	return out
}

func (c Column) vectors(rows []int) *schemapb.VectorField {
	out := &schemapb.VectorField{Dim: int64(c.Dimension)}
	switch values := c.Values.(type) {
	case *array.Binary:
		out.Data = &schemapb.VectorField_BinaryVector{BinaryVector: slices.Concat(pick(rows, values.Value)...)}
	case *array.Map:
		sparse := sparseVectors(values, rows)
		sparse.Dim = max(sparse.Dim, out.Dim)
		out.Dim = sparse.Dim
		out.Data = &schemapb.VectorField_SparseFloatVector{SparseFloatVector: sparse}
	case *array.List:
		numbers := flatten(values, rows)
		switch c.Type {
		case Float16Vector:
			out.Data = &schemapb.VectorField_Float16Vector{Float16Vector: encode16(numbers, toFloat16)}
		case BFloat16Vector:
			out.Data = &schemapb.VectorField_Bfloat16Vector{Bfloat16Vector: encode16(numbers, toBFloat16)}
		default:
			out.Data = &schemapb.VectorField_FloatVector{FloatVector: &schemapb.FloatArray{Data: numbers}}
		}
	}
	return out
}

// flatten joins the dense vectors of some rows.
func flatten(vectors *array.List, rows []int) []float32 {
	numbers := vectors.ListValues().(*array.Float32).Float32Values()
	return slices.Concat(pick(rows, func(row int) []float32 {
		start, end := elementRange(vectors, row)
		return numbers[start:end]
	})...)
}

// encode16 narrows each number to 16 bits.
func encode16(numbers []float32, narrow func(float32) uint16) []byte {
	encoded := make([]byte, 0, 2*len(numbers))
	for _, value := range numbers {
		encoded = binary.LittleEndian.AppendUint16(encoded, narrow(value))
	}
	return encoded
}

func toFloat16(value float32) uint16 { return float16.Fromfloat32(value).Bits() }

// toBFloat16 keeps the upper 16 bits. It rounds to the nearest, and a tie to even.
func toBFloat16(value float32) uint16 {
	bits := math.Float32bits(value)
	lowestKeptBit := (bits >> 16) & 1
	return uint16((bits + 0x7fff + lowestKeptBit) >> 16)
}

// sparseEntryBytes is the size of an index and a weight.
const sparseEntryBytes = 8

// sparseVectors encodes the sparse vectors of some rows. The result's Dim is one more than the largest index.
func sparseVectors(vectors *array.Map, rows []int) *schemapb.SparseFloatArray {
	out := &schemapb.SparseFloatArray{Contents: make([][]byte, len(rows))}
	for i, row := range rows {
		encoded, _ := encodeSparse(vectors, row) // Check has reported any error
		out.Contents[i] = encoded
		if len(encoded) > 0 {
			lastIndex := binary.LittleEndian.Uint32(encoded[len(encoded)-sparseEntryBytes:])
			out.Dim = max(out.Dim, int64(lastIndex)+1)
		}
	}
	return out
}

// encodeSparse encodes a row as pairs of index and weight, in the order of the indexes.
func encodeSparse(vectors *array.Map, row int) (encoded []byte, err error) {
	indexes := vectors.Keys().(*array.Int64)
	weights := vectors.Items().(*array.Float32)
	order := elementPositions(vectors, row)
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(indexes.Value(a), indexes.Value(b)) })
	last := int64(-1)
	for _, at := range order {
		index, weight := indexes.Value(at), weights.Value(at)
		if index <= last || index >= math.MaxUint32 {
			return nil, fmt.Errorf("its index %d is repeated or out of range", index)
		}
		if weights.IsNull(at) || weight < 0 || checkFinite(float64(weight)) != nil {
			return nil, fmt.Errorf("its weight at %d is negative or not a finite number", index)
		}
		encoded = binary.LittleEndian.AppendUint32(encoded, uint32(index))
		encoded = binary.LittleEndian.AppendUint32(encoded, math.Float32bits(weight))
		last = index
	}
	return encoded, nil
}

// elementPositions lists each position of elementRange.
func elementPositions(list array.ListLike, row int) []int {
	start, end := elementRange(list, row)
	positions := make([]int, end-start)
	for i := range positions {
		positions[i] = start + i
	}
	return positions
}
