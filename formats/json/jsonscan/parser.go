package jsonscan

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
)

const (
	// MaxDepth is how deep arrays and objects may nest.
	MaxDepth = 64
	// MaxValues is how many values a document may hold.
	MaxValues = 1 << 20

	// Beyond these sizes, a Parser forgets the names that it has learnt, or frees its nodes.
	maxRetainedNameBytes = 4 << 20
	maxRetainedNodes     = 1 << 14
)

// Error is a fault in a document.
type Error struct {
	Offset int // of the first wrong byte, from 0
	Cause  string
}

func (e *Error) Error() string { return fmt.Sprintf("at byte %d: %s", e.Offset, e.Cause) }

// Parser reads one document at a time. The zero value is ready. Its unexported methods take a position in the data.
// They return the position after what they read, or a negative one once err is set.
type Parser struct {
	nodes []Node
	// root has the tree of the names seen so far, and nameBytes estimates its memory.
	root      *Name
	nameBytes int
	// objects counts the objects, to give each a serial number.
	objects uint64
	err     *Error
}

// Parse reads a whole document, which may start with a byte-order mark. Beyond
// the grammar it refuses invalid UTF-8, half a surrogate pair and a repeated
// member name. The value is valid until the next call, and points into data.
func (p *Parser) Parse(data []byte) (Value, error) {
	const byteOrderMark = "\xef\xbb\xbf"
	if bytes.HasPrefix(data, []byte(byteOrderMark)) {
		return p.parse(data, len(byteOrderMark), 0)
	}
	return p.parse(data, 0, 0)
}

// ParseMember is Parse for the value of one member, cut out of a document's outermost object. Unlike Parse it takes no
// byte-order mark, and allows one level less of nesting, as the whole document would.
func (p *Parser) ParseMember(data []byte) (Value, error) { return p.parse(data, 0, 1) }

// Release drops the parser's references to its inputs.
func (p *Parser) Release() {
	if cap(p.nodes) > maxRetainedNodes {
		p.nodes = nil
	}
	clear(p.nodes[:cap(p.nodes)])
}

func (p *Parser) parse(data []byte, i, depth int) (Value, error) {
	if p.root == nil || p.nameBytes > maxRetainedNameBytes {
		p.root = &Name{}
		p.nameBytes = 0
	}
	p.nodes = p.nodes[:0]
	i = p.value(data, i, p.root, depth)
	if i < 0 {
		return nil, p.err
	}
	i = skipSpace(data, i)
	if i != len(data) {
		p.expected(data, i, "the end of the document")
		return nil, p.err
	}
	return p.nodes, nil
}

// add appends a node. Setting fields in place is faster than copying a Node.
func (p *Parser) add(kind Kind, name *Name, raw []byte) *Node {
	if len(p.nodes) == cap(p.nodes) {
		p.nodes = append(p.nodes, Node{})
	} else {
		p.nodes = p.nodes[:len(p.nodes)+1]
	}
	n := &p.nodes[len(p.nodes)-1]
	n.Raw, n.Name = raw, name
	n.Descendants, n.Kind, n.Scale, n.Escaped = 0, kind, 0, false
	return n
}

// value reads any value. The elements of an array share the array's name.
func (p *Parser) value(data []byte, i int, name *Name, depth int) int {
	i = skipSpace(data, i)
	if i >= len(data) {
		return p.expected(data, i, "a value")
	}
	switch rest := data[i:]; rest[0] {
	case '"':
		end, escaped := p.stringEnd(data, i+1)
		if end < 0 {
			return end
		}
		p.add(String, name, data[i+1:end]).Escaped = escaped
		return end + 1
	case '{':
		return p.object(data, i, name, depth+1)
	case '[':
		return p.array(data, i, name, depth+1)
	case 'n':
		if len(rest) >= 4 && string(rest[:4]) == "null" {
			p.add(Null, name, rest[:4])
			return i + 4
		}
	case 't':
		if len(rest) >= 4 && string(rest[:4]) == "true" {
			p.add(Bool, name, rest[:4]).Int = 1
			return i + 4
		}
	case 'f':
		if len(rest) >= 5 && string(rest[:5]) == "false" {
			p.add(Bool, name, rest[:5]).Int = 0
			return i + 5
		}
	case '-', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9':
		return p.number(data, i, name)
	}
	return p.expected(data, i, "a value")
}

func (p *Parser) object(data []byte, start int, parent *Name, depth int) int {
	if depth > MaxDepth {
		return p.tooDeep(start)
	}
	self := len(p.nodes)
	p.add(Object, parent, nil)
	if i := skipSpace(data, start+1); i < len(data) && data[i] == '}' {
		return p.close(data, self, start, i+1)
	}
	p.objects++
	serial := p.objects
	predicted := &parent.first
	for i := start + 1; ; i++ {
		memberStart := i
		name := *predicted
		if name != nil && name.matchesPrefix(data[i:]) {
			i += len(name.prefix)
		} else {
			name, i = p.name(data, i, parent)
			if i < 0 {
				return i
			}
			if len(p.nodes) > MaxValues {
				return p.tooMany()
			}
			*predicted = name
		}
		if name.lastObject == serial {
			return p.fail(skipSpace(data, memberStart), "the member %.64q appears twice", name.Text)
		}
		name.lastObject = serial
		predicted = &name.next

		// Most values are plain strings and numbers, so those are read here, without the call to value.
		switch {
		case i < len(data) && data[i] == '"':
			end := i + 1
			for end+8 <= len(data) {
				if stops := stringStops(binary.LittleEndian.Uint64(data[end : end+8])); stops != 0 {
					end += bits.TrailingZeros64(stops) >> 3
					break
				}
				end += 8
			}
			escaped := false
			if end >= len(data) || data[end] != '"' {
				end, escaped = p.stringEnd(data, end)
				if end < 0 {
					return end
				}
			}
			p.add(String, name, data[i+1:end]).Escaped = escaped
			i = end + 1
		case i < len(data) && isDigit(data[i]):
			i = p.number(data, i, name)
		default:
			i = p.value(data, i, name, depth)
		}
		if uint(i) < uint(len(data)) && data[i] == ',' {
			continue
		}
		if i < 0 {
			return i
		}
		i = skipSpace(data, i)
		if i < len(data) && data[i] == '}' {
			return p.close(data, self, start, i+1)
		}
		if i >= len(data) || data[i] != ',' {
			return p.expected(data, i, "',' or '}'")
		}
	}
}

func (p *Parser) array(data []byte, start int, name *Name, depth int) int {
	if depth > MaxDepth {
		return p.tooDeep(start)
	}
	self := len(p.nodes)
	p.add(Array, name, nil)
	if i := skipSpace(data, start+1); i < len(data) && data[i] == ']' {
		return p.close(data, self, start, i+1)
	}
	for i := start + 1; ; i++ {
		i = p.value(data, i, name, depth)
		if i < 0 {
			return i
		}
		if len(p.nodes) > MaxValues {
			return p.tooMany()
		}
		i = skipSpace(data, i)
		if i < len(data) && data[i] == ']' {
			return p.close(data, self, start, i+1)
		}
		if i >= len(data) || data[i] != ',' {
			return p.expected(data, i, "',' or ']'")
		}
	}
}

// close completes the object or array whose node has the index self.
func (p *Parser) close(data []byte, self, start, end int) int {
	if len(p.nodes) > MaxValues {
		return p.tooMany()
	}
	n := &p.nodes[self]
	n.Raw = data[start:end]
	n.Descendants = int32(len(p.nodes) - self - 1)
	return end
}

func skipSpace(data []byte, i int) int {
	const spaces = 1<<' ' | 1<<'\t' | 1<<'\n' | 1<<'\r'
	for i < len(data) && data[i] <= ' ' && (uint64(spaces)>>data[i])&1 != 0 {
		i++
	}
	return i
}

func (p *Parser) fail(i int, format string, args ...any) int {
	p.err = &Error{i, fmt.Sprintf(format, args...)}
	return -1
}

func (p *Parser) expected(data []byte, i int, what string) int {
	if i >= len(data) {
		return p.fail(len(data), "expected %s, but the text ends", what)
	}
	return p.fail(i, "expected %s, found %q", what, data[i:min(i+8, len(data))])
}

func (p *Parser) tooDeep(i int) int { return p.fail(i, "nested more than %d deep", MaxDepth) }

// tooMany reports the error at byte 0, because the position at which the limit is noticed depends on the names that the
// parser has learnt.
func (p *Parser) tooMany() int { return p.fail(0, "more than %d values", MaxValues) }
