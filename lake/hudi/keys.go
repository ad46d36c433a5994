package hudi

import (
	"bytes"
	"encoding/hex"
	"math"
	"math/rand/v2"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/zeebo/xxh3"

	"lakefeed/formats/rows"
	"lakefeed/lake"
)

const nullKey, emptyKey = "__null__", "__empty__"

// speller appends the text of a value that is not null.
type speller func(dst []byte, row int) []byte

// newSpeller spells a primitive column as Hudi's key generators do. Widening the column changes no text.
func newSpeller(t rows.Type, column arrow.Array) speller {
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
		return func(dst []byte, row int) []byte { return strconv.AppendFloat(dst, floats.Value(row), 'g', -1, 64) }
	default:
		return func(dst []byte, row int) []byte { return rows.AppendText(dst, t, column, row) }
	}
}

// keyer gives the record keys and buckets of one batch.
type keyer struct {
	parts   []keyPart
	buckets int
}

type keyPart struct {
	// label is "name:" in a key of several columns, after a comma where one is due.
	label  string
	column arrow.Array
	spell  speller
}

func newKeyer(s *spec, batch *rows.Batch, key []int) keyer {
	k := keyer{buckets: s.Buckets}
	for i, id := range key {
		at := batch.Schema.Index(id)
		part := keyPart{column: batch.Columns[at], spell: newSpeller(batch.Schema.Fields[at].Type, batch.Columns[at])}
		if len(key) > 1 {
			part.label = ","[:min(i, 1)] + s.Pinned[id] + ":"
		}
		k.parts = append(k.parts, part)
	}
	return k
}

// append adds a row's record key. Readers merge by that text, so where Hudi's spelling
// would give two keys the same one, backslashes tell them apart.
func (k *keyer) append(dst []byte, row int) (_ []byte, bucket int) {
	hash := int32(1)
	for i := range k.parts {
		part := &k.parts[i]
		dst = append(dst, part.label...)
		start := len(dst)
		if part.column.IsNull(row) {
			dst = append(dst, nullKey...)
		} else if dst = part.spell(dst, row); len(dst) == start {
			dst = append(dst, emptyKey...)
		} else if dst[len(dst)-1] == '_' || part.label != "" && bytes.ContainsAny(dst[start:], `,\`) {
			dst = appendEscapedKey(dst[:start], bytes.Clone(dst[start:]), part.label != "")
		}
		hash = 31*hash + javaHash(dst[start:])
	}
	return dst, int(hash&math.MaxInt32) % k.buckets
}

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

// javaHash is String.hashCode, which runs over UTF-16.
func javaHash(text []byte) (hash int32) {
	for i := 0; i < len(text); {
		r, size := rune(text[i]), 1
		if r >= utf8.RuneSelf {
			if r, size = utf8.DecodeRune(text[i:]); r > math.MaxUint16 {
				var high rune
				high, r = utf16.EncodeRune(r)
				hash = 31*hash + high
			}
		}
		hash, i = 31*hash+r, i+size
	}
	return hash
}

// keySeed differs per process, so nobody can prepare colliding keys.
var keySeed = rand.Uint64()

func hashKey(recordKey []byte) lake.KeyHash { return xxh3.Hash128Seed(recordKey, keySeed) }

// texts builds a string column without nulls. A value is appended to data, and then ended.
type texts struct {
	data    []byte
	offsets []int32
}

func (t *texts) end() {
	if len(t.offsets) == 0 {
		t.offsets = append(t.offsets, 0)
	}
	t.offsets = append(t.offsets, int32(len(t.data)))
}

func (t *texts) array() arrow.Array {
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(t.offsets)), memory.NewBufferBytes(t.data)}
	return array.MakeFromData(array.NewData(arrow.BinaryTypes.String, max(0, len(t.offsets)-1), buffers, nil, 0, 0))
}

// repeatText returns a column of one value.
func repeatText(value string, count int) arrow.Array {
	column := texts{bytes.Repeat([]byte(value), count), make([]int32, count+1)}
	for i := range column.offsets {
		column.offsets[i] = int32(i * len(value))
	}
	return column.array()
}
