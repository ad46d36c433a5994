package keys_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"lakefeed/lake"
	"lakefeed/lake/keys"
)

var errBroken = errors.New("broken")

func key(n int) lake.KeyHash { return lake.HashEncodedKey(fmt.Append(nil, n)) }

// inFile returns entries that put so many keys, counted from first, in a file.
func inFile(file uint32, first, count int) []keys.Entry {
	entries := make([]keys.Entry, count)
	for i := range entries {
		entries[i] = keys.Entry{Key: key(first + i), Location: keys.Location{File: file}}
	}
	return entries
}

// removedFiles is a coverage.
type removedFiles map[uint32]bool

func (r removedFiles) IsStale(at keys.Location) bool { return r[at.File] }

// watchedIndex counts its sweeps, and can be made to fail.
type watchedIndex struct {
	keys.Memory
	sweeps         int
	broken, closed bool
}

func (w *watchedIndex) Exchange(ctx context.Context, entries []keys.Entry) error {
	if w.broken {
		return errBroken
	}
	return w.Memory.Exchange(ctx, entries)
}

func (w *watchedIndex) RemoveFunc(ctx context.Context, remove func(keys.Location) bool) error {
	w.sweeps++
	return w.Memory.RemoveFunc(ctx, remove)
}

func (w *watchedIndex) Close() error {
	w.closed = true
	return w.Memory.Close()
}

// fixture is a tracker that starts with the keys from 0 to 999 in files 1 to 100, ten in each.
type fixture struct {
	*keys.Tracker[removedFiles]
	t     *testing.T
	index *watchedIndex
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t}
	open := func(context.Context) (keys.Index, error) {
		f.index = new(watchedIndex)
		return f.index, nil
	}
	f.Tracker = keys.NewTracker(open, func() removedFiles { return removedFiles{} })
	for i := range 100 {
		must(t, f.Update(t.Context(), func(_ removedFiles, index *keys.LiveIndex) error {
			return index.Exchange(t.Context(), inFile(uint32(i+1), 10*i, 10))
		}))
	}
	return f
}

// replaceFile follows another writer, who removed a file of ten keys and added these entries.
func (f *fixture) replaceFile(file uint32, added []keys.Entry) {
	must(f.t, f.Update(f.t.Context(), func(removed removedFiles, index *keys.LiveIndex) error {
		removed[file] = true
		return errors.Join(index.MarkStale(f.t.Context(), 10), index.Exchange(f.t.Context(), added))
	}))
}

func (f *fixture) expectFile(n int, want uint32) {
	f.t.Helper()
	entries := keys.NewEntries([]lake.KeyHash{key(n)})
	must(f.t, f.Get(f.t.Context(), entries))
	if entries[0].File != want {
		f.t.Fatalf("key %d is in file %d, want %d", n, entries[0].File, want)
	}
}

func (f *fixture) apply(entries []keys.Entry) *keys.Changes {
	changes := new(keys.Changes)
	changes.Add(entries)
	must(f.t, f.Apply(f.t.Context(), changes))
	return changes
}

func TestMovedKeysNeedNoSweep(t *testing.T) {
	f := newFixture(t)
	for i := range 100 {
		f.replaceFile(uint32(i+1), inFile(uint32(i+101), 10*i, 10))
		f.expectFile(10*i, uint32(i+101))
	}
	if f.index.sweeps != 0 || f.Size().Keys != 1000 {
		t.Errorf("%d sweeps and %d keys, want 0 and 1000", f.index.sweeps, f.Size().Keys)
	}
}

func TestDeletedKeysAreHiddenAtOnceAndSweptTogether(t *testing.T) {
	f := newFixture(t)
	for i := range 13 {
		if f.index.sweeps != 0 {
			t.Fatalf("swept for %d of 1000 keys", 10*i)
		}
		f.replaceFile(uint32(i+1), nil)
		f.expectFile(10*i, 0)
	}
	if f.index.sweeps != 1 || f.Size().Keys != 870 {
		t.Errorf("%d sweeps and %d keys, want 1 and 870", f.index.sweeps, f.Size().Keys)
	}
}

func TestAChangeReplacesNoStaleRow(t *testing.T) {
	f := newFixture(t)
	f.replaceFile(1, nil)
	entries := inFile(200, 9, 2)
	changes := f.apply(entries)
	if entries[0].File != 0 || entries[1].File != 2 {
		t.Errorf("replaced %v, want no row and one of file 2", entries)
	}
	f.RollBack(changes)
	f.expectFile(9, 0)
	f.expectFile(10, 2)
	if !slices.Equal(entries, inFile(200, 9, 2)) {
		t.Errorf("the changes came back as %v", entries)
	}
}

func TestOnlyConfirmedChangesPassToTheNextWriter(t *testing.T) {
	f := newFixture(t)
	landed := f.apply(inFile(200, 0, 1))
	if !f.Confirm(landed) {
		t.Fatal("applied changes were not confirmed")
	}
	f.RollBack(landed)
	abandoned := f.apply(inFile(201, 0, 2))
	f.replaceFile(50, nil)
	f.expectFile(0, 200)
	f.expectFile(1, 1)

	f.apply(inFile(202, 1, 1))
	f.RollBack(abandoned)
	if f.Confirm(abandoned) {
		t.Error("abandoned changes were confirmed")
	}
	f.expectFile(1, 202)
}

func TestAFailedUpdateDropsTheIndexAndItsCoverage(t *testing.T) {
	f := newFixture(t)
	f.replaceFile(1, nil)
	err := f.Update(t.Context(), func(removedFiles, *keys.LiveIndex) error { return errBroken })
	if !errors.Is(err, errBroken) || !f.index.closed || f.Size() != (keys.Size{}) {
		t.Fatalf("got %v, closed %t, size %v", err, f.index.closed, f.Size())
	}
	if f.Get(t.Context(), inFile(0, 20, 1)) == nil {
		t.Error("a dropped index answered")
	}
	must(t, f.Update(t.Context(), func(removed removedFiles, _ *keys.LiveIndex) error {
		if len(removed) > 0 {
			t.Errorf("the new index has the coverage %v", removed)
		}
		return nil
	}))
}

func TestChangesThatCouldNotBeRolledBackAreRefused(t *testing.T) {
	f := newFixture(t)
	changes := f.apply(inFile(200, 0, 1))
	f.index.broken = true
	f.RollBack(changes)
	must(t, f.Reset(t.Context()))
	if f.Apply(t.Context(), changes) == nil {
		t.Error("changes that hold their old locations were applied")
	}
}

func TestOverlayGivesEachKeyItsLastChange(t *testing.T) {
	var changes keys.Changes
	changes.Add(inFile(2, 1, 2))
	changes.Add(inFile(0, 2, 2))
	asked := inFile(1, 0, 3)
	changes.Overlay(asked)
	if want := slices.Concat(inFile(1, 0, 1), inFile(2, 1, 1), inFile(0, 2, 1)); !slices.Equal(asked, want) {
		t.Errorf("got %v, want %v", asked, want)
	}
}
