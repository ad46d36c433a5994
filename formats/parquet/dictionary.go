package parquet

import (
	"bytes"
	"encoding/binary"

	"github.com/zeebo/xxh3"
)

const (
	maxDictionaryBytes   = 1 << 20
	maxDictionaryEntries = 1 << 16
	// A column is judged once this many of its values have been seen.
	dictionarySample = 2048
)

// dictionary numbers the distinct values of a column chunk.
type dictionary struct {
	entries values
	hashes  []uint64
	// slots hold an entry's number plus 1, by open addressing.
	slots []uint32
	// seen and seenBytes measure all the values that were looked up.
	seen, seenBytes int
}

func (d *dictionary) reset(width int) {
	d.entries = values{width: width, data: d.entries.data[:0], offsets: append(d.entries.offsets[:0], 0)}
	d.hashes, d.seen, d.seenBytes = d.hashes[:0], 0, 0
	d.resize(256)
}

func (d *dictionary) resize(slots int) {
	d.slots = append(d.slots[:0], make([]uint32, slots)...)
	for entry, hash := range d.hashes {
		slot := int(hash>>40) & (slots - 1)
		for d.slots[slot] != 0 {
			slot = (slot + 1) & (slots - 1)
		}
		d.slots[slot] = uint32(entry + 1)
	}
}

// hashOf returns a hash, and whether it tells the value from all others of its length.
func hashOf(v []byte) (hash uint64, exact bool) {
	// Multiplying by an odd number maps words one to one.
	const spread = 0x9e3779b97f4a7c15
	switch n := len(v); {
	case n > 8:
		return xxh3.Hash(v), false
	case n >= 4:
		hash = uint64(binary.LittleEndian.Uint32(v)) | uint64(binary.LittleEndian.Uint32(v[n-4:]))<<32
	case n > 0:
		hash = uint64(v[0]) | uint64(v[n/2])<<8 | uint64(v[n-1])<<16
	}
	return (hash ^ hash>>29) * spread, true
}

// encode appends the values' numbers, unless it finds that a dictionary will not pay.
func (d *dictionary) encode(numbers []uint32, v values) ([]uint32, bool) {
	for i := range v.count {
		value := v.at(i)
		d.seenBytes += len(value)
		hash, exact := hashOf(value)
		for slot := int(hash >> 40); ; slot++ {
			slot &= len(d.slots) - 1
			number := d.slots[slot]
			if number == 0 {
				if numbers = append(numbers, uint32(d.entries.count)); !d.add(slot, hash, value) {
					return numbers, false
				}
				break
			}
			if d.hashes[number-1] == hash {
				if known := d.entries.at(int(number - 1)); exact && len(known) == len(value) || bytes.Equal(known, value) {
					numbers = append(numbers, number-1)
					break
				}
			}
		}
	}
	d.seen += v.count
	return numbers, d.seen < dictionarySample || d.pays()
}

func (d *dictionary) add(slot int, hash uint64, value []byte) bool {
	e := &d.entries
	if len(e.data)+len(value) > maxDictionaryBytes || e.count == maxDictionaryEntries {
		return false
	}
	e.data = append(e.data, value...)
	e.offsets, d.hashes = append(e.offsets, int32(len(e.data))), append(d.hashes, hash)
	e.count++
	if d.slots[slot] = uint32(e.count); 4*e.count > len(d.slots) {
		d.resize(4 * len(d.slots))
	}
	return true
}

func (d *dictionary) pays() bool {
	return d.entries.count > 0 && 4*d.entries.count <= 3*d.seen && 4*len(d.entries.data) <= 3*d.seenBytes
}
