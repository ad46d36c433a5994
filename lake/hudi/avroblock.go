package hudi

import (
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakefeed/formats/parquet"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
	"lakefeed/lake"
)

const (
	// Hudi 0.12 ignores the content version, and hudi-rs reads only this one.
	avroContentVersion = 3
	avroBatchRows      = 4096
	// The branches of ["null", T], as Avro encodes their numbers.
	nullBranch, valueBranch = 0, 2
)

func writeAvroBlock(out io.Writer, count int64, batches iter.Seq2[rows.Batch, error]) error {
	content := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, avroContentVersion), uint32(count))
	for batch, err := range batches {
		if err != nil {
			return err
		}
		encode := recordEncoder(batch.Schema.Fields, func(i int) arrow.Array { return batch.Columns[i] })
		for row := range batch.Len {
			start := len(content) + 4
			content = encode(append(content, 0, 0, 0, 0), row)
			binary.BigEndian.PutUint32(content[start-4:], uint32(len(content)-start))
		}
		if _, err := out.Write(content); err != nil {
			return err
		}
		content = content[:0]
	}
	return nil
}

type encoder func(dst []byte, row int) []byte

func recordEncoder(fields []rows.Field, column func(int) arrow.Array) encoder {
	members := make([]encoder, len(fields))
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

func optionalEncoder(t rows.Type, column arrow.Array) encoder {
	encode := valueEncoder(t, column)
	return func(dst []byte, row int) []byte {
		if column.IsNull(row) {
			return append(dst, nullBranch)
		}
		return encode(append(dst, valueBranch), row)
	}
}

func valueEncoder(t rows.Type, column arrow.Array) encoder {
	raw := lake.Bytes(column)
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
			var whole [16]byte
			binary.BigEndian.PutUint64(whole[:], uint64(c.Value(row).HighBits()))
			binary.BigEndian.PutUint64(whole[8:], c.Value(row).LowBits())
			return append(dst, whole[16-width:]...)
		}
	case *array.FixedSizeBinary:
		return func(dst []byte, row int) []byte { return append(dst, raw(row)...) }
	case *array.String, *array.Binary:
		return func(dst []byte, row int) []byte {
			return append(binary.AppendVarint(dst, int64(len(raw(row)))), raw(row)...)
		}
	case *array.Struct:
		return recordEncoder(t.Fields, c.Field)
	case *array.Map:
		key, value := valueEncoder(stringType, c.Keys()), optionalEncoder(t.Fields[1].Type, c.Items())
		return listEncoder(c.List, func(dst []byte, i int) []byte { return value(key(dst, i), i) })
	case *array.List:
		return listEncoder(c, optionalEncoder(t.Fields[0].Type, c.ListValues()))
	}
	integer := lake.Integers(column)
	return func(dst []byte, row int) []byte { return binary.AppendVarint(dst, integer(row)) }
}

func listEncoder(list *array.List, element encoder) encoder {
	return func(dst []byte, row int) []byte {
		start, end := list.ValueOffsets(row)
		if end > start {
			dst = binary.AppendVarint(dst, end-start)
		}
		for i := start; i < end; i++ {
			dst = element(dst, int(i))
		}
		return append(dst, 0)
	}
}

var errDamagedBlock = errors.New("its Avro block is damaged")

// readAvroBlock reads what writeAvroBlock wrote with these fields.
func readAvroBlock(content []byte, fields []rows.Field, wanted *rows.Schema) iter.Seq2[rows.Batch, error] {
	return func(yield func(rows.Batch, error) bool) {
		d, schema, values := &decoder{rest: content}, &rows.Schema{Fields: fields}, columns.New(fields)
		d.word()
		for left := int(d.word()); left > 0 && !d.damaged; {
			batch := rows.Batch{Schema: schema, Len: min(left, avroBatchRows)}
			for row := 0; row < batch.Len && !d.damaged; row++ {
				size := int(d.word())
				after := len(d.rest) - size
				d.record(fields, values)
				d.damaged = d.damaged || len(d.rest) != after
			}
			if d.damaged {
				break
			}
			for i, f := range fields {
				batch.Columns = append(batch.Columns, values[i].Array(f.Type))
				values[i].Truncate(0)
			}
			if left -= batch.Len; !yield(rows.Conform(batch, wanted), nil) {
				return
			}
		}
		if d.damaged || len(d.rest) > 0 {
			yield(rows.Batch{}, errDamagedBlock)
		}
	}
}

// decoder reads zeros once it has met damage.
type decoder struct {
	rest    []byte
	damaged bool
}

func (d *decoder) take(size int64) (taken []byte) {
	if size < 0 || size > int64(len(d.rest)) {
		d.rest, d.damaged = nil, true
		return make([]byte, 16)[:min(max(size, 0), 16)]
	}
	taken, d.rest = d.rest[:size], d.rest[size:]
	return taken
}

func (d *decoder) word() uint32 { return binary.BigEndian.Uint32(d.take(4)) }

func (d *decoder) long() int64 {
	value, size := binary.Varint(d.rest)
	if size <= 0 {
		size = -1
	}
	d.take(int64(size))
	return value
}

func (d *decoder) record(fields []rows.Field, into []columns.Column) {
	for i := range fields {
		d.optional(&fields[i].Type, &into[i])
	}
}

func (d *decoder) optional(t *rows.Type, into *columns.Column) {
	if branch := d.take(1)[0]; branch != valueBranch {
		d.damaged = d.damaged || branch != nullBranch
		into.AppendNull()
		return
	}
	switch t.Kind {
	case rows.Boolean:
		into.AppendInt(int64(d.take(1)[0] & 1))
	case rows.Float:
		into.AppendFloat(float64(math.Float32frombits(binary.LittleEndian.Uint32(d.take(4)))))
	case rows.Double:
		into.AppendFloat(math.Float64frombits(binary.LittleEndian.Uint64(d.take(8))))
	case rows.Decimal:
		var high int64
		var low uint64
		for i, c := range d.take(int64(parquet.DecimalBytes(t.Precision))) {
			if i == 0 && c >= 0x80 {
				high, low = -1, math.MaxUint64
			}
			high, low = high<<8|int64(low>>56), low<<8|uint64(c)
		}
		into.AppendDecimal(decimal128.New(high, low))
	case rows.Fixed:
		into.AppendBytes(d.take(int64(t.Length)))
	case rows.String, rows.Binary:
		into.AppendBytes(d.take(d.long()))
	case rows.Struct:
		d.record(t.Fields, into.Members)
		into.AppendNested()
	case rows.List, rows.Map:
		d.elements(t, into)
	default:
		into.AppendInt(d.long())
	}
}

func (d *decoder) elements(t *rows.Type, into *columns.Column) {
	last := len(t.Fields) - 1
	for count := d.long(); count != 0 && !d.damaged; count = d.long() {
		for d.damaged = count < 0; count > 0 && !d.damaged; count-- {
			if t.Kind == rows.Map {
				into.Members[0].AppendBytes(d.take(d.long()))
			}
			d.optional(&t.Fields[last].Type, &into.Members[last])
		}
	}
	into.AppendNested()
}
