package orc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/formats/convert/legacytime"
	"lakefeed/formats/convert/nanos"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

// slotBytes is what any value takes in a builder, besides its text.
const slotBytes = 8

// timeTextBytes is the most that a timestamp takes as text.
const timeTextBytes = 32

var (
	errHugeRow = fmt.Errorf(
		"the row is larger than %d MiB: the file is corrupt or a decompression bomb", maxRowBytes>>20)
	errNotUTF8 = errors.New("a string is not valid UTF-8")
)

// decoder turns a stripe's streams into values. It goes row by row, so that a batch can end as soon as it is large
// enough, whatever lengths the file claims.
type decoder struct {
	*stripe
	schema      *rows.Schema
	assumedZone *time.Location
	// policy says what to do with nanoseconds in the top-level column whose decoders are being made.
	policy nanos.Policy
	// rootPresent is nil unless whole rows are null.
	rootPresent *bitReader
	columns     []*columnDecoder

	doneRows int64
	// rowBytes is the memory that the current row has taken.
	rowBytes int64
	// joined is the buffer for a value that spans chunks.
	joined []byte
}

// columnDecoder appends one column's values to its builder.
type columnDecoder struct {
	to      *columns.Column
	present *bitReader
	// value appends the next value that is not null.
	value func()
	// minBytes is the least that a value, or a null, adds to the builders.
	minBytes int64
}

func (c *columnDecoder) next() (isPresent bool) {
	if c.present != nil && !c.present.next() {
		c.to.AppendNull()
		return false
	}
	c.value()
	return true
}

func (d *decoder) nextBatch() (rows.Batch, error) {
	batch := rows.Batch{Schema: d.schema, Columns: make([]arrow.Array, len(d.columns))}
	var size int64
	for d.doneRows < d.rows && batch.Len < batchRows && size < batchBytes {
		if err := d.nextRow(); err != nil {
			return rows.Batch{}, err
		}
		d.doneRows++
		batch.Len++
		size += d.rowBytes
	}
	for i, c := range d.columns {
		batch.Columns[i] = c.to.Array(d.schema.Fields[i].Type)
		c.to.Truncate(0)
	}
	return batch, nil
}

func (d *decoder) nextRow() error {
	d.rowBytes = 0
	isNull := d.rootPresent != nil && !d.rootPresent.next()
	for i, c := range d.columns {
		d.rowBytes += c.minBytes
		if isNull {
			c.to.AppendNull()
		} else {
			c.next()
		}
		if d.err != nil {
			return fmt.Errorf("row %d, column %q: %w", d.doneRows+1, d.schema.Fields[i].Name, d.err)
		}
	}
	return nil
}

// growRow accounts for count more items of this size in the row, and reports whether reading can go on.
func (d *decoder) growRow(count, size int64) bool {
	if count < 0 || count > maxRowBytes || d.rowBytes+count*size > maxRowBytes {
		d.fail(errHugeRow)
	} else {
		d.rowBytes += count * size
	}
	return d.err == nil
}

// column makes the decoder of the column with this ID. The method for each type returns the function that becomes
// columnDecoder.value.
func (d *decoder) column(t Type, id int, to *columns.Column) *columnDecoder {
	c := &columnDecoder{to: to, present: d.present(id), minBytes: slotBytes}
	switch t.Kind {
	case Boolean:
		bits := bitReader{bytes: byteReader{in: d.stream(id, streamData)}}
		c.value = func() {
			if bits.next() {
				to.AppendInt(1)
			} else {
				to.AppendInt(0)
			}
		}
	case TinyInt:
		values := byteReader{in: d.stream(id, streamData)}
		c.value = func() { to.AppendInt(int64(int8(values.next()))) }
	case SmallInt, Int, BigInt, Date:
		if t.Logical == 0 {
			c.value = d.integer(t, id, to)
		} else {
			c.value = d.micros(t, id, to)
			c.minBytes += timeTextBytes
		}
	case Float, Double:
		c.value = d.float(t, id, to)
	case String, Varchar, Char, Binary:
		if kind := d.encodings[id].kind; kind == encodingDictionary || kind == encodingDictionaryV2 {
			c.value = d.dictionaryText(t, id, to)
		} else {
			c.value = d.directText(t, id, to)
		}
	case Decimal:
		c.value = d.decimal(t, id, to)
		c.minBytes += int64(arrow.Decimal128SizeBytes)
	case Timestamp, Instant:
		c.value = d.timestamp(t, id, to)
		if d.policy == nanos.AsText {
			c.minBytes += timeTextBytes
		}
	default:
		d.nested(c, t, id)
	}
	return c
}

func (d *decoder) integer(t Type, id int, to *columns.Column) func() {
	values := d.integers(id, streamData, true)
	return func() {
		v := values.next()
		if t.Kind == Date && d.tail.julian && v == int64(int32(v)) {
			v = legacytime.FromHybridDay(v)
		}
		if t.Kind != BigInt && v != int64(int32(v)) {
			d.fail(fmt.Errorf("%d is out of range for %v: the file is corrupt", v, t))
		}
		to.AppendInt(v)
	}
}

func (d *decoder) float(t Type, id int, to *columns.Column) func() {
	in := d.stream(id, streamData)
	if t.Kind == Float {
		return func() {
			if b := in.next(4, &d.joined); len(b) == 4 {
				to.AppendFloat(float64(math.Float32frombits(binary.LittleEndian.Uint32(b))))
			}
		}
	}
	return func() {
		if b := in.next(8, &d.joined); len(b) == 8 {
			to.AppendFloat(math.Float64frombits(binary.LittleEndian.Uint64(b)))
		}
	}
}

func (d *decoder) directText(t Type, id int, to *columns.Column) func() {
	in := d.stream(id, streamData)
	lengths := d.integers(id, streamLength, false)
	return func() {
		length := lengths.next()
		if !d.growRow(length, 1) {
			return
		}
		value := in.next(int(length), &d.joined)
		if t.Kind != Binary && !utf8.Valid(value) {
			d.fail(errNotUTF8)
		}
		to.AppendBytes(value)
	}
}

func (d *decoder) dictionaryText(t Type, id int, to *columns.Column) func() {
	size := d.encodings[id].dictionarySize
	text, offsets := d.readDictionary(t, id, size)
	indexes := d.integers(id, streamData, false)
	return func() {
		i := indexes.next()
		if i < 0 || i >= size {
			d.fail(fmt.Errorf("a dictionary of %d has no entry %d: the file is corrupt", size, i))
			return
		}
		value := text[offsets[i]:offsets[i+1]]
		if d.growRow(int64(len(value)), 1) {
			to.AppendBytes(value)
		}
	}
}

// readDictionary returns the entries, one after another. Entry i is text[offsets[i]:offsets[i+1]].
func (d *decoder) readDictionary(t Type, id int, size int64) (text []byte, offsets []int) {
	in := d.stream(id, streamDictionary)
	lengths := d.integers(id, streamLength, false)
	offsets = []int{0}
	d.reserve(size * slotBytes)
	for range size {
		length := lengths.next()
		if !d.reserve(length) {
			break
		}
		start := len(text)
		text = in.appendNext(text, int(length))
		if t.Kind != Binary && !utf8.Valid(text[start:]) {
			d.fail(errNotUTF8)
		}
		offsets = append(offsets, len(text))
	}
	return text, offsets
}

// nested completes the decoder of a struct, a union, an array or a map.
func (d *decoder) nested(c *columnDecoder, t Type, id int) {
	builders := c.to.Members
	if t.Kind == Union { // its first builder is for the tag
		builders = builders[1:]
		c.minBytes += slotBytes
	}
	members := make([]*columnDecoder, len(t.Members))
	var memberBytes int64
	memberID := id + 1
	for i, m := range t.Members {
		members[i] = d.column(m.Type, memberID, &builders[i])
		memberBytes += members[i].minBytes
		memberID += m.Type.columnCount()
	}
	switch t.Kind {
	case Struct:
		c.minBytes += memberBytes
		c.value = func() {
			for _, m := range members {
				m.next()
			}
			c.to.AppendNested()
		}
	case Union:
		c.minBytes += memberBytes
		c.value = d.union(id, c.to, members)
	default:
		c.value = d.list(id, c.to, members, memberBytes)
	}
}

// list decodes arrays, and maps, which have two members.
func (d *decoder) list(id int, to *columns.Column, members []*columnDecoder, elementBytes int64) func() {
	lengths := d.integers(id, streamLength, false)
	isMap := len(members) == 2
	return func() {
		left := lengths.next()
		d.growRow(left, elementBytes)
		for ; left > 0 && d.err == nil; left-- {
			isPresent := members[0].next()
			if !isMap {
				continue
			}
			if !isPresent {
				d.fail(errors.New("a map has a null key"))
			}
			members[1].next()
		}
		to.AppendNested()
	}
}

func (d *decoder) union(id int, to *columns.Column, variants []*columnDecoder) func() {
	tags := byteReader{in: d.stream(id, streamData)}
	return func() {
		tag := int(tags.next())
		if tag >= len(variants) {
			d.fail(fmt.Errorf("a union of %d has no variant %d: the file is corrupt", len(variants), tag))
		}
		to.Members[0].AppendInt(int64(tag))
		for i, v := range variants {
			if i == tag {
				v.next()
			} else {
				v.to.AppendNull()
			}
		}
		to.AppendNested()
	}
}
