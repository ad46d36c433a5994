package orc

import (
	"errors"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// message is an encoded Protocol Buffers message. ORC has so few that they are read and written by the field numbers
// of orc_proto.proto, without generated code. The methods that append a field return the longer message.
type message []byte

// The fields of the messages that are both read and written.
const (
	postscriptFooterLength   = 1
	postscriptCompression    = 2
	postscriptBlockSize      = 3
	postscriptVersion        = 4
	postscriptMetadataLength = 5
	postscriptWriterVersion  = 6
	postscriptMagic          = 8000

	footerHeaderLength   = 1
	footerContentLength  = 2
	footerStripes        = 3
	footerTypes          = 4
	footerMetadata       = 5
	footerRows           = 6
	footerStatistics     = 7
	footerRowIndexStride = 8
	footerWriter         = 9
	footerEncryption     = 10
	footerCalendar       = 11
	footerSoftware       = 12

	stripeFooterStreams   = 1
	stripeFooterEncodings = 2
	stripeFooterZone      = 3

	typeKind       = 1
	typeSubtypes   = 2
	typeFieldNames = 3
	typeLength     = 4
	typePrecision  = 5
	typeScale      = 6
	typeAttributes = 7
)

var errMessage = errors.New("the metadata is corrupt")

// protoField holds a varint in value, or the content of a length-delimited field in bytes.
type protoField struct {
	number protowire.Number
	value  uint64
	bytes  message
}

// each visits the fields in order and stops at the first error.
func (m message) each(visit func(protoField) error) error {
	for len(m) > 0 {
		number, wireType, size := protowire.ConsumeTag(m)
		if size < 0 {
			return errMessage
		}
		m = m[size:]
		f := protoField{number: number}
		switch wireType {
		case protowire.VarintType:
			f.value, size = protowire.ConsumeVarint(m)
		case protowire.BytesType:
			f.bytes, size = protowire.ConsumeBytes(m)
		case protowire.Fixed32Type, protowire.Fixed64Type:
			size = protowire.ConsumeFieldValue(number, wireType, m)
		default:
			return errMessage
		}
		if size < 0 {
			return errMessage
		}
		m = m[size:]
		if err := visit(f); err != nil {
			return err
		}
	}
	return nil
}

// maxNumber is low enough for callers to add a few lengths without overflow.
const maxNumber = 1 << 56

// numbers stores field 1 in the first target, field 2 in the second, and so on. A nil target skips its field.
func (m message) numbers(targets ...*int64) error {
	return m.each(func(f protoField) error {
		i := int(f.number) - 1
		if i >= len(targets) || targets[i] == nil {
			return nil
		}
		if f.value > maxNumber {
			return errMessage
		}
		*targets[i] = int64(f.value)
		return nil
	})
}

// keyValue reads a message of two strings.
func (m message) keyValue() (key, value string, err error) {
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

// appendRepeated appends the values of a repeated integer field, whether it is packed or not.
func (f protoField) appendRepeated(values []uint64) ([]uint64, error) {
	if f.bytes == nil {
		return append(values, f.value), nil
	}
	for rest := f.bytes; len(rest) > 0; {
		value, size := protowire.ConsumeVarint(rest)
		if size < 0 {
			return nil, errMessage
		}
		values = append(values, value)
		rest = rest[size:]
	}
	return values, nil
}

func (m message) unsigned(number protowire.Number, v int64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, number, protowire.VarintType), uint64(v))
}

func (m message) signed(number protowire.Number, v int64) message {
	return m.unsigned(number, int64(zigzag(v)))
}

func (m message) double(number protowire.Number, v float64) message {
	return protowire.AppendFixed64(protowire.AppendTag(m, number, protowire.Fixed64Type), math.Float64bits(v))
}

func (m message) bytes(number protowire.Number, v []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, number, protowire.BytesType), v)
}

// numbersMessage is the inverse of message.numbers.
func numbersMessage(values ...int64) (m message) {
	for i, v := range values {
		m = m.unsigned(protowire.Number(i+1), v)
	}
	return m
}

// packed returns the content of a packed repeated field.
func packed(values ...uint64) (out []byte) {
	for _, v := range values {
		out = protowire.AppendVarint(out, v)
	}
	return out
}
