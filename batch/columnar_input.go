package batch

import (
	"context"
	"fmt"
	"io"
	"iter"
	"path"
	"slices"
	"strings"
	"time"

	"lakefeed/batch/script"
	"lakefeed/connectors/store"
	"lakefeed/formats/nanos"
	"lakefeed/formats/orc"
	"lakefeed/formats/parquetfile"
	"lakefeed/formats/rows"
	"lakefeed/formats/textfile"
)

// columnarInput reads Parquet and ORC.
type columnarInput struct {
	isORC bool
	// wanted is empty for all columns.
	wanted []textfile.Column
	// declared are the fields of parquetSchema.
	declared   []rows.Field
	nullFormat *string
	nanos      nanos.Policy
	zone       *time.Location

	// These are set by pin.
	source *objectSource
	fields *rows.Schema
	// all says that wanted was made from the first file, which every other must then be like.
	all bool
}

// columnarFile is an open file of either format.
type columnarFile struct {
	schema   *rows.Schema
	parts    int
	rows     int64
	partRows func(part int) int64
	read     func(part int, positions []int) iter.Seq2[rows.Batch, error]
}

func (j *Job) newColumnarInput(p script.Value, format string) inputFormat {
	p.Unused("fieldDelimiter", "lineDelimiter", "useMultiCharDelimiter", "skipHeader", "skipLines", "encoding", "compress",
		"csvReaderConfig", "maxRecordBytes", "maxExpansion")
	c := &columnarInput{isORC: format == "orc", wanted: readColumns(p.Get("column")), nullFormat: readNullFormat(p), zone: j.zone}
	policies := map[string]nanos.Policy{"fail": nanos.Refuse, "truncate": nanos.Truncate, "text": nanos.AsText}
	c.nanos = policies[p.Get("nanoseconds").Choice("fail", "fail", "truncate", "text")]
	if message := p.Get("parquetSchema"); c.isORC || message.Blank() {
		p.Unused("parquetSchema")
	} else if err := c.project(message.Text()); err != nil {
		message.Fail("%s", strings.TrimPrefix(err.Error(), "parquetSchema: "))
	}
	for _, column := range c.wanted {
		if column.Constant != nil {
			if _, err := constant(*column.Constant, column.Type, c.castOptions(column, stringType)); err != nil {
				p.Get("column").Fail("%v", err)
			}
		}
	}
	return c
}

// project makes indexes count the fields of a parquetSchema, which are found in each file by name.
func (c *columnarInput) project(message string) error {
	schema, err := parquetfile.ParseSchema(message)
	if err != nil {
		return err
	}
	if len(c.wanted) == 0 {
		for i, field := range schema.Fields {
			c.wanted = append(c.wanted, textfile.Column{Index: i, Type: field.Type})
		}
	}
	for _, column := range c.wanted {
		if column.Constant == nil && column.Index >= len(schema.Fields) {
			return fmt.Errorf("it has %d fields, so there is no index %d", len(schema.Fields), column.Index)
		}
	}
	c.declared = schema.Fields
	return nil
}

func (c *columnarInput) castOptions(column textfile.Column, from rows.Type) textfile.CastOptions {
	options := textfile.CastOptions{Pattern: column.Pattern, Zone: c.zone}
	if from.Kind == rows.String {
		options.NullFormat = c.nullFormat
	}
	return options
}

// isData leaves out the empty files and the markers that Hadoop jobs write beside their output.
func isData(object store.Object) bool {
	name := path.Base(object.Key)
	return object.Size > 0 && name != "_SUCCESS" && name != "_metadata" && name != "_common_metadata" &&
		(!strings.HasPrefix(name, ".") || !strings.HasSuffix(name, ".crc"))
}

func (c *columnarInput) open(content io.ReaderAt, size int64) (*columnarFile, error) {
	if c.isORC {
		r, err := orc.Open(content, size)
		if err != nil {
			return nil, err
		}
		r = r.WithNanos(c.nanos)
		return &columnarFile{r.Schema(), r.Stripes(), r.Rows(), r.StripeRows, r.Read}, nil
	}
	r, err := parquetfile.Open(content, size)
	if err != nil {
		return nil, err
	}
	r = r.WithNanos(c.nanos)
	schema := &rows.Schema{Fields: slices.Clone(r.Schema().Fields), LastID: r.Schema().LastID}
	for i, field := range schema.Fields {
		if field.Type.Kind == rows.Timestamp && r.IsInt96(i) {
			schema.Fields[i].Type.Kind = rows.TimestampTZ
		}
	}
	return &columnarFile{schema, r.RowGroups(), r.Rows(), r.RowGroupRows, r.Read}, nil
}

func (c *columnarInput) pin(ctx context.Context, from *objectSource) (decoder, error) {
	pinned := *c
	pinned.source, pinned.fields = from, &rows.Schema{}
	for object, err := range from.all(ctx) {
		if err != nil {
			return nil, err
		}
		if !isData(object) {
			continue
		}
		file, err := c.open(store.ReaderAt(ctx, from.store, object.Key), object.Size)
		if err == nil {
			err = pinned.settle(file.schema)
		}
		return &pinned, from.blame(object, err)
	}
	return &pinned, nil
}

// settle names and types the columns by the first file.
func (c *columnarInput) settle(first *rows.Schema) error {
	if c.all = len(c.wanted) == 0; c.all {
		for _, field := range first.Fields {
			c.wanted = append(c.wanted, textfile.Column{Name: field.Name, Index: textfile.ByName})
		}
	}
	fields := make([]rows.Field, len(c.wanted))
	for i, column := range c.wanted {
		fields[i] = rows.Field{Name: column.Name, Type: column.Type}
		given := rows.Field{Name: fmt.Sprintf("col%d", i), Type: stringType}
		if column.Constant == nil {
			at, err := c.find(first, column)
			if err != nil {
				return err
			}
			given = first.Fields[at]
		}
		if column.Name == "" {
			fields[i].Name = given.Name
		}
		// A "date" keeps its shape: a day stays a day, and a clock time gets no zone.
		if kind := given.Type.Kind; column.Type.Kind == 0 || column.Type.Kind == rows.TimestampTZ && (isTime(given.Type) || kind == rows.Time) {
			fields[i].Type = given.Type
		}
	}
	c.fields = newSchema(fields)
	return nil
}

func (c *columnarInput) find(in *rows.Schema, column textfile.Column) (int, error) {
	name := column.Name
	switch {
	case column.Index != textfile.ByName && c.declared != nil:
		name = c.declared[column.Index].Name
	case column.Index >= len(in.Fields):
		return 0, fmt.Errorf("it has %d columns, so there is no index %d", len(in.Fields), column.Index)
	case column.Index != textfile.ByName:
		return column.Index, nil
	}
	at := findField(in.Fields, name)
	if at < 0 {
		return 0, fmt.Errorf("it has no column %q, only %s", name, fieldNames(in.Fields))
	}
	return at, nil
}

func (c *columnarInput) schema() *rows.Schema { return c.fields }
