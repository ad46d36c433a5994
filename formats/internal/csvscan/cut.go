package csvscan

import (
	"bytes"
	"strings"
)

// Cut returns the length of the whole records at the start of data, which
// starts with a record and may stop anywhere. It reads quotes exactly as Scan does.
func (s *Scanner) Cut(data []byte) int {
	if len(s.LineEnd) > 1 || s.Backslash || strings.Contains(s.Delimiter, s.LineEnd) {
		return s.cutByScanning(data)
	}
	if s.Quote == 0 || bytes.IndexByte(data, s.Quote) < 0 {
		return bytes.LastIndexByte(data, s.LineEnd[0]) + 1
	}
	if len(s.Delimiter) > 1 || s.Comment != 0 {
		return s.cutByScanning(data)
	}
	// Here a quote's meaning shows in the bytes before it, so the cutter jumps
	// from quote to quote and leaves the fields to the other cores.
	cut := 0     // the end of the last whole record
	outside := 0 // where the current stretch outside quotes starts
	for i := 0; ; {
		open := len(data)
		if at := bytes.IndexByte(data[i:], s.Quote); at >= 0 {
			open = i + at
			if !s.startsField(data, open) {
				i = open + 1
				continue
			}
		}
		if at := bytes.LastIndexByte(data[outside:open], s.LineEnd[0]); at >= 0 {
			cut = outside + at + 1
		}
		if open == len(data) {
			return cut
		}
		end, _ := s.closingQuote(data, open+1)
		if end < 0 {
			return cut
		}
		i, outside = end+1, end+1
	}
}

// startsField reports whether only trimmed space stands between a separator and the position i.
func (s *Scanner) startsField(data []byte, i int) bool {
	for ; i > 0; i-- {
		if c := data[i-1]; c == s.Delimiter[0] || c == s.LineEnd[0] {
			return true
		} else if !s.blank[c] {
			return false
		}
	}
	return true
}

func (s *Scanner) cutByScanning(data []byte) (cut int) {
	// Near the end, a line end could be the start of a longer delimiter.
	sure := len(data) - max(0, len(s.Delimiter)-len(s.LineEnd))
	for cut < len(data) {
		next := s.Scan(data, cut)
		if !s.Ended || next > sure {
			break
		}
		cut = next
	}
	return cut
}

// LineEnd returns CR if the start of a file ends its lines with that alone, and otherwise LF.
func LineEnd(head []byte, quote byte) string {
	end, quoted := "\n", false
	for i, c := range head {
		switch {
		case c == quote && quote != 0:
			quoted = !quoted
		case c == '\n' && !quoted:
			return "\n"
		// At the end of a long head, a CR may be half of a CRLF.
		case c == '\r' && !quoted && (i+1 < len(head) || len(head) < 1024):
			end = "\r"
		}
	}
	return end
}
