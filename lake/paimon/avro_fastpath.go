package paimon

import (
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/avro"
)

// containerHeader and containerBlock are the parts of an Avro container file, as its specification gives them.
type containerHeader struct {
	Magic [4]byte           `avro:"magic"`
	Meta  map[string][]byte `avro:"meta"`
	Sync  [16]byte          `avro:"sync"`
}

type containerBlock struct {
	Count int64    `avro:"count"`
	Data  []byte   `avro:"data"`
	Sync  [16]byte `avro:"sync"`
}

const syncMarkerType = `{"type":"fixed","name":"sync","size":16}`

var (
	headerSchema = sync.OnceValue(func() *avro.Schema {
		return avro.MustParse(avroRecord("header",
			requiredField("magic", `{"type":"fixed","name":"magic","size":4}`),
			requiredField("meta", `{"type":"map","values":"bytes"}`),
			requiredField("sync", syncMarkerType),
		))
	})
	blockSchema = sync.OnceValue(func() *avro.Schema {
		return avro.MustParse(avroRecord("block",
			requiredField("count", `"long"`),
			requiredField("data", `"bytes"`),
			requiredField("sync", syncMarkerType),
		))
	})
	blockDecompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(16<<20)) // the options are valid
		return decoder
	})
)

// decodeOwnAvro is the fast path of decodeAvro, for an undamaged file that encodeAvro wrote. For any other file it
// returns false. The library's reader parses the schema of each file again, which costs about 60 times as much as
// decoding a small manifest. Without this path, expiring 100 snapshots takes three times the CPU.
func decodeOwnAvro[Record any](schema *avro.Schema, content []byte) (records []*Record, ok bool) {
	var header containerHeader
	rest, err := headerSchema().Decode(content, &header)
	isOwn := err == nil && string(header.Magic[:]) == "Obj\x01" &&
		string(header.Meta["avro.schema"]) == schema.String() &&
		string(header.Meta["avro.codec"]) == "zstandard"
	if !isOwn {
		return nil, false
	}
	for len(rest) > 0 {
		var block containerBlock
		rest, err = blockSchema().Decode(rest, &block)
		if err != nil || block.Sync != header.Sync || block.Count < 0 {
			return nil, false
		}
		data, err := blockDecompressor().DecodeAll(block.Data, nil)
		if err != nil {
			return nil, false
		}
		for range block.Count {
			record := new(Record)
			data, err = schema.Decode(data, record)
			if err != nil {
				return nil, false
			}
			records = append(records, record)
		}
		if len(data) > 0 {
			return nil, false
		}
	}
	return records, true
}
