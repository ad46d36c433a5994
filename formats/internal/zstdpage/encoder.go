// Package zstdpage compresses the pages of columnar files into standard Zstandard frames (RFC 8878).
//
// Compression is the largest cost of writing a table, and a page allows short cuts that a general encoder cannot take:
// it is all in memory, and it is often an array of numbers. Against klauspost/compress at level 1, this saves over a
// tenth of a whole job's CPU time, with output that is no larger. docs/performance.md has the figures.
//
// The terms are the RFC's. A frame is made of blocks. A block is a list of sequences, each of which is some literal
// bytes and then a match: a copy of earlier bytes. Start at Encoder.Append. For each block, match.go finds the
// matches, split.go turns them into literals and sequences, and sequences.go and table.go give those their entropy
// coding.
package zstdpage

import (
	"encoding/binary"
	"errors"

	"github.com/klauspost/compress/huff0"
)

const (
	blockBytes = 128 << 10
	// segmentBytes is the window. A longer page is compressed as several segments, which share no matches.
	segmentLog   = 21
	segmentBytes = 1 << segmentLog

	// The types of blocks.
	rawBlock        = 0
	compressedBlock = 2
)

// Encoder keeps its tables and buffers from page to page. The zero value is ready. It serves one goroutine.
type Encoder struct {
	// matcher is large, so it is made on first use.
	matcher *matcher
	block
	huffman huff0.Scratch
	tables  [3]table
}

// Append appends the frame of a page of less than 4 GiB. integers is a hint that the page ends in an array of 64-bit
// integers, for which there is a faster search. The frame is valid either way.
func (e *Encoder) Append(out, page []byte, integers bool) []byte {
	if e.matcher == nil {
		e.matcher = new(matcher)
	}
	out = appendFrameHeader(out, len(page))
	for {
		size := min(len(page), segmentBytes)
		out = e.appendSegment(out, page, size, integers)
		page = page[size:]
		if len(page) == 0 {
			return out
		}
	}
}

func appendFrameHeader(out []byte, size int) []byte {
	const (
		magic = 0xfd2fb528
		// These are flags of the header's first byte.
		sizeInFourBytes = 2 << 6
		singleSegment   = 1 << 5

		windowDescriptor = (segmentLog - 10) << 3
	)
	out = binary.LittleEndian.AppendUint32(out, magic)
	switch {
	case size < 256:
		return append(out, singleSegment, byte(size))
	case size <= segmentBytes:
		out = append(out, sizeInFourBytes|singleSegment)
	default:
		out = append(out, sizeInFourBytes, windowDescriptor)
	}
	return binary.LittleEndian.AppendUint32(out, uint32(size))
}

// appendSegment compresses the first size bytes of the rest of a page.
func (e *Encoder) appendSegment(out, rest []byte, size int, integers bool) []byte {
	e.matcher.beginSegment(size)
	e.repeat = 0
	// Blocks are of one size, so that no short one pays for entropy tables of its own.
	blocks := max(1, (size+blockBytes-1)/blockBytes)
	for i := range blocks {
		from := size * i / blocks
		to := size * (i + 1) / blocks
		repeatBefore := e.repeat
		e.split(rest[:to], from, e.matcher.findMatches(rest, from, to, integers))

		var compressed bool
		out, compressed = e.appendBlock(out, rest[from:to], to == len(rest))
		if !compressed {
			e.repeat = repeatBefore // decoders do not learn offsets from a raw block
		}
	}
	return out
}

// appendBlock appends e.block compressed, or the block's raw content if compression saves no more than a 64th.
func (e *Encoder) appendBlock(out, content []byte, last bool) (_ []byte, compressed bool) {
	const headerBytes = 3
	out = append(out, make([]byte, headerBytes)...)
	start := len(out)
	out = e.appendLiterals(out)
	out = e.appendSequences(out)
	kind := compressedBlock
	if len(out)-start >= len(content)-len(content)/64 {
		out = append(out[:start], content...)
		kind = rawBlock
	}
	header := (len(out)-start)<<3 | kind<<1
	if last {
		header |= 1
	}
	copy(out[start-headerBytes:], []byte{byte(header), byte(header >> 8), byte(header >> 16)})
	return out, kind == compressedBlock
}

// appendLiterals appends a block's literals section. Its header has the type in two bits, the format of the sizes in
// two more, and then the sizes.
func (e *Encoder) appendLiterals(out []byte) []byte {
	const raw, repeated, huffman = 0, 1, 2
	count := uint64(len(e.literals))
	header := func(value uint64, size int) []byte {
		return binary.LittleEndian.AppendUint64(out, value)[:len(out)+size]
	}
	if count >= 64 {
		e.huffman.Reuse = huff0.ReusePolicyNone
		e.huffman.WantLogLess = 5 // coding must save a 32nd
		coded, _, err := huff0.Compress4X(e.literals, &e.huffman)
		switch size := uint64(len(coded)); {
		case errors.Is(err, huff0.ErrUseRLE):
			return append(header(repeated|3<<2|count<<4, 3), e.literals[0])
		case err != nil: // the literals do not compress
		case count < 1<<10:
			return append(header(huffman|1<<2|count<<4|size<<14, 3), coded...)
		default:
			return append(header(huffman|3<<2|count<<4|size<<22, 5), coded...)
		}
	}
	return append(header(raw|3<<2|count<<4, 3), e.literals...)
}
