package paimon

import (
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/avro"
)

// The two parts of an Avro container file, as its specification gives them.
var (
	headerSchema = sync.OnceValue(func() *avro.Schema {
		return avro.MustParse(record("header", plain("magic", `{"type":"fixed","name":"magic","size":4}`),
			plain("meta", `{"type":"map","values":"bytes"}`), plain("sync", `{"type":"fixed","name":"sync","size":16}`)))
	})
	blockSchema = sync.OnceValue(func() *avro.Schema {
		return avro.MustParse(record("block", plain("count", `"long"`), plain("data", `"bytes"`), plain("sync", `{"type":"fixed","name":"sync","size":16}`)))
	})
	blockDecoder = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(16<<20)) // the options are valid
		return decoder
	})
)

// decodeOwnAvro reads a sound file of encodeAvro's. The library's reader parses
// the schema of each file, which costs many times more than a small manifest's records.
func decodeOwnAvro[Record any](schema *avro.Schema, content []byte) (records []*Record, ok bool) {
	var header struct {
		Magic [4]byte           `avro:"magic"`
		Meta  map[string][]byte `avro:"meta"`
		Sync  [16]byte          `avro:"sync"`
	}
	rest, err := headerSchema().Decode(content, &header)
	if err != nil || string(header.Magic[:]) != "Obj\x01" || string(header.Meta["avro.schema"]) != schema.String() || string(header.Meta["avro.codec"]) != "zstandard" {
		return nil, false
	}
	for len(rest) > 0 {
		var block struct {
			Count int64    `avro:"count"`
			Data  []byte   `avro:"data"`
			Sync  [16]byte `avro:"sync"`
		}
		if rest, err = blockSchema().Decode(rest, &block); err != nil || block.Sync != header.Sync {
			return nil, false
		}
		data, err := blockDecoder().DecodeAll(block.Data, nil)
		for ; err == nil && block.Count > 0; block.Count-- {
			next := new(Record)
			data, err = schema.Decode(data, next)
			records = append(records, next)
		}
		if err != nil || block.Count != 0 || len(data) > 0 {
			return nil, false
		}
	}
	return records, true
}
