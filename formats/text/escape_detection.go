package text

import (
	"bytes"
	"errors"

	"lakefeed/formats/internal/csvscan"
)

// This file detects how a CSV file escapes quotes. Without an escapeMode in the job, \" may be an escaped quote, as
// MySQL and Spark write it, or a backslash at the end of a field. The text from the first \" on decides.

const escapeChoice = `set csvReaderConfig.escapeMode to 2 if \t is a tab, as in MySQL's files, ` +
	`or to 3 if it is two characters, as in Spark's`

var (
	errUnclearEscape = errors.New(`the file escapes quotes as \", and this record's other backslashes ` +
		"may or may not be escapes; " + escapeChoice)
	errLateEscape = errors.New(`the file escapes quotes as \", and the backslashes in its earlier lines ` +
		"may or may not be escapes; " + escapeChoice)
)

// escapeDetector is the state of a file whose escapes are not known yet.
type escapeDetector struct {
	// active is set until the first \" has been seen.
	active bool
	// passedBackslash says that text has been read whose meaning a backslash escape would change.
	passedBackslash bool
}

// usesBackslash reports whether more of the text is well-formed with backslash escapes than with doubled quotes.
func usesBackslash(dialect csvscan.Dialect, text []byte, final bool) bool {
	if indexEscapedQuote(text, dialect.Quote) < 0 {
		return false
	}
	doubled := csvscan.NewScanner(dialect).WellFormedLength(text, final)
	dialect.Backslash = true
	return csvscan.NewScanner(dialect).WellFormedLength(text, final) > doubled
}

// withEscapes returns the dialect with the escapes that a file's head shows.
func (d *Decoder) withEscapes(dialect csvscan.Dialect, head []byte, final bool) csvscan.Dialect {
	if d.csv.findEscapes && usesBackslash(dialect, head, final) {
		dialect.Backslash = true
	}
	return dialect
}

// lengthBeforeEscapedQuote returns the length of the records before the one with the file's first \", or -1 if the text
// does not reach that far.
func (r *Reader) lengthBeforeEscapedQuote(text []byte, final bool) int {
	if !r.escapes.active {
		return -1
	}
	at := indexEscapedQuote(text, r.scanner.Quote)
	// Cut needs to see past a line end that could be the start of a longer delimiter.
	end := at + max(0, len(r.scanner.Delimiter)-len(r.scanner.LineEnd))
	if at < 0 || (end > len(text) && !final) {
		return -1
	}
	return r.scanner.Cut(text[:min(end, len(text))])
}

// detectEscapes chooses the dialect for the rest of the file, whose next record has the first \". It may replace
// r.layout and r.scanner.
func (r *Reader) detectEscapes() error {
	r.escapes.active = false
	text, final, err := r.input.window(headBytes)
	if err != nil || !usesBackslash(r.layout.dialect, text, final) {
		return err
	}
	if r.escapes.passedBackslash {
		return atLine(r.input.line, errLateEscape)
	}
	// Earlier blocks still use the old layout.
	changed := *r.layout
	changed.dialect.Backslash = true
	r.layout = &changed
	r.scanner = csvscan.NewScanner(changed.dialect)
	return nil
}

// indexEscapedQuote returns the position of the first \", or -1. It searches for the backslash, which most files lack.
func indexEscapedQuote(text []byte, quote byte) int {
	for i := 0; ; i++ {
		at := bytes.IndexByte(text[i:], '\\')
		if at < 0 {
			return -1
		}
		i += at
		if i+1 < len(text) && text[i+1] == quote {
			return i
		}
	}
}

// hasOtherEscape reports whether a backslash stands before anything but one of the known bytes. \N does not count,
// because every mode leaves it for nullFormat.
func hasOtherEscape(text []byte, known ...byte) bool {
	for {
		at := bytes.IndexByte(text, '\\')
		if at < 0 || at+1 == len(text) {
			return false
		}
		next, rest := text[at+1], text[at+2:]
		isNull := next == 'N' && (len(rest) == 0 || !isWordByte(rest[0]))
		if !isNull && bytes.IndexByte(known, next) < 0 {
			return true
		}
		text = rest
	}
}

func isWordByte(c byte) bool { return c-'0' <= 9 || (c|0x20)-'a' < 26 || c >= 0x80 }
