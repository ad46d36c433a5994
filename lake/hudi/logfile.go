package hudi

import (
	"encoding/binary"
	"io"
	"slices"

	"lakefeed/formats/parquet"
	"lakefeed/formats/rows"
)

const (
	logMagic         = "#HUDI#"
	logFormatVersion = 1
	avroBlockType    = 3
	parquetBlockType = 5
	instantHeader    = 0
	schemaHeader     = 2
)

// frame returns the bytes that go round a block's content in a log file.
func frame(instant, schema string, b block) (before, after []byte) {
	big := binary.BigEndian
	kind := uint32(parquetBlockType)
	if b.AvroFields > 0 {
		kind = avroBlockType
	}
	header := big.AppendUint32(big.AppendUint32(big.AppendUint32(nil, logFormatVersion), kind), 2)
	header = append(big.AppendUint32(big.AppendUint32(header, instantHeader), uint32(len(instant))), instant...)
	header = append(big.AppendUint32(big.AppendUint32(header, schemaHeader), uint32(len(schema))), schema...)
	header = big.AppendUint64(header, uint64(b.Size))
	// After the content come an empty footer and the length again, this time with the magic.
	length := uint64(len(header)) + uint64(b.Size) + 4 + 8
	return append(big.AppendUint64([]byte(logMagic), length), header...), big.AppendUint64(make([]byte, 4), length+uint64(len(logMagic)))
}

// logBlock returns a piece as a block of the commit's schema. Usually it is one already.
// Hudi reads Parquet blocks with the old form of lists, which has no null elements, so lists and maps go as Avro.
func (w *writer) logBlock(p piece) (staged block, err error) {
	schema, asAvro := w.shape.file, hasRepeats(w.shape.file.Fields)
	if !asAvro && p.shape.change.Equal(schema) {
		return p.block, nil
	}
	var batches []rows.Batch
	source := w.pending.stage.source(p.block)
	for batch, err := range source.read(schema) {
		if err != nil {
			return block{}, err
		}
		batches = append(batches, batch)
	}
	if staged.Rows = p.Rows; asAvro {
		staged.AvroFields = len(schema.Fields)
	}
	staged.span, err = w.pending.stage.add(func(out io.Writer) error {
		if asAvro {
			return writeAvroBlock(out, batches)
		}
		return writeParquet(out, batches)
	})
	return staged, err
}

func hasRepeats(fields []rows.Field) bool {
	return slices.ContainsFunc(fields, func(f rows.Field) bool {
		return f.Type.Kind == rows.List || f.Type.Kind == rows.Map || hasRepeats(f.Type.Fields)
	})
}

func writeParquet(out io.Writer, batches []rows.Batch) error {
	file := newParquetWriter(out, batches[0].Schema, "")
	if err := file.WriteRowGroup(batches); err != nil {
		return err
	}
	_, err := file.Close()
	return err
}

// newParquetWriter writes decimals as Avro's fixed, which Hudi's readers of logs insist on.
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
