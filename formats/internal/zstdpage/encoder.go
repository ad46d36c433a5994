// Package zstdpage compresses the pages of columnar files into standard Zstandard frames (RFC 8878), about as
// small as level 1's. It exists because compression is the largest cost of writing a table, and a page allows
// short cuts that a general encoder cannot take: it is all in memory, and it is often an array of numbers.
//
// Start at Encoder.Append. A page is cut into segments, a segment into lanes, and a lane into blocks.
// For each block, match.go finds repeats, split.go turns them into literals and sequences, and sequences.go and
// table.go give those their entropy coding.
package zstdpage

import (
	"encoding/binary"
	"errors"

	"github.com/klauspost/compress/huff0"
)

const (
	blockBytes = 128 << 10
	// segmentBytes is the window. A longer page is compressed as several such parts, which share nothing.
	segmentLog   = 21
	segmentBytes = 1 << segmentLog
	// Each step of a search waits for memory, so a segment is searched in several lanes at once. That costs size unless
	// each is long enough to fill its table.
	laneCount, minLaneBytes = 4, 96 << 10

	rawBlock, compressedBlock = 0, 2
)

// Encoder keeps its tables and buffers from page to page. The zero value is ready. It serves one goroutine.
type Encoder struct {
	// lanes is one lane until a page needs them all.
	lanes  []lane
	blocks [laneCount][]byte
	block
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
	for {
		size := min(len(page), segmentBytes)
		out = e.appendSegment(out, page, size, integers)
		page = page[size:]
		if len(page) == 0 {
			return out
		}
	}
}

// appendSegment compresses the first size bytes of the rest of a page.
func (e *Encoder) appendSegment(out, rest []byte, size int, integers bool) []byte {
	count := 1
	if size >= laneCount*minLaneBytes {
		count = laneCount
	}
	if len(e.lanes) < count {
		e.lanes = make([]lane, count)
	}
	lanes := e.lanes[:count]
	for i := range lanes {
		clear(lanes[i].seen[:])
		e.blocks[i] = e.blocks[i][:0]
	}
	// Blocks are of one size, so that no short one pays for tables of its own.
	rounds := max(1, (size+count*blockBytes-1)/(count*blockBytes))
	bounds := func(lane, round int) (from, to int) {
		return size * (lane*rounds + round) / (count * rounds), size * (lane*rounds + round + 1) / (count * rounds)
	}
	var repeats [laneCount]uint32
	for round := range rounds {
		for i := range lanes {
			lanes[i].begin(bounds(i, round))
			if integers {
				lanes[i].matchIntegers(rest, len(rest)%8)
			}
		}
		if count == laneCount {
			matchTogether((*[laneCount]lane)(lanes), rest)
		}
		for i := range lanes {
			from, to := bounds(i, round)
			lanes[i].matchBytes(rest)
			e.repeat = repeats[i]
			e.split(rest[:to], from, lanes[i].matches[:lanes[i].count])
			var compressed bool
			// Decoders do not learn offsets from a raw block.
			e.blocks[i], compressed = e.appendBlock(e.blocks[i], rest[from:to], to == len(rest))
			if compressed {
				repeats[i] = e.repeat
			}
		}
	}
	for _, blocks := range e.blocks[:count] {
		out = append(out, blocks...)
	}
	return out
}

// appendBlock appends the block that has been split, or its content if that is hardly longer.
func (e *Encoder) appendBlock(out, content []byte, last bool) (_ []byte, compressed bool) {
	start, kind := len(out)+3, compressedBlock
	out = e.appendSequences(e.appendLiterals(append(out, 0, 0, 0)))
	if len(out)-start >= len(content)-len(content)/64 {
		out, kind = append(out[:start], content...), rawBlock
	}
	header := (len(out)-start)<<3 | kind<<1
	if last {
		header |= 1
	}
	out[start-3], out[start-2], out[start-1] = byte(header), byte(header>>8), byte(header>>16)
	return out, kind == compressedBlock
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
