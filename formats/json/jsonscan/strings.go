package jsonscan

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"
)

// These constants let a uint64 be tested as eight bytes at once: c*ones has c in every byte.
const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

// stringStops tests eight bytes. It sets the high bit of the first that is a quote, a backslash, a control character or
// not ASCII. The bits of later bytes may be wrong.
func stringStops(word uint64) uint64 {
	return (((word ^ ('"' * ones)) - ones) | word | (word - ' '*ones) | ((word ^ ('\\' * ones)) - ones)) & highs
}

// stringEnd starts at position i inside a string. It returns the position of the closing quote, and whether it met an
// escape on the way.
func (p *Parser) stringEnd(data []byte, i int) (end int, escaped bool) {
	for i < len(data) {
		if i+8 <= len(data) {
			stops := stringStops(binary.LittleEndian.Uint64(data[i:]))
			i += bits.TrailingZeros64(stops) >> 3
			if stops == 0 {
				continue
			}
		}
		switch c := data[i]; {
		case c == '"':
			return i, escaped
		case c == '\\':
			_, size := readEscape(data[i:])
			if size == 0 {
				return p.fail(i, "invalid escape or half a surrogate pair in %q", data[i:min(i+6, len(data))]), false
			}
			i += size
			escaped = true
		case c < ' ':
			return p.fail(i, "unescaped control character %q in a string", c), false
		case c < utf8.RuneSelf:
			i++
		default:
			for i < len(data) && data[i] >= utf8.RuneSelf {
				_, size := utf8.DecodeRune(data[i:])
				if size == 1 {
					return p.fail(i, "invalid UTF-8"), false
				}
				i += size
			}
		}
	}
	return p.expected(data, i, "a closing quote"), false
}

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// readEscape reads the escape that starts the text. Its size is 0 if it is invalid.
func readEscape(text []byte) (r rune, size int) {
	if len(text) >= 2 && shortEscapes[text[1]] != 0 {
		return rune(shortEscapes[text[1]]), 2
	}
	r = codeUnit(text)
	if r < 0 {
		return 0, 0
	}
	if !utf16.IsSurrogate(r) {
		return r, 6
	}
	r = utf16.DecodeRune(r, codeUnit(text[6:]))
	if r == utf8.RuneError {
		return 0, 0
	}
	return r, 12
}

// codeUnit reads \uXXXX, or returns -1.
func codeUnit(text []byte) rune {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return -1
	}
	var r rune
	for _, c := range text[2:6] {
		switch lower := c | 0x20; {
		case isDigit(c):
			r = r<<4 | rune(c-'0')
		case 'a' <= lower && lower <= 'f':
			r = r<<4 | rune(lower-'a'+10)
		default:
			return -1
		}
	}
	return r
}

// Unescape appends the content of a string that a Parser has accepted.
func Unescape(dst, raw []byte) []byte {
	for {
		i := bytes.IndexByte(raw, '\\')
		if i < 0 {
			return append(dst, raw...)
		}
		r, size := readEscape(raw[i:])
		dst = utf8.AppendRune(append(dst, raw[:i]...), r)
		raw = raw[i+max(size, 1):]
	}
}
