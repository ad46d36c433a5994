package encode

import (
	"cmp"
	"io"
	"regexp"
	"slices"
	"strings"

	"lakefeed/batch/flow"
	"lakefeed/batch/script"
	"lakefeed/batch/steps/internal/columnlist"
	"lakefeed/formats/rows"
	"lakefeed/formats/text"
	"lakefeed/formats/text/charset"
)

const textGroupBytes = 8 << 20

// textFormat writes CSV, text, JSON and JSONL.
type textFormat struct {
	options text.WriteOptions
	// fields is the column list, or nil for the reader's columns.
	fields []rows.Field
	// namesAsHeader is set by "header": ["*"].
	namesAsHeader bool
}

// NewText reads the parameters of a writer whose fileFormat is csv, text, json or jsonl.
func NewText(setup *flow.Setup, p script.Value, format string) Format {
	if p.Get("fileFormat").Blank() && hasCSVExtension(p) {
		format = "csv"
	}
	t := &textFormat{options: text.WriteOptions{
		Format:      text.Format(format),
		Header:      p.Get("header").Texts(),
		Zone:        setup.Zone,
		DateFormat:  p.Get("dateFormat").Text(),
		Encoding:    p.Get("encoding").Text(),
		Compression: p.Get("compress").Text(),
		Base64:      p.Get("byteEncoding").Choice("", "base64") != "",
	}}
	if setup.FromDatabase && slices.Equal(t.options.Header, []string{"*"}) {
		t.options.Header = nil
		t.namesAsHeader = true
	}
	p.MarkUnused("parquetSchema", "dataxParquetMode")
	if format == "json" || format == "jsonl" {
		p.MarkUnused("fieldDelimiter", "lineDelimiter", "nullFormat", "guardFormulas")
	} else {
		t.options.FieldDelimiter = p.Get("fieldDelimiter").Text()
		t.options.LineDelimiter = p.Get("lineDelimiter").Text()
		t.options.NullFormat = p.Get("nullFormat").Text()
		t.options.GuardFormulas = p.Get("guardFormulas").Bool(isForSpreadsheets(t.options.Encoding))
	}
	t.fields = columnlist.Fields(p.Get("column"), columnlist.Type)
	t.check(p)
	return t
}

// NewPlainText returns a text format with the reader's columns. It reports bad options as a fault of p.
func NewPlainText(p script.Value, options text.WriteOptions) Format {
	t := &textFormat{options: options}
	t.check(p)
	return t
}

// check finds bad options while the script is loaded, by binding to an input without columns.
func (t *textFormat) check(p script.Value) {
	if _, err := t.Bind(&rows.Schema{}); err != nil {
		p.Fail("%v", err)
	}
}

func (t *textFormat) ListedColumns() int {
	return max(len(t.fields), len(t.options.Header))
}

var csvEnding = regexp.MustCompile(`(?i)\.csv(\.(gz|bz2|zip|zst))?$`)

// hasCSVExtension reports whether a writer's name or suffix ends in .csv, or in that and a compression's extension.
func hasCSVExtension(p script.Value) bool {
	name := cmp.Or(p.Get("fileName").Text(), p.Get("object").Text())
	suffix := "." + strings.TrimPrefix(strings.TrimSpace(p.Get("suffix").Text()), ".")
	return csvEnding.MatchString(name) || csvEnding.MatchString(suffix)
}

// isForSpreadsheets reports whether the encoding is UTF-8 with the byte order mark, which only spreadsheets need.
func isForSpreadsheets(encoding string) bool {
	found, err := charset.Lookup(encoding)
	return err == nil && found.IsUTF8() && found.Mark != ""
}

type textEncoder struct {
	mapping *flow.Mapping
	encoder *text.Encoder
}

func (t *textFormat) Bind(from *rows.Schema) (Encoder, error) {
	fields := t.fields
	if fields == nil && len(from.Fields) == 0 {
		// An empty input still gets its header.
		fields = make([]rows.Field, max(1, len(t.options.Header)))
	}
	fields, err := columnlist.Complete(fields, from)
	if err != nil {
		return nil, err
	}
	mapping, err := byPosition(from, flow.NewSchema(fields), t.options.DateFormat, t.options.Zone)
	if err != nil {
		return nil, err
	}
	options := t.options
	if t.namesAsHeader {
		for _, field := range fields {
			options.Header = append(options.Header, field.Name)
		}
	}
	encoder, err := text.NewEncoder(mapping.To, options)
	return &textEncoder{mapping: mapping, encoder: encoder}, err
}

func (e *textEncoder) Prepare(c *flow.Chunk) error {
	if err := e.mapping.Apply(c); err != nil {
		return err
	}
	var faults []text.Fault
	c.Text, faults = e.encoder.Encode(c.Batch)
	c.Reject(faults)
	return nil
}

func (e *textEncoder) GroupBytes() int64 { return textGroupBytes }

func (e *textEncoder) NewFile(out io.Writer, name string) (File, error) {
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

func (f *textFile) Write(chunks []*flow.Chunk, maxBytes int64) ([]*flow.Chunk, error) {
	for len(chunks) > 0 {
		room := maxBytes - f.writer.Size()
		head, rest := chunks[0].Text.Cut(room)
		// A file takes at least one row, however long.
		if head.Size() > room && !f.empty {
			break
		}
		if err := f.writer.Write(head); err != nil {
			return nil, err
		}
		f.empty = false
		chunks[0].Text = rest
		if rest.Len() == 0 {
			chunks = chunks[1:]
		}
	}
	return chunks, nil
}

func (f *textFile) Close() error { return f.writer.Close() }
