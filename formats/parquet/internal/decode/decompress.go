package decode

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

var errPageSize = errors.New("its size is not what its header says")

// zstdDecoder is shared because DecodeAll may run concurrently and its tables are large. The options are valid.
var zstdDecoder, _ = zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0))

// maxRatio is the most by which a codec can shrink data, where that is a useful limit.
var maxRatio = map[compress.Compression]int{
	compress.Codecs.Uncompressed: 1,
	compress.Codecs.Snappy:       32,
	compress.Codecs.Lz4:          256,
	compress.Codecs.Lz4Raw:       256,
	compress.Codecs.Gzip:         1100,
	compress.Codecs.Zstd:         1 << 16,
}

// canExpand reports whether a page's claimed size is possible, before memory is allocated for it.
func canExpand(codec compress.Compression, storedSize, expandedSize int) bool {
	ratio, isLimited := maxRatio[codec]
	return !isLimited || expandedSize <= ratio*storedSize
}

// decompress fills out exactly. Arrow's own snappy and zstd would grow it to any size.
func decompress(codec compress.Compression, out, stored []byte) error {
	if len(out) == 0 {
		return nil
	}
	size, err := decompressInto(codec, out, stored)
	if err == nil && size != len(out) {
		err = errPageSize
	}
	if err != nil {
		return fmt.Errorf("a page (%v) is corrupt: %w", codec, err)
	}
	return nil
}

// decompressInto returns the size of the content. Unless that is len(out), out may hold anything.
func decompressInto(codec compress.Compression, out, stored []byte) (int, error) {
	switch codec {
	case compress.Codecs.Uncompressed:
		copy(out, stored)
		return len(stored), nil
	case compress.Codecs.Snappy:
		size, err := snappy.DecodedLen(stored)
		if err == nil && size == len(out) {
			_, err = snappy.Decode(out, stored)
		}
		return size, err
	case compress.Codecs.Zstd:
		content, err := zstdDecoder.DecodeAll(stored, out[:0])
		return len(content), err
	case compress.Codecs.Lz4:
		// Hadoop frames its blocks. Early Arrow wrote a bare block under the same name.
		if decompressHadoopLZ4(out, stored) {
			return len(out), nil
		}
		return lz4.UncompressBlock(stored, out)
	case compress.Codecs.Lz4Raw:
		return lz4.UncompressBlock(stored, out)
	default:
		decoder, err := compress.GetCodec(codec)
		if err != nil {
			return 0, err
		}
		content, err := compress.Decode(decoder, out[:len(out):len(out)], stored)
		return len(content), err
	}
}

// decompressHadoopLZ4 reads frames. Each is its expanded size, and then blocks with their stored sizes.
func decompressHadoopLZ4(out, stored []byte) bool {
	const sizeBytes = 4
	leftInFrame := 0
	for len(out) > 0 {
		if len(stored) < sizeBytes {
			return false
		}
		size := int(binary.BigEndian.Uint32(stored))
		stored = stored[sizeBytes:]
		if leftInFrame == 0 {
			leftInFrame = size
			continue
		}
		if leftInFrame > len(out) || size > len(stored) {
			return false
		}
		n, err := lz4.UncompressBlock(stored[:size], out[:leftInFrame])
		if err != nil {
			return false
		}
		stored = stored[size:]
		out = out[n:]
		leftInFrame -= n
	}
	return true
}
