package csvscan

import "bytes"

// WellFormedLength returns the length of the first records of data in which every quote encloses a field or is escaped.
// Scan is more lenient, so this tells which dialect a file was written in. final says that data ends with a whole
// record. Without it, a last record that has no line end is left out.
func (s *Scanner) WellFormedLength(data []byte, final bool) int {
	size := 0
	for size < len(data) {
		next := s.Scan(data, size)
		if !s.Ended && !final {
			break
		}
		if s.Status != Comment && (s.Status != OK || s.hasStrayQuote(data, size)) {
			break
		}
		size = next
	}
	return size
}

// hasStrayQuote reports whether the record just scanned has a quote in a field that is not in quotes. It scans the
// fields again, which spoils s.Fields and s.Quoted.
func (s *Scanner) hasStrayQuote(data []byte, start int) bool {
	if s.Quote == 0 || bytes.IndexByte(s.Raw, s.Quote) < 0 {
		return false
	}
	for last := false; !last; {
		var end int
		s.Quoted = false
		end, last = s.field(data, start)
		if !s.Quoted && s.hasBareQuote(data[start:end]) {
			return true
		}
		start = end + len(s.Delimiter)
	}
	return false
}

func (s *Scanner) hasBareQuote(field []byte) bool {
	for i := 0; i < len(field); i++ {
		if field[i] == s.Quote {
			return true
		}
		if field[i] == '\\' && s.escapesOutsideQuotes() {
			i++
		}
	}
	return false
}
