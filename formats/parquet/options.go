package parquet

import (
	"io"
	"maps"
	"math"
	"slices"

	"lakefeed/formats/rows"
)

// Options are for files that are read through Avro.
type Options struct {
	// FixedDecimals stores small decimals too as fixed-length bytes.
	FixedDecimals bool
	// Metadata goes into the footer.
	Metadata map[string]string
}

// NewWriter starts a file with the options.
func (o Options) NewWriter(out io.Writer, schema *rows.Schema) *Writer {
	if o.FixedDecimals {
		schema = &rows.Schema{Fields: withFixedDecimals(schema.Fields)}
	}
	w := NewWriter(out, schema)
	w.metadata = o.Metadata
	return w
}

// withFixedDecimals gives decimals a Length, which physicalType obeys.
func withFixedDecimals(fields []rows.Field) []rows.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		t := &fields[i].Type
		if t.Fields = withFixedDecimals(t.Fields); t.Kind == rows.Decimal {
			t.Length = DecimalWidth(t.Precision)
		}
	}
	return fields
}

// DecimalWidth is the fewest bytes that hold every decimal of a precision.
func DecimalWidth(precision int) int {
	return int(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8))
}

func keyValues(t *thrift, id int, metadata map[string]string) {
	if len(metadata) == 0 {
		return
	}
	t.list(id, thriftStruct, len(metadata))
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		t.element(func() {
			t.binary(1, []byte(key))
			t.binary(2, []byte(metadata[key]))
		})
	}
}
