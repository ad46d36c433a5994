package events

// This file tells base64 decimals from ordinary text by a sample of a column's values. schemaless.go says why.

import (
	"encoding/base64"
	"maps"
	"regexp"
	"slices"

	"lakefeed/formats/convert/scalars"
)

const (
	// sampleSize is how many distinct values settle what a column holds.
	sampleSize = 64
	// longestDecimal is the length in base64 of MySQL's longest decimal, of 65 digits.
	longestDecimal = 40
	// usualDecimalBytes holds 38 digits.
	usualDecimalBytes = 16
	// numbersToDecide is how many distinct values prove that a column holds digits, where each value is also valid
	// base64. About one in 1,700 short base64 values is all digits.
	numbersToDecide = 3
)

// wordForm matches what people write: words in one letter case, names, codes, telephone numbers and paths.
var wordForm = regexp.MustCompile(`^(\+?[A-Z0-9/]+|[a-z0-9/]+|[a-z]*([A-Z][a-z]+)+[0-9]*)$`)

var strictBase64 = base64.StdEncoding.Strict()

// decodeBase64 returns nil unless the text is base64.
func decodeBase64(text []byte) []byte {
	if len(text)%4 != 0 {
		return nil
	}
	decoded, err := strictBase64.AppendDecode(nil, text)
	if err != nil {
		return nil
	}
	return decoded
}

// isMinimalInteger reports whether bytes are a two's complement integer with no byte to spare, as Java writes one.
func isMinimalInteger(unscaled []byte) bool {
	if len(unscaled) < 2 {
		return len(unscaled) == 1
	}
	return int8(unscaled[0]) != (int8(unscaled[1]) >> 7)
}

// textSample is the evidence on whether a column's strings are base64 decimals.
type textSample struct {
	// notBase64 says that some value cannot be an encoded decimal, which proves that the column holds none.
	notBase64 bool
	// encoding is set by the first value that can be read as a decimal in only one way.
	encoding Encoding
	// distinct has the first distinct values that could be decimals.
	distinct map[string]struct{}
	// padded says that a value that could be a decimal ends in "=".
	padded bool
	// nonWords counts the distinct values that do not match wordForm.
	nonWords int
	// longPositive and longNegative give the signs of the non-words of six bytes or more.
	longPositive, longNegative bool
}

func (t *textSample) isEmpty() bool { return !t.notBase64 && len(t.distinct) == 0 }

func (t *textSample) isFull() bool { return len(t.distinct) >= sampleSize }

// observe adds a value. It reports whether the value is new to the sample, and could be a decimal.
func (t *textSample) observe(text []byte) bool {
	if _, known := t.distinct[string(text)]; known || t.notBase64 {
		return false
	}
	var unscaled []byte
	if len(text) <= longestDecimal {
		unscaled = decodeBase64(text)
	}
	_, isNumber := scalars.ParseNumber(text)
	if !isMinimalInteger(unscaled) {
		t.notBase64 = true
		t.distinct = nil
		if isNumber && t.encoding == "" {
			t.encoding = Digits
		}
		return false
	}
	if !isNumber && t.encoding == "" {
		t.encoding = Base64
	}
	isUsual := len(unscaled) <= usualDecimalBytes
	t.padded = t.padded || (isUsual && text[len(text)-1] == '=')
	if t.isFull() {
		return false
	}
	if t.distinct == nil {
		t.distinct = map[string]struct{}{}
	}
	t.distinct[string(text)] = struct{}{}
	if isUsual && !wordForm.Match(text) {
		t.nonWords++
		isLong := len(unscaled) >= 6
		isNegative := int8(unscaled[0]) < 0
		t.longPositive = t.longPositive || (isLong && !isNegative)
		t.longNegative = t.longNegative || (isLong && isNegative)
	}
	return true
}

func (t *textSample) merge(other *textSample) {
	if t.encoding == "" {
		t.encoding = other.encoding
	}
	t.notBase64 = t.notBase64 || other.notBase64
	t.padded = t.padded || other.padded
	// The sample may fill up part way, so the order must be the same on every run.
	for _, value := range slices.Sorted(maps.Keys(other.distinct)) {
		t.observe([]byte(value))
	}
}

// suggestsDecimals reports whether the values are more likely decimals than text. A column that exists needs more
// evidence, because the values that proved it to be text may have come before the last restart.
func (t *textSample) suggestsDecimals(isNew bool) bool {
	const minNonWordsInOldColumn = 3
	switch {
	case t.notBase64:
		return false
	case t.padded:
		return true
	case t.longPositive && t.longNegative:
		// Random identifiers look like this. Amounts of both signs would have short ones among them.
		return false
	case !isNew && t.nonWords < minNonWordsInOldColumn:
		return false
	}
	// More than half of all short base64 values are non-words, so a quarter is enough to suspect them.
	return t.nonWords > 0 && 4*t.nonWords >= len(t.distinct)
}
