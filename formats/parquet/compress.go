package parquet

import (
	"slices"

	"github.com/apache/arrow-go/v18/parquet/compress"

	"lakefeed/formats/parquet/internal/encoding"
)

// Codec is the compression of pages.
type Codec uint8

// The codecs.
const (
	Zstd Codec = iota
	Snappy
	Gzip
	Uncompressed
)

var codecs = [...]compress.Compression{
	Zstd:         compress.Codecs.Zstd,
	Snappy:       compress.Codecs.Snappy,
	Gzip:         compress.Codecs.Gzip,
	Uncompressed: compress.Codecs.Uncompressed,
}

// compress returns a page as it is stored, in the memory of buffer.
func (e *encoder) compress(buffer, page []byte, valueEncoding int) []byte {
	if e.leaf.codec == Zstd {
		return e.zstd.Append(buffer[:0], page, valueEncoding == encoding.Plain && e.leaf.physical == typeInt64)
	}
	codec, _ := compress.GetCodec(codecs[e.leaf.codec]) // all are built in
	room := int(codec.CompressBound(int64(len(page))))
	return codec.Encode(slices.Grow(buffer[:0], room)[:room], page)
}
