package orc

import "encoding/binary"

// Most columns with a dictionary have a few short strings. Held as two words, those are found without a call or a branch that depends on them.

// shortBytes is the size of the two words, whose last byte is for the length.
const shortBytes = 16

// recentStrings remembers the IDs of a dictionary's short strings.
type recentStrings [512]struct {
	low, high uint64
	id        uint32
}

// addIfRecent does what addText does, and reports true only if the stripe has had the value before.
func (e *encoder) addIfRecent(value []byte) bool {
	d := e.dictionary
	if d == nil || len(value) >= shortBytes || cap(value) < shortBytes {
		e.addText(value)
		return false
	}
	if d.recent == nil {
		d.recent = new(recentStrings)
	}
	mask := &shortMasks[len(value)]
	low := binary.LittleEndian.Uint64(value[:8]) & mask[0]
	high := binary.LittleEndian.Uint64(value[8:shortBytes])&mask[1] | uint64(len(value)+1)<<56
	slot := &d.recent[(low*0x9e3779b97f4a7c15+high*0xc2b2ae3d27d4eb4f)>>55]
	if slot.low == low && slot.high == high {
		d.values, d.held = append(d.values, slot.id), d.held+idBytes
		e.data.sink.held += idBytes
		return true
	}
	e.addText(value)
	slot.low, slot.high, slot.id = low, high, d.values[len(d.values)-1]
	return false
}

var shortMasks = func() (masks [shortBytes][2]uint64) {
	for size := range masks {
		masks[size] = [2]uint64{1<<(8*min(size, 8)) - 1, 1<<(8*max(size-8, 0)) - 1}
	}
	return masks
}()
