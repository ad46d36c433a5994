package zstdpage

import (
	"math/bits"
	"slices"
)

// table encodes one of a sequence's three symbols by finite state entropy (FSE, RFC 8878).
// A state here is the decoder's state plus the table's size.
//
// The masks on indexes and shift counts in this package change no value. They let the compiler drop its checks.
type table struct {
	// log is the RFC's accuracy log: the table has 1<<log states.
	log     uint8
	symbols [64]transition
	// states is grouped by symbol. Each symbol's states are in ascending order.
	states [512]uint16
}

// transition says how encoding one symbol changes the state.
type transition struct {
	// A state plus bias has, above its low 16 bits, the number of bits to write.
	bias uint32
	// The state without the written bits, plus first, is the index of the next state in table.states.
	first uint32
}

// step encodes a symbol: it writes the state's low bits, and returns the next state. It must stay inlinable.
func (t *table) step(w bitWriter, state uint32, symbol uint8) (bitWriter, uint32) {
	s := &t.symbols[symbol&63]
	count := uint8((state + s.bias) >> 16)
	return w.add(state, count), uint32(t.states[((state>>(count&31))+s.first)&511])
}

// initialState returns the state that encoding starts from, given the symbol that is decoded last.
func (t *table) initialState(symbol uint8) uint32 {
	_, state := t.step(bitWriter{}, 1<<t.log, symbol)
	return state
}

// build fits the table to the symbols' counts, which add up to total, and appends the table's description.
// mode is the RFC's compression mode for the table.
func (t *table) build(out []byte, counts *[64]uint32, total, maxLog int) (_ []byte, mode byte) {
	const rleMode, fseMode = 1, 2
	used := len(counts)
	for counts[used-1] == 0 {
		used--
	}
	if int(counts[used-1]) == total {
		*t = table{} // its one state is 0, which takes no bits
		return append(out, byte(used-1)), rleMode
	}
	// 64 states are enough for every symbol to have one.
	t.log = uint8(min(max(bits.Len(uint(total))-2, 6), maxLog))
	size := 1 << t.log
	var buffer [64]int
	shares := normalize(buffer[:used], counts, total, size)

	// owners has the symbol of each state. The RFC fixes the stride by which symbols are spread over the states.
	var owners [512]uint8
	stride := size/2 + size/8 + 3
	// next has each symbol's next free index in t.states.
	var next [64]int
	at, first := 0, 0
	for symbol, n := range shares {
		for range n {
			owners[at] = uint8(symbol)
			at = (at + stride) & (size - 1)
		}
		// step shifts a state until it lies in [n, 2n). That takes maxBits bits, or one less below n<<maxBits.
		maxBits := int(t.log) + 1 - bits.Len(uint(n))
		t.symbols[symbol].bias = uint32((maxBits << 16) - (n << maxBits))
		t.symbols[symbol].first = uint32(first - n)
		next[symbol] = first
		first += n
	}
	for state, symbol := range owners[:size] {
		t.states[next[symbol]] = uint16(size + state)
		next[symbol]++
	}
	return appendDescription(out, shares, t.log), fseMode
}

// normalize divides size states among the symbols, in proportion to their counts. A symbol that occurs gets at least
// one. It fills and returns shares, which must be all zeros.
func normalize(shares []int, counts *[64]uint32, total, size int) []int {
	left := size
	for symbol := range shares {
		if n := int(counts[symbol]); n > 0 {
			shares[symbol] = max(1, (n*size+total/2)/total)
			left -= shares[symbol]
		}
	}
	// The largest shares absorb the rounding error.
	for ; left < 0; left++ {
		shares[slices.Index(shares, slices.Max(shares))]--
	}
	shares[slices.Index(shares, slices.Max(shares))] += left
	return shares
}

// appendDescription appends the shares as an FSE table description (RFC 8878).
func appendDescription(out []byte, shares []int, log uint8) []byte {
	size := len(out)
	out = append(out, make([]byte, 2*len(shares)+16)...)
	w := bitWriter{}.add(uint32(log-5), 4)
	// A share is written as its value plus 1. largest is the highest value that the remaining states allow.
	largest := (1 << log) + 1
	for symbol := 0; symbol < len(shares); {
		value := shares[symbol] + 1
		// A value takes width bits, but the values below short take one less.
		width := bits.Len(uint(largest))
		short := (1 << width) - 1 - largest
		switch {
		case value < short:
			width--
		case value >= 1<<(width-1):
			value += short
		}
		w = w.add(uint32(value), uint8(width))
		largest -= shares[symbol]
		symbol++
		if shares[symbol-1] == 0 {
			// A zero is followed by the number of further zeros, in 2-bit parts. A part of 3 says that another follows.
			zeros := slices.IndexFunc(shares[symbol:], func(n int) bool { return n > 0 })
			symbol += zeros
			for ; zeros >= 0; zeros -= 3 {
				w = w.add(uint32(min(zeros, 3)), 2)
				w, size = w.flush(out, size)
			}
		}
		w, size = w.flush(out, size)
	}
	return out[:size+int(w.count+7)/8]
}
