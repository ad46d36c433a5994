package orc

import (
	"encoding/binary"
	"maps"
	"slices"
)

const (
	// dictionaryTrial is how many distinct strings a column may have before a dictionary must save space.
	dictionaryTrial = 4096
	// entryBytes is roughly what a Go map spends on an entry.
	entryBytes = 48
	idBytes    = 4
)

// dictionary holds a stripe's strings for as long as they repeat enough.
type dictionary struct {
	// ids numbers the distinct strings in the order in which they came, and values has the ID of each string added.
	ids    map[string]uint32
	values []uint32
	// bytes is the memory that ids and values take.
	bytes int64
	cache *idCache
}

// add returns the memory that the value took.
func (d *dictionary) add(value []byte) int64 {
	size := int64(idBytes)
	id, isKnown := d.ids[string(value)]
	if !isKnown {
		id = uint32(len(d.ids))
		d.ids[string(value)] = id
		size += entryBytes + int64(len(value))
	}
	d.values = append(d.values, id)
	d.bytes += size
	return size
}

func (d *dictionary) savesSpace() bool { return 2*len(d.ids) <= len(d.values) }

func (e *encoder) addText(value []byte) {
	if e.dictionary == nil {
		e.data.write(value)
		e.secondary.add(int64(len(value)))
		return
	}
	e.data.sink.bufferedBytes += e.dictionary.add(value)
	if len(e.dictionary.ids) > dictionaryTrial && !e.dictionary.savesSpace() {
		e.dropDictionary()
	}
}

// takeDictionary removes the dictionary from the encoder, and its memory from the stripe's count.
func (e *encoder) takeDictionary() *dictionary {
	d := e.dictionary
	e.dictionary = nil
	e.data.sink.bufferedBytes -= d.bytes
	return d
}

// dropDictionary writes the strings so far without a dictionary. The rest of the stripe follows in the same way.
func (e *encoder) dropDictionary() {
	d := e.takeDictionary()
	texts := make([]string, len(d.ids))
	for text, id := range d.ids {
		texts[id] = text
	}
	for _, id := range d.values {
		e.addText([]byte(texts[id]))
	}
}

// writeDictionary writes the sorted entries and each value's index among them. It returns the number of entries.
func (e *encoder) writeDictionary() int64 {
	d := e.takeDictionary()
	indexes := make([]int64, len(d.ids))
	for index, text := range slices.Sorted(maps.Keys(d.ids)) {
		indexes[d.ids[text]] = int64(index)
		e.dictionaryData.write([]byte(text))
		e.secondary.add(int64(len(text)))
	}
	for _, id := range d.values {
		e.ints.add(indexes[id])
	}
	return int64(len(indexes))
}

// idCache is a faster way to the IDs of short strings, which most columns with a dictionary have.
// A string is held as two words, so finding it takes no call, and no branch that depends on its length.
type idCache [1 << cacheBits]struct {
	// The last byte of high is the string's length plus 1, so an empty slot matches nothing.
	low, high uint64
	id        uint32
}

const (
	cacheBits    = 9
	twoWordBytes = 16
)

// wordMasks has, for each length, the bits of two words that a string of that length covers.
var wordMasks = func() (masks [twoWordBytes][2]uint64) {
	for size := range masks {
		masks[size] = [2]uint64{1<<(8*min(size, 8)) - 1, 1<<(8*max(size-8, 0)) - 1}
	}
	return masks
}()

// addTextCached does what addText does. It reports a hit in the cache, which means that the stripe has had the value.
func (e *encoder) addTextCached(value []byte) (isHit bool) {
	d := e.dictionary
	if d == nil || len(value) >= twoWordBytes || cap(value) < twoWordBytes {
		e.addText(value)
		return false
	}
	if d.cache == nil {
		d.cache = new(idCache)
	}
	mask := &wordMasks[len(value)]
	low := binary.LittleEndian.Uint64(value[:8]) & mask[0]
	high := binary.LittleEndian.Uint64(value[8:twoWordBytes])&mask[1] | uint64(len(value)+1)<<56
	hash := low*0x9e3779b97f4a7c15 + high*0xc2b2ae3d27d4eb4f
	slot := &d.cache[hash>>(64-cacheBits)]
	if slot.low == low && slot.high == high {
		d.values = append(d.values, slot.id)
		d.bytes += idBytes
		e.data.sink.bufferedBytes += idBytes
		return true
	}
	e.addText(value)
	slot.low, slot.high = low, high
	slot.id = d.values[len(d.values)-1]
	return false
}
