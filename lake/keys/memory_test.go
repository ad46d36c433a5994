package keys_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"lakefeed/lake"
	"lakefeed/lake/keys"
	"lakefeed/lake/keys/keystest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestMemoryConforms(t *testing.T) { keystest.Run(t, keys.OpenMemory) }

func TestAKeyTakesAtMost48Bytes(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var index keys.Memory
	entries := make([]keys.Entry, 5000)
	for range 60 {
		for i := range entries {
			key := lake.KeyHash{Hi: random.Uint64(), Lo: random.Uint64()}
			entries[i] = keys.Entry{Key: key, Location: keys.Location{File: 1}}
		}
		must(t, index.Exchange(t.Context(), entries))
		if size := index.Size(); size.Bytes > 48*size.Keys {
			t.Fatalf("%d keys take %d bytes", size.Keys, size.Bytes)
		}
	}
}

func TestASetReportsTheKeysThatItHad(t *testing.T) {
	var set keys.Set
	set.Add([]lake.KeyHash{key(1)}, nil)
	present := make([]bool, 3)
	set.Add([]lake.KeyHash{key(2), key(1), key(2)}, present)
	if want := []bool{false, true, true}; !slices.Equal(present, want) {
		t.Errorf("got %v, want %v", present, want)
	}
	if !set.Has(key(2)) || set.Has(key(3)) {
		t.Errorf("has 2: %t, has 3: %t", set.Has(key(2)), set.Has(key(3)))
	}
}
