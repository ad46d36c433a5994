package hudi

import (
	"io"

	"lakefeed/formats/parquet"
	"lakefeed/formats/rows"
)

func writeParquet(out io.Writer, batches []rows.Batch) error {
	file := newParquetWriter(out, batches[0].Schema, "")
	if err := file.WriteRowGroup(batches); err != nil {
		return err
	}
	_, err := file.Close()
	return err
}

// newParquetWriter writes decimals as Avro's fixed, which is what the table's schema says.
func newParquetWriter(out io.Writer, schema *rows.Schema, avro string) *parquet.Writer {
	options := parquet.Options{Forms: map[int]parquet.Form{}}
	if addDecimalForms(options.Forms, schema.Fields); avro != "" {
		options.Metadata = map[string]string{"parquet.avro.schema": avro}
	}
	return options.NewWriter(out, schema)
}

func addDecimalForms(forms map[int]parquet.Form, fields []rows.Field) {
	for _, f := range fields {
		if addDecimalForms(forms, f.Type.Fields); f.Type.Kind == rows.Decimal {
			forms[f.ID] = parquet.Form{DecimalBytes: parquet.DecimalBytes(f.Type.Precision)}
		}
	}
}
