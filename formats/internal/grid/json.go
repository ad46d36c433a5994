package grid

import (
	"unicode/utf8"
	"unsafe"

	"lakefeed/formats/json/jsonscan"
)

// lead is a piece of the text between values.
type lead struct {
	text [vectorBytes]byte
	// mask has a bit for each of the size bytes.
	mask, size uint32
	// last is set if a value follows, and not more such text or the record's end.
	last bool
}

// Stencil is a JSON document without some of its values. A record that fits it is a valid document with the same
// members in the same order, provided that each cell is a valid value. So every field has to go through Append.
type Stencil struct {
	leads  []lead
	fields int
}

// Learn takes the text around a parsed record's values. Nothing fits the stencil of one that is not a flat object.
func (s *Stencil) Learn(record []byte, parsed jsonscan.Value) {
	s.leads, s.fields = s.leads[:0], 0
	if parsed.Flat() {
		s.LearnAround(record, parsed[1:])
	}
}

// LearnAround takes the text around some of a record's scalars, which are in its order.
func (s *Stencil) LearnAround(record []byte, values []jsonscan.Node) {
	s.leads, s.fields = s.leads[:0], len(values)
	at := 0
	for _, value := range values {
		start := cap(record) - cap(value.Raw)
		end := start + len(value.Raw)
		if value.Kind == jsonscan.String {
			start, end = start-1, end+1
		}
		s.addLead(record[at:start])
		s.leads[len(s.leads)-1].last, at = true, end
	}
	s.addLead(record[at:])
}

// Size is roughly the stencil's memory, in bytes.
func (s *Stencil) Size() int { return cap(s.leads) * int(unsafe.Sizeof(lead{})) }

func (s *Stencil) addLead(text []byte) {
	for len(text) > 0 {
		var l lead
		n := copy(l.text[:], text)
		l.mask, l.size = 1<<n-1, uint32(n)
		s.leads, text = append(s.leads, l), text[n:]
	}
}

// BeginJSON starts a run of records that fit a stencil, and returns the number of its fields.
func (g *Grid) BeginJSON(s *Stencil) int {
	g.begin(s.fields, quoted)
	return s.fields
}

// What cutJSON finds.
const misfit, fits, fitsIfUTF8 = 0, 1, 2

// AddJSON adds a record, if there is room and it fits.
func (g *Grid) AddJSON(s *Stencil, record []byte) bool {
	if spans := g.next(); spans == nil || !s.cut(record, spans) {
		return false
	}
	g.add(record)
	return true
}

func (s *Stencil) cut(record []byte, spans *span) bool {
	if len(record) > maxRowBytes || cap(record)-len(record) < vectorBytes {
		return false
	}
	found := cutJSON(record, s.leads, spans)
	return found == fits || found == fitsIfUTF8 && utf8.Valid(record)
}
