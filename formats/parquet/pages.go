package parquet

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// maxPageValues is the most that the encoder puts in a page, or in a dictionary.
const maxPageValues = pageLevels + stripRows

var pageDecoder = sync.OnceValue(func() *zstd.Decoder {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(maxFlatBytes)) // the options are valid
	return decoder
})

// page is one that appendPage wrote, unpacked.
type page struct {
	kind, count, encoding int
	content               []byte
}

// readPage takes the next page off a chunk. Its content goes into buffer.
func readPage(chunk *varints, buffer []byte) (p page, err error) {
	// A field's header is one byte, and any other than the expected one makes the checksum or a count wrong.
	field := func() int {
		chunk.take(1)
		return int(chunk.signed())
	}
	p.kind = field()
	size, stored, sum := field(), field(), uint32(field())
	chunk.take(1)
	if p.count, p.encoding = field(), field(); p.kind == dataPage {
		field()
		field()
	}
	chunk.take(2)
	compressed := chunk.take(stored)
	if chunk.failed || p.count <= 0 || p.count > maxPageValues || size < 0 || size > maxFlatBytes {
		return p, errDamagedPage
	}
	if crc32.ChecksumIEEE(compressed) != sum {
		return p, errors.New("a page differs from its checksum")
	}
	// With room to spare, both the decoder and appendShort move whole words.
	if cap(buffer) < size+shortBytes {
		buffer = make([]byte, 0, size+size/8+shortBytes)
	}
	if p.content, err = pageDecoder().DecodeAll(compressed, buffer[:0]); err == nil && len(p.content) != size {
		err = errDamagedPage
	}
	return p, err
}

const shortBytes = 16

// appendShort is append that needs no call for a short value, where both slices have room behind them.
func appendShort(out, value []byte) []byte {
	if n := len(out); len(value) <= shortBytes && cap(value) >= shortBytes && cap(out)-n >= shortBytes {
		*(*[shortBytes]byte)(out[n : n+shortBytes]) = [shortBytes]byte(value[:shortBytes])
		return out[:n+len(value)]
	}
	return append(out, value...)
}

// readByteArrays appends count plain values to v, and returns the rest of the page.
func readByteArrays(v *values, content []byte, count int) ([]byte, error) {
	data, offsets := v.data, v.offsets
	for range count {
		if len(content) < 4 {
			return nil, errDamagedPage
		}
		end := 4 + int(binary.LittleEndian.Uint32(content))
		if end > len(content) {
			return nil, errDamagedPage
		}
		data, content = appendShort(data, content[4:end]), content[end:]
		offsets = append(offsets, int32(len(data)))
	}
	v.data, v.offsets, v.count = data, offsets, v.count+count
	return content, nil
}
