package batch

import (
	"fmt"
	"io"
	"strings"
	"time"

	arrowparquet "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"lakefeed/batch/script"
	"lakefeed/formats/parquet"
	"lakefeed/formats/parquet/external"
	"lakefeed/formats/rows"
	"lakefeed/formats/text"
)

// rowGroupBytes is the memory of the rows that become one row group.
const rowGroupBytes = 16 << 20

var parquetCodecs = map[string]parquet.Codec{"none": parquet.Uncompressed, "snappy": parquet.Snappy, "gzip": parquet.Gzip, "zstd": parquet.Zstd}

// parquetOutput takes its columns from parquetSchema, a column list or the reader.
type parquetOutput struct {
	zone    *time.Location
	pattern string
	options parquet.Options
	// message is set with parquetSchema, and fields with a column list.
	message *rows.Schema
	fields  []rows.Field
	// typeNames tell tinyint from int and timestamp from timestamptz.
	typeNames []string
	// exactTimes keeps the reader's types of times, which a database gives, in place of DataWorks' forms.
	exactTimes bool
}

func (j *Job) newParquetOutput(p script.Value) (_ outputFormat, extension string) {
	codec := p.Get("compress").Choice("none", "none", "snappy", "gzip", "zstd")
	o := &parquetOutput{zone: j.zone, exactTimes: j.fromDatabase, pattern: p.Get("dateFormat").Text(), options: parquet.Options{Codec: parquetCodecs[codec]}}
	o.options.Metadata = external.ProlepticMetadata()
	// DataWorks has no zstd for Parquet, so no script written for it meets a new encoding.
	o.options.Deltas = codec == "zstd"
	message, list := p.Get("parquetSchema"), p.Get("column")
	if p.Get("dataxParquetMode").Choice("columns", "columns", "fields") == "fields" {
		message.Required(`the schema, since dataxParquetMode is "fields"`)
	}
	if !message.Blank() {
		p.Unused("column")
		if err := o.readMessage(message.Text()); err != nil {
			message.Fail("%s", strings.TrimPrefix(err.Error(), "parquetSchema: "))
		}
	} else {
		o.fields = readFields(list, columnType)
		for _, item := range list.Items() {
			name := ""
			if item.IsObject() {
				name = strings.ToLower(strings.TrimSpace(item.Get("type").Text()))
			}
			o.typeNames = append(o.typeNames, name)
		}
	}
	if codec == "none" {
		return o, ".parquet"
	}
	return o, "." + codec + ".parquet"
}

func (o *parquetOutput) readMessage(text string) (err error) {
	if o.message, err = external.ParseSchema(text); err != nil {
		return err
	}
	stored, err := external.StoredAs(text)
	if err != nil {
		return err
	}
	o.options.Forms = map[int]parquet.Form{}
	for id := 1; id <= o.message.LastID; id++ {
		if column := stored[id]; column != nil {
			var ok bool
			if o.options.Forms[id], ok = formOf(column); !ok {
				return fmt.Errorf("%s: %v (%v) can be read but not written; use a signed integer, UTF8, "+
					"a time in MILLIS or MICROS, or a DECIMAL on int32, int64 or up to 16 fixed bytes", column.Path(), column.PhysicalType(), column.LogicalType())
			}
		}
	}
	return nil
}

func formOf(column *schema.Column) (form parquet.Form, ok bool) {
	physical := column.PhysicalType()
	switch logical := column.LogicalType().(type) {
	case schema.NoLogicalType, schema.StringLogicalType, schema.DateLogicalType, schema.UUIDLogicalType:
		return parquet.Form{Int96: physical == arrowparquet.Types.Int96}, true
	case schema.IntLogicalType:
		return parquet.Form{Bits: int(logical.BitWidth()) % 32}, logical.IsSigned()
	case interface{ TimeUnit() schema.TimeUnitType }:
		return parquet.Form{Millis: logical.TimeUnit() == schema.TimeUnitMillis}, logical.TimeUnit() != schema.TimeUnitNanos
	case schema.DecimalLogicalType:
		if physical == arrowparquet.Types.FixedLenByteArray {
			return parquet.Form{DecimalBytes: column.TypeLength()}, column.TypeLength() <= 16
		}
		return parquet.Form{DecimalInt64: physical == arrowparquet.Types.Int64}, physical != arrowparquet.Types.ByteArray
	}
	return form, false
}

// defaultForm follows the table of types that DataWorks uses without parquetSchema.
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
	mapping *mapping
	options parquet.Options
}

func (o *parquetOutput) bind(from *rows.Schema) (_ encoder, err error) {
	e, to := &parquetEncoder{options: o.options}, o.message
	if to == nil {
		fields, err := completeFields(o.fields, from)
		if err == nil {
			err = checkNames(fields)
		}
		if err != nil {
			return nil, err
		}
		to, e.options.Forms = newSchema(fields), map[int]parquet.Form{}
		names := append(o.typeNames[:len(o.typeNames):len(o.typeNames)], make([]string, len(fields))...)
		for i, field := range to.Fields {
			form := defaultForm(field.Type, names[i])
			if o.exactTimes && names[i] == "" {
				form.Int96 = false
			}
			if e.options.Forms[field.ID] = form; form.Int96 {
				to.Fields[i].Type.Kind = rows.TimestampTZ
			}
		}
	}
	e.mapping, err = byPosition(from, to, o.pattern, o.zone)
	return e, err
}

func (e *parquetEncoder) prepare(c *chunk) error {
	if err := e.mapping.apply(c); err != nil {
		return err
	}
	var faults []text.Fault
	for row, err := range e.options.Misfits(c.batch) {
		faults = append(faults, text.Fault{Row: row, Reason: err.Error()})
	}
	c.reject(faults, c.batch)
	return nil
}

func (e *parquetEncoder) groupBytes() int64 { return rowGroupBytes }

func (e *parquetEncoder) newFile(out io.Writer, _ string) (file, error) {
	if len(e.mapping.to.Fields) == 0 {
		return nil, nil
	}
	return parquetFile{e.options.NewWriter(out, e.mapping.to)}, nil
}

type parquetFile struct{ writer *parquet.Writer }

func (f parquetFile) write(chunks []*chunk, maxBytes int64) ([]*chunk, error) {
	if f.writer.Size() >= maxBytes {
		return chunks, nil
	}
	return nil, f.writer.WriteRowGroup(batchesOf(chunks))
}

func (f parquetFile) close() error {
	_, err := f.writer.Close()
	return err
}
