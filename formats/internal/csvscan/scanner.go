// Package csvscan splits delimited text into records and fields, and finds
// where a stream of it can be cut between records.
package csvscan

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// Dialect is the syntax of a file.
type Dialect struct {
	// Delimiter and LineEnd are different and not empty. Where LineEnd is LF,
	// CRs before it belong to it.
	Delimiter, LineEnd string
	// Quote opens a quoted field when it starts one. 0 means none.
	Quote byte
	// Backslash escapes the next character, in and out of quotes. Without it, a
	// quote inside quotes is doubled.
	Backslash bool
	// QuotesOnly limits Backslash to a quote or a backslash inside quotes.
	QuotesOnly bool
	// Trim drops spaces and tabs around a field, outside its quotes.
	Trim bool
	// Comment starts a line to skip. 0 means none.
	Comment byte
}

func (d *Dialect) escapesOutsideQuotes() bool { return d.Backslash && !d.QuotesOnly }

// MaxFields bounds the memory that a line of nothing but delimiters takes.
const MaxFields = 1 << 16

// Status says what a record turned out to be.
type Status uint8

// The statuses.
const (
	Whole     Status = iota
	Comment          // there are no fields
	AfterText        // text follows a closing quote
	TooWide          // there are more than MaxFields
	Unclosed         // the data ends inside quotes
)

// Scanner reads one record at a time. It belongs to one goroutine.
type Scanner struct {
	Dialect
	// Fields are the record's values, good until the next Scan.
	Fields [][]byte
	// Raw is the record as written, without its line end.
	Raw    []byte
	Status Status
	// Quoted says that some field was in quotes, and Ended that a line end followed.
	Quoted, Ended bool

	unescaped []byte
	// stops are the bytes that can end a plain field, repeated across a word.
	stops [3]uint64
	// special marks the bytes that make a field need more than a search for its end.
	special [256]bool
	blank   [256]bool
}

const ones, highs = 0x0101010101010101, 0x8080808080808080

// NewScanner returns a scanner.
func NewScanner(d Dialect) *Scanner {
	s := &Scanner{Dialect: d}
	s.stops = [3]uint64{uint64(d.Delimiter[0]) * ones, uint64(d.LineEnd[0]) * ones, uint64(d.LineEnd[0]) * ones}
	if d.escapesOutsideQuotes() {
		s.stops[2] = '\\' * ones
	}
	s.blank[' '], s.blank['\t'] = d.Trim, d.Trim
	s.special = s.blank
	s.special[d.Quote] = d.Quote != 0
	return s
}

// Scan reads the record that starts at data[start], and returns where the next starts.
func (s *Scanner) Scan(data []byte, start int) (next int) {
	s.Fields, s.unescaped = s.Fields[:0], s.unescaped[:0]
	s.Status, s.Quoted = Whole, false
	if s.Comment != 0 && data[start] == s.Comment {
		s.Status = Comment
		if at := bytes.Index(data[start:], []byte(s.LineEnd)); at >= 0 {
			return s.finish(data, start, start+at)
		}
		return s.finish(data, start, len(data))
	}
	// Most fields are plain, and end at the first byte that could end them.
	simple := s.Delimiter[0] != s.LineEnd[0]
	for i := start; ; i += len(s.Delimiter) {
		if len(s.Fields) == MaxFields {
			s.Fields, s.Status = s.Fields[:1], TooWide
		}
		if simple && i < len(data) && !s.special[data[i]] {
			end := s.nextStop(data, i)
			if end < len(data) && hasPrefix(data[end:], s.Delimiter) && (end == i || !s.blank[data[end-1]]) {
				s.Fields, i = append(s.Fields, data[i:end]), end
				continue
			}
		}
		var last bool
		if i, last = s.field(data, i); last {
			return s.finish(data, start, i)
		}
	}
}

func (s *Scanner) finish(data []byte, start, end int) int {
	s.Raw, s.Ended = s.trimCR(data[start:end]), end < len(data)
	return min(end+len(s.LineEnd), len(data))
}

func (s *Scanner) trimCR(text []byte) []byte {
	for len(text) > 0 && text[len(text)-1] == '\r' && s.LineEnd == "\n" {
		text = text[:len(text)-1]
	}
	return text
}

func (s *Scanner) nextStop(data []byte, i int) int {
	for ; i+8 <= len(data); i += 8 {
		word := binary.LittleEndian.Uint64(data[i : i+8])
		a, b, c := word^s.stops[0], word^s.stops[1], word^s.stops[2]
		if found := ((a-ones)&^a | (b-ones)&^b | (c-ones)&^c) & highs; found != 0 {
			return i + bits.TrailingZeros64(found)>>3
		}
	}
	for i < len(data) && data[i] != byte(s.stops[0]) && data[i] != byte(s.stops[1]) && data[i] != byte(s.stops[2]) {
		i++
	}
	return i
}

// boundary says whether a field ends at i, and whether its record does. Where
// both separators match, the longer wins.
func (s *Scanner) boundary(data []byte, i int) (found, last bool) {
	if i == len(data) {
		return true, true
	}
	field, line := hasPrefix(data[i:], s.Delimiter), hasPrefix(data[i:], s.LineEnd)
	return field || line, line && (!field || len(s.LineEnd) > len(s.Delimiter))
}

func hasPrefix(text []byte, prefix string) bool {
	return text[0] == prefix[0] && (len(prefix) == 1 || len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix)
}

// field reads any field, and returns the position of the separator after it.
func (s *Scanner) field(data []byte, i int) (end int, last bool) {
	for i < len(data) && s.blank[data[i]] {
		if found, _ := s.boundary(data, i); found {
			break
		}
		i++
	}
	if s.Quote == 0 || i == len(data) || data[i] != s.Quote {
		text, end, last := s.plain(data, i)
		s.Fields = append(s.Fields, text)
		return end, last
	}
	if i = s.quoted(data, i+1); s.Status == Unclosed {
		return i, true
	}
	if found, last := s.boundary(data, i); found {
		return i, last
	}
	rest, end, last := s.plain(data, i)
	if len(bytes.TrimLeft(rest, " \t")) > 0 {
		s.Status = AfterText
	}
	return end, last
}

func (s *Scanner) plain(data []byte, start int) (text []byte, end int, last bool) {
	escaped := start // the end of the last escape, which trimming must spare
	for end = start; ; end++ {
		var found bool
		end = s.nextStop(data, end)
		if found, last = s.boundary(data, end); found {
			break
		}
		if s.escapesOutsideQuotes() && data[end] == '\\' && end+1 < len(data) {
			end++
			escaped = end + 1
		}
	}
	tail := data[escaped:end]
	if last {
		tail = s.trimCR(tail)
	}
	for len(tail) > 0 && s.blank[tail[len(tail)-1]] {
		tail = tail[:len(tail)-1]
	}
	if text = data[start : escaped+len(tail)]; escaped > start {
		text = s.unescape(text)
	}
	return text, end, last
}

// quoted reads from just inside a quote to just past its partner.
func (s *Scanner) quoted(data []byte, start int) int {
	s.Quoted = true
	end, escaped := s.closingQuote(data, start)
	if end < 0 {
		s.Status = Unclosed
		return len(data)
	}
	text := data[start:end]
	if escaped {
		text = s.unescape(text)
	}
	s.Fields = append(s.Fields, text)
	return end + 1
}

func (s *Scanner) closingQuote(data []byte, i int) (end int, escaped bool) {
	if s.Backslash {
		for ; i < len(data); i++ {
			if data[i] == s.Quote {
				return i, escaped
			}
			if data[i] == '\\' {
				i, escaped = i+1, true
			}
		}
		return -1, false
	}
	for {
		at := bytes.IndexByte(data[i:], s.Quote)
		if at < 0 {
			return -1, false
		}
		if i += at; i+1 == len(data) || data[i+1] != s.Quote {
			return i, escaped
		}
		i, escaped = i+2, true
	}
}
