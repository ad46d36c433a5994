package iceberg

import (
	"cmp"
	"slices"

	"github.com/apache/iceberg-go/table/dv"

	"lakefeed/lake"
	"lakefeed/lake/keys"
)

// coverage is the files that the key index reflects. It implements keys.Coverage.
type coverage struct {
	// snapshot is the ID of the snapshot that the index reflects.
	snapshot int64
	// data and pending are by file number. pending has the writer's files while its changes are applied.
	data    map[uint32]*indexedFile
	pending map[uint32]*file
	deletes map[fileID]*file
	// duplicates has the further rows of keys that another engine wrote twice. A change to such a key
	// replaces all of its rows.
	duplicates map[lake.KeyHash][]keys.Location
}

func newCoverage() *coverage {
	return &coverage{
		data:       map[uint32]*indexedFile{},
		deletes:    map[fileID]*file{},
		duplicates: map[lake.KeyHash][]keys.Location{},
	}
}

// IsStale implements keys.Coverage.
func (c *coverage) IsStale(at keys.Location) bool {
	if f := c.data[at.File]; f != nil {
		return f.isDeleted(at.Row)
	}
	return c.pending[at.File] == nil
}

// file returns the committed or pending file with this number.
func (c *coverage) file(number uint32) *file {
	if f := c.data[number]; f != nil {
		return f.file
	}
	return c.pending[number]
}

// chooseAmongDuplicates points each key that has several rows at its last one. Files are read concurrently, so
// which of the rows the index holds is a matter of chance.
func (c *coverage) chooseAmongDuplicates(entries []keys.Entry) {
	for i := range entries {
		for _, at := range c.duplicates[entries[i].Key] {
			later := cmp.Or(cmp.Compare(at.File, entries[i].File), cmp.Compare(at.Row, entries[i].Row)) > 0
			if later {
				entries[i].Location = at
			}
		}
	}
}

func (c *coverage) dropStaleDuplicates() {
	for key, locations := range c.duplicates {
		c.duplicates[key] = slices.DeleteFunc(locations, c.IsStale)
		if len(c.duplicates[key]) == 0 {
			delete(c.duplicates, key)
		}
	}
}

// replacedRows returns the positions that applied changes replace, by file number and in ascending order.
func (c *coverage) replacedRows(applied *keys.Changes) map[uint32][]uint32 {
	replaced := map[uint32][]uint32{}
	for _, entries := range applied.Batches() {
		for _, old := range entries {
			if old.File != 0 {
				replaced[old.File] = append(replaced[old.File], old.Row)
			}
			if len(c.duplicates) > 0 {
				for _, at := range c.duplicates[old.Key] {
					replaced[at.File] = append(replaced[at.File], at.Row)
				}
			}
		}
	}
	for number, positions := range replaced {
		slices.Sort(positions)
		replaced[number] = slices.Compact(positions)
	}
	return replaced
}

// commitPending records the pending files as committed, and marks the rows that the changes replaced as deleted.
func (c *coverage) commitPending(changes *keys.Changes, replaced map[uint32][]uint32) {
	for number, f := range c.pending {
		c.data[number] = &indexedFile{file: f}
	}
	c.pending = nil
	for number, positions := range replaced {
		f := c.data[number]
		for _, position := range positions {
			f.markDeleted(position)
		}
	}
	if len(c.duplicates) == 0 {
		return
	}
	for _, entries := range changes.Batches() {
		for _, change := range entries {
			delete(c.duplicates, change.Key)
		}
	}
}

// indexedFile is a data file whose keys are in the index.
type indexedFile struct {
	*file
	// deleted has a bit for each row, or is nil while no row is deleted. deletedRows counts the set bits.
	deleted     []uint64
	deletedRows int64
}

func (f *indexedFile) liveRows() int64 { return f.rows - f.deletedRows }

func (f *indexedFile) isDeleted(position uint32) bool {
	word := int(position / 64)
	return word < len(f.deleted) && f.deleted[word]&(1<<(position%64)) != 0
}

func (f *indexedFile) markDeleted(position uint32) {
	if int64(position) >= f.rows || f.isDeleted(position) {
		return
	}
	if f.deleted == nil {
		f.deleted = make([]uint64, (f.rows+63)/64)
	}
	f.deleted[position/64] |= 1 << (position % 64)
	f.deletedRows++
}

// markEachDeleted marks the given positions, which may be nil, and returns how many of them were live before.
func (f *indexedFile) markEachDeleted(positions *dv.RoaringPositionBitmap) int64 {
	if positions == nil {
		return 0
	}
	before := f.deletedRows
	for position := range positions.Positions() {
		if position < uint64(f.rows) {
			f.markDeleted(uint32(position))
		}
	}
	return f.deletedRows - before
}
