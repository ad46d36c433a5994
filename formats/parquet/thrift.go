package parquet

import "encoding/binary"

// The value types of Thrift's compact protocol.
const (
	thriftTrue   = 1
	thriftFalse  = 2
	thriftByte   = 3
	thriftI32    = 5
	thriftI64    = 6
	thriftBinary = 8
	thriftList   = 9
	thriftStruct = 12
)

// thrift appends a struct in the compact protocol. Fields go in ascending
// order, at most 15 apart.
type thrift struct {
	out  []byte
	last int
}

func (t *thrift) field(id int, kind byte) {
	t.out, t.last = append(t.out, byte(id-t.last)<<4|kind), id
}

func (t *thrift) i32(id, v int) {
	t.field(id, thriftI32)
	t.out = binary.AppendVarint(t.out, int64(v))
}

func (t *thrift) i64(id int, v int64) {
	t.field(id, thriftI64)
	t.out = binary.AppendVarint(t.out, v)
}

func (t *thrift) flag(id int, v bool) {
	if v {
		t.field(id, thriftTrue)
	} else {
		t.field(id, thriftFalse)
	}
}

func (t *thrift) binary(id int, v []byte) {
	t.field(id, thriftBinary)
	t.text(v)
}

// text appends a list's element.
func (t *thrift) text(v []byte) { t.out = append(binary.AppendUvarint(t.out, uint64(len(v))), v...) }

// list starts a list, whose elements the caller appends.
func (t *thrift) list(id int, kind byte, count int) {
	t.field(id, thriftList)
	if count < 15 {
		t.out = append(t.out, byte(count)<<4|kind)
	} else {
		t.out = binary.AppendUvarint(append(t.out, 0xf0|kind), uint64(count))
	}
}

// member appends a field that is a struct.
func (t *thrift) member(id int, fields func()) {
	t.field(id, thriftStruct)
	t.element(fields)
}

// element appends a struct that has no field header.
func (t *thrift) element(fields func()) {
	outer := t.last
	t.last = 0
	fields()
	t.out, t.last = append(t.out, 0), outer
}

func noFields() {}
