package orc

import (
	"errors"
	"slices"
)

// The encodings of a run in version 2.
const (
	runRepeat = iota
	runDirect
	runPatched
	runDelta
)

// widths maps a run's five-bit width code to bits.
var widths = [32]int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 26, 28, 30, 32, 40, 48, 56, 64}

var errRun = errors.New("a run of integers is corrupt")

func zigzag(v int64) uint64   { return uint64(v<<1 ^ v>>63) }
func unzigzag(v uint64) int64 { return int64(v>>1) ^ -int64(v&1) }

type byteReader struct {
	in      *input
	left    int
	literal bool
	value   byte
}

func (r *byteReader) next() byte {
	if r.left == 0 {
		header := int(int8(r.in.byte()))
		if r.literal = header < 0; r.literal {
			r.left = -header
		} else {
			r.left, r.value = header+3, r.in.byte()
		}
	}
	if r.left--; r.literal {
		return r.in.byte()
	}
	return r.value
}

type bitReader struct {
	bytes      byteReader
	bits, mask byte
}

func (r *bitReader) next() bool {
	if r.mask >>= 1; r.mask == 0 {
		r.bits, r.mask = r.bytes.next(), 0x80
	}
	return r.bits&r.mask != 0
}

// intReader decodes either version of the integer encoding, a run at a time.
type intReader struct {
	in         *input
	signed, v2 bool
	run        []int64
	at         int
}

func (r *intReader) next() int64 {
	if r.at == len(r.run) {
		r.fill()
	}
	r.at++
	return r.run[r.at-1]
}

func (r *intReader) fill() {
	r.at = 0
	header := r.in.byte()
	if !r.v2 {
		r.version1(int(int8(header)))
		return
	}
	if header>>6 == runRepeat {
		r.resize(int(header&7) + 3)
		r.sequence(r.decode(r.in.bigEndian(int(header>>3&7)+1)), 0)
		return
	}
	code := header >> 1 & 31
	r.resize(int(header&1)<<8 + int(r.in.byte()) + 1)
	switch header >> 6 {
	case runDirect:
		r.unpack(r.run, widths[code])
		for i, v := range r.run {
			r.run[i] = r.decode(uint64(v))
		}
	case runPatched:
		r.patched(widths[code])
	default:
		r.delta(code)
	}
}

func (r *intReader) resize(n int) { r.run = slices.Grow(r.run[:0], n)[:n] }

func (r *intReader) decode(v uint64) int64 {
	if r.signed {
		return unzigzag(v)
	}
	return int64(v)
}

func (r *intReader) sequence(value, step int64) {
	for i := range r.run {
		r.run[i] = value
		value += step
	}
}

func (r *intReader) version1(header int) {
	if header >= 0 {
		r.resize(header + 3)
		step := int64(int8(r.in.byte()))
		r.sequence(r.decode(r.in.uvarint()), step)
		return
	}
	r.resize(-header)
	for i := range r.run {
		r.run[i] = r.decode(r.in.uvarint())
	}
}

func (r *intReader) delta(code byte) {
	base := r.decode(r.in.uvarint())
	step := unzigzag(r.in.uvarint())
	if r.sequence(base, step); code == 0 {
		return
	}
	if len(r.run) < 2 {
		r.in.fail(errRun)
		return
	}
	r.unpack(r.run[2:], widths[code])
	for i := 2; i < len(r.run); i++ {
		if step < 0 {
			r.run[i] = -r.run[i]
		}
		r.run[i] += r.run[i-1]
	}
}

func (r *intReader) patched(width int) {
	third, fourth := r.in.byte(), r.in.byte()
	baseSize, patchWidth, gapWidth := int(third>>5)+1, widths[third&31], int(fourth>>5)+1
	if patchWidth+gapWidth > 64 {
		r.in.fail(errRun)
		return
	}
	stored, sign := r.in.bigEndian(baseSize), uint64(1)<<(8*baseSize-1)
	base := int64(stored &^ sign)
	if stored&sign != 0 {
		base = -base
	}
	r.unpack(r.run, width)

	// Writers round an entry up to a width that has a code.
	code, _ := slices.BinarySearch(widths[:], patchWidth+gapWidth)
	var entries [31]int64
	patches := entries[:fourth&31]
	r.unpack(patches, widths[code])
	at := uint64(0)
	for _, patch := range patches {
		if at += uint64(patch) >> patchWidth; at >= uint64(len(r.run)) {
			r.in.fail(errRun)
			return
		}
		r.run[at] |= (patch & (1<<patchWidth - 1)) << width
	}
	for i := range r.run {
		r.run[i] += base
	}
}

// unpack reads big-endian values of one width, padded at the end to a byte.
func (r *intReader) unpack(into []int64, width int) {
	if width%8 == 0 {
		for i := range into {
			into[i] = int64(r.in.bigEndian(width / 8))
		}
		return
	}
	bits, held := uint64(0), 0 // such widths are at most 30, so nothing overflows
	for i := range into {
		for ; held < width; held += 8 {
			bits = bits<<8 | uint64(r.in.byte())
		}
		held -= width
		into[i] = int64(bits >> held & (1<<width - 1))
	}
}
