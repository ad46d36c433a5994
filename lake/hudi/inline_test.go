package hudi

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"lakefeed/connectors/store"
	"lakefeed/formats/rows"
	"lakefeed/lake/laketest"
)

func TestAFrequentlyWrittenTableStaysSmall(t *testing.T) {
	for _, kind := range []Type{MergeOnRead, CopyOnWrite} {
		for _, schema := range []*rows.Schema{laketest.Orders, laketest.Orders.Project([]int{1, 2, 3})} {
			f := newFixture(t, kind)
			p := f.Start(t, f.store, 0)
			var want []string
			for f.offset < 100 {
				f.offset++
				want = append(want, order(int(f.offset), "east", "a"))
				must(t, p.Write(t.Context(), []rows.Batch{laketest.Batch(t, schema, want[len(want)-1])}))
				p.CommitAt(f.offset)
				// The instants and records, two slices or a base file for each instant, and two that never change.
				if files := f.files("*"); len(files) > minInstants+keptRecords+2*(minLogs+1)+2 {
					t.Fatalf("%s: after %d commits there are %d files: %v", kind, f.offset, len(files), files)
				}
			}
			f.expect(want...)
		}
	}
}

func TestRetainedCommitsKeepTheirFiles(t *testing.T) {
	f := newFixture(t, CopyOnWrite)
	f.Format = formatOf(Options{Type: CopyOnWrite, Buckets: 1})
	for range 2 * minInstants {
		f.commit(order(1, "east", "a"))
	}
	instants, bases := f.instants(), f.files("*.parquet")
	if len(instants) != 2*minInstants || len(bases) != len(instants) {
		t.Errorf("%d instants and %d base files are left of %d", len(instants), len(bases), 2*minInstants)
	}
}

func TestCompactionKeepsCommitTimes(t *testing.T) {
	f := newFixture(t, MergeOnRead)
	f.commit(order(1, "east", "a"))
	first := f.instants()[0]
	for range minLogs + 1 {
		f.commit(order(2, "east", "b"))
	}
	instants, bases := f.instants(), f.files("*.parquet")
	row := func(id int, at string) string { return fmt.Sprintf(`{"id":%d,"_hoodie_commit_time":%q}`, id, at) }
	got := slices.Sorted(slices.Values(storedRows(t, f.get(bases[len(bases)-1]), 1, commitTimeID)))
	if want := []string{row(1, first), row(2, instants[len(instants)-1])}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLogsAreCompactedByTheirRows(t *testing.T) {
	f := newFixture(t, MergeOnRead)
	var want []string
	for _, c := range []struct{ rows, bases int }{{1, 1}, {minLogRows - 1, 1}, {1, 2}} {
		for range c.rows {
			want = append(want, order(len(want), "east", "a"))
		}
		f.commit(want[len(want)-c.rows:]...)
		if bases := f.files("*.parquet"); len(bases) != c.bases {
			t.Fatalf("at %d rows the base files are %v", len(want), bases)
		}
		f.expect(want...)
	}
}

// aged lists every object as older than it is.
type aged struct{ store.Store }

func (s aged) List(ctx context.Context, prefix string) iter.Seq2[store.Object, error] {
	return func(yield func(store.Object, error) bool) {
		for object, err := range s.Store.List(ctx, prefix) {
			object.Modified = object.Modified.Add(-2 * orphanAge)
			if !yield(object, err) {
				return
			}
		}
	}
}

func TestOnlyOldStagesThatCannotLandAreSwept(t *testing.T) {
	f := newFixture(t, MergeOnRead)
	f.commit(order(1, "east", "a"))
	must(t, f.Start(t, f.store, 1).Put(order(2, "east", "dead")).Shrink(0))
	f.commit(order(1, "east", "b"))
	f.commit(order(1, "east", "c"))
	live := f.Start(t, f.store, 1).Put(order(3, "east", "live"))
	must(t, live.Shrink(0))
	for i, s := range []store.Store{f.store, aged{f.store}} {
		f.Start(t, s, 0)
		if len(f.files("0*-0")) != 2-i {
			t.Fatalf("left are %v", f.files("0*-0"))
		}
	}
	live.CommitAt(1)
	f.expect(order(1, "east", "c"), order(3, "east", "live"))
}

func TestFilesSpanTheChunksOfAStage(t *testing.T) {
	f := newFixture(t, MergeOnRead)
	table := NewWarehouse(f.store, Options{}).table(laketest.Name)
	s, content := table.newStage(t.Context(), "a"), []byte(strings.Repeat("0123456", chunkBytes/3))
	_, err := s.Write([]byte("before"))
	must(t, err)
	must(t, s.release())
	start := s.position()
	_, err = s.Write(content)
	must(t, err)
	must(t, s.flush())
	for _, from := range []*stage{s, table.storedStage(t.Context(), &publication{Stage: "a", Chunks: s.chunk})} {
		got := make([]byte, len(content))
		if _, err := from.ReadAt(got, start); err != nil || !slices.Equal(got, content) {
			t.Errorf("other bytes came back, or %v", err)
		}
	}
	s.remove()
	if len(f.files("*")) > 0 {
		t.Errorf("left are %v", f.files("*"))
	}
}
