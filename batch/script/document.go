package script

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"
)

// Resolver gives the value and length of the reference that starts text, or a
// length of 0 if there is none.
type Resolver func(text []byte) (value string, length int, err error)

// Error lists what is wrong with a script, each fault with its line and column.
type Error struct{ Faults []string }

func (e *Error) Error() string { return strings.Join(e.Faults, "\n") }

type fault struct {
	offset  int // in the source
	message string
	// missing marks an absent parameter. Its offset is that of the enclosing object, so several may share it.
	missing bool
}

// document is a script's text and what was found wrong with it so far.
type document struct {
	file   string
	source []byte
	// shifts map offsets in the substituted text back to the source.
	shifts []shift
	// references are the substituted parameters that lie inside strings, in order.
	references []reference
	faults     []fault
	// asked holds the names looked up in each object. Any other member is an unknown parameter.
	asked map[*hujson.Value][]string
	// objects are those in asked, in the order of their first look-up.
	objects []Value
	// unused names the parameters that are set but have no effect.
	unused []string
}

// shift maps offsets in the substituted text, from start on, to offsets in the source: add delta.
type shift struct{ start, delta int }

// maxDepth keeps the parser's recursion short.
const maxDepth = 64

// pathKey matches the text before a JSONPath. Inside one, $['dd'] and $[0] are not date expressions.
var pathKey = regexp.MustCompile(`(?i)"jsonPath"\s*:\s*$`)

// maxPathKeyDistance is how many bytes before a string are searched for pathKey.
const maxPathKeyDistance = 128

// substitute replaces references outside comments. Within a string the value is
// escaped, so that it cannot end the string. It returns nil if the script is nested too deeply.
func (d *document) substitute(resolve Resolver) []byte {
	var out []byte
	var inString, inPath bool
	depth := 0
	for at := 0; at < len(d.source); {
		rest := d.source[at:]
		// length is how many bytes are copied as they are.
		length := 1
		switch c := rest[0]; {
		case c == '$' && (!inPath || !bytes.HasPrefix(rest, []byte("$["))):
			value, n, err := resolve(rest)
			if n == 0 {
				break
			}
			if err != nil {
				d.faults = append(d.faults, fault{offset: at, message: err.Error()})
				value = "0"
			}
			if inString {
				value = d.escape(value, string(rest[:n]), len(out))
			}
			out = append(out, value...)
			at += n
			d.shifts = append(d.shifts, shift{start: len(out), delta: at - len(out)})
			continue
		case c == '"':
			inString = !inString
			inPath = inString && pathKey.Match(out[max(0, len(out)-maxPathKeyDistance):])
		case inString:
			if c == '\\' {
				length = min(2, len(rest))
			}
		case bytes.HasPrefix(rest, []byte("//")):
			length = lengthThrough(rest, "\n")
		case bytes.HasPrefix(rest, []byte("/*")):
			length = 2 + lengthThrough(rest[2:], "*/")
		case c == '}' || c == ']':
			depth--
		case c == '{' || c == '[':
			depth++
			if depth > maxDepth {
				d.faults = append(d.faults, fault{offset: at, message: "the script is nested too deeply"})
				return nil
			}
		}
		out = append(out, rest[:length]...)
		at += length
	}
	// The parser needs a line break after a final // comment.
	return append(out, '\n')
}

// escape returns a reference's value escaped for a JSON string. It also adds the reference to d.references, at offset
// in the substituted text.
func (d *document) escape(value, spelling string, offset int) string {
	quoted, _ := json.Marshal(value)
	escaped := quoted[1 : len(quoted)-1]
	// $${ is the escape for a literal ${, not a parameter.
	if spelling != "$${" {
		d.references = append(d.references, reference{offset, offset + len(escaped), spelling, value})
	}
	return string(escaped)
}

// lengthThrough returns the length of text up to and including the first end, or all of it if there is none.
func lengthThrough(text []byte, end string) int {
	if i := bytes.Index(text, []byte(end)); i >= 0 {
		return i + len(end)
	}
	return len(text)
}

var syntaxError = regexp.MustCompile(`(?s)^hujson: line (\d+), column (\d+): (.*)$`)

func (d *document) failSyntax(text []byte, err error) {
	offset := 0
	message := "this is not JSON"
	if parts := syntaxError.FindStringSubmatch(err.Error()); parts != nil {
		line, _ := strconv.Atoi(parts[1])
		column, _ := strconv.Atoi(parts[2])
		for range line - 1 {
			offset += lengthThrough(text[offset:], "\n")
		}
		offset += column - 1
		message = parts[3]
	}
	switch {
	// The parser quotes the literal, which may be a secret.
	case strings.HasPrefix(message, "invalid literal"):
		message = `not a JSON value: text needs straight double quotes, with \\ for a backslash and \n for a line break`
	case strings.Contains(message, "expecting ','"):
		message += ": is a comma missing before this?"
	}
	d.fail(offset, message, false)
}

// fail records a fault at an offset of the substituted text.
func (d *document) fail(offset int, message string, missing bool) {
	delta := 0
	for _, s := range d.shifts {
		if s.start <= offset {
			delta = s.delta
		}
	}
	offset = max(0, min(offset+delta, len(d.source)))
	// A value gets only its first fault, since the others follow from that.
	if missing || !slices.ContainsFunc(d.faults, func(f fault) bool { return f.offset == offset && !f.missing }) {
		d.faults = append(d.faults, fault{offset, message, missing})
	}
}

func (d *document) err() error {
	if len(d.faults) == 0 {
		return nil
	}
	slices.SortStableFunc(d.faults, func(a, b fault) int { return cmp.Compare(a.offset, b.offset) })
	report := &Error{}
	for _, f := range d.faults {
		report.Faults = append(report.Faults, d.describe(f))
	}
	return report
}

func (d *document) describe(f fault) string {
	before := d.source[:f.offset]
	line := 1 + bytes.Count(before, []byte("\n"))
	column := 1 + utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
	return fmt.Sprintf("%s, line %d, column %d: %s", d.file, line, column, f.message)
}
