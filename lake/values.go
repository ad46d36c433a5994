package lake

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// AvroName makes a name valid for an Avro field. Each character that Avro refuses becomes _x and its code in hex.
func AvroName(name string) string {
	var out strings.Builder
	for i, r := range name {
		isLetter := r == '_' || ('a' <= r && r <= 'z') || ('A' <= r && r <= 'Z')
		isDigit := '0' <= r && r <= '9'
		if isLetter || (isDigit && i > 0) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, "_x%X", r)
		}
	}
	return out.String()
}

// FirstRunes returns at most count characters from the start of a text.
func FirstRunes(text []byte, count int) []byte {
	end := 0
	for ; count > 0 && end < len(text); count-- {
		_, size := utf8.DecodeRune(text[end:])
		end += size
	}
	return text[:end]
}

// TextAbove returns an upper bound of all texts that start with prefix, by raising the last character that can be
// raised and dropping those after it. It returns nil if none can.
func TextAbove(prefix []byte) []byte {
	for len(prefix) > 0 {
		last, size := utf8.DecodeLastRune(prefix)
		prefix = prefix[:len(prefix)-size]
		if utf8.ValidRune(last + 1) {
			return utf8.AppendRune(bytes.Clone(prefix), last+1)
		}
	}
	return nil
}

// DecimalToBytes returns an unscaled decimal in big-endian two's complement.
func DecimalToBytes(n decimal128.Num) (encoded [16]byte) {
	binary.BigEndian.PutUint64(encoded[:8], uint64(n.HighBits()))
	binary.BigEndian.PutUint64(encoded[8:], n.LowBits())
	return encoded
}

// DecimalFromBytes reads up to 16 bytes of big-endian two's complement.
func DecimalFromBytes(encoded []byte) decimal128.Num {
	var high int64
	var low uint64
	if len(encoded) > 0 && int8(encoded[0]) < 0 {
		high, low = -1, math.MaxUint64
	}
	for _, b := range encoded {
		high = high<<8 | int64(low>>56)
		low = low<<8 | uint64(b)
	}
	return decimal128.New(high, low)
}
