package keys_test

import (
	"maps"
	"math/rand/v2"
	"testing"

	"lakefeed/lake"
	keyindex "lakefeed/lake/keys"
)

func TestIndexMatchesAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// One shard and few keys make long runs that wrap round the end.
	keys := make([]lake.KeyHash, 300)
	for i := range keys {
		keys[i].Lo = random.Uint64()
	}
	var index keyindex.Index
	model := map[lake.KeyHash]keyindex.Location{}
	for round := range 500 {
		before := maps.Clone(model)
		entries, replaced := make([]keyindex.Entry, random.IntN(100)), []keyindex.Location{}
		for i := range entries {
			entries[i].Key = keys[random.IntN(len(keys))]
			replaced = append(replaced, model[entries[i].Key])
			if delete(model, entries[i].Key); random.IntN(5) > 0 {
				entries[i].Location = keyindex.Location{File: 1 + random.Uint32N(8), Row: random.Uint32()}
				model[entries[i].Key] = entries[i].Location
			}
		}
		index.Exchange(entries)
		for i, e := range entries {
			if e.Location != replaced[i] {
				t.Fatalf("round %d: replaced %v, want %v", round, e.Location, replaced[i])
			}
		}
		switch file := 1 + random.Uint32N(8); random.IntN(6) {
		case 0:
			index.Undo(entries)
			model = before
		case 1:
			index.RemoveFunc(func(at keyindex.Location) bool { return at.File == file })
			maps.DeleteFunc(model, func(_ lake.KeyHash, at keyindex.Location) bool { return at.File == file })
		}
		for _, key := range keys {
			if got := index.Get(key); got != model[key] {
				t.Fatalf("round %d: got %v, want %v", round, got, model[key])
			}
		}
		if index.Len() != int64(len(model)) {
			t.Fatalf("round %d: %d keys, want %d", round, index.Len(), len(model))
		}
	}
}

func TestAKeyTakesAtMost48Bytes(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var index keyindex.Index
	entries := make([]keyindex.Entry, 5000)
	for range 60 {
		for i := range entries {
			entries[i] = keyindex.Entry{Key: lake.KeyHash{Hi: random.Uint64(), Lo: random.Uint64()}, Location: keyindex.Location{File: 1}}
		}
		if index.Exchange(entries); index.Bytes() > 48*index.Len() {
			t.Fatalf("%d keys take %d bytes", index.Len(), index.Bytes())
		}
	}
}
