package orc

import (
	"errors"
	"slices"
)

// The encodings of a run of integers in version 2, as the two highest bits of its first byte give them.
const (
	runRepeat = iota
	runDirect
	runPatched
	runDelta
)

// minRepeats is the length of the shortest run of one value. Headers store the excess over it.
const minRepeats = 3

// widths maps a run's five-bit width code to bits.
var widths = [32]int{
	1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24,
	26, 28, 30, 32, 40, 48, 56, 64,
}

var errRun = errors.New("a run of integers is corrupt")

func zigzag(v int64) uint64   { return uint64((v << 1) ^ (v >> 63)) }
func unzigzag(v uint64) int64 { return int64(v>>1) ^ -int64(v&1) }

// byteReader decodes runs of bytes. A negative header counts the literal bytes that follow it.
// Any other is followed by one byte that repeats.
type byteReader struct {
	in *input
	// left counts the rest of the current run.
	left      int
	isLiteral bool
	repeated  byte
}

func (r *byteReader) next() byte {
	if r.left == 0 {
		header := int(int8(r.in.byte()))
		r.isLiteral = header < 0
		if r.isLiteral {
			r.left = -header
		} else {
			r.left = header + minRepeats
			r.repeated = r.in.byte()
		}
	}
	r.left--
	if r.isLiteral {
		return r.in.byte()
	}
	return r.repeated
}

// bitReader decodes booleans, which are packed into bytes from the highest bit down.
type bitReader struct {
	bytes byteReader
	// mask selects the bit of bits that was read last.
	bits, mask byte
}

func (r *bitReader) next() bool {
	r.mask >>= 1
	if r.mask == 0 {
		r.bits = r.bytes.next()
		r.mask = 0x80
	}
	return r.bits&r.mask != 0
}

// intReader decodes either version of the integer encoding, a run at a time.
type intReader struct {
	in         *input
	signed, v2 bool
	// run is the current run, decoded, and at is the position in it.
	run []int64
	at  int
}

func (r *intReader) next() int64 {
	if r.at == len(r.run) {
		r.readRun()
	}
	r.at++
	return r.run[r.at-1]
}

func (r *intReader) readRun() {
	r.at = 0
	header := r.in.byte()
	switch {
	case !r.v2:
		r.readVersion1(int(int8(header)))
	case header>>6 == runRepeat:
		valueBytes := int((header>>3)&7) + 1
		r.resize(int(header&7) + minRepeats)
		r.fillSequence(r.decode(r.in.bigEndian(valueBytes)), 0)
	default:
		// The header goes on with 5 bits of width, and 9 of the length less 1.
		widthCode := (header >> 1) & 31
		r.resize(int(header&1)<<8 + int(r.in.byte()) + 1)
		switch header >> 6 {
		case runDirect:
			r.readDirect(widths[widthCode])
		case runPatched:
			r.readPatched(widths[widthCode])
		default:
			r.readDeltas(widthCode)
		}
	}
}

func (r *intReader) resize(n int) { r.run = slices.Grow(r.run[:0], n)[:n] }

func (r *intReader) decode(v uint64) int64 {
	if r.signed {
		return unzigzag(v)
	}
	return int64(v)
}

func (r *intReader) fillSequence(value, step int64) {
	for i := range r.run {
		r.run[i] = value
		value += step
	}
}

// readVersion1 reads a sequence with a fixed step or, after a negative header, -header varints.
func (r *intReader) readVersion1(header int) {
	if header >= 0 {
		r.resize(header + minRepeats)
		step := int64(int8(r.in.byte()))
		r.fillSequence(r.decode(r.in.uvarint()), step)
		return
	}
	r.resize(-header)
	for i := range r.run {
		r.run[i] = r.decode(r.in.uvarint())
	}
}

func (r *intReader) readDirect(width int) {
	r.unpack(r.run, width)
	for i, v := range r.run {
		r.run[i] = r.decode(uint64(v))
	}
}

// readDeltas reads a first value and a first step. The sizes of the other steps follow, and have the sign of the first.
// A width code of 0 says that all steps are the same.
func (r *intReader) readDeltas(widthCode byte) {
	first := r.decode(r.in.uvarint())
	step := unzigzag(r.in.uvarint())
	r.fillSequence(first, step)
	if widthCode == 0 {
		return
	}
	if len(r.run) < 2 {
		r.in.fail(errRun)
		return
	}
	r.unpack(r.run[2:], widths[widthCode])
	for i := 2; i < len(r.run); i++ {
		if step < 0 {
			r.run[i] = -r.run[i]
		}
		r.run[i] += r.run[i-1]
	}
}

// readPatched reads a base, the low bits of how far each value is above it, and then patches for the few values that
// need more bits. A patch is its distance from the previous patch, followed by the value's high bits.
func (r *intReader) readPatched(width int) {
	third := r.in.byte()
	fourth := r.in.byte()
	baseBytes := int(third>>5) + 1
	patchWidth := widths[third&31]
	gapWidth := int(fourth>>5) + 1
	patchCount := fourth & 31
	if patchWidth+gapWidth > 64 {
		r.in.fail(errRun)
		return
	}
	storedBase := r.in.bigEndian(baseBytes)
	signBit := uint64(1) << (8*baseBytes - 1)
	base := int64(storedBase &^ signBit)
	if storedBase&signBit != 0 {
		base = -base
	}
	r.unpack(r.run, width)

	// Writers round a patch up to a width that has a code.
	code, _ := slices.BinarySearch(widths[:], patchWidth+gapWidth)
	var buffer [31]int64
	patches := buffer[:patchCount]
	r.unpack(patches, widths[code])
	at := uint64(0)
	for _, patch := range patches {
		at += uint64(patch) >> patchWidth
		if at >= uint64(len(r.run)) {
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
	// The other widths are at most 30, so bits cannot overflow. held counts its low bits that are still unread.
	var bits uint64
	held := 0
	for i := range into {
		for ; held < width; held += 8 {
			bits = bits<<8 | uint64(r.in.byte())
		}
		held -= width
		into[i] = int64((bits >> held) & (1<<width - 1))
	}
}
