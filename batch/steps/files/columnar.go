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
	p.MarkUnused("fieldDelimiter", "lineDelimiter", "useMultiCharDelimiter", "skipHeader", "skipLines", "encoding",
		"compress", "csvReaderConfig", "maxRecordBytes", "maxExpansion")
	c := &columnarFormat{
		isORC:       format == "orc",
		nullFormat:  readNullFormat(p),
		nanoseconds: p.Get("nanoseconds").Choice(keepNanos, keepNanos, failNanos, truncateNanos, textNanos),
		zone:        setup.Zone,
	}
	if message := p.Get("parquetSchema"); c.isORC || message.Blank() {
		p.MarkUnused("parquetSchema")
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

// declare parses parquetSchema into c.declared. A column's index then selects a declared field, which is found in each
// file by name.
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
	// readsAll says that the job lists no columns, so it reads every column of every file.
	readsAll bool
	columns  []*inputColumn
	// order says which column an index means. Each position has the name from the first file that reaches it.
	order     []rows.Field
	jobSchema *rows.Schema
}

// newDecoder reads every footer, because any file may add a column or need a wider type.
func (c *columnarFormat) newDecoder(ctx context.Context, from *source) (decoder, error) {
	d := &columnarDecoder{columnarFormat: c, source: from, jobSchema: &rows.Schema{}}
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
	d.jobSchema = flow.NewSchema(fields)
	return d, nil
}

// listColumns fills in columns from the column list, or else from parquetSchema.
func (d *columnarDecoder) listColumns(wanted []text.Column) {
	if len(wanted) == 0 {
		for i, field := range d.declared {
			wanted = append(wanted, text.Column{Index: i, Type: field.Type})
		}
	}
	d.readsAll = len(wanted) == 0
	for _, column := range wanted {
		listed := &inputColumn{Column: column}
		switch {
		case column.Constant != nil:
		case column.Index == text.ByName:
			listed.lookupName = column.Name
		case d.declared != nil:
			listed.lookupName = d.declared[column.Index].Name
		default:
			listed.byIndex = true
		}
		d.columns = append(d.columns, listed)
	}
}

func (d *columnarDecoder) schema() *rows.Schema { return d.jobSchema }

// openRows is open that also refuses a file of a transactional Hive table, which holds changes instead of rows.
func (d *columnarDecoder) openRows(content io.ReaderAt, size int64) (*columnarFile, error) {
	file, err := d.open(content, size)
	if err == nil && file.transactional && !d.source.rawTableFiles {
		return nil, errors.New("it holds the inserts and deletes of a transactional Hive table: " + tableAdvice)
	}
	return file, err
}
