package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"lakefeed/batch/flow"
	"lakefeed/batch/script"
	"lakefeed/formats/parquet/external"
	"lakefeed/formats/rows"
	"lakefeed/formats/text"
)

// columnarFormat reads Parquet and ORC.
type columnarFormat struct {
	isORC bool
	// declared are the fields of parquetSchema.
	declared   []rows.Field
	nullFormat *string
	// nanoseconds says what becomes of digits below a microsecond: keepNanos and so on.
	nanoseconds string
	zone        *time.Location
}

func newColumnarFormat(setup *flow.Setup, p script.Value, format string, wanted []text.Column) inputFormat {
	p.Unused("fieldDelimiter", "lineDelimiter", "useMultiCharDelimiter", "skipHeader", "skipLines", "encoding",
		"compress", "csvReaderConfig", "maxRecordBytes", "maxExpansion")
	c := &columnarFormat{
		isORC:       format == "orc",
		nullFormat:  readNullFormat(p),
		nanoseconds: p.Get("nanoseconds").Choice(keepNanos, keepNanos, failNanos, truncateNanos, textNanos),
		zone:        setup.Zone,
	}
	if message := p.Get("parquetSchema"); c.isORC || message.Blank() {
		p.Unused("parquetSchema")
	} else if err := c.declare(message.Text(), wanted); err != nil {
		message.Fail("%s", strings.TrimPrefix(err.Error(), "parquetSchema: "))
	}
	for _, column := range wanted {
		if column.Constant != nil {
			options := c.castOptions(column, flow.StringType)
			if _, err := flow.Constant(*column.Constant, column.Type, options); err != nil {
				p.Get("column").Fail("%v", err)
			}
		}
	}
	return c
}

// declare makes indexes count the fields of a parquetSchema, which are found in each file by name.
func (c *columnarFormat) declare(message string, wanted []text.Column) error {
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

func (c *columnarFormat) castOptions(column text.Column, from rows.Type) text.CastOptions {
	options := text.CastOptions{Pattern: column.Pattern, Zone: c.zone}
	if from.Kind == rows.String {
		options.NullFormat = c.nullFormat
	}
	return options
}

// columnarDecoder reads the files of one run into one schema.
type columnarDecoder struct {
	*columnarFormat
	source *source
	// all says that the job lists no columns, so that it gets those of all files.
	all     bool
	columns []*inputColumn
	// order says which column an index means. Each position has the name from the first file with that many columns.
	order  []rows.Field
	fields *rows.Schema
}

// newDecoder reads every footer, because any file may add a column or need a wider type.
func (c *columnarFormat) newDecoder(ctx context.Context, from *source) (decoder, error) {
	d := &columnarDecoder{columnarFormat: c, source: from, fields: &rows.Schema{}}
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
	d.fields = flow.NewSchema(fields)
	return d, nil
}

// listColumns fills in columns from the column list, or else from parquetSchema.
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

// openRows opens a file, and refuses one that holds a table's changes in the place of its rows.
func (d *columnarDecoder) openRows(content io.ReaderAt, size int64) (*columnarFile, error) {
	file, err := d.open(content, size)
	if err == nil && file.transactional && !d.source.rawTableFiles {
		return nil, errors.New("it holds the inserts and deletes of a transactional Hive table: " + tableAdvice)
	}
	return file, err
}
