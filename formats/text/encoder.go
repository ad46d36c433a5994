package text

import (
	"errors"
	"fmt"
	"sort"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"lakefeed/formats/convert"
	"lakefeed/formats/rows"
	"lakefeed/formats/text/charset"
	"lakefeed/formats/text/compression"
)

// Encoder turns batches of one schema into text. It is safe for concurrent use.
type Encoder struct {
	options WriteOptions
	schema  *rows.Schema
	rules   convert.Rules
	charset charset.Charset
	codec   compression.Codec
	// opening and closing surround a file's rows.
	opening, closing []byte
	// commaBytes is the size of the comma that starts each row of a JSON array. A Writer drops it from the first row.
	commaBytes int
	// For CSV and text: the bytes that may call for quotes, or in text make a row dirty.
	special [256]bool
	// For JSON: what stands before each value.
	keys [][]byte
	// rowBytes is a little over the mean size of the last batch's rows. It sizes the next batch's buffer.
	rowBytes atomic.Int64
}

// NewEncoder checks the options.
func NewEncoder(schema *rows.Schema, options WriteOptions) (*Encoder, error) {
	err := options.Format.check()
	if err != nil {
		return nil, err
	}
	e := &Encoder{options: options, schema: schema}
	e.rules, err = convert.NewRules(options.DateFormat, options.Zone)
	if err != nil {
		return nil, err
	}
	e.rules.Base64 = options.Base64 || options.Format.isJSON()
	e.charset, err = charset.Lookup(options.Encoding)
	if err != nil {
		return nil, err
	}
	e.codec, err = compression.Lookup(options.Compression)
	if err != nil {
		return nil, err
	}
	// A schema without fields is that of an empty input, whose output is the header alone.
	if n := len(options.Header); n > 0 && n != len(schema.Fields) && len(schema.Fields) > 0 {
		return nil, fmt.Errorf("header has %d names for %d columns", n, len(schema.Fields))
	}
	var opening, closing []byte
	if options.Format.isJSON() {
		opening, closing, err = e.prepareJSON()
	} else {
		opening, err = e.prepareDelimited()
	}
	if err != nil {
		return nil, err
	}
	return e, e.encodeFrame(opening, closing)
}

// encodeFrame converts the text around the rows to the file's charset. It also tries the text that every row
// repeats, so that a character which the charset lacks is one error, and does not make every row dirty.
func (e *Encoder) encodeFrame(opening, closing []byte) error {
	o := &e.options
	encoder := e.charset.NewEncoder()
	var faults []error
	encode := func(what string, dst, text []byte) []byte {
		if !utf8.Valid(text) {
			faults = append(faults, fmt.Errorf("%s: the text is not valid UTF-8", what))
			return nil
		}
		dst, err := encoder.Append(dst, text)
		if err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", what, err))
		}
		return dst
	}
	e.opening = encode("header", []byte(e.charset.Mark), opening)
	e.closing = encode("lineDelimiter", nil, closing)
	for _, key := range e.keys {
		encode("key", nil, key)
	}
	encode("delimiter", nil, []byte(o.FieldDelimiter+o.LineDelimiter))
	encode("nullFormat", nil, []byte(o.NullFormat))
	if o.Format == JSON {
		e.commaBytes = len(encode("comma", nil, []byte(",")))
	}
	return errors.Join(faults...)
}

// Encode returns the batch's rows as text, without those that are dirty.
func (e *Encoder) Encode(batch rows.Batch) (Encoded, []Fault) {
	values := e.valueWriters(batch)
	before, after := e.rowFrame()
	// The estimate is capped, so that one huge row does not size the next batch's buffer.
	estimate := min(e.rowBytes.Load()*int64(batch.Len), 8*batch.Size())
	out := Encoded{text: make([]byte, 0, estimate), ends: make([]int, 0, batch.Len)}
	var faults []Fault
	var line []byte
	encoder := e.charset.NewEncoder()
	for row := range batch.Len {
		var err error
		line = append(line[:0], before...)
		for i := 0; i < len(values) && err == nil; i++ {
			line, err = values[i](line, row)
			if err != nil {
				err = inColumn(e.schema.Fields[i].Name, err)
			}
		}
		if err == nil {
			line = append(e.quoteEmptyRow(line), after...)
			out.text, err = encoder.Append(out.text, line)
		}
		if err != nil {
			faults = append(faults, Fault{row, err.Error()})
			continue
		}
		out.ends = append(out.ends, len(out.text))
	}
	e.rowBytes.Store(int64(len(out.text)*9/8/max(1, batch.Len) + 1))
	return out, faults
}

// rowFrame returns the text before and after each row's values.
func (e *Encoder) rowFrame() (before, after string) {
	lineEnd := e.options.LineDelimiter
	switch e.options.Format {
	case JSON:
		return "," + lineEnd + "{", "}"
	case JSONL:
		return "{", "}" + lineEnd
	}
	return "", lineEnd
}

func (e *Encoder) valueWriters(batch rows.Batch) []valueWriter {
	values := make([]valueWriter, len(batch.Columns))
	for i, column := range batch.Columns {
		if e.options.Format.isJSON() {
			values[i] = e.jsonValue(i, column)
		} else {
			values[i] = e.delimitedValue(i, column)
		}
	}
	return values
}

// valueWriter appends a column's value, with what separates it from the last.
type valueWriter func(dst []byte, row int) ([]byte, error)

var errNotText = errors.New("the value is not UTF-8; bytes can be written with byteEncoding base64")

// quoteEmptyRow quotes the first field of a CSV row that readers would skip as empty.
func (e *Encoder) quoteEmptyRow(line []byte) []byte {
	delimiter := e.options.FieldDelimiter
	delimiterCount := len(e.schema.Fields) - 1
	if e.options.Format != CSV || len(line) != delimiterCount*len(delimiter) {
		return line
	}
	line = append(line[:0], `""`...)
	return append(line, strings.Repeat(delimiter, delimiterCount)...)
}

// Encoded is a sequence of rows in a file's format and encoding.
type Encoded struct {
	// The rows are text[start:], and ends has the offset in text at which each ends.
	text  []byte
	start int
	ends  []int
}

// Len counts the rows.
func (e Encoded) Len() int { return len(e.ends) }

// Size counts the bytes.
func (e Encoded) Size() int64 { return int64(len(e.text) - e.start) }

// Cut splits off the first rows, as many as fit in size bytes but at least one.
func (e Encoded) Cut(size int64) (head, rest Encoded) {
	if e.Len() == 0 {
		return e, e
	}
	n := max(1, sort.Search(e.Len(), func(i int) bool { return int64(e.ends[i]-e.start) > size }))
	end := e.ends[n-1]
	return Encoded{e.text[:end], e.start, e.ends[:n]}, Encoded{e.text, end, e.ends[n:]}
}
