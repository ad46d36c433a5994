package orc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"lakefeed/formats/convert/legacytime"
	"lakefeed/formats/convert/nanos"
	"lakefeed/formats/rows/columns"
)

// slotBytes is what any value takes in a builder, besides its text.
const slotBytes = 8

// timeTextBytes is the most that a timestamp takes as text.
const timeTextBytes = 32

var (
	errHugeRow = fmt.Errorf("the row is larger than %d MiB: the file is corrupt or a decompression bomb", maxRowBytes>>20)
	errNotUTF8 = errors.New("a string is not valid UTF-8")
)

// decoder turns a stripe's streams into values. It goes row by row, so that a
// batch can end as soon as it is large enough, whatever its values claim.
type decoder struct {
	*stripe
	policy      nanos.Policy // of the top-level column whose decoders are being made
	assumedZone *time.Location
	rootPresent *bitReader
	columns     []*columnDecoder
	rowBytes    int64
	spill       []byte
}

type columnDecoder struct {
	to      *columns.Column
	present *bitReader
	value   func() // appends the next value that is not null
	weight  int64  // the least that a value, or a null, adds to the builders
}

func (c *columnDecoder) next() (present bool) {
	if present = c.present == nil || c.present.next(); present {
		c.value()
	} else {
		c.to.AppendNull()
	}
	return present
}

// row appends one row and returns the position of the column that failed, or -1.
func (d *decoder) row() int {
	d.rowBytes = 0
	null := d.rootPresent != nil && !d.rootPresent.next()
	for i, c := range d.columns {
		if d.rowBytes += c.weight; null {
			c.to.AppendNull()
		} else {
			c.next()
		}
		if d.err != nil {
			return i
		}
	}
	return -1
}

// grow reports whether the row may take n more things of this size.
func (d *decoder) grow(n, size int64) bool {
	if n < 0 || n > maxRowBytes || d.rowBytes+n*size > maxRowBytes {
		d.fail(errHugeRow)
	} else {
		d.rowBytes += n * size
	}
	return d.err == nil
}

func (d *decoder) column(t Type, id int, to *columns.Column) *columnDecoder {
	c := &columnDecoder{to: to, present: d.present(id), weight: slotBytes}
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
			c.value, c.weight = d.micros(t, id, to), slotBytes+timeTextBytes
		}
	case Float, Double:
		c.value = d.float(t, id, to)
	case String, Varchar, Char, Binary:
		if kind := d.encodings[id].kind; kind == encodingDictionary || kind == encodingDictionaryV2 {
			c.value = d.dictionary(t, id, to)
		} else {
			c.value = d.direct(t, id, to)
		}
	case Decimal:
		c.value, c.weight = d.decimal(t, id, to), slotBytes+16
	case Timestamp, Instant:
		c.value = d.timestamp(t, id, to)
		if d.policy == nanos.AsText {
			c.weight += timeTextBytes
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
			if b := in.next(4, &d.spill); len(b) == 4 {
				to.AppendFloat(float64(math.Float32frombits(binary.LittleEndian.Uint32(b))))
			}
		}
	}
	return func() {
		if b := in.next(8, &d.spill); len(b) == 8 {
			to.AppendFloat(math.Float64frombits(binary.LittleEndian.Uint64(b)))
		}
	}
}

func (d *decoder) direct(t Type, id int, to *columns.Column) func() {
	in, lengths := d.stream(id, streamData), d.integers(id, streamLength, false)
	return func() {
		if n := lengths.next(); d.grow(n, 1) {
			value := in.next(int(n), &d.spill)
			if t.Kind != Binary && !utf8.Valid(value) {
				d.fail(errNotUTF8)
			}
			to.AppendBytes(value)
		}
	}
}

func (d *decoder) dictionary(t Type, id int, to *columns.Column) func() {
	in, lengths := d.stream(id, streamDictionary), d.integers(id, streamLength, false)
	var text []byte
	offsets := []int{0}
	size := d.encodings[id].dictionarySize
	for d.spend(size * slotBytes); int64(len(offsets)) <= size && d.err == nil; offsets = append(offsets, len(text)) {
		if n, start := lengths.next(), len(text); d.spend(n) {
			if text = in.append(text, int(n)); t.Kind != Binary && !utf8.Valid(text[start:]) {
				d.fail(errNotUTF8)
			}
		}
	}
	entries := d.integers(id, streamData, false)
	return func() {
		if i := entries.next(); i < 0 || i >= size {
			d.fail(fmt.Errorf("a dictionary of %d has no entry %d: the file is corrupt", size, i))
		} else if value := text[offsets[i]:offsets[i+1]]; d.grow(int64(len(value)), 1) {
			to.AppendBytes(value)
		}
	}
}

func (d *decoder) nested(c *columnDecoder, t Type, id int) {
	builders := c.to.Members
	if t.Kind == Union {
		builders, c.weight = builders[1:], 2*slotBytes
	}
	members, weight, next := make([]*columnDecoder, len(t.Members)), int64(0), id+1
	for i, m := range t.Members {
		members[i] = d.column(m.Type, next, &builders[i])
		weight, next = weight+members[i].weight, next+m.Type.count()
	}
	switch t.Kind {
	case Struct:
		c.weight += weight
		c.value = func() {
			for _, m := range members {
				m.next()
			}
			c.to.AppendNested()
		}
	case Union:
		c.weight += weight
		c.value = d.union(id, c.to, members)
	default:
		c.value = d.list(id, c.to, members, weight)
	}
}

// list decodes arrays, and maps, which have two members.
func (d *decoder) list(id int, to *columns.Column, members []*columnDecoder, weight int64) func() {
	lengths := d.integers(id, streamLength, false)
	return func() {
		n := lengths.next()
		for d.grow(n, weight); n > 0 && d.err == nil; n-- {
			if present := members[0].next(); len(members) == 2 {
				if !present {
					d.fail(errors.New("a map has a null key"))
				}
				members[1].next()
			}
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
