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
	csvscan.AfterText: "text follows a closing quote; a quote inside quotes must be doubled, or escaped with a backslash under escapeMode 2",
	csvscan.TooWide:   fmt.Sprintf("the record has more than %d fields", csvscan.MaxFields),
	csvscan.Unclosed:  "a quote is never closed; the file is cut off, or needs fileFormat text or another escapeMode",
}

// codeFence surrounds text that was copied from Markdown.
const codeFence = "```"

func hasText(field []byte) bool { return len(field) > 0 }

// isSkipped reports whether skipEmptyRecords drops the record. Text has no
// quotes to mark a row of nulls with, so there only an empty line counts.
func (d *Decoder) isSkipped(s *csvscan.Scanner) bool {
	return d.syntax.skipEmpty && !s.Quoted && s.Status == csvscan.Whole &&
		!slices.ContainsFunc(s.Fields, hasText) && (len(s.Fields) == 1 || d.options.Format == CSV)
}

func (w *worker) readDelimited() error {
	s := w.scanner
	for start, next := 0, 0; start < len(w.text); start = next {
		next = s.Scan(w.text, start)
		switch {
		case s.Status == csvscan.Comment:
		case s.Status == csvscan.Unclosed:
			return atLine(w.lineAt(start), errors.New(statusReasons[s.Status]))
		case s.Status != csvscan.Whole:
			w.finish(start, s.Raw, errors.New(statusReasons[s.Status]))
		case !s.Ended && string(s.Raw) == "\x1a": // DOS's end of file
		case w.hasTitle && string(s.Raw) == codeFence: // the title was the opening one
		case len(s.Fields[0]) == 0 && w.isSkipped(s):
			w.out.Blank += min(1, len(s.Fields)-1)
		default:
			fault := w.readFields(s)
			if w.finish(start, s.Raw, fault); fault == nil {
				next = w.readLikeLines(len(s.Fields), next)
			}
		}
	}
	return nil
}

func (w *worker) readFields(s *csvscan.Scanner) error {
	if err := w.checkShape(s); err != nil {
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

// wholeWidth is the number of fields in a record that lacks none, or 0 if that is not known.
func (l *layout) wholeWidth() int {
	if l.header == nil {
		return l.most
	}
	return l.named
}

func (w *worker) checkShape(s *csvscan.Scanner) error {
	switch n := len(s.Fields); {
	case n < w.fewest:
		return fmt.Errorf("the record has no field at index %d: delimiter %q splits it into %d", w.fewest-1, s.Delimiter, n)
	case !s.Ended && n < w.wholeWidth():
		return fmt.Errorf("the last record has %d of %d fields and no line end; the file may be cut off",
			n, w.wholeWidth())
	case n < w.named && w.hasTitle:
		return fmt.Errorf("the record has %d of %d fields, and may be a footer, as the file has a title; "+
			"set skipLines to %d to read it as a row, or errorLimit to leave it out", n, w.named, w.headerLine-1)
	case w.foundEscapes() && hasOtherEscape(s.Raw, s.Quote, '\\'):
		return errUnclearEscape
	case n > w.most && w.most > 0 && slices.ContainsFunc(s.Fields[w.most:], hasText):
		if w.header == nil {
			return fmt.Errorf("the record has %d fields, but the first records have at most %d; list the columns to read", n, w.most)
		}
		return fmt.Errorf("the record has %d fields, but the header has %d; a value may hold an unquoted %q", n, w.most, s.Delimiter)
	case n > 1 && bytes.Equal(bytes.TrimPrefix(s.Raw, []byte("\ufeff")), w.header):
		return errors.New("the record repeats the header")
	case w.syntax.safety && len(s.Raw) > safeFieldLength:
		if at := slices.IndexFunc(s.Fields, func(f []byte) bool { return utf8.RuneCount(f) > safeFieldLength }); at >= 0 {
			return fmt.Errorf("the field at index %d has more than %d characters; set csvReaderConfig.safetySwitch to false", at, safeFieldLength)
		}
	}
	return nil
}
