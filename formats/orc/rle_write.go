package orc

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

const (
	maxByteRun = 128
	maxIntRun  = 512
	// minIntRun is the shortest run that saves more than the headers that it adds.
	minIntRun = 8
)

// byteWriter is the inverse of byteReader.
type byteWriter struct {
	out     *output
	pending []byte
}

func (w *byteWriter) add(b byte) {
	w.pending = append(w.pending, b)
	if len(w.pending) == maxByteRun {
		w.flush()
	}
}

func (w *byteWriter) flush() {
	literalsFrom := 0
	for i := 0; i < len(w.pending); {
		end := i + 1
		for end < len(w.pending) && w.pending[end] == w.pending[i] {
			end++
		}
		if end-i >= minRepeats {
			w.writeLiterals(w.pending[literalsFrom:i])
			w.out.write([]byte{byte(end - i - minRepeats), w.pending[i]})
			literalsFrom = end
		}
		i = end
	}
	w.writeLiterals(w.pending[literalsFrom:])
	w.pending = w.pending[:0]
}

func (w *byteWriter) writeLiterals(values []byte) {
	if len(values) > 0 {
		w.out.write([]byte{byte(-len(values))})
		w.out.write(values)
	}
}

// bitWriter is the inverse of bitReader.
type bitWriter struct {
	bytes byteWriter
	// bits is the unfinished byte, filled from the highest bit down. used counts the bits in it.
	bits, used byte
}

func (w *bitWriter) add(set bool) {
	if set {
		w.bits |= 0x80 >> w.used
	}
	w.used++
	if w.used == 8 {
		w.finishByte()
	}
}

func (w *bitWriter) finishByte() {
	w.bytes.add(w.bits)
	w.bits = 0
	w.used = 0
}

// addOnes is add(true), count times.
func (w *bitWriter) addOnes(count int) {
	for ; count > 0 && w.used != 0; count-- {
		w.add(true)
	}
	for ; count >= 8; count -= 8 {
		w.bytes.add(0xff)
	}
	for range count {
		w.add(true)
	}
}

func (w *bitWriter) flush() {
	for w.used != 0 {
		w.add(false)
	}
	w.bytes.flush()
}

// intWriter writes version 2 of the integer encoding, without patched runs,
// whose gain is small once a stream is compressed.
type intWriter struct {
	out     *output
	signed  bool
	pending []int64
	encoded []byte
}

func (w *intWriter) add(v int64) {
	w.pending = append(w.pending, v)
	if len(w.pending) == maxIntRun {
		w.flush()
	}
}

func (w *intWriter) addAll(values []int64) {
	for len(values) > 0 {
		n := min(len(values), maxIntRun-len(w.pending))
		w.pending = append(w.pending, values[:n]...)
		values = values[n:]
		if len(w.pending) == maxIntRun {
			w.flush()
		}
	}
}

// flush writes the pending values as sequences with a fixed step, and literals between those.
func (w *intWriter) flush() {
	values := w.pending
	literalsFrom := 0
	for i := 0; i+minIntRun <= len(values); {
		step := values[i+1] - values[i]
		end := i + 2
		for end < len(values) && values[end]-values[end-1] == step {
			end++
		}
		if end-i < minIntRun || (step != 0 && !safeToSubtract(values[i:end])) {
			i = end - 1
			continue
		}
		w.literals(values[literalsFrom:i])
		w.deltaHeader(0, values[i:end])
		i = end
		literalsFrom = end
	}
	w.literals(values[literalsFrom:])
	w.out.write(w.encoded)
	w.pending = w.pending[:0]
	w.encoded = w.encoded[:0]
}

// safeToSubtract reports whether no difference between the values can overflow.
func safeToSubtract(values []int64) bool {
	return !slices.ContainsFunc(values, func(v int64) bool { return v < -1<<61 || v > 1<<61 })
}

// literals writes values as deltas if they only rise or only fall, and otherwise
// as they are. It uses values as scratch space, so the caller must not read them again.
func (w *intWriter) literals(values []int64) {
	if len(values) == 0 {
		return
	}
	if !monotonic(values) {
		for i, v := range values {
			values[i] = int64(w.encode(v))
		}
		code := widthCode(values)
		w.header(runDirect, code, len(values))
		w.pack(values, widths[code])
		return
	}
	for i := len(values) - 1; i >= 2; i-- {
		values[i] = max(values[i]-values[i-1], values[i-1]-values[i])
	}
	code := max(1, widthCode(values[2:])) // code 0 would mean a fixed step
	w.deltaHeader(code, values)
	w.pack(values[2:], widths[code])
}

func monotonic(values []int64) bool {
	if len(values) < minIntRun || values[0] == values[1] {
		return false
	}
	rising := values[0] < values[1]
	for i := 2; i < len(values); i++ {
		if values[i] != values[i-1] && (values[i] > values[i-1]) != rising {
			return false
		}
	}
	return safeToSubtract(values)
}

func (w *intWriter) encode(v int64) uint64 {
	if w.signed {
		return zigzag(v)
	}
	return uint64(v)
}

func (w *intWriter) header(kind, code, n int) {
	w.encoded = append(w.encoded, byte(kind<<6|code<<1|(n-1)>>8), byte(n-1))
}

func (w *intWriter) deltaHeader(code int, values []int64) {
	w.header(runDelta, code, len(values))
	w.encoded = binary.AppendUvarint(w.encoded, w.encode(values[0]))
	w.encoded = binary.AppendVarint(w.encoded, values[1]-values[0])
}

// widthCode picks the narrowest width that the specification has not deprecated.
func widthCode(values []int64) int {
	var all int64
	for _, v := range values {
		all |= v
	}
	width := bits.Len64(uint64(all))
	if width > 4 {
		width = (width + 7) &^ 7
	} else if width == 3 {
		width = 4
	}
	code, _ := slices.BinarySearch(widths[:], width)
	return code
}

// pack appends big-endian values of a width from widthCode, which divides 8 or is a multiple of it.
func (w *intWriter) pack(values []int64, width int) {
	if width >= 8 {
		for _, v := range values {
			end := len(w.encoded) + width/8
			w.encoded = binary.BigEndian.AppendUint64(w.encoded, uint64(v)<<(64-width))[:end]
		}
		return
	}
	for i, v := range values {
		used := i * width % 8
		if used == 0 {
			w.encoded = append(w.encoded, 0)
		}
		w.encoded[len(w.encoded)-1] |= byte(v) << (8 - width - used)
	}
}
