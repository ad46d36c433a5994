package orc

import (
	"encoding/binary"
	"math"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/formats/rows"
)

// encoder turns one column's values into the streams of the open stripe.
type encoder struct {
	t       Type
	members []*encoder

	present bitWriter
	// data is written directly, or through bits or ints.
	data *output
	bits bitWriter
	ints intWriter
	// secondary has lengths, scales or nanoseconds.
	secondary intWriter
	// dictionary is nil once the stripe's strings are written directly.
	dictionary     *dictionary
	dictionaryData *output
	scratch        []byte

	// stripe has the statistics of the open stripe, and file those of the finished stripes.
	stripe, file statistics
}

// newEncoder also appends the encoder and its members to all, in the order of their column IDs.
func newEncoder(t Type, s *sink, all *[]*encoder) *encoder {
	e := &encoder{t: t, data: &output{sink: s}, dictionaryData: &output{sink: s}}
	e.present.bytes.out = &output{sink: s}
	e.bits.bytes.out = e.data
	e.ints = intWriter{out: e.data, signed: !e.isText()}
	e.secondary = intWriter{out: &output{sink: s}, signed: t.Kind == Decimal}
	e.startStripe()
	*all = append(*all, e)
	for _, m := range t.Members {
		e.members = append(e.members, newEncoder(m.Type, s, all))
	}
	return e
}

func (e *encoder) isText() bool { return kinds[e.t.Kind].rows == rows.String }

func (e *encoder) startStripe() {
	e.stripe = statistics{}
	if e.isText() {
		e.dictionary = &dictionary{ids: map[string]uint32{}}
	}
}

// add encodes column[from:to]. The caller has checked those values with firstMisfit.
func (e *encoder) add(column arrow.Array, from, to int) {
	if column.NullN() == 0 {
		e.addPresent(column, from, to)
		return
	}
	for from < to {
		end := from
		for end < to && column.IsValid(end) {
			end++
		}
		e.addPresent(column, from, end)
		for from = end; from < to && column.IsNull(from); from++ {
			e.present.add(false)
			e.stripe.hasNull = true
		}
	}
}

// addPresent encodes a range without nulls.
func (e *encoder) addPresent(column arrow.Array, from, to int) {
	if e.addRun(column, from, to) {
		return
	}
	for i := from; i < to; i++ {
		e.present.add(true)
		e.addValue(column, i)
		e.stripe.count++
	}
	if from == to || e.members == nil {
		return
	}
	if list, ok := column.(array.ListLike); ok {
		from, to = elements(list, from, to)
	}
	for i, m := range e.members {
		m.add(member(column, i), from, to)
	}
}

// addValue encodes one value. Of a list it encodes only the length, and of a struct nothing.
func (e *encoder) addValue(column arrow.Array, i int) {
	switch column := column.(type) {
	case *array.Boolean:
		e.bits.add(column.Value(i))
		if column.Value(i) {
			e.stripe.sum++
		}
	case *array.Int32:
		e.addInt(int64(column.Value(i)))
	case *array.Int64:
		e.addInt(column.Value(i))
	case *array.Date32:
		e.addInt(int64(column.Value(i)))
	case *array.Float32:
		e.scratch = binary.LittleEndian.AppendUint32(e.scratch[:0], math.Float32bits(column.Value(i)))
		e.addFloat(float64(column.Value(i)), e.scratch)
	case *array.Float64:
		e.scratch = binary.LittleEndian.AppendUint64(e.scratch[:0], math.Float64bits(column.Value(i)))
		e.addFloat(column.Value(i), e.scratch)
	case *array.Decimal128:
		v := column.Value(i)
		e.scratch = appendDecimal(e.scratch[:0], v)
		e.data.write(e.scratch)
		e.secondary.add(int64(e.t.Scale))
		e.stripe.addDecimals(v, v, v)
	case *array.Timestamp:
		micros := int64(column.Value(i))
		seconds, nanoseconds, _ := splitMicros(micros)
		e.ints.add(seconds)
		e.secondary.add(encodeNanos(nanoseconds))
		e.stripe.addInts(micros, micros, 0)
	case *array.String:
		e.scratch = append(e.scratch[:0], column.Value(i)...)
		e.addBytes(e.padded())
	case *array.Binary:
		e.addBytes(column.Value(i))
	case *array.Time64:
		e.scratch = rows.AppendText(e.scratch[:0], rows.Type{Kind: rows.Time}, column, i)
		e.addBytes(e.scratch)
	case *array.FixedSizeBinary:
		if e.t.Kind == Binary {
			e.addBytes(column.Value(i))
			return
		}
		e.scratch = rows.AppendText(e.scratch[:0], rows.Type{Kind: rows.UUID}, column, i)
		e.addBytes(e.scratch)
	case array.ListLike:
		start, end := column.ValueOffsets(i)
		e.secondary.add(end - start)
	}
}

func (e *encoder) addInt(v int64) {
	e.stripe.addInts(v, v, v)
	if e.t.Kind == TinyInt {
		e.bits.bytes.add(byte(v))
	} else {
		e.ints.add(v)
	}
}

func (e *encoder) addFloat(v float64, encoded []byte) {
	e.data.write(encoded)
	e.stripe.addFloats(v, v, v)
}

func (e *encoder) addBytes(value []byte) {
	e.addText(value)
	e.stripe.sum += int64(len(value))
	if e.t.Kind != Binary {
		e.stripe.addTexts(value, value)
	}
}

// padded returns the scratch string, filled with spaces if the column is a char.
func (e *encoder) padded() []byte {
	if e.t.Kind == Char {
		for range e.t.Length - utf8.RuneCount(e.scratch) {
			e.scratch = append(e.scratch, ' ')
		}
	}
	return e.scratch
}

type finishedStream struct {
	kind int64
	out  *output
}

// finish completes the column's streams and returns them with its encoding.
func (e *encoder) finish() (streams []finishedStream, how encoding) {
	how.kind = encodingDirectV2
	if e.dictionary != nil && len(e.dictionary.ids) > 0 && e.dictionary.savesSpace() {
		how.kind = encodingDictionaryV2
		how.dictionarySize = e.writeDictionary()
		streams = append(streams, finishedStream{streamDictionary, e.dictionaryData})
	} else if e.dictionary != nil {
		e.dropDictionary()
	}
	e.present.flush()
	e.bits.flush()
	e.ints.flush()
	e.secondary.flush()
	if e.stripe.hasNull {
		streams = append(streams, finishedStream{streamPresent, e.present.bytes.out})
	} else {
		e.present.bytes.out.drain() // a column without nulls leaves this stream out
	}
	data := finishedStream{streamData, e.data}
	switch e.t.Kind {
	case Struct:
		how.kind = encodingDirect
	case Boolean, TinyInt, Float, Double:
		streams = append(streams, data)
		how.kind = encodingDirect
	case Array, Map:
		streams = append(streams, finishedStream{streamLength, e.secondary.out})
	case String, Varchar, Char, Binary:
		streams = append(streams, data, finishedStream{streamLength, e.secondary.out})
	case Decimal, Timestamp, Instant:
		streams = append(streams, data, finishedStream{streamSecondary, e.secondary.out})
	default:
		streams = append(streams, data)
	}
	return streams, how
}

// member returns the values of a struct's field, a list's element, or a map's key or value.
func member(column arrow.Array, i int) arrow.Array {
	switch column := column.(type) {
	case *array.Struct:
		return column.Field(i)
	case *array.Map:
		return [...]arrow.Array{column.Keys(), column.Items()}[i]
	default:
		return column.(*array.List).ListValues()
	}
}

// elements returns where the members of one or more neighbouring lists lie.
func elements(list array.ListLike, from, to int) (int, int) {
	start, _ := list.ValueOffsets(from)
	_, end := list.ValueOffsets(to - 1)
	return int(start), int(end)
}
