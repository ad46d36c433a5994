// Package keys maps each key of a table to the file and row that hold it.
package keys

import (
	"math/bits"
	"unsafe"

	"lakefeed/lake"
)

// Location is a row of a file. Files count from 1: the zero value means no row.
type Location struct{ File, Row uint32 }

// Entry is a key with its location.
type Entry struct {
	Key lake.KeyHash
	Location
}

// EntryBytes is the memory of one Entry.
const EntryBytes = int64(unsafe.Sizeof(Entry{}))

// shardBits splits the index so that growing it never needs a second copy of
// more than a small part.
const shardBits = 6

// Index is an open-addressing table without pointers, which costs the garbage
// collector nothing. While it grows it takes 29 to 44 bytes a key. The zero
// value is empty.
type Index struct {
	shards [1 << shardBits]shard
	// touched keeps the compiler from removing the loads that warm the cache.
	touched uint32
}

type shard struct {
	slots []Entry
	used  int
}

// Len returns the number of keys.
func (x *Index) Len() (keys int64) {
	for i := range x.shards {
		keys += int64(x.shards[i].used)
	}
	return keys
}

// Bytes returns the memory held.
func (x *Index) Bytes() (total int64) {
	for i := range x.shards {
		total += int64(len(x.shards[i].slots)) * EntryBytes
	}
	return total
}

// Get returns the key's location, or the zero Location.
func (x *Index) Get(key lake.KeyHash) Location {
	s := x.shard(key)
	if s.used == 0 {
		return Location{}
	}
	return s.slots[s.find(key)].Location
}

// Exchange stores each entry in order, and leaves in it the location that it
// replaced. A zero Location removes the key.
func (x *Index) Exchange(entries []Entry) {
	// Each key costs a cache miss; loading a group's slots first overlaps them.
	const group = 16
	for len(entries) > 0 {
		next := entries[:min(group, len(entries))]
		entries = entries[len(next):]
		for i := range next {
			if s := x.shard(next[i].Key); len(s.slots) > 0 {
				x.touched += s.slots[s.home(next[i].Key)].File
			}
		}
		for i := range next {
			x.shard(next[i].Key).exchange(&next[i])
		}
	}
}

// Undo reverses the Exchange of these entries, and restores them too.
func (x *Index) Undo(entries []Entry) {
	for i := len(entries) - 1; i >= 0; i-- {
		x.shard(entries[i].Key).exchange(&entries[i])
	}
}

// RemoveFunc removes the keys whose location is gone.
func (x *Index) RemoveFunc(gone func(Location) bool) {
	for i := range x.shards {
		s := &x.shards[i]
		for slot := range s.slots {
			// Removal moves a later entry into the slot, so look again.
			for s.slots[slot].File != 0 && gone(s.slots[slot].Location) {
				s.remove(slot)
			}
		}
	}
}

func (x *Index) shard(key lake.KeyHash) *shard { return &x.shards[key.Hi>>(64-shardBits)] }

func (s *shard) home(key lake.KeyHash) int {
	slot, _ := bits.Mul64(key.Lo, uint64(len(s.slots)))
	return int(slot)
}

func (s *shard) after(slot int) int {
	if slot++; slot == len(s.slots) {
		return 0
	}
	return slot
}

// find returns the key's slot, or the free one where it belongs.
func (s *shard) find(key lake.KeyHash) int {
	slot := s.home(key)
	for s.slots[slot].File != 0 && s.slots[slot].Key != key {
		slot = s.after(slot)
	}
	return slot
}

func (s *shard) exchange(e *Entry) {
	if s.used*6 >= len(s.slots)*5 {
		s.resize(max(6, len(s.slots)*3/2))
	}
	slot := s.find(e.Key)
	old := s.slots[slot].Location
	switch {
	case e.File != 0:
		s.slots[slot] = *e
		if old.File == 0 {
			s.used++
		}
	case old.File != 0:
		s.remove(slot)
	}
	e.Location = old
}

// remove closes the gap by moving later entries back, so there are no tombstones.
func (s *shard) remove(gap int) {
	for slot := s.after(gap); s.slots[slot].File != 0; slot = s.after(slot) {
		home := s.home(s.slots[slot].Key)
		// An entry stays if its home lies in (gap, slot], counted round the end.
		if uint(slot-home+len(s.slots))%uint(len(s.slots)) >= uint(slot-gap+len(s.slots))%uint(len(s.slots)) {
			s.slots[gap] = s.slots[slot]
			gap = slot
		}
	}
	s.slots[gap] = Entry{}
	s.used--
}

func (s *shard) resize(size int) {
	old := s.slots
	s.slots = make([]Entry, size)
	for _, e := range old {
		if e.File != 0 {
			s.slots[s.find(e.Key)] = e
		}
	}
}
