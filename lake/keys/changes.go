package keys

import "lakefeed/lake"

// Changes are a writer's uncommitted changes to keys, in order. Each entry has a key's new location, or none for
// a delete. While a Tracker has them applied, each holds the location that it replaced instead, which makes them
// their own undo log.
type Changes struct {
	batches [][]Entry
	// applied counts the batches, from the first, that are in the index.
	applied int
	// err is set once a failure of the index has left the entries undefined.
	err error
}

// Add appends a batch of changes. It keeps the slice and does not copy it.
func (c *Changes) Add(entries []Entry) { c.batches = append(c.batches, entries) }

// Batches returns the batches in the order in which they were added.
func (c *Changes) Batches() [][]Entry { return c.batches }

// Empty reports whether no batch has been added.
func (c *Changes) Empty() bool { return len(c.batches) == 0 }

// Memory returns the bytes that the changes hold.
func (c *Changes) Memory() (bytes int64) {
	for _, entries := range c.batches {
		bytes += int64(cap(entries)) * entryBytes
	}
	return bytes
}

// Overlay gives each asked key the location of its last change, if it has one. It changes asked in place,
// and must not be called while a Tracker has the changes applied.
func (c *Changes) Overlay(asked []Entry) {
	if c.Empty() {
		return
	}
	locations := make(map[lake.KeyHash]Location, len(asked))
	for _, e := range asked {
		locations[e.Key] = e.Location
	}
	for _, entries := range c.batches {
		for _, change := range entries {
			if _, isAsked := locations[change.Key]; isAsked {
				locations[change.Key] = change.Location
			}
		}
	}
	for i := range asked {
		asked[i].Location = locations[asked[i].Key]
	}
}
