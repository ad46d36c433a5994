package batch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"lakefeed/batch/script"
	"lakefeed/formats/parquet/external"
	"lakefeed/formats/rows"
	"lakefeed/formats/text"
)

// columnarInput reads Parquet and ORC.
type columnarInput struct {
	isORC bool
	// declared are the fields of parquetSchema.
	declared   []rows.Field
	nullFormat *string
	// nanoseconds is the parameter of that name.
	nanoseconds string
	zone        *time.Location
}

func (j *Job) newColumnarInput(p script.Value, format string, wanted []text.Column) inputFormat {
	p.Unused("fieldDelimiter", "lineDelimiter", "useMultiCharDelimiter", "skipHeader", "skipLines", "encoding", "compress",
		"csvReaderConfig", "maxRecordBytes", "maxExpansion")
	c := &columnarInput{
		isORC:       format == "orc",
		nullFormat:  readNullFormat(p),
		nanoseconds: p.Get("nanoseconds").Choice(keepNanos, keepNanos, failNanos, truncateNanos, textNanos),
		zone:        j.zone,
	}
	if message := p.Get("parquetSchema"); c.isORC || message.Blank() {
		p.Unused("parquetSchema")
	} else if err := c.declare(message.Text(), wanted); err != nil {
		message.Fail("%s", strings.TrimPrefix(err.Error(), "parquetSchema: "))
	}
	for _, column := range wanted {
		if column.Constant != nil {
			if _, err := constant(*column.Constant, column.Type, c.castOptions(column, stringType)); err != nil {
				p.Get("column").Fail("%v", err)
			}
		}
	}
	return c
}

// declare makes indexes count the fields of a parquetSchema, which are found in each file by name.
func (c *columnarInput) declare(message string, wanted []text.Column) error {
	schema, err := external.ParseSchema(message)
	if err != nil {
		return err
	}
	for _, column := range wanted {
		if column.Constant == nil && column.Index >= len(schema.Fields) {
			return fmt.Errorf("it has %d fields, so there is no index %d", len(schema.Fields), column.Index)
		}
	}
	c.declared = schema.Fields
	return nil
}

func (c *columnarInput) castOptions(column text.Column, from rows.Type) text.CastOptions {
	options := text.CastOptions{Pattern: column.Pattern, Zone: c.zone}
	if from.Kind == rows.String {
		options.NullFormat = c.nullFormat
	}
	return options
}

// columnarDecoder reads the files of one run into one schema.
type columnarDecoder struct {
	*columnarInput
	source *objectSource
	// all says that the columns are those of all files.
	all     bool
	columns []*inputColumn
	// order names the files' columns by position, as the first file that is so wide has them.
	order  []rows.Field
	fields *rows.Schema
}

// pin reads every footer, because any file may add a column or need a wider type.
func (c *columnarInput) pin(ctx context.Context, from *objectSource) (decoder, error) {
	d := &columnarDecoder{columnarInput: c, source: from, fields: &rows.Schema{}}
	d.listColumns(from.columns)
	hasFiles, err := d.mergeFooters(ctx)
	if err != nil || !hasFiles {
		return d, err
	}
	if err := d.chooseNanosPolicies(ctx); err != nil {
		return nil, err
	}
	fields := make([]rows.Field, len(d.columns))
	for i, column := range d.columns {
		fields[i] = column.field(i)
	}
	d.fields = newSchema(fields)
	return d, nil
}

func (d *columnarDecoder) listColumns(wanted []text.Column) {
	if len(wanted) == 0 {
		for i, field := range d.declared {
			wanted = append(wanted, text.Column{Index: i, Type: field.Type})
		}
	}
	d.all = len(wanted) == 0
	for _, column := range wanted {
		listed := &inputColumn{Column: column}
		switch {
		case column.Constant != nil:
		case column.Index == text.ByName:
			listed.key = column.Name
		case d.declared != nil:
			listed.key = d.declared[column.Index].Name
		default:
			listed.byIndex = true
		}
		d.columns = append(d.columns, listed)
	}
}

func (d *columnarDecoder) schema() *rows.Schema { return d.fields }

// openRows opens a file, unless its rows are not what they seem.
func (d *columnarDecoder) openRows(content io.ReaderAt, size int64) (*columnarFile, error) {
	file, err := d.open(content, size)
	if err == nil && file.transactional && !d.source.rawTableFiles {
		return nil, errors.New("it holds the inserts and deletes of a transactional Hive table: " + tableAdvice)
	}
	return file, err
}
