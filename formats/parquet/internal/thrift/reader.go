package thrift

import (
	"encoding/binary"
	"errors"
	"iter"
	"math"
)

const maxNesting = 32

// ErrCorrupt says that the bytes are not the struct that was expected.
var ErrCorrupt = errors.New("the metadata is corrupt")

// Input supplies a Reader's bytes.
type Input interface {
	ReadByte() (byte, error)
	// Next returns exactly n bytes, which are valid until the next call. It must not allocate for bytes that it lacks.
	Next(n int) ([]byte, error)
}

// Reader reads one struct, value by value:
//
//	for id := range r.Fields() {
//		if id == 3 {
//			rows = r.I64()
//		}
//	}
//
// A value that the loop's body does not read is skipped. After a failure all loops end and all values are zero,
// so the caller checks Err once. A Reader cannot go on after a loop that was left early.
type Reader struct {
	in Input
	// next is the type of the value at the input, or typeStop once that value has been read.
	next  Type
	depth int
	err   error
}

// NewReader returns a reader that stands before a struct.
func NewReader(in Input) *Reader { return &Reader{in: in, next: Struct} }

// Err returns the first failure.
func (r *Reader) Err() error { return r.err }

// Fail records a failure, unless err is nil or there has been one already.
func (r *Reader) Fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// begin marks the next value as read, and returns whether reading can go on.
func (r *Reader) begin(hasRightType bool) bool {
	r.next = typeStop
	if !hasRightType || r.depth > maxNesting {
		r.Fail(ErrCorrupt)
	}
	return r.err == nil
}

// Fields reads a struct, and yields the ID of each field.
func (r *Reader) Fields() iter.Seq[int] {
	return func(yield func(int) bool) {
		r.begin(r.next == Struct)
		r.depth++
		for id := r.nextField(0); r.next != typeStop; id = r.nextField(id) {
			if !yield(id) {
				return
			}
			r.skip()
		}
		r.depth--
	}
}

// nextField reads a field's header. It sets r.next to typeStop at the struct's end, and after a failure.
func (r *Reader) nextField(lastID int) (id int) {
	header := r.byte()
	r.next = Type(header & 0x0f)
	id = lastID + int(header>>4)
	if r.next != typeStop && id == lastID {
		id = int(r.varint())
	}
	if r.err != nil {
		r.next = typeStop
	}
	return id
}

// Elements reads a list, and yields the index of each element.
func (r *Reader) Elements() iter.Seq[int] {
	return func(yield func(int) bool) {
		r.begin(r.next == typeList || r.next == typeSet)
		element, count := r.listHeader()
		r.depth++
		for i := 0; i < count && r.err == nil; i++ {
			r.next = element
			if !yield(i) {
				return
			}
			r.skip()
		}
		r.depth--
	}
}

func (r *Reader) listHeader() (element Type, count int) {
	header := r.byte()
	element = Type(header & 0x0f)
	count = int(header >> 4)
	if count == longList {
		count = r.length()
	}
	switch {
	case element == typeTrue || element == typeFalse:
		element = typeI8 // in a list, a boolean takes a byte
	case element == typeStop && count > 0:
		r.Fail(ErrCorrupt)
	}
	return element, count
}

// Bool reads a boolean field.
func (r *Reader) Bool() bool {
	t := r.next
	return r.begin(t == typeTrue || t == typeFalse) && t == typeTrue
}

// I8 reads an 8-bit integer.
func (r *Reader) I8() int8 {
	r.begin(r.next == typeI8)
	return int8(r.byte())
}

// I32 reads a 32-bit integer or an enum.
func (r *Reader) I32() int32 {
	r.begin(r.next == I32)
	return int32(r.varint())
}

// I64 reads a 64-bit integer.
func (r *Reader) I64() int64 {
	r.begin(r.next == typeI64)
	return r.varint()
}

// Size reads a 32-bit integer that must not be negative.
func (r *Reader) Size() int {
	r.begin(r.next == I32)
	return r.checkSize(uint64(r.varint()))
}

// String reads a string or a binary.
func (r *Reader) String() string {
	r.begin(r.next == Binary)
	return string(r.bytes(r.length()))
}

// skip passes the next value, if it has not been read.
func (r *Reader) skip() {
	switch r.next {
	case typeStop, typeTrue, typeFalse:
	case typeI8:
		r.byte()
	case typeI16, I32, typeI64:
		r.uvarint()
	case typeDouble:
		r.bytes(8)
	case Binary:
		r.bytes(r.length())
	case typeList, typeSet:
		r.Elements()(skipMember)
	case Struct:
		r.Fields()(skipMember)
	default:
		r.Fail(ErrCorrupt)
	}
	r.next = typeStop
}

// skipMember is the body of a loop that reads nothing.
func skipMember(int) bool { return true }

func (r *Reader) byte() (b byte) {
	if r.err == nil {
		b, r.err = r.in.ReadByte()
	}
	return b
}

func (r *Reader) bytes(n int) (data []byte) {
	if r.err == nil {
		data, r.err = r.in.Next(n)
	}
	return data
}

func (r *Reader) uvarint() (v uint64) {
	for i := range binary.MaxVarintLen64 {
		b := r.byte()
		v |= uint64(b&0x7f) << (7 * i)
		if b < 0x80 {
			return v
		}
	}
	r.Fail(ErrCorrupt)
	return 0
}

func (r *Reader) varint() int64 {
	zigzag := r.uvarint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

func (r *Reader) length() int { return r.checkSize(r.uvarint()) }

func (r *Reader) checkSize(size uint64) int {
	if size > math.MaxInt32 {
		r.Fail(ErrCorrupt)
		return 0
	}
	return int(size)
}
