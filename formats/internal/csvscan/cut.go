package csvscan

import (
	"bytes"
	"strings"
)

// Cut returns the length of the whole records at the start of data. data starts with a record, and may end inside one.
// Cut reads quotes exactly as Scan does. It may call Scan, which overwrites the current record.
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
	// In this dialect the bytes before a quote show whether it opens a field. So the loop jumps from quote to quote,
	// which is faster than scanning every field.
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

// DetectLineEnd returns CR if the lines at the start of a file end in a bare CR, and otherwise LF.
func DetectLineEnd(head []byte, quote byte) string {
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
