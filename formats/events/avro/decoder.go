package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"lakefeed/formats/json/jsonscan"
)

// Decoder reads one datum at a time. The zero value is ready.
//
// Bytes and fixed become strings of their raw bytes, an enum its symbol, a map
// an array of [key, value] pairs, and a union of several types an object with
// the one member that is set. Objects and arrays have no Raw text.
type Decoder struct {
	nodes []jsonscan.Node
	// text holds the digits of numbers and the symbols of enums.
	text []byte
	// rest is the unread part of the datum, whose whole length is size.
	rest []byte
	size int
	// err is the first error. After it, reads return zeros, so that they need no checks of their own.
	err error
}

// Decode reads all of data. The value is valid until the next call, and points into data.
func (d *Decoder) Decode(t *Type, data []byte) (jsonscan.Value, error) {
	*d = Decoder{nodes: d.nodes[:0], text: d.text[:0], rest: data, size: len(data)}
	d.value(t, nil)
	if len(d.rest) > 0 {
		d.fail(fmt.Errorf("%d bytes follow the end", len(d.rest)))
	}
	return d.nodes, d.err
}

// Release drops the decoder's references to its inputs.
func (d *Decoder) Release() { d.nodes = nil }

var errShort = errors.New("the data ends early")

func (d *Decoder) fail(cause error) {
	if d.err == nil {
		d.err = fmt.Errorf("at byte %d: %w", d.size-len(d.rest), cause)
	}
	d.rest = nil
}

func (d *Decoder) long() int64 {
	v, n := binary.Varint(d.rest)
	if n <= 0 {
		d.fail(errShort)
		return 0
	}
	d.rest = d.rest[n:]
	return v
}

func (d *Decoder) take(n int64) (taken []byte) {
	if n < 0 || n > int64(len(d.rest)) {
		d.fail(errShort)
		return make([]byte, 8) // enough for any fixed-width read
	}
	taken, d.rest = d.rest[:n], d.rest[n:]
	return taken
}

// choice reads the index of an enum's symbol or a union's branch.
func (d *Decoder) choice(count int) (int, bool) {
	i := d.long()
	if i < 0 || i >= int64(count) {
		d.fail(fmt.Errorf("choice %d of %d", i, count))
	}
	return int(i), d.err == nil
}

var stringType = &Type{Kind: String}

func (d *Decoder) value(t *Type, name *jsonscan.Name) {
	n := jsonscan.Node{Name: name}
	start := len(d.text)
	switch t.Kind {
	case Boolean:
		n.Kind = jsonscan.Bool
		n.Int = int64(d.take(1)[0])
		if n.Int > 1 {
			d.fail(errors.New("a boolean that is not 0 or 1"))
		}
		d.text = strconv.AppendBool(d.text, n.Int == 1)
	case Int, Long:
		n.Kind = jsonscan.Integer
		n.Int = d.long()
		d.text = strconv.AppendInt(d.text, n.Int, 10)
	case Float:
		n.Kind = d.float(float64(math.Float32frombits(binary.LittleEndian.Uint32(d.take(4)))))
	case Double:
		n.Kind = d.float(math.Float64frombits(binary.LittleEndian.Uint64(d.take(8))))
	case Bytes, String:
		n.Kind = jsonscan.String
		n.Raw = d.take(d.long())
		if t.Kind == String && !utf8.Valid(n.Raw) {
			d.fail(errors.New("invalid UTF-8"))
		}
	case Fixed:
		n.Kind = jsonscan.String
		n.Raw = d.take(int64(t.Size))
	case Enum:
		if i, ok := d.choice(len(t.Symbols)); ok {
			n.Kind = jsonscan.String
			d.text = append(d.text, t.Symbols[i]...)
		}
	case Array, Map, Record, Union:
		d.nested(t, name)
		return
	}
	if n.Raw == nil {
		n.Raw = d.text[start:len(d.text):len(d.text)]
	}
	d.nodes = append(d.nodes, n)
}

// float appends a float's text, and returns the kind of node for it. JSON has no number for NaN or an infinity.
func (d *Decoder) float(v float64) jsonscan.Kind {
	switch {
	case math.IsNaN(v):
		d.text = append(d.text, "NaN"...)
	case math.IsInf(v, 1):
		d.text = append(d.text, "Infinity"...)
	case math.IsInf(v, -1):
		d.text = append(d.text, "-Infinity"...)
	default:
		d.text = strconv.AppendFloat(d.text, v, 'g', -1, 64)
		return jsonscan.OtherNumber
	}
	return jsonscan.String
}

func (d *Decoder) nested(t *Type, name *jsonscan.Name) {
	switch t.Kind {
	case Record:
		self := d.open(jsonscan.Object, name)
		for _, f := range t.Fields {
			d.value(f.Type, f.Name)
		}
		d.close(self)
	case Union:
		i, ok := d.choice(len(t.Fields))
		if !ok {
			return
		}
		branch := t.Fields[i]
		hasOneType := len(t.Fields) == 1 || (len(t.Fields) == 2 && t.Fields[1-i].Type.Kind == Null)
		if hasOneType || branch.Type.Kind == Null {
			d.value(branch.Type, name)
			return
		}
		self := d.open(jsonscan.Object, name)
		d.value(branch.Type, branch.Name)
		d.close(self)
	default: // an array or a map, which comes in blocks
		self := d.open(jsonscan.Array, name)
		for count := d.long(); count != 0; count = d.long() {
			if count < 0 {
				count = -count
				d.long() // a negative count is followed by the block's size in bytes
			}
			for ; count > 0 && d.err == nil; count-- {
				d.entry(t)
			}
		}
		d.close(self)
	}
}

func (d *Decoder) entry(of *Type) {
	if len(d.nodes) > jsonscan.MaxValues {
		d.fail(fmt.Errorf("more than %d values", jsonscan.MaxValues))
	}
	if of.Kind == Array {
		d.value(of.Fields[0].Type, nil)
		return
	}
	pair := d.open(jsonscan.Array, nil)
	d.value(stringType, nil)
	d.value(of.Fields[0].Type, nil)
	d.close(pair)
}

func (d *Decoder) open(kind jsonscan.Kind, name *jsonscan.Name) int {
	d.nodes = append(d.nodes, jsonscan.Node{Kind: kind, Name: name})
	return len(d.nodes) - 1
}

func (d *Decoder) close(self int) { d.nodes[self].Descendants = int32(len(d.nodes) - self - 1) }
