package paimon

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
)

// The Avro schemas of a manifest list and of a manifest. Java needs the fields in this order, and null first
// in a union.
var (
	listSchema = sync.OnceValue(func() *avro.Schema {
		return avro.MustParse(avroRecord("record",
			requiredField("_VERSION", `"int"`),
			requiredField("_FILE_NAME", `"string"`),
			requiredField("_FILE_SIZE", `"long"`),
			requiredField("_NUM_ADDED_FILES", `"long"`),
			requiredField("_NUM_DELETED_FILES", `"long"`),
			requiredField("_PARTITION_STATS", statisticsRecord("record__PARTITION_STATS")),
			requiredField("_SCHEMA_ID", `"long"`),
			optionalField("_MIN_BUCKET", `"int"`),
			optionalField("_MAX_BUCKET", `"int"`),
			optionalField("_MIN_LEVEL", `"int"`),
			optionalField("_MAX_LEVEL", `"int"`),
			optionalField("_MIN_ROW_ID", `"long"`),
			optionalField("_MAX_ROW_ID", `"long"`),
		))
	})
	manifestSchema = sync.OnceValue(func() *avro.Schema {
		return avro.MustParse(avroRecord("record",
			requiredField("_VERSION", `"int"`),
			requiredField("_KIND", `"int"`),
			requiredField("_PARTITION", `"bytes"`),
			requiredField("_BUCKET", `"int"`),
			requiredField("_TOTAL_BUCKETS", `"int"`),
			requiredField("_FILE", fileRecord()),
		))
	})
)

// avroCodec is shared by all readers and writers, because setting up zstd costs more than a small manifest.
var avroCodec = sync.OnceValue(func() ocf.Opt {
	options := []zstd.EOption{zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(128 << 10)}
	return ocf.WithCodec(ocf.NopCloser(ocf.MustZstdCodec(options, nil)))
})

func fileRecord() string {
	const stringArray = `{"type":"array","items":"string"}`
	return avroRecord("record__FILE",
		requiredField("_FILE_NAME", `"string"`),
		requiredField("_FILE_SIZE", `"long"`),
		requiredField("_ROW_COUNT", `"long"`),
		requiredField("_MIN_KEY", `"bytes"`),
		requiredField("_MAX_KEY", `"bytes"`),
		requiredField("_KEY_STATS", statisticsRecord("record__FILE__KEY_STATS")),
		requiredField("_VALUE_STATS", statisticsRecord("record__FILE__VALUE_STATS")),
		requiredField("_MIN_SEQUENCE_NUMBER", `"long"`),
		requiredField("_MAX_SEQUENCE_NUMBER", `"long"`),
		requiredField("_SCHEMA_ID", `"long"`),
		requiredField("_LEVEL", `"int"`),
		requiredField("_EXTRA_FILES", stringArray),
		optionalField("_CREATION_TIME", `{"type":"long","logicalType":"timestamp-millis"}`),
		optionalField("_DELETE_ROW_COUNT", `"long"`),
		optionalField("_EMBEDDED_FILE_INDEX", `"bytes"`),
		optionalField("_FILE_SOURCE", `"int"`),
		optionalField("_VALUE_STATS_COLS", stringArray),
		optionalField("_EXTERNAL_PATH", `"string"`),
		optionalField("_FIRST_ROW_ID", `"long"`),
		optionalField("_WRITE_COLS", stringArray),
	)
}

func statisticsRecord(name string) string {
	return avroRecord(name,
		requiredField("_MIN_VALUES", `"bytes"`),
		requiredField("_MAX_VALUES", `"bytes"`),
		optionalField("_NULL_COUNTS", `{"type":"array","items":["null","long"]}`),
	)
}

func requiredField(name, typeJSON string) string {
	return fmt.Sprintf(`{"name":%q,"type":%s}`, name, typeJSON)
}

func optionalField(name, typeJSON string) string {
	return fmt.Sprintf(`{"name":%q,"type":["null",%s],"default":null}`, name, typeJSON)
}

func avroRecord(name string, fields ...string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"namespace":"org.apache.paimon.avro.generated","fields":[%s]}`,
		name, strings.Join(fields, ","))
}

// encodeAvro returns an Avro container file of the records.
func encodeAvro[Record any](schema *avro.Schema, records []*Record) ([]byte, error) {
	var out bytes.Buffer
	w, err := ocf.NewWriter(&out, schema, avroCodec())
	if err != nil {
		return nil, err
	}
	for _, r := range records {
		if err := w.Encode(r); err != nil {
			return nil, err
		}
	}
	err = w.Close()
	return out.Bytes(), err
}

// decodeAvro reads an Avro container file. It matches fields by name alone, because other writers name their
// records differently and add fields. Avro's own schema resolution would refuse those names.
func decodeAvro[Record any](schema *avro.Schema, content []byte) ([]*Record, error) {
	if records, ok := decodeOwnAvro[Record](schema, content); ok {
		return records, nil
	}
	r, err := ocf.NewReader(bytes.NewReader(content), avroCodec())
	if err != nil {
		return nil, err
	}
	defer func() { _ = r.Close() }() // it was only read
	sameSchema := r.Schema().String() == schema.String()
	var records []*Record
	for {
		next := new(Record)
		if sameSchema {
			err = r.Decode(next)
		} else {
			err = transcode(r, schema, next)
		}
		if errors.Is(err, io.EOF) {
			return records, nil
		}
		if err != nil {
			return nil, err
		}
		records = append(records, next)
	}
}

// transcode reads one record of another schema, by way of a map from its field names.
func transcode(from *ocf.Reader, schema *avro.Schema, into any) error {
	var fields map[string]any
	if err := from.Decode(&fields); err != nil {
		return err
	}
	encoded, err := schema.Encode(fields)
	if err == nil {
		_, err = schema.Decode(encoded, into)
	}
	return err
}
