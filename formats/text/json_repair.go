package text

import (
	"bytes"

	"lakefeed/formats/json/jsonscan"
)

// parseRecord parses a record. It also takes two things that JSON forbids and that have one meaning: NaN and Infinity
// as Python writes them, and a comma after the last member or element. A repaired value does not point into raw.
func parseRecord(parser *jsonscan.Parser, raw []byte) (value jsonscan.Value, isRepaired bool, err error) {
	value, err = parser.Parse(raw)
	if err == nil {
		return value, false, nil
	}
	// If the repair fails too, the first error is returned, because its offset is in the text that the user wrote.
	if value, again := parser.Parse(repair(raw)); again == nil {
		return value, true, nil
	}
	return nil, false, err
}

const jsonSpace = " \t\r\n"

var nonFinite = [][]byte{[]byte("NaN"), []byte("Infinity"), []byte("-Infinity")}

// repair drops trailing commas, and puts quotes around the words for floats that are not numbers.
func repair(raw []byte) []byte {
	out := make([]byte, 0, len(raw))
	for len(raw) > 0 {
		size := 1
		switch c := raw[0]; {
		case c == '"':
			var err error
			size, err = valueSize(raw)
			if err != nil || size == 0 {
				return append(out, raw...)
			}
			out = append(out, raw[:size]...)
		case c == ',' && isTrailingComma(out, raw[1:]):
		case nonFiniteSize(raw) > 0:
			size = nonFiniteSize(raw)
			out = append(out, '"')
			out = append(out, raw[:size]...)
			out = append(out, '"')
		default:
			out = append(out, c)
		}
		raw = raw[size:]
	}
	return out
}

func isTrailingComma(before, after []byte) bool {
	before, after = bytes.TrimRight(before, jsonSpace), bytes.TrimLeft(after, jsonSpace)
	followsValue := len(before) > 0 && before[len(before)-1] != '[' && before[len(before)-1] != '{'
	return followsValue && len(after) > 0 && (after[0] == ']' || after[0] == '}')
}

func nonFiniteSize(text []byte) int {
	for _, word := range nonFinite {
		if bytes.HasPrefix(text, word) {
			return len(word)
		}
	}
	return 0
}
