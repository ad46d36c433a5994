package external

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

var errPageSize = errors.New("its size is not what its header says")

// zstdDecoder is shared because DecodeAll may run concurrently and its tables are large.
var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0))
})

// maxRatio is the most by which a codec can shrink data, where that is a useful limit.
var maxRatio = map[compress.Compression]int64{
	compress.Codecs.Uncompressed: 1, compress.Codecs.Snappy: 32, compress.Codecs.Lz4: 256, compress.Codecs.Lz4Raw: 256,
	compress.Codecs.Gzip: 1100, compress.Codecs.Zstd: 1 << 16,
}

// expand fills out exactly. Arrow's own snappy and zstd would grow it to any size.
func expand(codec compress.Compression, out, stored []byte) error {
	if len(out) == 0 {
		return nil
	}
	n, err := decompress(codec, out[:len(out):len(out)], stored)
	if err == nil && n != len(out) {
		err = errPageSize
	}
	if err != nil {
		return fmt.Errorf("a page (%v) is corrupt: %w", codec, err)
	}
	return nil
}

func decompress(codec compress.Compression, out, stored []byte) (n int, err error) {
	switch codec {
	case compress.Codecs.Uncompressed:
		copy(out, stored)
		return len(stored), nil
	case compress.Codecs.Snappy:
		if n, err = snappy.DecodedLen(stored); err == nil && n == len(out) {
			_, err = snappy.Decode(out, stored)
		}
		return n, err
	case compress.Codecs.Zstd:
		decoder, err := zstdDecoder()
		if err == nil {
			out, err = decoder.DecodeAll(stored, out[:0])
		}
		return len(out), err
	case compress.Codecs.Lz4:
		// Hadoop frames its blocks. Early Arrow wrote a bare one under the same name.
		if hadoopLZ4(out, stored) {
			return len(out), nil
		}
		return lz4.UncompressBlock(stored, out)
	default:
		arrow, err := compress.GetCodec(codec)
		if err == nil {
			out, err = compress.Decode(arrow, out, stored)
		}
		return len(out), err
	}
}

// hadoopLZ4 reads frames, each an expanded size and then sized blocks that add up to it.
func hadoopLZ4(out, stored []byte) bool {
	size := func(limit int) int {
		if len(stored) < 4 || int64(binary.BigEndian.Uint32(stored)) > int64(limit) {
			return -1
		}
		n := int(binary.BigEndian.Uint32(stored))
		stored = stored[4:]
		return n
	}
	for len(out) > 0 {
		frame := size(len(out))
		if frame < 0 {
			return false
		}
		for frame > 0 {
			block := size(len(stored) - 4)
			if block < 0 {
				return false
			}
			n, err := lz4.UncompressBlock(stored[:block], out[:frame])
			if err != nil {
				return false
			}
			out, stored, frame = out[n:], stored[block:], frame-n
		}
	}
	return true
}
