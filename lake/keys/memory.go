package keys

import (
	"context"
	"math/bits"

	"lakefeed/lake"
)

const (
	// shardBits splits the index, so that growing it never needs a second copy of more than a small part.
	shardBits = 6
	// prefetchKeys is how many keys' slots are loaded together, so that their cache misses overlap.
	prefetchKeys = 16
	// minSlots is the size of a shard with its first key.
	minSlots = 6
)

// Memory is an Index in memory, whose calls never fail. It is a hash table with linear probing and no pointers,
// which costs the garbage collector nothing. It takes 29 to 44 bytes a key. The zero value is empty.
type Memory struct {
	shards [1 << shardBits]shard
	// prefetched keeps the compiler from removing the loads that warm the cache.
	prefetched uint32
}

// OpenMemory is the Opener of Memory.
func OpenMemory(context.Context) (Index, error) { return new(Memory), nil }

// Get implements Index.
func (m *Memory) Get(_ context.Context, entries []Entry) error {
	for i := range entries {
		if i%prefetchKeys == 0 {
			m.prefetch(entries[i:])
		}
		entries[i].Location = m.get(entries[i].Key)
	}
	return nil
}

// Exchange implements Index.
func (m *Memory) Exchange(_ context.Context, entries []Entry) error {
	m.exchange(entries)
	return nil
}

// RemoveFunc implements Index.
func (m *Memory) RemoveFunc(_ context.Context, remove func(Location) bool) error {
	for i := range m.shards {
		s := &m.shards[i]
		for slot := range s.slots {
			// Removal moves a later entry into the slot, so look again.
			for s.slots[slot].File != 0 && remove(s.slots[slot].Location) {
				s.remove(slot)
			}
		}
	}
	return nil
}

// Size implements Index.
func (m *Memory) Size() (size Size) {
	for i := range m.shards {
		size.Keys += int64(m.shards[i].used)
		size.Bytes += int64(len(m.shards[i].slots)) * entryBytes
	}
	return size
}

// Close implements Index.
func (m *Memory) Close() error {
	*m = Memory{}
	return nil
}

func (m *Memory) get(key lake.KeyHash) Location {
	s := m.shard(key)
	if s.used == 0 {
		return Location{}
	}
	return s.slots[s.find(key)].Location
}

func (m *Memory) exchange(entries []Entry) {
	for i := range entries {
		if i%prefetchKeys == 0 {
			m.prefetch(entries[i:])
		}
		m.shard(entries[i].Key).exchange(&entries[i])
	}
}

// prefetch loads the home slots of the first few entries into the processor's cache.
func (m *Memory) prefetch(entries []Entry) {
	for i := range min(prefetchKeys, len(entries)) {
		s := m.shard(entries[i].Key)
		if len(s.slots) > 0 {
			m.prefetched += s.slots[s.home(entries[i].Key)].File
		}
	}
}

func (m *Memory) shard(key lake.KeyHash) *shard { return &m.shards[key.Hi>>(64-shardBits)] }

// shard is one hash table. A slot whose File is 0 is free.
type shard struct {
	slots []Entry
	used  int
}

// home returns the slot at which the search for a key starts.
func (s *shard) home(key lake.KeyHash) int {
	slot, _ := bits.Mul64(key.Lo, uint64(len(s.slots)))
	return int(slot)
}

func (s *shard) next(slot int) int {
	if slot+1 == len(s.slots) {
		return 0
	}
	return slot + 1
}

// distance counts the steps from one slot forward to another, wrapping at the end.
func (s *shard) distance(from, to int) int {
	if to < from {
		return to - from + len(s.slots)
	}
	return to - from
}

// find returns the key's slot, or the free one where it belongs.
func (s *shard) find(key lake.KeyHash) int {
	slot := s.home(key)
	for s.slots[slot].File != 0 && s.slots[slot].Key != key {
		slot = s.next(slot)
	}
	return slot
}

func (s *shard) exchange(e *Entry) {
	// The shard grows by half when it is five sixths full.
	if s.used*6 >= len(s.slots)*5 {
		s.resize(max(minSlots, len(s.slots)*3/2))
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
	for slot := s.next(gap); s.slots[slot].File != 0; slot = s.next(slot) {
		// An entry moves only if its search passes the gap.
		if s.distance(s.home(s.slots[slot].Key), slot) >= s.distance(gap, slot) {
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
