// Package csvscan splits delimited text into records and fields. Start at Scanner.Scan. Scanner.Cut finds where a
// stream can be cut between records, so that its pieces can be scanned in parallel.
//
// It exists beside encoding/csv because jobs need what that lacks: delimiters and line ends of any length, another
// quote or none, backslash escapes, trimming outside quotes only, and the cutting.
package csvscan

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// Dialect is the syntax of a file.
type Dialect struct {
	// Delimiter and LineEnd are different and not empty. If LineEnd is LF, any CRs before the LF are part of the line
	// end.
	Delimiter, LineEnd string
	// Quote opens a quoted field if it is the first byte of a field. 0 means none.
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
	OK             Status = iota
	Comment               // there are no fields
	TextAfterQuote        // text follows a closing quote
	TooWide               // there are more than MaxFields
	Unclosed              // the data ends inside quotes
)

// Scanner reads one record at a time. It belongs to one goroutine.
type Scanner struct {
	Dialect
	// Fields are the record's values. They are valid until the next Scan.
	Fields [][]byte
	// Raw is the record as written, without its line end.
	Raw    []byte
	Status Status
	// Quoted says that some field was in quotes. Ended says that a line end followed the record.
	Quoted, Ended bool

	// unescaped holds the values of the record's fields that had escapes.
	unescaped []byte
	// stops are the bytes that can end a plain field, repeated across a word.
	stops [3]uint64
	// special marks the bytes that make a field need more than a search for its end.
	special [256]bool
	// blank marks the bytes to trim.
	blank [256]bool
}

// These constants let a uint64 be tested as eight bytes at once: c*ones has c in every byte.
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
	s.Fields = s.Fields[:0]
	s.unescaped = s.unescaped[:0]
	s.Status = OK
	s.Quoted = false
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
			// Scan on to find the record's end, but keep no more fields.
			s.Fields = s.Fields[:1]
			s.Status = TooWide
		}
		if simple && i < len(data) && !s.special[data[i]] {
			end := s.nextStop(data, i)
			if end < len(data) && hasPrefix(data[end:], s.Delimiter) && (end == i || !s.blank[data[end-1]]) {
				s.Fields = append(s.Fields, data[i:end])
				i = end
				continue
			}
		}
		var last bool
		i, last = s.field(data, i)
		if last {
			return s.finish(data, start, i)
		}
	}
}

func (s *Scanner) finish(data []byte, start, end int) int {
	s.Raw = s.trimCR(data[start:end])
	s.Ended = end < len(data)
	return min(end+len(s.LineEnd), len(data))
}

func (s *Scanner) trimCR(text []byte) []byte {
	for len(text) > 0 && text[len(text)-1] == '\r' && s.LineEnd == "\n" {
		text = text[:len(text)-1]
	}
	return text
}

// nextStop returns the position of the first byte from i on that is one of s.stops, or else len(data).
func (s *Scanner) nextStop(data []byte, i int) int {
	for ; i+8 <= len(data); i += 8 {
		word := binary.LittleEndian.Uint64(data[i : i+8])
		a, b, c := word^s.stops[0], word^s.stops[1], word^s.stops[2]
		if found := (((a - ones) &^ a) | ((b - ones) &^ b) | ((c - ones) &^ c)) & highs; found != 0 {
			return i + (bits.TrailingZeros64(found) >> 3)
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
	return text[0] == prefix[0] &&
		(len(prefix) == 1 || (len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix))
}

// field adds the field at position i to s.Fields. It returns the position of the separator after the field, and whether
// that ends the record.
func (s *Scanner) field(data []byte, i int) (end int, last bool) {
	for i < len(data) && s.blank[data[i]] {
		if found, _ := s.boundary(data, i); found {
			break
		}
		i++
	}
	if s.Quote == 0 || i == len(data) || data[i] != s.Quote {
		text, end, last := s.unquotedField(data, i)
		s.Fields = append(s.Fields, text)
		return end, last
	}
	i = s.quotedField(data, i+1)
	if s.Status == Unclosed {
		return i, true
	}
	if found, last := s.boundary(data, i); found {
		return i, last
	}
	rest, end, last := s.unquotedField(data, i)
	if len(bytes.TrimLeft(rest, " \t")) > 0 {
		s.Status = TextAfterQuote
	}
	return end, last
}

// unquotedField returns a field's value, the position of the separator after it, and whether that ends the record.
func (s *Scanner) unquotedField(data []byte, start int) (text []byte, end int, last bool) {
	escaped := start // the end of the last escape; trimming stops there
	for end = start; ; end++ {
		var found bool
		end = s.nextStop(data, end)
		found, last = s.boundary(data, end)
		if found {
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
	text = data[start : escaped+len(tail)]
	if escaped > start {
		text = s.unescape(text)
	}
	return text, end, last
}

// quotedField adds the field whose content starts at start, and returns the position after its closing quote.
func (s *Scanner) quotedField(data []byte, start int) int {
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

// closingQuote returns the position of the quote that ends a field, or -1, and whether the field has escapes.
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
		i += at
		if i+1 == len(data) || data[i+1] != s.Quote {
			return i, escaped
		}
		i, escaped = i+2, true
	}
}
