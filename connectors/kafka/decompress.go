package kafka

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

const (
	codecNone = iota
	codecGzip
	codecSnappy
	codecLZ4
	codecZstd
)

const (
	// maxBatchBytes limits the decompressed size of one batch.
	maxBatchBytes = 256 << 20
	// maxKeptScratch is the largest buffer that a Scratch keeps from one chunk to the next.
	maxKeptScratch = 8 << 20
)

var errTooLarge = fmt.Errorf(
	"the record batch decompresses to more than %d MiB: lower the producer's batch size", maxBatchBytes>>20)

// Scratch is the memory that one goroutine reuses to read chunks. The zero value is ready.
type Scratch struct {
	// out holds decompressed batches, and out[start:] is the one being decompressed.
	out   []byte
	start int
	// decompressedBytes counts the bytes produced since the last reset, which may lie in several buffers.
	decompressedBytes int
	// limit replaces maxBatchBytes in tests.
	limit int

	source bytes.Reader
	gzip   *gzip.Reader
	zstd   *zstd.Decoder

	// lastHeaders are the encoded headers of the last record visited.
	lastHeaders []byte
}

// reset forgets the last chunk, and sizes the buffer so that another like it would fit.
func (s *Scratch) reset() {
	switch {
	case cap(s.out) > maxKeptScratch:
		s.out = nil
	case s.decompressedBytes > cap(s.out) && s.decompressedBytes < maxKeptScratch/2:
		s.out = make([]byte, 0, s.decompressedBytes+s.decompressedBytes/2)
	}
	s.out = s.out[:0]
	s.start = 0
	s.decompressedBytes = 0
}

// reserve makes room for n more bytes. If that takes a new buffer, only the current batch moves to it: the caller
// still uses the records of earlier batches where they are.
func (s *Scratch) reserve(n int) {
	if len(s.spare()) >= n {
		return
	}
	current := s.out[s.start:]
	needed := len(current) + max(n, len(current)/2)
	doubled := min(2*cap(s.out), maxKeptScratch/2)
	s.out = append(make([]byte, 0, max(needed, doubled)), current...)
	s.start = 0
}

func (s *Scratch) maxSize() int { return cmp.Or(s.limit, maxBatchBytes) }

// spare returns the room after the current batch.
func (s *Scratch) spare() []byte { return s.out[len(s.out):cap(s.out)] }

// extend adds the first n bytes of spare to the current batch.
func (s *Scratch) extend(n int) error {
	s.out = s.out[:len(s.out)+n]
	if len(s.out)-s.start > s.maxSize() {
		return errTooLarge
	}
	return nil
}

// decompress returns the records of one batch, which stay valid until reset.
func (s *Scratch) decompress(codec byte, data []byte) (records []byte, err error) {
	s.start = len(s.out)
	switch codec {
	case codecNone:
		return data, nil
	case codecGzip:
		err = s.decompressGzip(data)
	case codecSnappy:
		err = s.decompressSnappy(data)
	case codecLZ4:
		err = s.decompressLZ4(data)
	case codecZstd:
		err = s.decompressZstd(data)
	default:
		err = fmt.Errorf("unknown compression codec %d", codec)
	}
	if err != nil {
		return nil, fmt.Errorf("decompress: %w", err)
	}
	s.decompressedBytes += len(s.out) - s.start
	return s.out[s.start:], nil
}

func (s *Scratch) decompressGzip(data []byte) error {
	if s.gzip == nil {
		s.gzip = new(gzip.Reader)
	}
	s.source.Reset(data)
	defer s.source.Reset(nil) // so that the scratch does not keep the response in memory
	if err := s.gzip.Reset(&s.source); err != nil {
		return err
	}
	return s.readAll(s.gzip)
}

// readAll appends a decompressor's output to the current batch.
func (s *Scratch) readAll(decompressor io.Reader) error {
	for {
		s.reserve(32 << 10)
		n, readErr := decompressor.Read(s.spare())
		if err := s.extend(n); err != nil {
			return err
		}
		if readErr == io.EOF {
			return nil
		}
		if readErr != nil {
			return readErr
		}
	}
}

// decompressSnappy reads one bare block or, as Java clients write, a series of blocks in xerial's framing.
// The xerial package cannot tell the size beforehand, which is needed to refuse a batch that is too large.
func (s *Scratch) decompressSnappy(data []byte) error {
	const xerialMagic, xerialHeaderSize = "\x82SNAPPY\x00", 16
	if len(data) < xerialHeaderSize || string(data[:len(xerialMagic)]) != xerialMagic {
		return s.decompressSnappyBlock(data)
	}
	data = data[xerialHeaderSize:]
	for len(data) > 0 {
		if len(data) < 4 {
			return io.ErrUnexpectedEOF
		}
		size := int64(binary.BigEndian.Uint32(data))
		data = data[4:]
		if size > int64(len(data)) {
			return io.ErrUnexpectedEOF
		}
		if err := s.decompressSnappyBlock(data[:size]); err != nil {
			return err
		}
		data = data[size:]
	}
	return nil
}

func (s *Scratch) decompressSnappyBlock(block []byte) error {
	const maxRatio = 22 // the best that Snappy can do is 64 bytes from 3
	size, err := s2.DecodedLen(block)
	switch {
	case err != nil:
		return err
	case size > s.maxSize()-(len(s.out)-s.start):
		return errTooLarge
	case size/maxRatio > len(block):
		return s2.ErrCorrupt
	}
	s.reserve(size)
	if _, err := s2.Decode(s.spare()[:size], block); err != nil {
		return err
	}
	return s.extend(size)
}

func (s *Scratch) decompressZstd(data []byte) (err error) {
	if s.zstd == nil {
		// Used through DecodeAll alone, a decoder starts no goroutines and need not be closed.
		s.zstd, err = zstd.NewReader(nil,
			zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(uint64(s.maxSize())), zstd.IgnoreChecksum(true))
		if err != nil {
			return err
		}
	}
	s.reserve(max(4*len(data), 128<<10))
	room := s.spare()
	records, err := s.zstd.DecodeAll(data, room[:0])
	switch {
	case errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return errTooLarge
	case err != nil || len(records) == 0:
		return err
	case &records[0] != &room[0]: // the decoder has moved to a larger buffer
		s.out = records[:0]
		s.start = 0
	}
	return s.extend(len(records))
}
