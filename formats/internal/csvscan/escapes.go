package csvscan

import (
	"bytes"
	"unicode/utf16"
	"unicode/utf8"
)

// unescape resolves a field's escapes into s.unescaped, and returns the value. Earlier values stay valid when the
// buffer grows.
func (s *Scanner) unescape(text []byte) []byte {
	start := len(s.unescaped)
	if s.Backslash {
		s.unescaped = s.appendBackslashed(s.unescaped, text)
		return s.unescaped[start:]
	}
	for {
		i := bytes.IndexByte(text, s.Quote)
		if i < 0 {
			s.unescaped = append(s.unescaped, text...)
			return s.unescaped[start:]
		}
		s.unescaped = append(s.unescaped, text[:i+1]...)
		text = text[i+2:] // past the second quote of the pair
	}
}

func (s *Scanner) appendBackslashed(dst, text []byte) []byte {
	if string(text) == `\N` {
		return append(dst, text...) // left for nullFormat, as MySQL and Hive mean it
	}
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 || i == len(text)-1 {
			return append(dst, text...)
		}
		dst = append(dst, text[:i]...)
		text = text[i:]
		if s.QuotesOnly && text[1] != s.Quote && text[1] != '\\' {
			dst = append(dst, '\\')
			text = text[1:]
		} else if r, size := readEscape(text); size > 0 {
			dst = utf8.AppendRune(dst, r)
			text = text[size:]
		} else {
			dst = append(dst, text[1])
			text = text[2:]
		}
	}
}

// Unescape reads the escapes in a delimiter: \t and its like, \\, \u001b, \x01
// and \001. Any other backslash stands for itself.
func Unescape(text string) string {
	var out []byte
	for rest := []byte(text); len(rest) > 0; {
		if r, size := readEscape(rest); size > 0 {
			out = utf8.AppendRune(out, r)
			rest = rest[size:]
		} else {
			out = append(out, rest[0])
			rest = rest[1:]
		}
	}
	return string(out)
}

var letterEscapes = [256]rune{
	'a': '\a', 'b': '\b', 'e': 0x1b, 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v', '\\': '\\',
}

// readEscape reads the escape that starts the text. Its size is 0 if there is none.
func readEscape(text []byte) (r rune, size int) {
	if len(text) < 2 || text[0] != '\\' {
		return 0, 0
	}
	switch c := text[1]; c {
	case 'u', 'U':
		r, size = readDigits(text, 2, 4, 16)
		if !utf16.IsSurrogate(r) {
			return r, size
		}
		if bytes.HasPrefix(text[size:], []byte(`\u`)) {
			low, _ := readDigits(text[size:], 2, 4, 16)
			r = utf16.DecodeRune(r, low)
			if r != utf8.RuneError {
				return r, 2 * size
			}
		}
		return 0, 0
	case 'x', 'X':
		return readDigits(text, 2, 2, 16)
	case 'o', 'O':
		return readDigits(text, 2, 3, 8)
	case 'd', 'D':
		return readDigits(text, 2, 3, 10)
	default:
		if letterEscapes[c] != 0 {
			return letterEscapes[c], 2
		}
		r, size = readDigits(text, 1, 3, 8)
		if size == 0 && c == '0' {
			return 0, 2
		}
		return r, size
	}
}

// readDigits reads count digits at text[start:]. size is the position after them, or 0 if they are not there.
func readDigits(text []byte, start, count int, base rune) (r rune, size int) {
	if len(text) < start+count {
		return 0, 0
	}
	for _, c := range text[start : start+count] {
		digit := rune(c - '0')
		if digit > 9 {
			digit = rune((c|0x20)-'a') + 10
		}
		if digit >= base {
			return 0, 0
		}
		r = r*base + digit
	}
	return r, start + count
}
