package iceberg

import (
	"context"
	"testing"

	"lakefeed/connectors/store"
	"lakefeed/connectors/store/storetest"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/keys"
	"lakefeed/lake/keys/keystest"
	"lakefeed/lake/laketest"
)

func TestKeyIndexConforms(t *testing.T) {
	open := func(s store.Store) lake.Warehouse { return NewWarehouse(s) }
	for _, mode := range []lake.DeleteMode{lake.DeletePositions, lake.DeleteVectors, lake.DeleteRewrite} {
		t.Run(string(mode), func(t *testing.T) {
			keystest.RunFormat(t, laketest.Format{Open: open, Layout: lake.Layout{Deletes: mode}})
		})
	}
}

// meteredIndex counts the entries that are exchanged or swept.
type meteredIndex struct {
	keys.Memory
	visited int64
}

func (m *meteredIndex) Exchange(ctx context.Context, entries []keys.Entry) error {
	m.visited += int64(len(entries))
	return m.Memory.Exchange(ctx, entries)
}

func (m *meteredIndex) RemoveFunc(ctx context.Context, remove func(keys.Location) bool) error {
	m.visited += m.Size().Keys
	return m.Memory.RemoveFunc(ctx, remove)
}

func (t *idTable) meter() *meteredIndex {
	index := new(meteredIndex)
	t.table.keys = newKeyIndex(idsOnly.Key, func(context.Context) (keys.Index, error) { return index, nil })
	return index
}

func (t *idTable) expectRows(want int) {
	t.Helper()
	got := 0
	for batch, err := range t.table.Scan(t.Context(), idsOnly) {
		t.must(err)
		got += batch.Len
	}
	if got != want {
		t.Fatalf("the table has %d rows, want %d", got, want)
	}
}

func TestACompactionCostsTheIndexOnlyTheRowsThatMoved(t *testing.T) {
	const stored, moved = 50_000, 10 * fanIn
	table := newIDTable(t, NewWarehouse(storetest.NewMemory()))
	index := table.meter()
	table.commit(rows.Put, 0, stored)
	// The compaction merges the delete file too, whose rows the index must not take for newly deleted ones.
	table.commit(rows.Delete, 0, stored/6)
	table.compactSmallFiles(stored)

	index.visited = 0
	table.commit(rows.Put, stored, 1)
	if index.visited != moved+1 {
		t.Errorf("the commit visited %d entries, want the %d that moved and its own", index.visited, moved)
	}
	table.expectRows(stored - stored/6 + moved)
}

func TestAnotherWritersCommitCostsTheIndexOnlyItsRows(t *testing.T) {
	const stored = 1000
	warehouse := NewWarehouse(storetest.NewMemory())
	table := newIDTable(t, warehouse)
	index := table.meter()
	table.commit(rows.Put, 0, stored)
	rival := newIDTable(t, warehouse)
	rival.commit(rows.Put, 0, 10)
	rival.commit(rows.Delete, 10, 10)

	index.visited = 0
	table.commit(rows.Put, 5, 10)
	if index.visited != 20 {
		t.Errorf("the commit visited %d entries, want the rival's 10 and its own 10", index.visited)
	}
	table.expectRows(stored - 5)
}

func TestAChangeReplacesEveryRowOfADuplicatedKey(t *testing.T) {
	f := laketest.Format{Open: func(s store.Store) lake.Warehouse { return NewWarehouse(s) }}
	s := storetest.NewMemory()
	// A broken promise of distinct keys leaves what another engine's append can.
	careless := laketest.Format{Open: f.Open, Layout: lake.Layout{DistinctKeys: true}}.Start(t, s, 0)
	careless.Truncate()
	older, newer := laketest.Order(1, "east", "older"), laketest.Order(1, "east", "newer")
	other := laketest.Order(2, "east", "twice")
	batch := laketest.Batch(t, laketest.Orders, older, other, newer, other)
	batch.Ops = nil
	if err := careless.Write(t.Context(), []rows.Batch{batch}); err != nil {
		t.Fatal(err)
	}
	careless.CommitAt(1)

	p := f.Start(t, s, 0)
	found, _, err := laketest.Lookup(t.Context(), p.Writer, batch, laketest.Orders)
	if err != nil {
		t.Fatal(err)
	}
	if got := string(rows.AppendJSON(nil, &found, 0)); got != newer {
		t.Errorf("the look-up gave %s, want %s", got, newer)
	}
	only := laketest.Order(1, "east", "only")
	p.Put(only).CommitAt(2)
	f.Expect(t, s, []int64{2}, only, other, other)
	p.Put(`-{"id":2}`).CommitAt(3)
	f.Expect(t, s, []int64{3}, only)
}
