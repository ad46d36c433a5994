package external

import "encoding/binary"

// hybrid reads the runs of repeated and of bit-packed numbers in which levels and dictionary positions are stored.
type hybrid struct {
	data  []byte
	width uint // at most 32
	// left is what remains of a run: repeats of value or, if isPacked, numbers from a bit of packed.
	left     int
	isPacked bool
	value    uint32
	packed   []byte
	bit      uint
}

// readHybrid fills out, and reports whether the data sufficed.
func readHybrid[T int16 | uint32](h *hybrid, out []T) bool {
	for len(out) > 0 {
		if h.left == 0 && !h.nextRun() {
			return false
		}
		run := out[:min(h.left, len(out))]
		if h.left, out = h.left-len(run), out[len(run):]; !h.isPacked {
			run[0] = T(h.value)
			for done := 1; done < len(run); done *= 2 {
				copy(run[done:], run[:done])
			}
			continue
		}
		// Some writers do not pad the last run, so only the numbers that are read must be there.
		packed, bit, width := h.packed, h.bit, h.width
		if h.bit += uint(len(run)) * width; h.bit > 8*uint(len(packed)) {
			return false
		}
		mask := uint64(1)<<width - 1
		for i := range run {
			var word uint64
			if rest := packed[bit/8:]; len(rest) >= 8 {
				word = binary.LittleEndian.Uint64(rest)
			} else {
				word = littleEndian(rest)
			}
			run[i], bit = T(word>>(bit%8)&mask), bit+width
		}
	}
	return true
}

func (h *hybrid) nextRun() bool {
	const maxRun = 1<<31 - 1
	header, n := binary.Uvarint(h.data)
	if n <= 0 || header>>1 == 0 || header>>1 > maxRun {
		return false
	}
	count, rest := int(header>>1), h.data[n:]
	if h.isPacked = header&1 == 1; h.isPacked {
		h.left, h.packed, h.bit, h.data = 8*count, rest, 0, rest[min(count*int(h.width), len(rest)):]
		return true
	}
	size := int(h.width+7) / 8
	if size > len(rest) {
		return false
	}
	h.left, h.value, h.data = count, uint32(littleEndian(rest[:size])), rest[size:]
	return true
}

func littleEndian(data []byte) (word uint64) {
	for i, b := range data {
		word |= uint64(b) << (8 * i)
	}
	return word
}
