package paimon

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
)

// Java wants the fields in this order, and null first in a union.
var (
	listSchema = sync.OnceValue(func() *avro.Schema {
		return avro.MustParse(record("record",
			plain("_VERSION", `"int"`), plain("_FILE_NAME", `"string"`), plain("_FILE_SIZE", `"long"`),
			plain("_NUM_ADDED_FILES", `"long"`), plain("_NUM_DELETED_FILES", `"long"`),
			plain("_PARTITION_STATS", statisticsRecord("record__PARTITION_STATS")), plain("_SCHEMA_ID", `"long"`),
			nullable("_MIN_BUCKET", `"int"`), nullable("_MAX_BUCKET", `"int"`), nullable("_MIN_LEVEL", `"int"`), nullable("_MAX_LEVEL", `"int"`),
			nullable("_MIN_ROW_ID", `"long"`), nullable("_MAX_ROW_ID", `"long"`)))
	})
	manifestSchema = sync.OnceValue(func() *avro.Schema {
		const names = `{"type":"array","items":"string"}`
		return avro.MustParse(record("record",
			plain("_VERSION", `"int"`), plain("_KIND", `"int"`), plain("_PARTITION", `"bytes"`), plain("_BUCKET", `"int"`), plain("_TOTAL_BUCKETS", `"int"`),
			plain("_FILE", record("record__FILE",
				plain("_FILE_NAME", `"string"`), plain("_FILE_SIZE", `"long"`), plain("_ROW_COUNT", `"long"`),
				plain("_MIN_KEY", `"bytes"`), plain("_MAX_KEY", `"bytes"`),
				plain("_KEY_STATS", statisticsRecord("record__FILE__KEY_STATS")), plain("_VALUE_STATS", statisticsRecord("record__FILE__VALUE_STATS")),
				plain("_MIN_SEQUENCE_NUMBER", `"long"`), plain("_MAX_SEQUENCE_NUMBER", `"long"`), plain("_SCHEMA_ID", `"long"`), plain("_LEVEL", `"int"`),
				plain("_EXTRA_FILES", names), nullable("_CREATION_TIME", `{"type":"long","logicalType":"timestamp-millis"}`),
				nullable("_DELETE_ROW_COUNT", `"long"`), nullable("_EMBEDDED_FILE_INDEX", `"bytes"`), nullable("_FILE_SOURCE", `"int"`),
				nullable("_VALUE_STATS_COLS", names), nullable("_EXTERNAL_PATH", `"string"`),
				nullable("_FIRST_ROW_ID", `"long"`), nullable("_WRITE_COLS", names)))))
	})
	avroCodec = sync.OnceValue(func() ocf.Opt {
		return ocf.WithCodec(ocf.NopCloser(ocf.MustZstdCodec([]zstd.EOption{zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1 << 17)}, nil)))
	})
)

func plain(name, of string) []byte { return fmt.Appendf(nil, `{"name":%q,"type":%s}`, name, of) }

func nullable(name, of string) []byte {
	return fmt.Appendf(nil, `{"name":%q,"type":["null",%s],"default":null}`, name, of)
}

func record(name string, fields ...[]byte) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"namespace":"org.apache.paimon.avro.generated","fields":[%s]}`, name, bytes.Join(fields, []byte(",")))
}

func statisticsRecord(name string) string {
	return record(name, plain("_MIN_VALUES", `"bytes"`), plain("_MAX_VALUES", `"bytes"`), nullable("_NULL_COUNTS", `{"type":"array","items":["null","long"]}`))
}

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

// decodeAvro matches fields by name alone: writers name their records differently, and add fields.
func decodeAvro[Record any](schema *avro.Schema, content []byte) ([]*Record, error) {
	if records, ok := decodeOwnAvro[Record](schema, content); ok {
		return records, nil
	}
	r, err := ocf.NewReader(bytes.NewReader(content), avroCodec())
	if err != nil {
		return nil, err
	}
	defer func() { _ = r.Close() }() // it was only read
	ours := r.Schema().String() == schema.String()
	var records []*Record
	for {
		next := new(Record)
		if ours {
			err = r.Decode(next)
		} else {
			err = transcode(r, schema, next)
		}
		if errors.Is(err, io.EOF) {
			return records, nil
		} else if err != nil {
			return nil, err
		}
		records = append(records, next)
	}
}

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
