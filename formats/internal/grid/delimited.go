package grid

import (
	"strings"

	"lakefeed/formats/internal/csvscan"
)

// syntax is a dialect in the form that splitLine takes.
type syntax struct {
	// quote is -1 if there is none. escape is LF if there is none.
	quote             int32
	delimiter, escape byte
	// blank is 0 without trimming. An unquoted field that starts or ends with a byte below it may need trimming.
	blank byte
}

func syntaxOf(d *csvscan.Dialect) (s syntax, supported bool) {
	s = syntax{quote: -1, delimiter: d.Delimiter[0], escape: '\n'}
	if d.Quote != 0 {
		s.quote = int32(d.Quote)
	}
	if d.Backslash {
		s.escape = '\\'
	}
	if d.Trim {
		s.blank = ' ' + 1
	}
	isPlainDelimiter := len(d.Delimiter) == 1 && !strings.Contains("\r\n\\", d.Delimiter)
	isPlainQuote := s.quote != int32(s.delimiter) && !strings.ContainsRune("\r\n\\ \t", s.quote)
	return s, d.LineEnd == "\n" && isPlainDelimiter && isPlainQuote
}

// SplitLines starts a run with the first lines of text, each of which must have that number of fields. It stops at a
// comment, at an empty first field, and at a field that needs trimming or unescaping or holds a line end.
// The rows include their line ends.
func (g *Grid) SplitLines(d *csvscan.Dialect, fields int, text []byte) {
	g.begin(fields, 0)
	s, supported := syntaxOf(d)
	for spans := g.nextRowSpans(); supported && spans != nil && len(text) > 0; spans = g.nextRowSpans() {
		if text[0] == d.Comment && d.Comment != 0 {
			return
		}
		size := splitLine(text[:min(len(text), maxRowBytes)], spans, fields, &s)
		if size == 0 || spans.size == 0 {
			return
		}
		g.add(text[:size])
		text = text[size:]
	}
}
