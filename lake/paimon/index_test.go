package paimon

import (
	"slices"
	"testing"

	"lakefeed/connectors/store"
	"lakefeed/lake"
	"lakefeed/lake/keys/keystest"
	"lakefeed/lake/laketest"
)

func TestKeyIndexConforms(t *testing.T) {
	keystest.RunFormat(t, laketest.Format{
		Open:   func(s store.Store) lake.Warehouse { return NewWarehouse(s) },
		Layout: lake.Layout{Options: map[string]string{"bucket": "2"}},
	})
}

func TestAfterACompactionOnlyItsFilesAndNewerOnesAreRead(t *testing.T) {
	file := func(name string, firstSequence, lastSequence int64) *entry {
		return &entry{File: fileMeta{Name: name, MinSequence: firstSequence, MaxSequence: lastSequence}}
	}
	bucket := []*entry{
		file("oldest", 1, 10),
		file("within the overlapping one", 12, 12),
		file("overlapping", 11, 21),
		file("compacted", 20, 30),
		file("newer", 31, 31),
	}
	covered := newCoverage()
	for _, e := range bucket {
		covered.files[e.File.Name] = e.File.Name != "compacted"
	}
	var got []string
	for _, e := range covered.toRead(bucket) {
		got = append(got, e.File.Name)
	}
	if want := []string{"compacted", "newer", "overlapping", "within the overlapping one"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
