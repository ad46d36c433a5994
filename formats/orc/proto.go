package orc

import (
	"encoding/binary"
	"errors"
	"math"
)

// message is an encoded Protocol Buffers message. ORC has so few that they are
// read and written by field number, without generated code.
type message []byte

const (
	wireVarint  = 0
	wireFixed64 = 1
	wireBytes   = 2
	wireFixed32 = 5
)

var errMessage = errors.New("the metadata is corrupt")

// protoField holds a number or bytes, according to its wire type.
type protoField struct {
	number uint64
	value  uint64
	bytes  message
}

// each visits the fields in order and stops at the first error.
func (m message) each(visit func(protoField) error) error {
	for len(m) > 0 {
		tag, n := binary.Uvarint(m)
		if n <= 0 {
			return errMessage
		}
		m = m[n:]
		f, size := protoField{number: tag >> 3}, uint64(0)
		switch tag & 7 {
		case wireVarint, wireBytes:
			value, n := binary.Uvarint(m)
			if n <= 0 {
				return errMessage
			}
			if m = m[n:]; tag&7 == wireBytes {
				size = value
			} else {
				f.value = value
			}
		case wireFixed64:
			size = 8
		case wireFixed32:
			size = 4
		default:
			return errMessage
		}
		if size > uint64(len(m)) {
			return errMessage
		}
		if tag&7 != wireVarint {
			f.bytes, m = m[:size], m[size:]
		}
		if err := visit(f); err != nil {
			return err
		}
	}
	return nil
}

// numbers stores field 1 in the first target, field 2 in the second, and so on.
// The limit lets callers add a few lengths without overflow.
func (m message) numbers(targets ...*int64) error {
	return m.each(func(f protoField) error {
		if i := f.number - 1; i < uint64(len(targets)) && targets[i] != nil {
			if f.value > 1<<56 {
				return errMessage
			}
			*targets[i] = int64(f.value)
		}
		return nil
	})
}

// pair reads a message of a key and a value.
func (m message) pair() (key, value string, err error) {
	err = m.each(func(f protoField) error {
		switch f.number {
		case 1:
			key = string(f.bytes)
		case 2:
			value = string(f.bytes)
		}
		return nil
	})
	return key, value, err
}

// repeated visits a repeated integer, whether packed or not.
func (f protoField) repeated(visit func(uint64)) error {
	if f.bytes == nil {
		visit(f.value)
	}
	for rest := f.bytes; len(rest) > 0; {
		v, n := binary.Uvarint(rest)
		if n <= 0 {
			return errMessage
		}
		visit(v)
		rest = rest[n:]
	}
	return nil
}

func (m message) tag(number, wire uint64) message { return binary.AppendUvarint(m, number<<3|wire) }

func (m message) unsigned(number uint64, v int64) message {
	return binary.AppendUvarint(m.tag(number, wireVarint), uint64(v))
}

func (m message) signed(number uint64, v int64) message {
	return binary.AppendVarint(m.tag(number, wireVarint), v)
}

func (m message) double(number uint64, v float64) message {
	return binary.LittleEndian.AppendUint64(m.tag(number, wireFixed64), math.Float64bits(v))
}

func (m message) bytes(number uint64, v []byte) message {
	return append(binary.AppendUvarint(m.tag(number, wireBytes), uint64(len(v))), v...)
}

func packed(values ...uint64) (out []byte) {
	for _, v := range values {
		out = binary.AppendUvarint(out, v)
	}
	return out
}
