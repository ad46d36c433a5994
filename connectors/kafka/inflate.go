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
	"github.com/pierrec/lz4/v4"
)

const (
	codecNone = iota
	codecGzip
	codecSnappy
	codecLZ4
	codecZstd
)

const (
	maxInflatedSize = 256 << 20
	maxKeptScratch  = 8 << 20
)

var errTooLarge = fmt.Errorf("the record batch inflates to more than %d MiB: lower the producer's batch size", maxInflatedSize>>20)

// Scratch is the memory that one goroutine reuses to read chunks. The zero value is ready.
type Scratch struct {
	// out holds inflated batches, and out[start:] is the one being inflated.
	out   []byte
	start int
	// inflated counts the bytes produced since the last reset, which may lie in several buffers.
	inflated int
	// limit replaces maxInflatedSize if it is set.
	limit int

	source bytes.Reader
	gzip   *gzip.Reader
	zstd   *zstd.Decoder

	lastHeaders []byte
}

// reset forgets the last chunk, and sizes the buffer so that another like it would fit.
func (s *Scratch) reset() {
	switch {
	case cap(s.out) > maxKeptScratch:
		s.out = nil
	case s.inflated > cap(s.out) && s.inflated < maxKeptScratch/2:
		s.out = make([]byte, 0, s.inflated+s.inflated/2)
	}
	s.out, s.start, s.inflated = s.out[:0], 0, 0
}

// reserve makes room for n more bytes. Earlier batches stay where they are, since their records are in use.
func (s *Scratch) reserve(n int) {
	if cap(s.out)-len(s.out) < n {
		current := s.out[s.start:]
		size := max(len(current)+max(n, len(current)/2), min(2*cap(s.out), maxKeptScratch/2))
		s.out, s.start = append(make([]byte, 0, size), current...), 0
	}
}

func (s *Scratch) maxSize() int { return cmp.Or(s.limit, maxInflatedSize) }

func (s *Scratch) spare() []byte { return s.out[len(s.out):cap(s.out)] }

// extend takes in n bytes that were written to the spare room.
func (s *Scratch) extend(n int) error {
	if s.out = s.out[:len(s.out)+n]; len(s.out)-s.start > s.maxSize() {
		return errTooLarge
	}
	return nil
}

func (s *Scratch) inflate(codec byte, data []byte) (records []byte, err error) {
	s.start = len(s.out)
	switch codec {
	case codecNone:
		return data, nil
	case codecGzip:
		err = s.inflateGzip(data)
	case codecSnappy:
		err = s.inflateSnappy(data)
	case codecLZ4:
		err = s.inflateLZ4(data)
	case codecZstd:
		err = s.inflateZstd(data)
	default:
		err = fmt.Errorf("unknown compression codec %d", codec)
	}
	if err != nil {
		return nil, fmt.Errorf("decompress: %w", err)
	}
	s.inflated += len(s.out) - s.start
	return s.out[s.start:], nil
}

func (s *Scratch) inflateGzip(data []byte) error {
	if s.gzip == nil {
		s.gzip = new(gzip.Reader)
	}
	s.source.Reset(data)
	defer s.source.Reset(nil) // lets go of the response
	if err := s.gzip.Reset(&s.source); err != nil {
		return err
	}
	for {
		s.reserve(32 << 10)
		n, err := s.gzip.Read(s.spare())
		if tooLarge := s.extend(n); tooLarge != nil || err == io.EOF {
			return tooLarge
		}
		if err != nil {
			return err
		}
	}
}

// inflateSnappy reads either one bare block or, as Java clients write, a series of them in xerial's framing.
func (s *Scratch) inflateSnappy(data []byte) error {
	const xerialMagic, xerialHeaderSize = "\x82SNAPPY\x00", 16
	if len(data) < xerialHeaderSize || string(data[:len(xerialMagic)]) != xerialMagic {
		return s.inflateSnappyBlock(data)
	}
	for data = data[xerialHeaderSize:]; len(data) > 0; {
		if len(data) < 4 || int64(binary.BigEndian.Uint32(data)) > int64(len(data)-4) {
			return io.ErrUnexpectedEOF
		}
		end := 4 + int(binary.BigEndian.Uint32(data))
		if err := s.inflateSnappyBlock(data[4:end]); err != nil {
			return err
		}
		data = data[end:]
	}
	return nil
}

func (s *Scratch) inflateSnappyBlock(block []byte) error {
	const maxRatio = 22 // three bytes copy at most 64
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

// inflateLZ4 walks the frame itself, to decode blocks in place. The frame's checksums add nothing to the batch's CRC.
func (s *Scratch) inflateLZ4(data []byte) error {
	const (
		magic             = 0x184d2204
		flagIndependent   = 0x20
		flagBlockChecksum = 0x10
		flagContentSize   = 0x08
		flagDictionary    = 0x01
		storedBit         = 1 << 31
		window            = 64 << 10
	)
	if len(data) < 7 || binary.LittleEndian.Uint32(data) != magic || data[4]&flagDictionary != 0 {
		return errors.New("not an LZ4 frame")
	}
	flags, maxBlockSize := data[4], 1<<(8+2*(data[5]>>4&7))
	at := 7
	if flags&flagContentSize != 0 {
		at += 8
	}
	for at+4 <= len(data) {
		header := binary.LittleEndian.Uint32(data[at:])
		size := int(header &^ storedBit)
		if at += 4; header == 0 {
			return nil
		}
		if size > len(data)-at {
			break
		}
		block := data[at : at+size]
		if at += size; flags&flagBlockChecksum != 0 {
			at += 4
		}

		var err error
		if header&storedBit != 0 {
			s.reserve(size)
			err = s.extend(copy(s.spare(), block))
		} else {
			var history []byte
			if flags&flagIndependent == 0 {
				history = s.out[max(s.start, len(s.out)-window):]
			}
			err = s.inflateLZ4Block(block, history, maxBlockSize)
		}
		if err != nil {
			return err
		}
	}
	return io.ErrUnexpectedEOF
}

// inflateLZ4Block finds the room by trial: a block does not state its size, and its limit may be 4 MiB.
func (s *Scratch) inflateLZ4Block(block, history []byte, limit int) error {
	for room := 4 * len(block); ; room = 2 * len(s.spare()) {
		s.reserve(min(room, limit))
		n, err := lz4.UncompressBlockWithDict(block, s.spare(), history)
		if err == nil {
			return s.extend(n)
		}
		if len(s.spare()) >= limit {
			return err
		}
	}
}

func (s *Scratch) inflateZstd(data []byte) (err error) {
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
	case &records[0] != &room[0]: // the decoder outgrew the room
		s.out, s.start = records[:0], 0
	}
	return s.extend(len(records))
}
