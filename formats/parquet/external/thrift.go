package external

import (
	"bufio"
	"encoding/binary"
	"errors"
	"math"
)

// The types of Thrift's compact protocol.
const (
	thriftTrue = iota + 1
	thriftFalse
	thriftByte
	thriftI16
	thriftI32
	thriftI64
	thriftDouble
	thriftBinary
	thriftList
	thriftSet
	thriftMap
	thriftStruct
)

var errMetadata = errors.New("the metadata is corrupt")

// thriftWalker reads a struct without allocating for the sizes that it claims.
type thriftWalker struct {
	in *bufio.Reader
	// visit sees each integer and boolean, and each binary's length. A path has a
	// byte for each field number, so 0x0501 is field 1 within field 5.
	visit func(path uint64, value int64)
}

func (w thriftWalker) structure(path uint64, depth int) error {
	for id := int64(0); ; {
		header, err := w.in.ReadByte()
		if err != nil || header == 0 {
			return err
		}
		if id += int64(header >> 4); header>>4 == 0 {
			if id, err = binary.ReadVarint(w.in); err != nil {
				return err
			}
		}
		field := path<<8 | uint64(min(uint16(id), 0xff))
		if kind := header & 15; kind == thriftTrue || kind == thriftFalse {
			w.visit(field, int64(thriftFalse-kind))
		} else if err := w.value(kind, field, depth+1); err != nil {
			return err
		}
	}
}

func (w thriftWalker) value(kind byte, path uint64, depth int) (err error) {
	const maxNesting = 32
	if depth > maxNesting {
		return errMetadata
	}
	switch kind {
	case thriftTrue, thriftFalse, thriftByte:
		_, err = w.in.Discard(1)
	case thriftDouble:
		_, err = w.in.Discard(8)
	case thriftI16, thriftI32, thriftI64:
		var v int64
		v, err = binary.ReadVarint(w.in)
		w.visit(path, v)
	case thriftBinary:
		var size uint64
		if size, err = binary.ReadUvarint(w.in); err == nil {
			w.visit(path, int64(size))
			_, err = w.in.Discard(int(min(size, math.MaxInt32)))
		}
	case thriftList, thriftSet:
		err = w.list(path, depth)
	case thriftStruct:
		err = w.structure(path, depth)
	default: // Parquet has no maps
		err = errMetadata
	}
	return err
}

func (w thriftWalker) list(path uint64, depth int) error {
	header, err := w.in.ReadByte()
	size := uint64(header >> 4)
	if size == 15 {
		size, err = binary.ReadUvarint(w.in)
	}
	// Generated code reads these as structs whatever the header says.
	if size > 0 && header&15 != thriftStruct && (path == footerSchema || path == footerRowGroups || path == footerChunks) {
		return errMetadata
	}
	for ; size > 0 && err == nil; size-- {
		err = w.value(header&15, path, depth+1)
	}
	return err
}
