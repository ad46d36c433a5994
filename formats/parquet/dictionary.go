package parquet

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"
)

const (
	maxDictionaryBytes   = 1 << 20
	maxDictionaryEntries = 1 << 16
	// A column is judged once this many of its values have been seen.
	dictionarySample = 2048
	recentLog        = 9
	// Multiplying by an odd number maps words one to one.
	spread = 0x9e3779b97f4a7c15
)

// dictionary numbers the distinct values of a column chunk.
type dictionary struct {
	entries values
	hashes  []uint64
	// slots hold an entry's number plus 1, by open addressing.
	slots []uint32
	// recent is a cache of short values' numbers. It holds all of a column with few values, which is the usual kind.
	recent [1 << recentLog]recentValue
	// seen and seenBytes measure all the values that were looked up.
	seen, seenBytes int
}

func (d *dictionary) reset(width int) {
	d.entries = values{width: width, data: d.entries.data[:0], offsets: append(d.entries.offsets[:0], 0)}
	d.hashes, d.seen, d.seenBytes = d.hashes[:0], 0, 0
	clear(d.recent[:])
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
	numbers = slices.Grow(numbers, v.count)[:len(numbers)+v.count]
	added := numbers[len(numbers)-v.count:]
	for i := 0; ; i++ {
		if i = d.encodeRecent(added, v, i); i == v.count {
			break
		}
		var fits bool
		if added[i], fits = d.number(v.at(i)); !fits {
			return numbers, false
		}
		if start, size := v.span(i); size <= 16 && start+16 <= len(v.data) {
			key := shortKeyOf(v.data[start:], size)
			d.recent[key.slot()] = recentValue{key, added[i]}
		}
	}
	if d.seen += v.count; v.count > 0 {
		first, _ := v.span(0)
		last, size := v.span(v.count - 1)
		d.seenBytes += last + size - first
	}
	return numbers, d.seen < dictionarySample || d.pays()
}

// shortKey is a value of at most 16 bytes, padded with zeros. Its size is 1 more than the value's, so no key is zero.
type shortKey struct {
	low, high uint64
	size      uint32
}

type recentValue struct {
	key    shortKey
	number uint32
}

var shortMasks = func() (masks [17][2]uint64) {
	for size := range masks {
		masks[size] = [2]uint64{1<<(8*size) - 1, 1<<(8*max(size-8, 0)) - 1}
	}
	return masks
}()

func shortKeyOf(data []byte, size int) shortKey {
	return shortKey{binary.LittleEndian.Uint64(data) & shortMasks[size][0], binary.LittleEndian.Uint64(data[8:]) & shortMasks[size][1], uint32(size + 1)}
}

func (k shortKey) slot() uint64 { return (k.low + k.high*31) * spread >> (64 - recentLog) }

// encodeRecent numbers values from i on while they are recent ones, without a branch on their size. It returns where it stopped.
func (d *dictionary) encodeRecent(numbers []uint32, v values, i int) int {
	for ; i < len(numbers); i++ {
		start, size := v.span(i)
		if size > 16 || start+16 > len(v.data) {
			break
		}
		key := shortKeyOf(v.data[start:start+16], size)
		known := &d.recent[key.slot()]
		if known.key != key {
			break
		}
		numbers[i] = known.number
	}
	return i
}

// number finds a value, or adds it if there is room.
func (d *dictionary) number(value []byte) (number uint32, fits bool) {
	hash, exact := hashOf(value)
	for slot := int(hash >> 40); ; slot++ {
		slot &= len(d.slots) - 1
		if number = d.slots[slot]; number == 0 {
			number = uint32(d.entries.count)
			return number, d.add(slot, hash, value)
		}
		if d.hashes[number-1] == hash {
			if known := d.entries.at(int(number - 1)); exact && len(known) == len(value) || bytes.Equal(known, value) {
				return number - 1, true
			}
		}
	}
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
