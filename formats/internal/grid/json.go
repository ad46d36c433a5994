package grid

import (
	"unicode/utf8"
	"unsafe"

	"lakefeed/formats/json/jsonscan"
)

// literal is up to one vector of the fixed text between values.
type literal struct {
	text [vectorBytes]byte
	// mask has a bit for each of the size bytes.
	mask, size uint32
	// valueFollows is false if another literal or the end of the record comes next.
	valueFollows bool
}

// Template is a JSON document without some of its values. A record that matches it is a valid document with the same
// members in the same order, provided that each cell is a valid value. So every field has to go through Append.
type Template struct {
	literals []literal
	fields   int
}

// Learn makes the template from the text around all of a record's values. If the record is not a flat object, nothing
// will match.
func (s *Template) Learn(record []byte, parsed jsonscan.Value) {
	s.literals = s.literals[:0]
	s.fields = 0
	if parsed.IsFlatObject() {
		s.LearnAround(record, parsed[1:])
	}
}

// LearnAround is Learn for a record that may be nested. Only the given scalars may vary. They must be in document
// order, and point into record.
func (s *Template) LearnAround(record []byte, values []jsonscan.Node) {
	s.literals = s.literals[:0]
	s.fields = len(values)
	at := 0
	for _, value := range values {
		// Raw is a slice of the record, so the difference of their capacities is its offset.
		start := cap(record) - cap(value.Raw)
		end := start + len(value.Raw)
		if value.Kind == jsonscan.String {
			start, end = start-1, end+1
		}
		s.addLiteral(record[at:start])
		s.literals[len(s.literals)-1].valueFollows = true
		at = end
	}
	s.addLiteral(record[at:])
}

// Size is roughly the template's memory, in bytes.
func (s *Template) Size() int { return cap(s.literals) * int(unsafe.Sizeof(literal{})) }

func (s *Template) addLiteral(text []byte) {
	for len(text) > 0 {
		var l literal
		n := copy(l.text[:], text)
		l.mask = (1 << n) - 1
		l.size = uint32(n)
		s.literals = append(s.literals, l)
		text = text[n:]
	}
}

// BeginJSON starts a run of records that match a template, and returns the number of its fields.
func (g *Grid) BeginJSON(s *Template) int {
	g.begin(s.fields, quotedFlag)
	return s.fields
}

// The results of matchJSON.
const (
	noMatch = iota
	matches
	// matchesIfUTF8 says that a string has bytes beyond ASCII, which the kernel does not check.
	matchesIfUTF8
)

// AddJSON adds a record, if there is room and it matches.
func (g *Grid) AddJSON(s *Template, record []byte) bool {
	if spans := g.nextRowSpans(); spans == nil || !s.match(record, spans) {
		return false
	}
	g.add(record)
	return true
}

// match fills in the spans of a record's values. The kernel reads past the record's end, so it needs spare capacity.
func (s *Template) match(record []byte, spans *span) bool {
	if len(record) > maxRowBytes || cap(record)-len(record) < vectorBytes {
		return false
	}
	found := matchJSON(record, s.literals, spans)
	return found == matches || (found == matchesIfUTF8 && utf8.Valid(record))
}
