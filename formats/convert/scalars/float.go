package scalars

import (
	"bytes"
	"math"
	"strconv"
)

// ParseFloat is strconv.ParseFloat for a size of 32 or 64 bits, and also reports whether the float loses no digit. The
// float is exact if it prints as the same digits again. If the text is an integer, the float must equal it.
func ParseFloat(text []byte, size int) (v float64, exact, ok bool) {
	n, ok := ParseNumber(text)
	if !ok {
		return 0, false, false
	}
	v, err := strconv.ParseFloat(string(text), size)
	if err != nil {
		return 0, false, false
	}
	printsAs := func(format byte, precision int) bool {
		printed, _ := ParseNumber(strconv.AppendFloat(make([]byte, 0, 32), v, format, precision, size))
		return printed.equal(n)
	}
	switch {
	case size == 64 && n.Digits() <= 15 && 1e-300 < math.Abs(v) && math.Abs(v) < 1e15:
		return v, true, true
	case IsInteger(text):
		return v, printsAs('f', 0), true
	}
	// Printers give either the shortest digits or a fixed number of them.
	return v, printsAs('e', -1) || printsAs('e', n.Digits()-1), true
}

// IsInteger reports whether a number is written without a point or an exponent.
func IsInteger(text []byte) bool { return !bytes.ContainsAny(text, ".eE") }

// ParseNonFinite reads the words that stand for the floats that are not numbers.
func ParseNonFinite(text []byte) (float64, bool) {
	switch string(text) {
	case "NaN", "NAN":
		return math.NaN(), true
	case "Infinity", "+Infinity", "POSITIVE_INFINITY":
		return math.Inf(1), true
	case "-Infinity", "NEGATIVE_INFINITY":
		return math.Inf(-1), true
	}
	return 0, false
}
