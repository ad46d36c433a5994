package text

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/formats/rows"
)

// prepareDelimited checks the options of CSV or text, resolves the delimiters in e.options and sets e.special. It
// returns the header line.
func (e *Encoder) prepareDelimited() (header []byte, err error) {
	o := &e.options
	var quote byte
	if o.Format == CSV {
		quote = '"'
	}
	o.FieldDelimiter, o.LineDelimiter, err = resolveDelimiters(o.FieldDelimiter, o.LineDelimiter, quote)
	if err != nil {
		return nil, err
	}
	// Any byte of a longer delimiter counts, because a value could complete it
	// together with its neighbour.
	e.special = byteSet("\"\r\n" + o.FieldDelimiter + o.LineDelimiter)
	null := o.NullFormat
	hasDelimiter := strings.Contains(null, o.FieldDelimiter) || strings.Contains(null, o.LineDelimiter)
	if hasDelimiter || (quote != 0 && strings.HasPrefix(null, `"`)) {
		return nil, fmt.Errorf("nullFormat %q holds a delimiter or starts with a quote", null)
	}
	for i, name := range o.Header {
		if i > 0 {
			header = append(header, o.FieldDelimiter...)
		}
		start := len(header)
		header, err = e.quoteOrCheck(append(header, name...), start, i, true)
		if err != nil {
			return nil, fmt.Errorf("header: %w", err)
		}
	}
	if len(o.Header) > 0 {
		header = append(header, o.LineDelimiter...)
	}
	return header, nil
}

func (e *Encoder) delimitedValue(index int, column arrow.Array) valueWriter {
	t := e.schema.Fields[index].Type
	printer := e.rules.Printer(t, column)
	hasNulls := column.NullN() > 0
	isText := t.Kind == rows.String || ((t.Kind == rows.Binary || t.Kind == rows.Fixed) && !e.rules.Base64)
	lead := e.options.FieldDelimiter
	if index == 0 {
		lead = ""
	}
	return func(dst []byte, row int) ([]byte, error) {
		dst = append(dst, lead...)
		if hasNulls && column.IsNull(row) {
			return append(dst, e.options.NullFormat...), nil
		}
		start := len(dst)
		dst = printer(dst, row)
		if isText && !utf8.Valid(dst[start:]) {
			return dst, errNotText
		}
		return e.quoteOrCheck(dst, start, index, isText)
	}
}

const textRemedy = ", which text cannot escape; write files with fileFormat csv"

var errLineEnd = errors.New("the value holds a line end" + textRemedy)

// quoteOrCheck makes sure that the value at dst[start:] reads back as it is. In CSV it adds quotes if need be. The
// format text has no quotes, so there it refuses such a value. It also applies GuardFormulas. index is the value's
// column.
func (e *Encoder) quoteOrCheck(dst []byte, start, index int, isText bool) ([]byte, error) {
	o := &e.options
	if o.GuardFormulas && isText && isFormula(dst[start:]) {
		dst = append(dst, 0)
		copy(dst[start+1:], dst[start:])
		dst[start] = '\''
	}
	value := dst[start:]
	if o.Format == CSV {
		if e.needsQuotes(value, index) {
			dst = quoteTail(dst, start)
		}
		return dst, nil
	}
	if !e.hasSpecial(value) {
		return dst, nil
	}
	return dst, e.checkUnquoted(value, index)
}

// checkUnquoted refuses a value of text that a reader would split.
func (e *Encoder) checkUnquoted(value []byte, index int) error {
	o := &e.options
	// Readers of ordinary lines take CR and LF alike. Spreadsheets do so whatever the lineDelimiter.
	ordinaryLines := strings.Trim(o.LineDelimiter, "\r\n") == "" || o.GuardFormulas
	if ordinaryLines && bytes.ContainsAny(value, "\r\n") {
		return errLineEnd
	}
	next := o.FieldDelimiter
	if index == len(e.schema.Fields)-1 {
		next = o.LineDelimiter
	}
	// A delimiter of several characters may start in the value and end in what follows, as with "a:" before "::".
	written := string(value) + next
	startsInValue := func(delimiter string) bool {
		at := strings.Index(written, delimiter)
		return 0 <= at && at < len(value)
	}
	switch {
	case startsInValue(o.LineDelimiter):
		return errLineEnd
	case startsInValue(o.FieldDelimiter):
		return fmt.Errorf("the value holds the delimiter %q%s, or set another fieldDelimiter",
			o.FieldDelimiter, textRemedy)
	}
	return nil
}

func (e *Encoder) hasSpecial(value []byte) bool {
	for _, c := range value {
		if e.special[c] {
			return true
		}
	}
	return false
}

// isFormula reports whether a spreadsheet could run the value. It skips leading spaces and quotes, which spreadsheets
// may strip.
func isFormula(value []byte) bool {
	value = bytes.TrimLeft(value, ` "`)
	if len(value) == 0 {
		return false
	}
	first, _ := utf8.DecodeRune(value)
	return strings.ContainsRune("=+-@\t\r\n＝＋－＠", first)
}

// needsQuotes reports whether a CSV value has a special byte, or without quotes would be trimmed or taken for null, a
// comment or a byte-order mark.
func (e *Encoder) needsQuotes(value []byte, index int) bool {
	if len(value) == 0 || value[0] <= ' ' || value[len(value)-1] <= ' ' || string(value) == e.options.NullFormat {
		return true
	}
	return e.hasSpecial(value) || (index == 0 && (value[0] == '#' || bytes.HasPrefix(value, []byte("\ufeff"))))
}

// quoteTail quotes dst[start:] in place, moving from its end.
func quoteTail(dst []byte, start int) []byte {
	from := len(dst)
	dst = append(dst, make([]byte, bytes.Count(dst[start:], []byte{'"'})+2)...)
	to := len(dst) - 1
	dst[to] = '"'
	for from > start {
		from, to = from-1, to-1
		dst[to] = dst[from]
		if dst[to] == '"' {
			to--
			dst[to] = '"'
		}
	}
	dst[start] = '"'
	return dst
}
