package zstdpage

import (
	"math/bits"
	"slices"
)

// table encodes one kind of symbol by finite state entropy. A state is a decoder's state plus the table's size.
type table struct {
	log     uint8
	symbols [64]transition
	// states has those of each symbol together, ascending.
	states [512]uint16
}

type transition struct {
	// A state plus bias has, above its low 16 bits, the number of bits to write.
	bias uint32
	// What is left of the state, plus first, is the place in states of the next one.
	first uint32
}

func (t *table) step(w bitWriter, state uint32, symbol uint8) (bitWriter, uint32) {
	s := &t.symbols[symbol&63]
	count := uint8((state + s.bias) >> 16)
	return w.add(state, count), uint32(t.states[(state>>(count&31)+s.first)&511])
}

// last returns a state of the symbol that is decoded last.
func (t *table) last(symbol uint8) uint32 {
	_, state := t.step(bitWriter{}, 1<<t.log, symbol)
	return state
}

// build fits the table to the symbols' counts, and appends its description.
func (t *table) build(out []byte, counts *[64]uint32, total, maxLog int) (_ []byte, mode byte) {
	const oneSymbol, described = 1, 2
	used := len(counts)
	for counts[used-1] == 0 {
		used--
	}
	if int(counts[used-1]) == total {
		*t = table{} // its one state is 0, which takes no bits
		return append(out, byte(used-1)), oneSymbol
	}
	// 64 states are enough for every symbol to have one.
	t.log = uint8(min(max(bits.Len(uint(total))-2, 6), maxLog))
	size := 1 << t.log
	var room [64]int
	shares := share(room[:used], counts, total, size)

	var owners [512]uint8
	var next [64]int
	at, first := 0, 0
	for symbol, n := range shares {
		for range n {
			owners[at], at = uint8(symbol), (at+size>>1+size>>3+3)&(size-1)
		}
		// A state is shifted until it lies in [n, 2n).
		most := int(t.log) + 1 - bits.Len(uint(n))
		t.symbols[symbol].bias, t.symbols[symbol].first = uint32(most<<16-n<<most), uint32(first-n)
		next[symbol], first = first, first+n
	}
	for state, symbol := range owners[:size] {
		t.states[next[symbol]] = uint16(size + state)
		next[symbol]++
	}
	return describe(out, shares, t.log), described
}

// share divides size states among the symbols, in proportion to their counts. Each that occurs gets at least one.
func share(shares []int, counts *[64]uint32, total, size int) []int {
	left := size
	for symbol := range shares {
		if n := int(counts[symbol]); n > 0 {
			shares[symbol] = max(1, (n*size+total/2)/total)
			left -= shares[symbol]
		}
	}
	for ; left < 0; left++ {
		shares[slices.Index(shares, slices.Max(shares))]--
	}
	shares[slices.Index(shares, slices.Max(shares))] += left
	return shares
}

func describe(out []byte, shares []int, log uint8) []byte {
	size := len(out)
	out = append(out, make([]byte, 2*len(shares)+16)...)
	w := bitWriter{}.add(uint32(log-5), 4)
	for symbol, largest := 0, 1<<log+1; symbol < len(shares); {
		// Values up to the largest possible take width bits, but the lowest take one less.
		value, width := shares[symbol]+1, bits.Len(uint(largest))
		switch short := 1<<width - 1 - largest; {
		case value < short:
			width--
		case value >= 1<<(width-1):
			value += short
		}
		w, largest = w.add(uint32(value), uint8(width)), largest-shares[symbol]
		symbol++
		if shares[symbol-1] == 0 {
			zeros := slices.IndexFunc(shares[symbol:], func(n int) bool { return n > 0 })
			for symbol += zeros; zeros >= 0; zeros -= 3 {
				w, size = w.add(uint32(min(zeros, 3)), 2).flush(out, size)
			}
		}
		w, size = w.flush(out, size)
	}
	return out[:size+int(w.count+7)/8]
}
