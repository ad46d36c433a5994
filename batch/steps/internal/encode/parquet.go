package encode

import (
	"fmt"
	"io"
	"strings"
	"time"

	arrowparquet "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"lakefeed/batch/flow"
	"lakefeed/batch/script"
	"lakefeed/batch/steps/internal/columnlist"
	"lakefeed/formats/parquet"
	"lakefeed/formats/parquet/external"
	"lakefeed/formats/rows"
	"lakefeed/formats/text"
)

// rowGroupBytes is the memory of the rows that become one row group.
const rowGroupBytes = 16 << 20

var parquetCodecs = map[string]parquet.Codec{
	"none": parquet.Uncompressed, "snappy": parquet.Snappy, "gzip": parquet.Gzip, "zstd": parquet.Zstd,
}

// parquetFormat takes its columns from parquetSchema, a column list or the reader.
type parquetFormat struct {
	zone       *time.Location
	dateFormat string
	options    parquet.Options
	// message is set with parquetSchema, and fields with a column list.
	message *rows.Schema
	fields  []rows.Field
	// typeNames are the column list's spellings, by position. They tell tinyint from int, for example.
	typeNames map[int]string
	// exactTimes keeps the types of times that a database gives, where DataWorks would write INT96.
	exactTimes bool
}

// NewParquet reads the parameters of a writer whose fileFormat is parquet. It also returns the files' usual extension.
func NewParquet(setup *flow.Setup, p script.Value) (_ Format, extension string) {
	codec := p.Get("compress").Choice("none", "none", "snappy", "gzip", "zstd")
	f := &parquetFormat{
		zone:       setup.Zone,
		exactTimes: setup.FromDatabase,
		dateFormat: p.Get("dateFormat").Text(),
		options: parquet.Options{
			Codec:    parquetCodecs[codec],
			Metadata: external.ProlepticMetadata(),
			// Older readers lack the delta encodings. DataWorks has no zstd, so its scripts never get them.
			Deltas: codec == "zstd",
		},
	}
	message := p.Get("parquetSchema")
	list := p.Get("column")
	if p.Get("dataxParquetMode").Choice("columns", "columns", "fields") == "fields" {
		message.Required(`the schema, since dataxParquetMode is "fields"`)
	}
	if message.Blank() {
		f.readColumnList(list)
	} else {
		p.MarkUnused("column")
		if err := f.readMessage(message.Text()); err != nil {
			message.Fail("%s", strings.TrimPrefix(err.Error(), "parquetSchema: "))
		}
	}
	if codec == "none" {
		return f, ".parquet"
	}
	return f, "." + codec + ".parquet"
}

func (f *parquetFormat) ListedColumns() int {
	if f.message != nil {
		return len(f.message.Fields)
	}
	return len(f.fields)
}

func (f *parquetFormat) readColumnList(list script.Value) {
	f.fields = columnlist.Fields(list, columnlist.Type)
	f.typeNames = map[int]string{}
	for i, item := range list.Items() {
		if item.IsObject() {
			f.typeNames[i] = strings.ToLower(strings.TrimSpace(item.Get("type").Text()))
		}
	}
}

// readMessage reads parquetSchema, which gives both the columns and how each is stored.
func (f *parquetFormat) readMessage(message string) (err error) {
	f.message, err = external.ParseSchema(message)
	if err != nil {
		return err
	}
	stored, err := external.StoredAs(message)
	if err != nil {
		return err
	}
	f.options.Forms = map[int]parquet.Form{}
	for id := 1; id <= f.message.LastID; id++ {
		column := stored[id]
		if column == nil {
			continue // a group
		}
		form, writable := formOf(column)
		if !writable {
			return fmt.Errorf("%s: %v (%v) can be read but not written; use a signed integer, UTF8, "+
				"a time in MILLIS or MICROS, or a DECIMAL on int32, int64 or up to 16 fixed bytes",
				column.Path(), column.PhysicalType(), column.LogicalType())
		}
		f.options.Forms[id] = form
	}
	return nil
}

// formOf returns how the writer stores a column of parquetSchema, if it can.
func formOf(column *schema.Column) (form parquet.Form, writable bool) {
	physical := column.PhysicalType()
	switch logical := column.LogicalType().(type) {
	case schema.NoLogicalType, schema.StringLogicalType, schema.DateLogicalType, schema.UUIDLogicalType:
		return parquet.Form{Int96: physical == arrowparquet.Types.Int96}, true
	case schema.IntLogicalType:
		// Bits is 0 for the full widths, 32 and 64.
		return parquet.Form{Bits: int(logical.BitWidth()) % 32}, logical.IsSigned()
	case interface{ TimeUnit() schema.TimeUnitType }:
		unit := logical.TimeUnit()
		return parquet.Form{Millis: unit == schema.TimeUnitMillis}, unit != schema.TimeUnitNanos
	case schema.DecimalLogicalType:
		if physical == arrowparquet.Types.FixedLenByteArray {
			return parquet.Form{DecimalBytes: column.TypeLength()}, column.TypeLength() <= 16
		}
		form.DecimalInt64 = physical == arrowparquet.Types.Int64
		return form, physical != arrowparquet.Types.ByteArray
	}
	return form, false
}

// defaultForm returns how DataWorks stores a type without parquetSchema. name is the type's name in the column list, or
// "" if the type comes from the reader.
func defaultForm(t rows.Type, name string) (form parquet.Form) {
	switch {
	case name == "tinyint":
		form.Bits = 8
	case name == "smallint":
		form.Bits = 16
	case t.Kind == rows.Decimal:
		form.DecimalBytes = parquet.DecimalBytes(t.Precision)
	case t.Kind == rows.Time && name != "":
		// A time that comes with the reader's type may have microseconds.
		form.Millis = true
	case t.Kind == rows.Timestamp, t.Kind == rows.TimestampTZ && name == "":
		form.Int96 = true
	}
	return form
}

type parquetEncoder struct {
	mapping *flow.Mapping
	options parquet.Options
}

func (f *parquetFormat) Bind(from *rows.Schema) (_ Encoder, err error) {
	e := &parquetEncoder{options: f.options}
	to := f.message
	if to == nil {
		to, e.options.Forms, err = f.defaultSchema(from)
		if err != nil {
			return nil, err
		}
	}
	e.mapping, err = byPosition(from, to, f.dateFormat, f.zone)
	return e, err
}

// defaultSchema returns the columns of a job without parquetSchema, and their forms by ID.
func (f *parquetFormat) defaultSchema(from *rows.Schema) (*rows.Schema, map[int]parquet.Form, error) {
	fields, err := columnlist.CompleteDistinct(f.fields, from)
	if err != nil {
		return nil, nil, err
	}
	to := flow.NewSchema(fields)
	forms := map[int]parquet.Form{}
	for i, field := range to.Fields {
		form := defaultForm(field.Type, f.typeNames[i])
		if f.exactTimes && f.typeNames[i] == "" {
			form.Int96 = false
		}
		if form.Int96 {
			to.Fields[i].Type.Kind = rows.TimestampTZ
		}
		forms[field.ID] = form
	}
	return to, forms, nil
}

func (e *parquetEncoder) Prepare(c *flow.Chunk) error {
	if err := e.mapping.Apply(c); err != nil {
		return err
	}
	var faults []text.Fault
	for row, err := range e.options.Misfits(c.Batch) {
		faults = append(faults, text.Fault{Row: row, Reason: err.Error()})
	}
	c.Reject(faults)
	return nil
}

func (e *parquetEncoder) GroupBytes() int64 { return rowGroupBytes }

func (e *parquetEncoder) NewFile(out io.Writer, _ string) (File, error) {
	if len(e.mapping.To.Fields) == 0 {
		return nil, nil
	}
	return parquetFile{e.options.NewWriter(out, e.mapping.To)}, nil
}

type parquetFile struct{ writer *parquet.Writer }

func (f parquetFile) Write(chunks []*flow.Chunk, maxBytes int64) ([]*flow.Chunk, error) {
	if f.writer.Size() >= maxBytes {
		return chunks, nil
	}
	batches := make([]rows.Batch, len(chunks))
	for i, c := range chunks {
		batches[i] = c.Batch
	}
	return nil, f.writer.WriteRowGroup(batches)
}

func (f parquetFile) Close() error {
	_, err := f.writer.Close()
	return err
}
