package keystest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"lakefeed/connectors/store/storetest"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/laketest"
)

// RunFormat checks a table format, in a layout to which it adds a partition column that is not in the key.
func RunFormat(t *testing.T, f laketest.Format) {
	f.Layout.PartitionBy = []lake.PartitionField{{Column: "region", Transform: lake.Identity}}
	for name, test := range map[string]func(*testing.T, laketest.Format){
		"stale entries give no answer":  hidesStaleEntries,
		"a look-up's order is the same": looksUpInOneOrder,
		"closing a table frees it":      closeFreesTheIndex,
	} {
		t.Run(name, func(t *testing.T) { test(t, f) })
	}
}

// orders returns count rows, with ids from first on, spread over this many regions.
func orders(first, count, regions int) []string {
	objects := make([]string, count)
	for i := range objects {
		objects[i] = laketest.Order(first+i, fmt.Sprint("r", i%regions), "")
	}
	return objects
}

// hidesStaleEntries has two writers and maintenance change a few keys of a table, in partitions of their own.
// The other keys are so many that the index is seldom purged, and so has stale entries.
func hidesStaleEntries(t *testing.T, f laketest.Format) {
	const changing = 20
	s := storetest.NewMemory()
	random := rand.New(rand.NewPCG(5, 6))
	untouched := orders(changing, 1000, 1)
	first := f.Start(t, s, 0).Put(untouched...)
	first.CommitAt(1)
	writers := []*laketest.Process{first, f.Start(t, s, 1)}
	offsets := []int64{1, 0}
	want := map[int]string{}
	for round := range 40 {
		turn := random.IntN(2)
		expectLookup(t, writers[turn], changing, want)
		var changes []string
		for range 1 + random.IntN(6) {
			id := random.IntN(changing)
			if random.IntN(3) == 0 {
				delete(want, id)
				changes = append(changes, fmt.Sprintf(`-{"id":%d}`, id))
				continue
			}
			want[id] = laketest.Order(id, []string{"east", "west"}[random.IntN(2)], fmt.Sprint(round))
			changes = append(changes, want[id])
		}
		offsets[turn]++
		writers[turn].Put(changes...).CommitAt(offsets[turn])
		if round%5 == 4 {
			f.Maintain(t, s, lake.Policy{Retention: time.Hour})
			f.Expect(t, s, offsets, slices.AppendSeq(slices.Clone(untouched), maps.Values(want))...)
		}
	}
}

// expectLookup asks for the ids below count.
func expectLookup(t *testing.T, p *laketest.Process, count int, want map[int]string) {
	t.Helper()
	asked := laketest.Batch(t, laketest.Orders, orders(0, count, 1)...)
	stored, found, err := laketest.Lookup(t.Context(), p.Writer, asked, laketest.Orders)
	must(t, err)
	for id := range count {
		got := ""
		if found[id] {
			got = string(rows.AppendJSON(nil, &stored, id))
		}
		if got != want[id] {
			t.Fatalf("the look-up of %d gave %q, want %q", id, got, want[id])
		}
	}
}

// looksUpInOneOrder checks that a look-up visits rows in the same order each time, so that a simulation's
// seed always replays the same run.
func looksUpInOneOrder(t *testing.T, f laketest.Format) {
	visited := func() (order []int) {
		p := f.Start(t, storetest.NewMemory(), 0)
		p.Put(orders(0, 12, 6)...).CommitAt(1)
		p.Put(orders(12, 12, 6)...).CommitAt(2)
		p.Put(orders(24, 12, 6)...)
		asked := laketest.Batch(t, laketest.Orders, orders(0, 36, 1)...)
		must(t, p.LookupEach(t.Context(), asked, laketest.Orders, func(_ rows.Batch, askers []int) error {
			order = append(order, askers...)
			return nil
		}))
		return order
	}
	first, second := visited(), visited()
	if len(first) != 36 || !slices.Equal(first, second) {
		t.Errorf("two runs visited\n%v and\n%v", first, second)
	}
}

func closeFreesTheIndex(t *testing.T, f laketest.Format) {
	s := storetest.NewMemory()
	stored := orders(0, 5, 2)
	f.Start(t, s, 0).Put(stored...).CommitAt(1)
	table := f.Open(s).Table(laketest.Name)
	_, err := table.Load(t.Context())
	must(t, err)
	// The second round shows that a closed handle can be used again.
	for range 2 {
		w, err := table.NewWriter(t.Context(), f.Layout)
		must(t, err)
		if usage := w.Usage(); usage.IndexKeys != 0 || usage.IndexBytes != 0 {
			t.Fatalf("a handle without an index reports %+v", usage)
		}
		_, found, err := laketest.Lookup(t.Context(), w, laketest.Batch(t, laketest.Orders, stored...), laketest.Orders)
		must(t, err)
		if slices.Contains(found, false) || w.Usage().IndexKeys != 5 {
			t.Fatalf("found %v with %+v, want 5 keys", found, w.Usage())
		}
		w.Discard()
		table.Close()
	}
}
