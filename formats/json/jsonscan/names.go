package jsonscan

import "encoding/binary"

// Name is a member name at one path in the documents. A Parser keeps giving the same pointer for it, so callers can
// cache by pointer what they look up. Once its names exceed maxRetainedNameBytes, the Parser drops them all before the
// next document. The same name then gets a new pointer, so different pointers do not prove different names.
type Name struct {
	// prefix is the text that last stood between the comma or brace and the member's value, such as `"id": `.
	// words and masks hold its first 16 bytes, for comparing without a call.
	words, masks [2]uint64
	prefix       string
	// next and first predict the order of members. next is the member that last came after this one, and first is the
	// one that last came first inside this member's value.
	next, first *Name
	// lastObject is the serial number of the last object that had this member. It detects a repeated name.
	lastObject uint64

	Text string
	// members are the names seen inside this member's value.
	members map[string]*Name
}

// matchesPrefix reports whether the text starts as this member last did.
func (n *Name) matchesPrefix(text []byte) bool {
	if len(text) >= 16 && len(n.prefix) <= 16 {
		return binary.LittleEndian.Uint64(text)&n.masks[0] == n.words[0] &&
			binary.LittleEndian.Uint64(text[8:])&n.masks[1] == n.words[1]
	}
	return len(text) >= len(n.prefix) && string(text[:len(n.prefix)]) == n.prefix
}

func (n *Name) setPrefix(prefix []byte) {
	if n.prefix == string(prefix) {
		return
	}
	n.prefix = string(prefix)
	var words, masks [16]byte
	for i := range copy(words[:], prefix) {
		masks[i] = 0xff
	}
	for i := range n.words {
		n.words[i] = binary.LittleEndian.Uint64(words[8*i:])
		n.masks[i] = binary.LittleEndian.Uint64(masks[8*i:])
	}
}

// nameOverhead is roughly the memory of a Name and its map entry.
const nameOverhead = 160

// name reads a member name that was not predicted, and returns it with the position of its value. It adds a new name to
// parent's members.
func (p *Parser) name(data []byte, from int, parent *Name) (*Name, int) {
	i := skipSpace(data, from)
	if i >= len(data) || data[i] != '"' {
		return nil, p.expected(data, i, "a member name in double quotes")
	}
	end, escaped := p.stringEnd(data, i+1)
	if end < 0 {
		return nil, end
	}
	text := data[i+1 : end]
	if escaped {
		text = Unescape(nil, text)
	}
	i = skipSpace(data, end+1)
	if i >= len(data) || data[i] != ':' {
		return nil, p.expected(data, i, "':'")
	}
	i = skipSpace(data, i+1)

	name := parent.members[string(text)]
	if name == nil {
		if parent.members == nil {
			parent.members = map[string]*Name{}
		}
		name = &Name{Text: string(text)}
		parent.members[name.Text] = name
		p.nameBytes += nameOverhead + len(text)
	}
	p.nameBytes += i - from - len(name.prefix)
	name.setPrefix(data[from:i])
	return name, i
}
