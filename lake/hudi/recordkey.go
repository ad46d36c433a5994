package hudi

import (
	"bytes"
	"encoding/hex"
	"math"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// A record key is the text by which Hudi knows a row's key. These stand in it for a null and an empty value.
const (
	nullKey  = "__null__"
	emptyKey = "__empty__"
)

// textAppender appends the text of a value that is not null.
type textAppender func(dst []byte, row int) []byte

// newTextAppender formats a primitive column as Hudi's key generators do. Widening the column changes no text.
func newTextAppender(t rows.Type, column arrow.Array) textAppender {
	integer, raw := lake.Integers(column), lake.Bytes(column)
	switch {
	case t.Kind == rows.String:
		return func(dst []byte, row int) []byte { return append(dst, raw(row)...) }
	case t.Kind == rows.Binary || t.Kind == rows.Fixed:
		return func(dst []byte, row int) []byte { return hex.AppendEncode(dst, raw(row)) }
	case integer != nil && t.Kind != rows.Date:
		return func(dst []byte, row int) []byte { return strconv.AppendInt(dst, integer(row), 10) }
	case t.Kind == rows.Float:
		floats := column.(*array.Float32)
		return func(dst []byte, row int) []byte {
			return strconv.AppendFloat(dst, float64(floats.Value(row)), 'g', -1, 64)
		}
	case t.Kind == rows.Double:
		floats := column.(*array.Float64)
		return func(dst []byte, row int) []byte {
			return strconv.AppendFloat(dst, floats.Value(row), 'g', -1, 64)
		}
	default:
		return func(dst []byte, row int) []byte { return rows.AppendText(dst, t, column, row) }
	}
}

// keyGenerator gives the record keys and buckets of one batch.
type keyGenerator struct {
	parts   []keyPart
	buckets int
}

// keyPart is one column of a key.
type keyPart struct {
	// label precedes the value in a composite key: "name:" for the first column, and ",name:" for the others. It is
	// empty in a key of one column.
	label      string
	column     arrow.Array
	appendText textAppender
}

func newKeyGenerator(s *spec, batch *rows.Batch, key []int) keyGenerator {
	k := keyGenerator{buckets: s.Buckets}
	for i, id := range key {
		at := batch.Schema.Index(id)
		column := batch.Columns[at]
		part := keyPart{column: column, appendText: newTextAppender(batch.Schema.Fields[at].Type, column)}
		if len(key) > 1 {
			part.label = s.Pinned[id] + ":"
		}
		if i > 0 {
			part.label = "," + part.label
		}
		k.parts = append(k.parts, part)
	}
	return k
}

// append adds a row's record key, and returns the bucket that Hudi's bucket index gives it. Readers merge by the record
// key, so where Hudi's format would give two keys the same text, backslashes tell them apart.
func (k *keyGenerator) append(dst []byte, row int) (_ []byte, bucket int) {
	// The bucket comes from Java's List.hashCode of the values.
	hash := int32(1)
	for i := range k.parts {
		part := &k.parts[i]
		dst = append(dst, part.label...)
		start := len(dst)
		if part.column.IsNull(row) {
			dst = append(dst, nullKey...)
		} else {
			dst = part.appendText(dst, row)
			composite := part.label != ""
			switch value := dst[start:]; {
			case len(value) == 0:
				dst = append(dst, emptyKey...)
			case mayNeedEscaping(value, composite):
				dst = appendEscapedKey(dst[:start], bytes.Clone(value), composite)
			}
		}
		hash = 31*hash + javaHash(dst[start:])
	}
	return dst, int(hash&math.MaxInt32) % k.buckets
}

// mayNeedEscaping is a quick test for a value that looks like nullKey or emptyKey, or that holds a separator.
func mayNeedEscaping(value []byte, composite bool) bool {
	return value[len(value)-1] == '_' || (composite && bytes.ContainsAny(value, `,\`))
}

// appendEscapedKey puts a backslash before a value that could be taken for nullKey or emptyKey, and in a
// composite key before each comma and backslash.
func appendEscapedKey(dst, value []byte, composite bool) []byte {
	if bare := string(bytes.TrimLeft(value, `\`)); bare == nullKey || bare == emptyKey {
		dst = append(dst, '\\')
	}
	for _, c := range value {
		if composite && (c == ',' || c == '\\') {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	return dst
}

// javaHash is Java's String.hashCode, which runs over UTF-16.
func javaHash(text []byte) (hash int32) {
	for i := 0; i < len(text); {
		r, size := rune(text[i]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRune(text[i:])
			if r > math.MaxUint16 {
				var high rune
				high, r = utf16.EncodeRune(r)
				hash = 31*hash + high
			}
		}
		hash = 31*hash + r
		i += size
	}
	return hash
}
