package grid

import (
	"strings"

	"lakefeed/formats/internal/csvscan"
)

// syntax is a dialect as cutLine takes it.
type syntax struct {
	// quote is -1 if there is none, and escape is LF.
	quote             int32
	delimiter, escape byte
	// A field outside quotes that starts or ends with a byte below blank may need trimming.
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
	return s, d.LineEnd == "\n" && len(d.Delimiter) == 1 && !strings.Contains("\r\n\\", d.Delimiter) &&
		s.quote != int32(s.delimiter) && !strings.ContainsRune("\r\n\\ \t", s.quote)
}

// CutLines starts a run with the lines at the start of text that have so many fields. It stops at a comment, and at
// a field that is the first and empty, or needs trimming or unescaping, or holds a line end. Rows include their line ends.
func (g *Grid) CutLines(d *csvscan.Dialect, fields int, text []byte) {
	g.begin(fields, 0)
	s, supported := syntaxOf(d)
	for spans := g.next(); supported && spans != nil && len(text) > 0; spans = g.next() {
		if text[0] == d.Comment && d.Comment != 0 {
			return
		}
		size := cutLine(text[:min(len(text), maxRowBytes)], spans, fields, &s)
		if size == 0 || spans.size == 0 {
			return
		}
		g.add(text[:size])
		text = text[size:]
	}
}
