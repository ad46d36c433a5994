package keys

import (
	"slices"

	"lakefeed/lake"
)

// Set is a set of keys in memory, for work that needs no locations. The zero value is empty.
type Set struct {
	table Memory
	// entries is a buffer that each Add reuses.
	entries []Entry
}

// Add inserts the keys in order. Unless present is nil, Add sets present[i] to whether the set already had hashes[i].
func (s *Set) Add(hashes []lake.KeyHash, present []bool) {
	s.entries = slices.Grow(s.entries[:0], len(hashes))
	for _, key := range hashes {
		// Any location but the zero one marks a key as present.
		s.entries = append(s.entries, Entry{Key: key, Location: Location{File: 1}})
	}
	s.table.exchange(s.entries)
	for i := range present {
		present[i] = s.entries[i].File != 0
	}
}

// Has reports whether the set has a key.
func (s *Set) Has(key lake.KeyHash) bool { return s.table.get(key).File != 0 }
