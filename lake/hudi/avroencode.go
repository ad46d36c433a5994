package hudi

import (
	"encoding/binary"
	"io"
	"iter"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/formats/parquet"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

const (
	// Hudi 0.12 ignores a block's content version, and hudi-rs reads only version 3.
	avroContentVersion = 3
	// Every value is a union ["null", T]. These are the numbers of its branches, in Avro's zigzag encoding.
	nullBranch, valueBranch = 0, 2
)

// writeAvroBlock writes the content of a log file's Avro block: a version, the count of records, and each
// record after its length.
//
// The encoder and decoder are our own because they work on Arrow columns, which the Avro library cannot.
// It would need a map for each row and an interface value for each cell.
func writeAvroBlock(out io.Writer, count int64, batches iter.Seq2[rows.Batch, error]) error {
	content := binary.BigEndian.AppendUint32(nil, avroContentVersion)
	content = binary.BigEndian.AppendUint32(content, uint32(count))
	for batch, err := range batches {
		if err != nil {
			return err
		}
		encode := recordEncoder(batch.Schema.Fields, func(i int) arrow.Array { return batch.Columns[i] })
		for row := range batch.Len {
			lengthAt := len(content)
			content = append(content, 0, 0, 0, 0)
			recordAt := len(content)
			content = encode(content, row)
			binary.BigEndian.PutUint32(content[lengthAt:], uint32(len(content)-recordAt))
		}
		if _, err := out.Write(content); err != nil {
			return err
		}
		content = content[:0]
	}
	return nil
}

// avroEncoder appends one row's value.
type avroEncoder func(dst []byte, row int) []byte

func recordEncoder(fields []rows.Field, column func(field int) arrow.Array) avroEncoder {
	members := make([]avroEncoder, len(fields))
	for i, f := range fields {
		members[i] = optionalEncoder(f.Type, column(i))
	}
	return func(dst []byte, row int) []byte {
		for _, encode := range members {
			dst = encode(dst, row)
		}
		return dst
	}
}

func optionalEncoder(t rows.Type, column arrow.Array) avroEncoder {
	encode := valueEncoder(t, column)
	return func(dst []byte, row int) []byte {
		if column.IsNull(row) {
			return append(dst, nullBranch)
		}
		return encode(append(dst, valueBranch), row)
	}
}

func valueEncoder(t rows.Type, column arrow.Array) avroEncoder {
	bytesAt := lake.Bytes(column)
	switch c := column.(type) {
	case *array.Boolean:
		return func(dst []byte, row int) []byte {
			if c.Value(row) {
				return append(dst, 1)
			}
			return append(dst, 0)
		}
	case *array.Float32:
		return func(dst []byte, row int) []byte {
			return binary.LittleEndian.AppendUint32(dst, math.Float32bits(c.Value(row)))
		}
	case *array.Float64:
		return func(dst []byte, row int) []byte {
			return binary.LittleEndian.AppendUint64(dst, math.Float64bits(c.Value(row)))
		}
	case *array.Decimal128:
		width := parquet.DecimalBytes(t.Precision)
		return func(dst []byte, row int) []byte {
			encoded := lake.DecimalToBytes(c.Value(row))
			return append(dst, encoded[len(encoded)-width:]...)
		}
	case *array.FixedSizeBinary:
		return func(dst []byte, row int) []byte { return append(dst, bytesAt(row)...) }
	case *array.String, *array.Binary:
		return func(dst []byte, row int) []byte {
			value := bytesAt(row)
			dst = binary.AppendVarint(dst, int64(len(value)))
			return append(dst, value...)
		}
	case *array.Struct:
		return recordEncoder(t.Fields, c.Field)
	case *array.Map:
		encodeKey := valueEncoder(stringType, c.Keys())
		encodeValue := optionalEncoder(t.Fields[1].Type, c.Items())
		return listEncoder(c.List, func(dst []byte, entry int) []byte {
			dst = encodeKey(dst, entry)
			return encodeValue(dst, entry)
		})
	case *array.List:
		return listEncoder(c, optionalEncoder(t.Fields[0].Type, c.ListValues()))
	default:
		integerAt := lake.Integers(column)
		return func(dst []byte, row int) []byte { return binary.AppendVarint(dst, integerAt(row)) }
	}
}

// listEncoder writes an array or a map: the count of its elements, the elements, and a count of 0 to end it.
func listEncoder(list *array.List, encodeElement avroEncoder) avroEncoder {
	return func(dst []byte, row int) []byte {
		start, end := list.ValueOffsets(row)
		if end > start {
			dst = binary.AppendVarint(dst, end-start)
		}
		for i := start; i < end; i++ {
			dst = encodeElement(dst, int(i))
		}
		return append(dst, 0)
	}
}
