package jsonscan

import (
	"encoding/binary"
	"math"
	"math/bits"
)

var powersOfTen = [16]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// Float returns the double nearest to a Fraction. A double holds both Int and the power of ten exactly, so the division
// rounds only once.
func (n *Node) Float() float64 { return float64(n.Int) / float64(int64(powersOfTen[n.Scale&15])) }

func isDigit(c byte) bool { return c-'0' <= 9 }

// readDigits reads the digits from position i on, as further decimal digits of value, which may overflow. It returns
// the position after them, and the new value.
func readDigits(data []byte, i int, value uint64) (int, uint64) {
	// Eight bytes at a time. After the XOR a digit is a byte below 10, and count is how many lead the word.
	for i+8 <= len(data) {
		word := binary.LittleEndian.Uint64(data[i:i+8]) ^ ('0' * ones)
		count := bits.TrailingZeros64(((word+(0x80-10)*ones)|word)&highs) >> 3
		// The digits move to the top of the word, then add up in pairs, fours and eights.
		word <<= uint(64 - 8*count)
		word = ((word * ((10 << 8) + 1)) >> 8) & 0x00ff00ff00ff00ff
		word = ((word * ((100 << 16) + 1)) >> 16) & 0x0000ffff0000ffff
		value = value*powersOfTen[count&15] + ((word * ((10000 << 32) + 1)) >> 32)
		i += count
		if count < 8 {
			return i, value
		}
	}
	for ; i < len(data) && isDigit(data[i]); i++ {
		value = value*10 + uint64(data[i]-'0')
	}
	return i, value
}

func (p *Parser) number(data []byte, start int, name *Name) int {
	first := start
	if data[start] == '-' {
		first++
	}
	i, value := readDigits(data, first, 0)
	count := i - first
	if count == 0 {
		return p.expected(data, i, "a digit")
	}
	if data[first] == '0' && count > 1 {
		return p.fail(first, "a number starts with a needless 0")
	}
	kind, scale := Integer, 0
	if i < len(data) && data[i] == '.' {
		point := i + 1
		i, value = readDigits(data, point, value)
		if i == point {
			return p.expected(data, i, "a digit")
		}
		kind = Fraction
		scale = i - point
		if count+scale > 15 {
			kind = OtherNumber
		}
	} else if count > 19 || (value > math.MaxInt64 && (first == start || value != 1<<63)) {
		// The integer is beyond an int64. 1<<63 fits only after a minus sign.
		kind = OtherNumber
	}
	if i < len(data) && data[i]|0x20 == 'e' {
		i++
		if i < len(data) && (data[i] == '+' || data[i] == '-') {
			i++
		}
		exponent := i
		i, _ = readDigits(data, i, 0)
		if i == exponent {
			return p.expected(data, i, "a digit")
		}
		kind = OtherNumber
	}
	if first > start {
		value = -value
		if value == 0 { // Int cannot hold the sign of -0
			kind = OtherNumber
		}
	}
	n := p.add(kind, name, data[start:i])
	n.Int, n.Scale = int64(value), uint8(scale)
	return i
}
