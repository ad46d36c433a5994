package orc

import (
	"maps"
	"slices"
)

const (
	// dictionaryTrial is how many distinct strings a column may have before it must repeat them.
	dictionaryTrial = 4096
	// entryBytes is roughly what a Go map spends on an entry.
	entryBytes = 48
	idBytes    = 4
)

// dictionary holds a stripe's strings for as long as they repeat enough.
type dictionary struct {
	ids    map[string]uint32
	values []uint32
	held   int64
	recent *recentStrings
}

// add returns the memory that the value took.
func (d *dictionary) add(value []byte) int64 {
	id, known := d.ids[string(value)]
	size := int64(idBytes)
	if !known {
		id, size = uint32(len(d.ids)), size+entryBytes+int64(len(value))
		d.ids[string(value)] = id
	}
	d.values, d.held = append(d.values, id), d.held+size
	return size
}

func (d *dictionary) pays() bool { return 2*len(d.ids) <= len(d.values) }

func (e *encoder) addText(value []byte) {
	if e.dictionary == nil {
		e.data.write(value)
		e.second.add(int64(len(value)))
		return
	}
	e.data.sink.held += e.dictionary.add(value)
	if len(e.dictionary.ids) > dictionaryTrial && !e.dictionary.pays() {
		e.dropDictionary()
	}
}

func (e *encoder) takeDictionary() *dictionary {
	d := e.dictionary
	e.dictionary = nil
	e.data.sink.held -= d.held
	return d
}

// dropDictionary writes the strings so far, and the rest of the stripe's, directly.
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

// writeDictionary writes the sorted entries and the references, and counts the former.
func (e *encoder) writeDictionary() int64 {
	d := e.takeDictionary()
	ranks := make([]int64, len(d.ids))
	for rank, text := range slices.Sorted(maps.Keys(d.ids)) {
		ranks[d.ids[text]] = int64(rank)
		e.entries.write([]byte(text))
		e.second.add(int64(len(text)))
	}
	for _, id := range d.values {
		e.ints.add(ranks[id])
	}
	return int64(len(ranks))
}
