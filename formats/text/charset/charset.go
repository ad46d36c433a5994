// Package charset converts text to and from UTF-8. It wraps x/text, and fails where x/text would write a
// replacement character. Start at Lookup.
package charset

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// Charset is an encoding.
type Charset struct {
	Name string
	// Mark is the byte-order mark that a written file starts with, if any.
	Mark string

	encoding encoding.Encoding // nil for UTF-8
}

var (
	utf16BE = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	utf16LE = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	utf32BE = utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	utf32LE = utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)

	markedUTF8    = Charset{"UTF-8", "\xef\xbb\xbf", nil}
	markedUTF16BE = Charset{"UTF-16BE", "\xfe\xff", utf16BE}
	markedUTF32BE = Charset{"UTF-32BE", "\x00\x00\xfe\xff", utf32BE}

	// charsetsWithMark have a byte-order mark. UTF-32LE's mark starts with UTF-16LE's, so UTF-32LE comes first.
	charsetsWithMark = []Charset{
		markedUTF8,
		{"UTF-32LE", "\xff\xfe\x00\x00", utf32LE},
		markedUTF32BE,
		{"UTF-16LE", "\xff\xfe", utf16LE},
		markedUTF16BE,
	}

	// javaNames are those that neither the IANA nor the WHATWG index has.
	javaNames = map[string]string{
		"cp936": "gbk", "ms936": "gbk", "cp932": "shift_jis", "ms949": "euc-kr", "cp949": "euc-kr",
		"ms950": "big5", "cp950": "big5", "ascii": "us-ascii",
	}
)

// Lookup finds an encoding by its IANA, WHATWG or Java name. The empty name is
// UTF-8, and UTF-8-BOM is UTF-8 written with the mark that Excel needs.
func Lookup(name string) (Charset, error) {
	key := strings.ToLower(strings.TrimSpace(name))
	switch bare := strings.NewReplacer("-", "", "_", "").Replace(key); bare {
	case "", "utf8", "utf8mb4":
		return Charset{Name: "UTF-8"}, nil
	case "utf8bom", "utf8sig":
		return markedUTF8, nil
	case "utf16":
		return markedUTF16BE, nil
	case "utf32":
		return markedUTF32BE, nil
	case "utf16le":
		return Charset{Name: "UTF-16LE", encoding: utf16LE}, nil
	case "utf16be":
		return Charset{Name: "UTF-16BE", encoding: utf16BE}, nil
	case "utf32le":
		return Charset{Name: "UTF-32LE", encoding: utf32LE}, nil
	case "utf32be":
		return Charset{Name: "UTF-32BE", encoding: utf32BE}, nil
	}
	if other, ok := javaNames[key]; ok {
		key = other
	}
	// IANA comes first, because WHATWG takes ISO-8859-1 and ASCII for windows-1252.
	e, _ := ianaindex.IANA.Encoding(key)
	if e == nil {
		e, _ = htmlindex.Get(key)
	}
	switch e {
	case nil, encoding.Replacement:
		return Charset{}, fmt.Errorf("unknown encoding %q; examples are UTF-8, GBK, GB18030, Big5, Shift_JIS, "+
			"UTF-16 and ISO-8859-1", name)
	case unicode.UTF8:
		return Charset{Name: "UTF-8"}, nil
	}
	return Charset{Name: name, encoding: e}, nil
}

// IsUTF8 reports whether text needs no conversion.
func (c Charset) IsUTF8() bool { return c.encoding == nil }

// Encoder converts from UTF-8. It belongs to one goroutine.
type Encoder struct {
	name    string
	encoder *encoding.Encoder
}

// NewEncoder returns an encoder, which writes no mark.
func (c Charset) NewEncoder() Encoder {
	if c.IsUTF8() {
		return Encoder{}
	}
	return Encoder{c.Name, c.encoding.NewEncoder()}
}

// Append converts valid UTF-8. On failure it returns dst as it was.
func (e Encoder) Append(dst, text []byte) ([]byte, error) {
	if e.encoder == nil {
		return append(dst, text...), nil
	}
	// The worst case is ISO-2022-JP, with an escape sequence before each character.
	dst = slices.Grow(dst, 5*len(text)+8)
	e.encoder.Reset()
	written, read, err := e.encoder.Transform(dst[len(dst):cap(dst)], text, true)
	if err != nil {
		r, _ := utf8.DecodeRune(text[read:])
		return dst, fmt.Errorf("%s has no character %q (%[2]U)", e.name, r)
	}
	return dst[:len(dst)+written], nil
}
