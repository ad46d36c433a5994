package kafka

// This file walks an LZ4 frame, and has the library decode each block straight into the scratch. The library's own
// frame reader keeps two buffers of up to 4 MiB for each goroutine, which adds over a tenth to a pipeline's memory.
// The frame's checksums are skipped, since the record batch has its own.

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/pierrec/lz4/v4"
)

const (
	lz4Magic = 0x184d2204
	// lz4HeaderBytes is the size of the magic number, the flags, the block size and the header's checksum.
	lz4HeaderBytes = 7

	lz4IndependentBlocks = 0x20
	lz4HasBlockChecksums = 0x10
	lz4HasContentSize    = 0x08
	lz4HasDictionary     = 0x01

	// lz4Uncompressed is set in the size of a block that is stored as it is.
	lz4Uncompressed = 1 << 31
	// lz4Window is how far back a block may refer into those before it.
	lz4Window = 64 << 10
)

func (s *Scratch) decompressLZ4(frame []byte) error {
	if len(frame) < lz4HeaderBytes || binary.LittleEndian.Uint32(frame) != lz4Magic || frame[4]&lz4HasDictionary != 0 {
		return errors.New("not an LZ4 frame")
	}
	flags := frame[4]
	sizeCode := (frame[5] >> 4) & 7
	maxBlockBytes := 1 << (8 + 2*sizeCode)
	at := lz4HeaderBytes
	if flags&lz4HasContentSize != 0 {
		at += 8
	}
	for at+4 <= len(frame) {
		header := binary.LittleEndian.Uint32(frame[at:])
		if header == 0 {
			return nil // the end mark
		}
		at += 4
		size := int(header &^ lz4Uncompressed)
		if size > len(frame)-at {
			break
		}
		block := frame[at : at+size]
		at += size
		if flags&lz4HasBlockChecksums != 0 {
			at += 4
		}

		var err error
		if header&lz4Uncompressed != 0 {
			s.reserve(size)
			err = s.extend(copy(s.spare(), block))
		} else {
			err = s.decompressLZ4Block(block, flags&lz4IndependentBlocks != 0, maxBlockBytes)
		}
		if err != nil {
			return err
		}
	}
	return io.ErrUnexpectedEOF
}

// decompressLZ4Block finds the room by trial, because a block does not state its size.
func (s *Scratch) decompressLZ4Block(block []byte, independent bool, maxBytes int) error {
	var history []byte
	if !independent {
		history = s.out[max(s.start, len(s.out)-lz4Window):]
	}
	for room := 4 * len(block); ; room = 2 * len(s.spare()) {
		s.reserve(min(room, maxBytes))
		n, err := lz4.UncompressBlockWithDict(block, s.spare(), history)
		if err == nil {
			return s.extend(n)
		}
		if len(s.spare()) >= maxBytes {
			return err
		}
	}
}
