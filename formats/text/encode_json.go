package text

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/formats/rows"
)

// prepareJSON checks the options of JSON or JSONL, resolves the delimiters in e.options and sets e.keys. It returns the
// text before and after the rows.
func (e *Encoder) prepareJSON() (opening, closing []byte, err error) {
	o := &e.options
	if o.GuardFormulas {
		return nil, nil, errors.New("the guard against formulas is for csv and text only")
	}
	o.FieldDelimiter, o.LineDelimiter, err = resolveDelimiters("", o.LineDelimiter, 0)
	if err != nil || strings.Trim(o.LineDelimiter, "\r\n") != "" {
		return nil, nil, fmt.Errorf(`lineDelimiter must be \n or \r\n in %s`, o.Format)
	}
	var names []string
	for i, f := range e.schema.Fields {
		if len(o.Header) > 0 {
			f.Name = o.Header[i]
		}
		if slices.Contains(names, f.Name) {
			return nil, nil, fmt.Errorf("two columns would have the key %q; name them in header", f.Name)
		}
		key := append(appendJSONString([]byte(","), []byte(f.Name)), ':')
		if i == 0 {
			key = key[1:]
		}
		names = append(names, f.Name)
		e.keys = append(e.keys, key)
	}
	if o.Format == JSON {
		return []byte("["), []byte(o.LineDelimiter + "]" + o.LineDelimiter), nil
	}
	return nil, nil, nil
}

func (e *Encoder) jsonValue(index int, column arrow.Array) valueWriter {
	t := e.schema.Fields[index].Type
	key := e.keys[index]
	printer := e.rules.Printer(t, column)
	hasNulls := column.NullN() > 0
	isString := t.Kind > rows.Decimal && !t.Nested() // all but booleans, numbers and nested values
	var text []byte
	return func(dst []byte, row int) ([]byte, error) {
		dst = append(dst, key...)
		if hasNulls && column.IsNull(row) {
			return append(dst, "null"...), nil
		}
		if isString {
			text = printer(text[:0], row)
			if !utf8.Valid(text) {
				return dst, errNotText
			}
			return appendJSONString(dst, text), nil
		}
		start := len(dst)
		dst = printer(dst, row)
		// JSON has no numbers for NaN and Infinity, which are the floats that end in a letter.
		if (t.Kind == rows.Float || t.Kind == rows.Double) && dst[len(dst)-1] > '9' {
			dst = quoteTail(dst, start)
		}
		return dst, nil
	}
}

var jsonEscapes = func() (escapes [256]string) {
	for c := range 0x20 {
		escapes[c] = fmt.Sprintf(`\u%04x`, c)
	}
	escapes['"'], escapes['\\'], escapes['\n'], escapes['\r'], escapes['\t'] = `\"`, `\\`, `\n`, `\r`, `\t`
	return escapes
}()

func appendJSONString(dst, text []byte) []byte {
	dst = append(dst, '"')
	plain := 0
	for i, c := range text {
		if escape := jsonEscapes[c]; escape != "" {
			dst = append(dst, text[plain:i]...)
			dst = append(dst, escape...)
			plain = i + 1
		}
	}
	dst = append(dst, text[plain:]...)
	return append(dst, '"')
}
