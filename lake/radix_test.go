package lake

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"lakefeed/formats/rows"
)

func FuzzLastOfEachKeyMatchesAStableSort(f *testing.F) {
	for _, differing := range []uint64{0, 0xff, 0xfff00, 1<<63 | 1<<30 | 7, 1<<64 - 1} {
		f.Add(differing, uint16(3*minRadixItems), uint8(differing%3))
		f.Add(differing, uint16(100), uint8(3))
	}
	f.Fuzz(func(t *testing.T, differing uint64, count uint16, tails uint8) {
		random := rand.New(rand.NewPCG(differing, uint64(count)))
		keys := make([][]SortKey, 3)
		var picks []rows.Ref
		for batch := range keys {
			for row := range int32(count / 3) {
				key := SortKey{head: random.Uint64()&differing ^ 0x5555555555555555}
				if tails > 0 {
					key.tail = []byte{byte(random.IntN(int(tails)))}
				}
				keys[batch] = append(keys[batch], key)
				picks = append(picks, rows.Ref{Batch: int32(batch), Row: row})
			}
		}
		order := func(a, b rows.Ref) int {
			x, y := keys[a.Batch][a.Row], keys[b.Batch][b.Row]
			return cmp.Or(cmp.Compare(x.head, y.head), slices.Compare(x.tail, y.tail))
		}
		want := slices.Clone(picks)
		slices.Reverse(want)
		slices.SortStableFunc(want, order)
		want = slices.CompactFunc(want, func(a, b rows.Ref) bool { return order(a, b) == 0 })
		if got := LastOfEachKey(keys, picks); !slices.Equal(got, want) {
			t.Fatalf("got %d picks, want %d, or another order", len(got), len(want))
		}
	})
}
