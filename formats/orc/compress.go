package orc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"lakefeed/formats/internal/zstdpage"
)

// codec is a kind of compression, numbered as files number it.
type codec int64

const (
	codecNone codec = iota
	codecZlib
	codecSnappy
	codecLZO
	codecLZ4
	codecZstd
)

var codecNames = []string{"none", "zlib", "snappy", "lzo", "lz4", "zstd", "brotli"}

const (
	// A chunk's header is a little-endian number: the size of its body, shifted left, plus 1 if that is not compressed.
	chunkHeaderBytes = 3
	// maxBlock bounds the size of a block, since a chunk's header has 23 bits for it.
	maxBlock = 1 << 23
)

func parseChunkHeader(header []byte) (size int, isCompressed bool) {
	number := int(header[0]) | int(header[1])<<8 | int(header[2])<<16
	return number >> 1, number&1 == 0
}

func (c codec) supported() bool { return c >= codecNone && c <= codecZstd && c != codecLZO }

func (c codec) String() string {
	if c >= 0 && int(c) < len(codecNames) {
		return codecNames[c]
	}
	return fmt.Sprintf("number %d", int64(c))
}

func parseCodec(name string) (codec, error) {
	if name == "" {
		return codecNone, nil
	}
	if c := codec(slices.Index(codecNames, strings.ToLower(name))); c.supported() {
		return c, nil
	}
	return 0, fmt.Errorf("ORC compression %q is not one of none, zlib, snappy, lz4 and zstd", name)
}

// zstdDecoder is shared because DecodeAll may run concurrently and its tables are large. The options are valid.
var zstdDecoder, _ = zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0))

var errChunkSize = errors.New("it is larger than the file's block size")

// decompressor serves all the streams of one stripe.
type decompressor struct {
	codec codec
	// block is the most that a chunk may hold.
	block int
	out   []byte
	flate io.ReadCloser
}

// expand returns a chunk's bytes, which are valid until the next call.
func (d *decompressor) expand(chunk []byte) ([]byte, error) {
	if d.out == nil {
		d.out = make([]byte, d.block+1) // the spare byte shows a chunk that is too long
	}
	out, err := d.decode(chunk)
	if err == nil && len(out) > d.block {
		err = errChunkSize
	}
	if err != nil {
		return nil, fmt.Errorf("a %v chunk is corrupt: %w", d.codec, err)
	}
	return out, nil
}

func (d *decompressor) decode(chunk []byte) ([]byte, error) {
	switch d.codec {
	case codecZlib:
		return d.inflate(chunk)
	case codecSnappy:
		if n, err := snappy.DecodedLen(chunk); err == nil && n > d.block {
			return nil, errChunkSize
		}
		return snappy.Decode(d.out, chunk)
	case codecLZ4:
		n, err := lz4.UncompressBlock(chunk, d.out)
		return d.out[:max(n, 0)], err
	default:
		return zstdDecoder.DecodeAll(chunk, d.out[:0])
	}
}

func (d *decompressor) inflate(chunk []byte) ([]byte, error) {
	if d.flate == nil {
		d.flate = flate.NewReader(bytes.NewReader(chunk))
	} else if err := d.flate.(flate.Resetter).Reset(bytes.NewReader(chunk), nil); err != nil {
		return nil, err
	}
	// Not io.ReadFull, which reports a short chunk and a cut-off one alike.
	for size := 0; size < len(d.out); {
		n, err := d.flate.Read(d.out[size:])
		size += n
		if err == io.EOF {
			return d.out[:size], nil
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, errChunkSize
}

// compressor serves all the streams of one writer.
type compressor struct {
	codec codec
	out   []byte
	flate *flate.Writer
	zstd  *zstdpage.Encoder
	lz4   *lz4.Compressor
}

func newCompressor(kind codec) (c *compressor, err error) {
	c = &compressor{codec: kind}
	switch kind {
	case codecZlib:
		c.flate, err = flate.NewWriter(nil, flate.DefaultCompression)
	case codecLZ4:
		c.lz4 = new(lz4.Compressor)
		c.out = make([]byte, lz4.CompressBlockBound(writeBlock))
	case codecZstd:
		c.zstd = new(zstdpage.Encoder)
	}
	return c, err
}

// chunk returns a block as the file stores it, in a new slice.
func (c *compressor) chunk(block []byte) []byte {
	if c.codec == codecNone {
		return bytes.Clone(block)
	}
	body := c.encode(block)
	header := len(body) << 1
	if len(body) == 0 || len(body) >= len(block) {
		body = block
		header = len(block)<<1 | 1
	}
	return slices.Concat([]byte{byte(header), byte(header >> 8), byte(header >> 16)}, body)
}

// encode returns nothing when the codec gives up, and the block is then stored as it is.
func (c *compressor) encode(block []byte) []byte {
	switch c.codec {
	case codecZlib:
		out := bytes.NewBuffer(c.out[:0])
		c.flate.Reset(out)
		if _, err := c.flate.Write(block); err != nil || c.flate.Close() != nil {
			return nil
		}
		c.out = out.Bytes()
	case codecSnappy:
		c.out = snappy.Encode(c.out[:cap(c.out)], block)
	case codecLZ4:
		n, err := c.lz4.CompressBlock(block, c.out)
		if err != nil {
			return nil
		}
		return c.out[:n]
	default:
		c.out = c.zstd.Append(c.out[:0], block, false)
	}
	return c.out
}
