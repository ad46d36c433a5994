package batch

import (
	"cmp"
	"io"
	"regexp"
	"slices"
	"strings"

	"lakefeed/batch/script"
	"lakefeed/formats/rows"
	"lakefeed/formats/text"
	"lakefeed/formats/text/charset"
)

const textGroupBytes = 8 << 20

// textOutput writes CSV, text, JSON and JSONL.
type textOutput struct {
	options text.WriteOptions
	fields  []rows.Field
	// ownHeader makes a header of the columns' names.
	ownHeader bool
}

func (j *Job) newTextOutput(p script.Value, format string) outputFormat {
	if p.Get("fileFormat").Blank() && namesCSV(p) {
		format = "csv"
	}
	t := &textOutput{options: text.WriteOptions{
		Format: text.Format(format), Header: p.Get("header").Texts(), Zone: j.zone,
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
		t.options.NullFormat = p.Get("nullFormat").Text()
		t.options.GuardFormulas = p.Get("guardFormulas").Bool(isForSpreadsheets(t.options.Encoding))
	}
	t.fields = readFields(p.Get("column"), columnType)
	// The options are checked now, on columns that stand in for the reader's.
	if _, err := t.bind(&rows.Schema{}); err != nil {
		p.Fail("%v", err)
	}
	return t
}

var csvEnding = regexp.MustCompile(`(?i)\.csv(\.(gz|bz2|zip|zst))?$`)

// namesCSV reports whether a writer's name or suffix ends in .csv, or in that and a compression's extension.
func namesCSV(p script.Value) bool {
	name := cmp.Or(p.Get("fileName").Text(), p.Get("object").Text())
	suffix := "." + strings.TrimPrefix(strings.TrimSpace(p.Get("suffix").Text()), ".")
	return csvEnding.MatchString(name) || csvEnding.MatchString(suffix)
}

// isForSpreadsheets reports whether the encoding is UTF-8 with the mark that only spreadsheets need.
func isForSpreadsheets(encoding string) bool {
	found, err := charset.Lookup(encoding)
	return err == nil && found.IsUTF8() && found.Mark != ""
}

type textEncoder struct {
	mapping *mapping
	encoder *text.Encoder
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
	e.encoder, err = text.NewEncoder(e.mapping.to, options)
	return e, err
}

func (e *textEncoder) prepare(c *chunk) error {
	if err := e.mapping.apply(c); err != nil {
		return err
	}
	var faults []text.Fault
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
	writer *text.Writer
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
