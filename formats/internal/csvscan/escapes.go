package csvscan

import (
	"bytes"
	"unicode/utf16"
	"unicode/utf8"
)

// unescape returns a field's value. Earlier values stay good if the buffer moves.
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
		s.unescaped, text = append(s.unescaped, text[:i+1]...), text[i+2:]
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
		dst, text = append(dst, text[:i]...), text[i:]
		if s.QuotesOnly && text[1] != s.Quote && text[1] != '\\' {
			dst, text = append(dst, '\\'), text[1:]
		} else if r, size := escape(text); size > 0 {
			dst, text = utf8.AppendRune(dst, r), text[size:]
		} else {
			dst, text = append(dst, text[1]), text[2:]
		}
	}
}

// Unescape reads the escapes in a delimiter: \t and its like, \\, \u001b, \x01
// and \001. Any other backslash stands for itself.
func Unescape(text string) string {
	var out []byte
	for rest := []byte(text); len(rest) > 0; {
		if r, size := escape(rest); size > 0 {
			out, rest = utf8.AppendRune(out, r), rest[size:]
		} else {
			out, rest = append(out, rest[0]), rest[1:]
		}
	}
	return string(out)
}

var letters = [256]rune{'a': '\a', 'b': '\b', 'e': 0x1b, 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v', '\\': '\\'}

// escape reads the escape that starts the text. Its size is 0 if there is none.
func escape(text []byte) (r rune, size int) {
	if len(text) < 2 || text[0] != '\\' {
		return 0, 0
	}
	switch c := text[1]; c {
	case 'u', 'U':
		if r, size = digits(text, 2, 4, 16); !utf16.IsSurrogate(r) {
			return r, size
		}
		if bytes.HasPrefix(text[size:], []byte(`\u`)) {
			low, _ := digits(text[size:], 2, 4, 16)
			if r = utf16.DecodeRune(r, low); r != utf8.RuneError {
				return r, 2 * size
			}
		}
		return 0, 0
	case 'x', 'X':
		return digits(text, 2, 2, 16)
	case 'o', 'O':
		return digits(text, 2, 3, 8)
	case 'd', 'D':
		return digits(text, 2, 3, 10)
	default:
		if letters[c] != 0 {
			return letters[c], 2
		}
		if r, size = digits(text, 1, 3, 8); size == 0 && c == '0' {
			return 0, 2
		}
		return r, size
	}
}

func digits(text []byte, start, count int, base rune) (r rune, size int) {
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
