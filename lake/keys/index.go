package keys

import (
	"context"
	"slices"
	"unsafe"

	"lakefeed/lake"
)

// Location is a row of a file, by the format's own numbers. Files count from 1: the zero value means no row.
type Location struct{ File, Row uint32 }

// Entry is a key with its location.
type Entry struct {
	Key lake.KeyHash
	Location
}

// entryBytes is the memory of one Entry.
const entryBytes = int64(unsafe.Sizeof(Entry{}))

// NewEntries returns an entry without a location for each key.
func NewEntries(hashes []lake.KeyHash) []Entry {
	entries := make([]Entry, len(hashes))
	for i, key := range hashes {
		entries[i].Key = key
	}
	return entries
}

// Index maps keys to locations. Its calls take batches, so that an index on disk can group its reads and writes.
// It is for one goroutine at a time. After an error, its content and the entries that were passed are undefined,
// and the only valid call is Close.
type Index interface {
	// Get sets each entry's location to that of its key, or to the zero Location.
	Get(ctx context.Context, entries []Entry) error
	// Exchange stores each entry in order, and leaves in it the location that it replaced.
	// A zero Location removes the key.
	Exchange(ctx context.Context, entries []Entry) error
	// RemoveFunc removes the keys for whose location remove returns true. It visits the whole index.
	RemoveFunc(ctx context.Context, remove func(Location) bool) error
	Size() Size
	// Close frees all that the index holds.
	Close() error
}

// Opener returns a new, empty index.
type Opener func(ctx context.Context) (Index, error)

// Size measures an index.
type Size struct {
	Keys int64
	// Bytes is the memory held.
	Bytes int64
}

// Undo reverses the Exchange of these entries. The entries get back the locations that they had before it.
func Undo(ctx context.Context, index Index, entries []Entry) error {
	slices.Reverse(entries)
	defer slices.Reverse(entries)
	return index.Exchange(ctx, entries)
}
