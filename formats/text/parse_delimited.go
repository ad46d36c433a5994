package text

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"lakefeed/formats/internal/csvscan"
)

var statusReasons = map[csvscan.Status]string{
	csvscan.TextAfterQuote: "text follows a closing quote; " +
		"a quote inside quotes must be doubled, or escaped with a backslash under escapeMode 2",
	csvscan.TooWide: fmt.Sprintf("the record has more than %d fields", csvscan.MaxFields),
	csvscan.Unclosed: "a quote is never closed; " +
		"the file is cut off, or needs fileFormat text or another escapeMode",
}

// codeFence surrounds text that was copied from Markdown.
const codeFence = "```"

func hasText(field []byte) bool { return len(field) > 0 }

// isSkipped reports whether skipEmptyRecords drops the record. Text has no
// quotes to mark a row of nulls with, so there only an empty line counts.
func (d *Decoder) isSkipped(s *csvscan.Scanner) bool {
	return d.csv.skipEmpty && !s.Quoted && s.Status == csvscan.OK &&
		!slices.ContainsFunc(s.Fields, hasText) && (len(s.Fields) == 1 || d.options.Format == CSV)
}

func (w *blockParser) readDelimited() error {
	s := w.scanner
	for start, next := 0, 0; start < len(w.text); start = next {
		next = s.Scan(w.text, start)
		switch {
		case s.Status == csvscan.Comment:
		case s.Status == csvscan.Unclosed:
			return atLine(w.lineAt(start), errors.New(statusReasons[s.Status]))
		case s.Status != csvscan.OK:
			w.finishRecord(start, s.Raw, errors.New(statusReasons[s.Status]))
		case !s.Ended && string(s.Raw) == "\x1a": // DOS's end of file
		case w.hasTitle && string(s.Raw) == codeFence: // the opening fence was skipped as the title
		case len(s.Fields[0]) == 0 && w.isSkipped(s):
			if len(s.Fields) > 1 {
				w.out.Blank++
			}
		default:
			err := w.readFields(s)
			w.finishRecord(start, s.Raw, err)
			if err == nil {
				next = w.readSimilarLines(len(s.Fields), next)
			}
		}
	}
	return nil
}

func (w *blockParser) readFields(s *csvscan.Scanner) error {
	if err := w.checkRecord(s); err != nil {
		return err
	}
	fields, targets, columns := s.Fields, w.targets, w.columns
	for i, at := range w.fields {
		t, c := &targets[i], &columns[i]
		var text []byte
		switch {
		case t.isConstant:
			text = t.constant
		case uint(at) < uint(len(fields)):
			text = fields[at]
		default:
			c.AppendNull()
			continue
		}
		if err := t.Append(c, &t.Type, text); err != nil {
			return inColumn(w.schema.Fields[i].Name, err)
		}
	}
	return nil
}

// fullWidth is the number of fields in a record that lacks none, or 0 if that is not known.
func (l *fileLayout) fullWidth() int {
	if l.header == nil {
		return l.maxFields
	}
	return l.namedFields
}

// checkRecord refuses a record whose values may not be in the right columns, or may not be data at all.
func (w *blockParser) checkRecord(s *csvscan.Scanner) error {
	switch n := len(s.Fields); {
	case n < w.minFields:
		return fmt.Errorf("the record has no field at index %d: delimiter %q splits it into %d",
			w.minFields-1, s.Delimiter, n)
	case !s.Ended && n < w.fullWidth():
		return fmt.Errorf("the last record has %d of %d fields and no line end; the file may be cut off",
			n, w.fullWidth())
	case n < w.namedFields && w.hasTitle:
		return fmt.Errorf("the record has %d of %d fields, and may be a footer, as the file has a title; "+
			"set skipLines to %d to read it as a row, or errorLimit to leave it out", n, w.namedFields, w.headerLine-1)
	case w.foundEscapes() && hasOtherEscape(s.Raw, s.Quote, '\\'):
		return errUnclearEscape
	case n > w.maxFields && w.maxFields > 0 && slices.ContainsFunc(s.Fields[w.maxFields:], hasText):
		if w.header == nil {
			return fmt.Errorf("the record has %d fields, but the first records have at most %d; "+
				"list the columns to read", n, w.maxFields)
		}
		return fmt.Errorf("the record has %d fields, but the header has %d; a value may hold an unquoted %q",
			n, w.maxFields, s.Delimiter)
	case n > 1 && bytes.Equal(bytes.TrimPrefix(s.Raw, []byte("\ufeff")), w.header):
		return errors.New("the record repeats the header")
	case w.csv.limitsFieldLength && len(s.Raw) > safeFieldLength:
		isTooLong := func(field []byte) bool { return utf8.RuneCount(field) > safeFieldLength }
		if at := slices.IndexFunc(s.Fields, isTooLong); at >= 0 {
			return fmt.Errorf("the field at index %d has more than %d characters; "+
				"set csvReaderConfig.safetySwitch to false", at, safeFieldLength)
		}
	}
	return nil
}
