package hudi

import (
	"encoding/binary"
	"errors"
	"iter"
	"math"

	"lakefeed/formats/parquet"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
	"lakefeed/lake"
)

const avroBatchRows = 4096

var errDamagedBlock = errors.New("its Avro block is damaged")

// readAvroBlock reads a block that writeAvroBlock wrote with these fields, and yields the wanted columns.
func readAvroBlock(content []byte, fields []rows.Field, wanted *rows.Schema) iter.Seq2[rows.Batch, error] {
	return func(yield func(rows.Batch, error) bool) {
		d := &avroDecoder{rest: content}
		schema := &rows.Schema{Fields: fields}
		builders := columns.New(fields)
		d.readUint32() // the content version
		remaining := int(d.readUint32())
		for remaining > 0 {
			batch := d.readBatch(schema, builders, min(remaining, avroBatchRows))
			if d.damaged {
				break
			}
			remaining -= batch.Len
			if !yield(rows.Conform(batch, wanted), nil) {
				return
			}
		}
		if d.damaged || len(d.rest) > 0 {
			yield(rows.Batch{}, errDamagedBlock)
		}
	}
}

// avroDecoder reads Avro values into columns. Its methods return no errors: a read that fails sets damaged
// and gives zeros, so callers check once for each record.
type avroDecoder struct {
	rest    []byte
	damaged bool
}

// readBatch reads count records, each of which follows its length.
func (d *avroDecoder) readBatch(schema *rows.Schema, builders []columns.Column, count int) rows.Batch {
	for range count {
		size := int(d.readUint32())
		restAfter := len(d.rest) - size
		d.readRecord(schema.Fields, builders)
		if d.damaged || len(d.rest) != restAfter {
			d.damaged = true
			return rows.Batch{}
		}
	}
	batch := rows.Batch{Schema: schema, Len: count}
	for i, f := range schema.Fields {
		batch.Columns = append(batch.Columns, builders[i].Array(f.Type))
		builders[i].Truncate(0)
	}
	return batch
}

// take consumes size bytes. If they are not there, it returns enough zeros for any number.
func (d *avroDecoder) take(size int64) []byte {
	if size < 0 || size > int64(len(d.rest)) {
		const widestNumber = 16
		d.rest = nil
		d.damaged = true
		return make([]byte, min(max(size, 0), widestNumber))
	}
	taken := d.rest[:size]
	d.rest = d.rest[size:]
	return taken
}

func (d *avroDecoder) readUint32() uint32 { return binary.BigEndian.Uint32(d.take(4)) }

func (d *avroDecoder) readLong() int64 {
	value, size := binary.Varint(d.rest)
	if size <= 0 {
		d.rest = nil
		d.damaged = true
		return 0
	}
	d.rest = d.rest[size:]
	return value
}

func (d *avroDecoder) readRecord(fields []rows.Field, into []columns.Column) {
	for i := range fields {
		d.readOptional(&fields[i].Type, &into[i])
	}
}

func (d *avroDecoder) readOptional(t *rows.Type, into *columns.Column) {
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
		width := parquet.DecimalBytes(t.Precision)
		into.AppendDecimal(lake.DecimalFromBytes(d.take(int64(width))))
	case rows.Fixed:
		into.AppendBytes(d.take(int64(t.Length)))
	case rows.String, rows.Binary:
		into.AppendBytes(d.take(d.readLong()))
	case rows.Struct:
		d.readRecord(t.Fields, into.Members)
		into.AppendNested()
	case rows.List, rows.Map:
		d.readElements(t, into)
		into.AppendNested()
	default:
		into.AppendInt(d.readLong())
	}
}

// readElements reads the members of one list or map. They come in blocks, each after its count, until a count of 0.
func (d *avroDecoder) readElements(t *rows.Type, into *columns.Column) {
	value := len(t.Fields) - 1
	for !d.damaged {
		count := d.readLong()
		if count == 0 {
			return
		}
		if count < 0 {
			d.damaged = true // Avro allows it, but listEncoder never writes it
		}
		for ; count > 0 && !d.damaged; count-- {
			if t.Kind == rows.Map {
				into.Members[0].AppendBytes(d.take(d.readLong()))
			}
			d.readOptional(&t.Fields[value].Type, &into.Members[value])
		}
	}
}
