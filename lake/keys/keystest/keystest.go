// Package keystest has two conformance suites: Run, which every keys.Index passes, and RunFormat, which checks
// how a table format keeps its index and looks rows up.
package keystest

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"lakefeed/lake"
	"lakefeed/lake/keys"
)

// Run checks an implementation against the contract of keys.Index.
func Run(t *testing.T, open keys.Opener) {
	for name, test := range map[string]func(*testing.T, keys.Opener){
		"random changes match a map":  matchesAMap,
		"a new index is empty":        startsEmpty,
		"both halves of a hash count": comparesWholeKeys,
		"growth loses no key":         grows,
	} {
		t.Run(name, func(t *testing.T) { test(t, open) })
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newIndex(t *testing.T, open keys.Opener) keys.Index {
	index, err := open(t.Context())
	must(t, err)
	t.Cleanup(func() { must(t, index.Close()) })
	return index
}

// model is what an index should hold.
type model map[lake.KeyHash]keys.Location

// check asks the index for the keys, and compares its answers and its size with the model.
func (m model) check(t *testing.T, index keys.Index, asked []lake.KeyHash, round int) {
	t.Helper()
	entries := keys.NewEntries(asked)
	for i := range entries {
		entries[i].File = 99 // which Get must overwrite, also for a key that is absent
	}
	must(t, index.Get(t.Context(), entries))
	for i, key := range asked {
		if got := entries[i].Location; got != m[key] {
			t.Fatalf("round %d: got %v, want %v", round, got, m[key])
		}
	}
	if got := index.Size().Keys; got != int64(len(m)) {
		t.Fatalf("round %d: %d keys, want %d", round, got, len(m))
	}
}

func matchesAMap(t *testing.T, open keys.Opener) {
	random := rand.New(rand.NewPCG(1, 2))
	// Few keys that are alike in their high bits crowd one part of a hash table.
	hashes := make([]lake.KeyHash, 300)
	for i := range hashes {
		hashes[i].Lo = random.Uint64()
	}
	index := newIndex(t, open)
	want := model{}
	for round := range 500 {
		before := maps.Clone(want)
		entries := make([]keys.Entry, random.IntN(100))
		var replaced []keys.Location
		for i := range entries {
			key := hashes[random.IntN(len(hashes))]
			entries[i].Key = key
			replaced = append(replaced, want[key])
			delete(want, key)
			if random.IntN(5) > 0 {
				entries[i].Location = keys.Location{File: 1 + random.Uint32N(8), Row: random.Uint32()}
				want[key] = entries[i].Location
			}
		}
		given := slices.Clone(entries)
		must(t, index.Exchange(t.Context(), entries))
		for i, e := range entries {
			if e.Location != replaced[i] {
				t.Fatalf("round %d: replaced %v, want %v", round, e.Location, replaced[i])
			}
		}
		file := 1 + random.Uint32N(8)
		switch random.IntN(6) {
		case 0:
			must(t, keys.Undo(t.Context(), index, entries))
			want = before
			if !slices.Equal(entries, given) {
				t.Fatalf("round %d: Undo left %v, want %v", round, entries, given)
			}
		case 1:
			must(t, index.RemoveFunc(t.Context(), func(at keys.Location) bool { return at.File == file }))
			maps.DeleteFunc(want, func(_ lake.KeyHash, at keys.Location) bool { return at.File == file })
		}
		want.check(t, index, hashes, round)
	}
}

func startsEmpty(t *testing.T, open keys.Opener) {
	key := lake.KeyHash{Hi: 1, Lo: 2}
	other := newIndex(t, open)
	must(t, other.Exchange(t.Context(), []keys.Entry{{Key: key, Location: keys.Location{File: 1}}}))
	model{}.check(t, newIndex(t, open), []lake.KeyHash{key, {}}, 0)
}

func comparesWholeKeys(t *testing.T, open keys.Opener) {
	index := newIndex(t, open)
	hashes := []lake.KeyHash{{}, {Hi: 1}, {Lo: 1}, {Hi: 1, Lo: 1}}
	want := model{}
	for i, key := range hashes {
		want[key] = keys.Location{File: uint32(i + 1)}
		must(t, index.Exchange(t.Context(), []keys.Entry{{Key: key, Location: want[key]}}))
		want.check(t, index, hashes, i)
	}
}

func grows(t *testing.T, open keys.Opener) {
	random := rand.New(rand.NewPCG(3, 4))
	index := newIndex(t, open)
	want := model{}
	for round := range 5 {
		entries := make([]keys.Entry, 10_000)
		for i := range entries {
			entries[i].Key = lake.KeyHash{Hi: random.Uint64(), Lo: random.Uint64()}
			entries[i].Location = keys.Location{File: uint32(round + 1), Row: uint32(i)}
			want[entries[i].Key] = entries[i].Location
		}
		must(t, index.Exchange(t.Context(), entries))
		want.check(t, index, slices.Collect(maps.Keys(want)), round)
	}
}
