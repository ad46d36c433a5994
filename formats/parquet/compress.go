package parquet

import (
	"slices"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/zstd"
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

// zstdEncoder compresses at level 1, on as many goroutines at once as there are cores.
var zstdEncoder = func() *zstd.Encoder {
	encoder, _ := zstd.NewWriter(nil, // the options are valid
		zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithWindowSize(2<<20),
		zstd.WithAllLitEntropyCompression(true), // or text without repeats, such as random IDs, would not shrink
		zstd.WithEncoderCRC(false),              // a page has its own checksum
		zstd.WithZeroFrames(true))
	// The first use makes a channel, which must not belong to the testing/synctest bubble of whichever test is first.
	encoder.EncodeAll([]byte{0}, nil)
	return encoder
}()

// compress returns a page as it is stored, in the memory of buffer.
func (c Codec) compress(buffer, page []byte) []byte {
	if c == Zstd {
		return zstdEncoder.EncodeAll(page, buffer[:0])
	}
	codec, _ := compress.GetCodec(codecs[c]) // all are built in
	room := int(codec.CompressBound(int64(len(page))))
	return codec.Encode(slices.Grow(buffer[:0], room)[:room], page)
}
