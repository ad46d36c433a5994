// Package zstdpage compresses the pages of columnar files into standard Zstandard frames (RFC 8878), about as
// small as level 1's. It exists because compression is the largest cost of writing a table, and a page allows
// short cuts that a general encoder cannot take: it is all in memory, and it is often an array of numbers.
package zstdpage

import (
	"encoding/binary"
	"errors"

	"github.com/klauspost/compress/huff0"
)

const (
	blockBytes = 128 << 10
	// segmentBytes is the window. A longer page is compressed as several such parts, which share nothing.
	segmentLog   = 19
	segmentBytes = 1 << segmentLog

	rawBlock, compressedBlock = 0, 2
)

// Encoder keeps its tables and buffers from page to page. The zero value is ready. It serves one goroutine.
type Encoder struct {
	matcher
	huffman huff0.Scratch
	tables  [3]table
}

// Append appends the frame of a page of less than 4 GiB. If integers is set, the page ends in 64-bit integers.
func (e *Encoder) Append(out, page []byte, integers bool) []byte {
	const magic, sizeInFourBytes, singleSegment = 0xfd2fb528, 2 << 6, 1 << 5
	out = binary.LittleEndian.AppendUint32(out, magic)
	switch {
	case len(page) < 256:
		out = append(out, singleSegment, byte(len(page)))
	case len(page) <= segmentBytes:
		out = binary.LittleEndian.AppendUint32(append(out, sizeInFourBytes|singleSegment), uint32(len(page)))
	default:
		out = binary.LittleEndian.AppendUint32(append(out, sizeInFourBytes, (segmentLog-10)<<3), uint32(len(page)))
	}
	e.repeat = 1
	for {
		segment := page[:min(len(page), segmentBytes)]
		page = page[len(segment):]
		clear(e.seen[:])
		// Blocks are of one size, so that no short one pays for tables of its own.
		blocks := max(1, (len(segment)+blockBytes-1)/blockBytes)
		for i := range blocks {
			from, to := len(segment)*i/blocks, len(segment)*(i+1)/blocks
			repeat := e.repeat
			if integers {
				e.matchIntegers(segment[:to], from, (len(segment)+len(page))%8)
			} else {
				e.matchBytes(segment[:to], from)
			}
			start, kind := len(out)+3, compressedBlock
			out = e.appendSequences(e.appendLiterals(append(out, 0, 0, 0)))
			// Decoders do not learn offsets from a raw block.
			if len(out)-start >= to-from-(to-from)/64 {
				out, kind, e.repeat = append(out[:start], segment[from:to]...), rawBlock, repeat
			}
			header := (len(out)-start)<<3 | kind<<1
			if i == blocks-1 && len(page) == 0 {
				header |= 1
			}
			out[start-3], out[start-2], out[start-1] = byte(header), byte(header>>8), byte(header>>16)
		}
		if len(page) == 0 {
			return out
		}
	}
}

func (e *Encoder) appendLiterals(out []byte) []byte {
	const raw, repeated, huffman = 0, 1, 2
	count := uint64(len(e.literals))
	header := func(value uint64, size int) []byte {
		return binary.LittleEndian.AppendUint64(out, value)[:len(out)+size]
	}
	if count >= 64 {
		e.huffman.Reuse, e.huffman.WantLogLess = huff0.ReusePolicyNone, 5
		coded, _, err := huff0.Compress4X(e.literals, &e.huffman)
		switch size := uint64(len(coded)); {
		case errors.Is(err, huff0.ErrUseRLE):
			return append(header(repeated|3<<2|count<<4, 3), e.literals[0])
		case err != nil: // they do not compress
		case count < 1<<10:
			return append(header(huffman|1<<2|count<<4|size<<14, 3), coded...)
		default:
			return append(header(huffman|3<<2|count<<4|size<<22, 5), coded...)
		}
	}
	return append(header(raw|3<<2|count<<4, 3), e.literals...)
}
