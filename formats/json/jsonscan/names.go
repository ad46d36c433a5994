package jsonscan

import "encoding/binary"

// Name is a member name at one place in the documents. A Parser keeps giving
// the same pointer for it, so callers can cache by pointer what they look up.
type Name struct {
	// lead is what last stood between the comma or brace and the value. words
	// and masks hold its first 16 bytes, for comparing without a call.
	words, masks [2]uint64
	lead         string
	// next is the member that last followed this one, and first the one that
	// last opened this one's value.
	next, first *Name
	// object is the serial number of the last object that had this member.
	object uint64

	Text    string
	members map[string]*Name
}

func (n *Name) setLead(lead []byte) {
	if n.lead == string(lead) {
		return
	}
	n.lead = string(lead)
	var words, masks [16]byte
	for i := range copy(words[:], lead) {
		masks[i] = 0xff
	}
	for i := range n.words {
		n.words[i] = binary.LittleEndian.Uint64(words[8*i:])
		n.masks[i] = binary.LittleEndian.Uint64(masks[8*i:])
	}
}

// nameOverhead is roughly the memory of a Name and its map entry.
const nameOverhead = 160

// name reads a member name that was not foreseen, up to the start of its value.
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
	if i = skipSpace(data, end+1); i >= len(data) || data[i] != ':' {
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
	p.nameBytes += i - from - len(name.lead)
	name.setLead(data[from:i])
	return name, i
}
