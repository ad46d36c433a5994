package batch

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"lakefeed/batch/script"
	"lakefeed/formats/rows"
	"lakefeed/formats/textfile"
)

const textGroupBytes = 8 << 20

// textOutput writes CSV, text, JSON and JSONL.
type textOutput struct {
	options textfile.WriteOptions
	// count is the length of the writer's column list, or 0 without one.
	count int
	// fields are set if that list has names.
	fields []rows.Field
}

func (j *Job) newTextOutput(p script.Value, format string) outputFormat {
	t := &textOutput{options: textfile.WriteOptions{
		Format: textfile.Format(format), Header: p.Get("header").Texts(), Zone: j.zone,
		DateFormat: p.Get("dateFormat").Text(), Encoding: p.Get("encoding").Text(), Compression: p.Get("compress").Text(),
		Base64: p.Get("byteEncoding").Choice("", "base64") != "",
	}}
	p.Unused("parquetSchema", "dataxParquetMode")
	if format == "json" || format == "jsonl" {
		p.Unused("fieldDelimiter", "lineDelimiter", "nullFormat", "guardFormulas")
	} else {
		t.options.FieldDelimiter, t.options.LineDelimiter = p.Get("fieldDelimiter").Text(), p.Get("lineDelimiter").Text()
		t.options.NullFormat, t.options.GuardFormulas = p.Get("nullFormat").Text(), p.Get("guardFormulas").Bool(false)
	}
	if list := p.Get("column"); !isAll(list) {
		t.readColumns(list.Items())
	}
	// The options are checked now, on columns that stand in for the reader's.
	if _, err := t.bind(&rows.Schema{}); err != nil {
		p.Fail("%v", err)
	}
	return t
}

// readColumns takes placeholders such as "0", or names with optional types.
func (t *textOutput) readColumns(items []script.Value) {
	t.count = len(items)
	if !slices.ContainsFunc(items, func(item script.Value) bool { return item.IsObject() || !isNumber(item.Text()) }) {
		for i, item := range items {
			if item.Text() != strconv.Itoa(i) {
				item.Fail(`these are placeholders, "0", "1" and so on; to pick or reorder columns, use the reader's list`)
				break
			}
		}
		return
	}
	t.fields = readFields(items)
}

func isNumber(text string) bool { return strings.Trim(text, "0123456789") == "" }

// readFields reads a writer's columns. One without a type has no Kind, and takes the reader's.
func readFields(items []script.Value) (fields []rows.Field) {
	for _, item := range items {
		var field rows.Field
		name := item
		if item.IsObject() {
			if name = item.Get("name"); !item.Get("type").Blank() {
				field.Type = columnType(item.Get("type"))
			}
		}
		field.Name = name.Required("the column's name").Text()
		fields = append(fields, field)
	}
	return fields
}

// completeFields fills in what a writer's column list leaves to the reader.
func completeFields(fields []rows.Field, from *rows.Schema) ([]rows.Field, error) {
	if fields == nil {
		fields = make([]rows.Field, len(from.Fields))
	} else if len(from.Fields) > 0 && len(from.Fields) != len(fields) {
		return nil, countError(from, len(fields))
	}
	fields = slices.Clone(fields)
	for i := range fields {
		given := rows.Field{Name: fmt.Sprintf("col%d", i), Type: stringType}
		if len(from.Fields) > 0 {
			given = from.Fields[i]
		}
		if fields[i].Name == "" {
			fields[i].Name = given.Name
		}
		if fields[i].Type.Kind == 0 {
			fields[i].Type = given.Type
		}
	}
	return fields, nil
}

type textEncoder struct {
	mapping *mapping
	encoder *textfile.Encoder
}

func (t *textOutput) bind(from *rows.Schema) (_ encoder, err error) {
	fields := t.fields
	if fields == nil && t.count > 0 {
		fields = make([]rows.Field, t.count)
	} else if fields == nil && len(from.Fields) == 0 {
		fields = make([]rows.Field, max(1, len(t.options.Header)))
	}
	if fields, err = completeFields(fields, from); err != nil {
		return nil, err
	}
	e := &textEncoder{}
	if e.mapping, err = byPosition(from, newSchema(fields), t.options.DateFormat, t.options.Zone); err != nil {
		return nil, err
	}
	e.encoder, err = textfile.NewEncoder(e.mapping.to, t.options)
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
