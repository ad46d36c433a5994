package batch

import (
	"io"
	"slices"
	"strings"

	"lakefeed/batch/script"
	"lakefeed/formats/rows"
	"lakefeed/formats/textfile"
)

const textGroupBytes = 8 << 20

// textOutput writes CSV, text, JSON and JSONL.
type textOutput struct {
	options textfile.WriteOptions
	fields  []rows.Field
	// ownHeader makes a header of the columns' names.
	ownHeader bool
}

func (j *Job) newTextOutput(p script.Value, format string) outputFormat {
	t := &textOutput{options: textfile.WriteOptions{
		Format: textfile.Format(format), Header: p.Get("header").Texts(), Zone: j.zone,
		DateFormat: p.Get("dateFormat").Text(), Encoding: p.Get("encoding").Text(), Compression: p.Get("compress").Text(),
		Base64: p.Get("byteEncoding").Choice("", "base64") != "",
	}}
	if j.fromDatabase && slices.Equal(t.options.Header, []string{"*"}) {
		t.options.Header, t.ownHeader = nil, true
	}
	p.Unused("parquetSchema", "dataxParquetMode")
	if format == "json" || format == "jsonl" {
		p.Unused("fieldDelimiter", "lineDelimiter", "nullFormat", "guardFormulas")
	} else {
		t.options.FieldDelimiter, t.options.LineDelimiter = p.Get("fieldDelimiter").Text(), p.Get("lineDelimiter").Text()
		t.options.NullFormat, t.options.GuardFormulas = p.Get("nullFormat").Text(), p.Get("guardFormulas").Bool(false)
	}
	t.fields = readFields(p.Get("column"), columnType)
	// The options are checked now, on columns that stand in for the reader's.
	if _, err := t.bind(&rows.Schema{}); err != nil {
		p.Fail("%v", err)
	}
	return t
}

type textEncoder struct {
	mapping *mapping
	encoder *textfile.Encoder
}

func (t *textOutput) bind(from *rows.Schema) (_ encoder, err error) {
	fields := t.fields
	if fields == nil && len(from.Fields) == 0 {
		fields = make([]rows.Field, max(1, len(t.options.Header)))
	}
	if fields, err = completeFields(fields, from); err != nil {
		return nil, err
	}
	e := &textEncoder{}
	if e.mapping, err = byPosition(from, newSchema(fields), t.options.DateFormat, t.options.Zone); err != nil {
		return nil, err
	}
	options := t.options
	for i := 0; t.ownHeader && i < len(fields); i++ {
		options.Header = append(options.Header, fields[i].Name)
	}
	e.encoder, err = textfile.NewEncoder(e.mapping.to, options)
	return e, err
}

func (e *textEncoder) prepare(c *chunk) error {
	if err := e.mapping.apply(c); err != nil {
		return err
	}
	var faults []textfile.Fault
	c.text, faults = e.encoder.Encode(c.batch)
	c.reject(faults, c.batch)
	return nil
}

func (e *textEncoder) groupBytes() int64 { return textGroupBytes }

func (e *textEncoder) newFile(out io.Writer, name string) (file, error) {
	writer, err := e.encoder.NewWriter(out, strings.TrimSuffix(name, ".zip"))
	if err != nil {
		return nil, err
	}
	return &textFile{writer: writer, empty: true}, nil
}

type textFile struct {
	writer *textfile.Writer
	empty  bool
}

func (f *textFile) write(chunks []*chunk, maxBytes int64) ([]*chunk, error) {
	for len(chunks) > 0 {
		room := maxBytes - f.writer.Size()
		head, rest := chunks[0].text.Cut(room)
		if head.Size() > room && !f.empty {
			break
		}
		if err := f.writer.Write(head); err != nil {
			return nil, err
		}
		if f.empty, chunks[0].text = false, rest; rest.Len() == 0 {
			chunks = chunks[1:]
		}
	}
	return chunks, nil
}

func (f *textFile) close() error { return f.writer.Close() }
