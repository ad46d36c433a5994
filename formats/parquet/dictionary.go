package parquet

import (
	"bytes"
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"lakefeed/formats/parquet/internal/encoding"
)

const (
	maxDictionaryBytes   = 1 << 20
	maxDictionaryEntries = 1 << 16
	// dictionarySample is how many values are seen before a dictionary that saves too little is given up.
	dictionarySample = 2048
	initialSlots     = 256
	// hashMultiplier is odd, so multiplying by it maps words one to one.
	hashMultiplier = 0x9e3779b97f4a7c15

	// The cache has 1<<cacheBits slots, for values of up to maxCachedBytes.
	cacheBits      = 9
	maxCachedBytes = 16
)

// dictionary gives an index to each distinct value of a chunk.
type dictionary struct {
	entries encoding.Values
	// hashes has the hash of each entry.
	hashes []uint64
	// slots is a hash table with open addressing. A slot holds an entry's index plus 1, or 0.
	slots []uint32
	// seen and seenBytes measure all the values that were looked up.
	seen, seenBytes int

	// cache is a faster way to the indexes of short values. Most columns have few enough to fit in it.
	// A cache slot is valid only if it has the current generation, so reset need not clear the cache.
	cache      [1 << cacheBits]cachedIndex
	generation uint64
}

func (d *dictionary) reset(width int) {
	d.entries.Reset(width)
	d.hashes = d.hashes[:0]
	d.seen = 0
	d.seenBytes = 0
	d.generation++
	d.rehash(initialSlots)
}

// rehash rebuilds the hash table with this number of slots, which must be a power of two.
func (d *dictionary) rehash(slots int) {
	d.slots = append(d.slots[:0], make([]uint32, slots)...)
	for index, hash := range d.hashes {
		slot := int(hash>>40) & (slots - 1)
		for d.slots[slot] != 0 {
			slot = (slot + 1) & (slots - 1)
		}
		d.slots[slot] = uint32(index + 1)
	}
}

// savesSpace reports whether the entries are at most three quarters of the values, in number and in bytes.
func (d *dictionary) savesSpace() bool {
	return d.entries.Count > 0 && 4*d.entries.Count <= 3*d.seen && 4*len(d.entries.Data) <= 3*d.seenBytes
}

// encode fills indexes with those of the values. It reports false if the dictionary is full or saves too little.
func (d *dictionary) encode(indexes []uint32, v encoding.Values) bool {
	for i := d.encodeCached(indexes, v, 0); i < v.Count; i = d.encodeCached(indexes, v, i+1) {
		index, fits := d.indexOf(v.At(i))
		if !fits {
			return false
		}
		indexes[i] = index
		if start, size := v.Span(i); isCacheable(v.Data, start, size) {
			key := d.cacheKeyOf(v.Data[start:], size)
			d.cache[key.cacheSlot()] = cachedIndex{key, index}
		}
	}
	if v.Count > 0 {
		first, _ := v.Span(0)
		last, size := v.Span(v.Count - 1)
		d.seen += v.Count
		d.seenBytes += last + size - first
	}
	return d.seen < dictionarySample || d.savesSpace()
}

// indexOf finds a value, or adds it if there is room.
func (d *dictionary) indexOf(value []byte) (index uint32, fits bool) {
	hash, isExact := hashOf(value)
	for slot := int(hash >> 40); ; slot++ {
		slot &= len(d.slots) - 1
		if d.slots[slot] == 0 {
			index = uint32(d.entries.Count)
			return index, d.add(slot, hash, value)
		}
		index = d.slots[slot] - 1
		if d.hashes[index] != hash {
			continue
		}
		if entry := d.entries.At(int(index)); (isExact && len(entry) == len(value)) || bytes.Equal(entry, value) {
			return index, true
		}
	}
}

// hashOf returns a hash, and whether no other value of the same length has that hash.
func hashOf(v []byte) (hash uint64, isExact bool) {
	switch n := len(v); {
	case n > 8:
		return xxh3.Hash(v), false
	case n >= 4:
		hash = uint64(binary.LittleEndian.Uint32(v)) | uint64(binary.LittleEndian.Uint32(v[n-4:]))<<32
	case n > 0:
		hash = uint64(v[0]) | uint64(v[n/2])<<8 | uint64(v[n-1])<<16
	}
	return (hash ^ (hash >> 29)) * hashMultiplier, true
}

func (d *dictionary) add(slot int, hash uint64, value []byte) (fits bool) {
	if len(d.entries.Data)+len(value) > maxDictionaryBytes || d.entries.Count == maxDictionaryEntries {
		return false
	}
	d.entries.Append(value)
	d.hashes = append(d.hashes, hash)
	d.slots[slot] = uint32(d.entries.Count)
	if 4*d.entries.Count > len(d.slots) {
		d.rehash(4 * len(d.slots))
	}
	return true
}

// cacheKey is a short value, padded with zeros to two words. tag has its size, and above that the generation.
type cacheKey struct{ low, high, tag uint64 }

type cachedIndex struct {
	key   cacheKey
	index uint32
}

// wordMasks has, for each size, the bits of two words that a value of that size covers.
var wordMasks = func() (masks [maxCachedBytes + 1][2]uint64) {
	for size := range masks {
		masks[size] = [2]uint64{1<<(8*size) - 1, 1<<(8*max(size-8, 0)) - 1}
	}
	return masks
}()

// isCacheable reports whether a value is short, and far enough from the end of data to be loaded as two words.
func isCacheable(data []byte, start, size int) bool {
	return size <= maxCachedBytes && start+maxCachedBytes <= len(data)
}

// cacheKeyOf returns the key of data[:size]. It masks, because the processor could not predict a branch on the size.
func (d *dictionary) cacheKeyOf(data []byte, size int) cacheKey {
	return cacheKey{
		low:  binary.LittleEndian.Uint64(data) & wordMasks[size][0],
		high: binary.LittleEndian.Uint64(data[8:]) & wordMasks[size][1],
		tag:  d.generation<<8 | uint64(size),
	}
}

func (k cacheKey) cacheSlot() uint64 {
	return ((k.low + k.high*31) * hashMultiplier) >> (64 - cacheBits)
}

// encodeCached fills indexes from i on, for as long as the values are in the cache. It returns where it stopped.
func (d *dictionary) encodeCached(indexes []uint32, v encoding.Values, i int) int {
	for ; i < len(indexes); i++ {
		start, size := v.Span(i)
		if !isCacheable(v.Data, start, size) {
			break
		}
		key := d.cacheKeyOf(v.Data[start:start+maxCachedBytes], size)
		cached := &d.cache[key.cacheSlot()]
		if cached.key != key {
			break
		}
		indexes[i] = cached.index
	}
	return i
}
