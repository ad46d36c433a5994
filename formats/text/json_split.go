package text

import (
	"errors"
	"fmt"
	"strings"
)

// span is where a record lies in a text.
type span struct{ start, end int }

// jsonSplitter finds the records of a JSON file: the elements of its outermost arrays, and the objects outside them.
// Its value is the state that split keeps from one call to the next.
type jsonSplitter uint8

const (
	outsideArray jsonSplitter = iota
	beforeElement
	afterElement
)

var errCutOff = errors.New("the record that starts here never ends; the file is cut off")

// split returns up to limit records, and the number of bytes that it has consumed. With an error, that number is the
// offset of the fault. split only matches brackets: the parser checks the rest.
func (state *jsonSplitter) split(text []byte, final bool, limit int) (spans []span, i int, err error) {
	for i < len(text) && len(spans) < limit {
		switch c := text[i]; {
		case c == ' ' || c == '\n' || c == '\r' || c == '\t':
		case *state == outsideArray && c == '[', *state == afterElement && c == ',':
			*state = beforeElement
		case *state != outsideArray && c == ']':
			*state = outsideArray
		case *state == afterElement:
			return nil, i, unexpected("',' or ']'", text[i:])
		case *state == outsideArray && c != '{':
			return nil, i, unexpected("a JSON array or object", text[i:])
		default:
			size, err := valueSize(text[i:])
			switch {
			case err != nil:
				return nil, i + size, err
			case size == 0 && final:
				return nil, i, errCutOff
			case size == 0:
				return spans, i, nil
			}
			spans = append(spans, span{i, i + size})
			if *state == beforeElement {
				*state = afterElement
			}
			i += size - 1
		}
		i++
	}
	if final && i == len(text) && *state != outsideArray {
		return nil, i, errors.New("the array is never closed; the file is cut off")
	}
	return spans, i, nil
}

func unexpected(wanted string, text []byte) error {
	return fmt.Errorf("expected %s, found %.1q", wanted, text[:min(4, len(text))])
}

var (
	structural = byteSet(`"{}[]`)
	endsString = byteSet("\"\\\n")
)

func byteSet(members string) (set [256]bool) {
	for _, c := range []byte(members) {
		set[c] = true
	}
	return set
}

// valueSize returns the length of the JSON value that starts the text, or 0 if the text ends first. With an error, it
// returns the fault's offset.
func valueSize(text []byte) (int, error) {
	if c := text[0]; c != '{' && c != '[' && c != '"' {
		for i, c := range text {
			if strings.IndexByte(",]} \t\r\n", c) < 0 {
				continue
			}
			if i == 0 {
				return 0, unexpected("a value", text)
			}
			return i, nil
		}
		return 0, nil
	}
	depth := 0
	for i := 0; i < len(text); i++ {
		if !structural[text[i]] {
			continue
		}
		switch text[i] {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		default: // a quote: skip the string
			for i++; i < len(text) && text[i] != '"'; i++ {
				if !endsString[text[i]] {
					continue
				}
				if text[i] == '\n' {
					return i, errors.New("a string is not closed on its line")
				}
				i++
			}
		}
		if depth == 0 && i < len(text) {
			return i + 1, nil
		}
	}
	return 0, nil
}
