package paimon

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"lakefeed/connectors/store"
	"lakefeed/connectors/store/storetest"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/laketest"
)

// joiningAll opens a warehouse that joins runs however small they are.
func joiningAll(s store.Store) lake.Warehouse {
	w := NewWarehouse(s)
	w.minJoinedRunBytes = 0
	return w
}

func newJoiningSite(t *testing.T, options map[string]string) *site {
	s := newSite(t, options)
	s.Open = joiningAll
	return s
}

func putRuns(p *laketest.Process, count int, note string) *laketest.Process {
	for run := range count {
		p.Put(order(1, "", fmt.Sprint(note, run)))
	}
	return p
}

func (s *site) countFiles(prefix string) int { return len(s.paths("bucket-0/" + prefix)) }

func TestOnlyManyLargeRunsAreJoined(t *testing.T) {
	for _, c := range []struct {
		small       bool
		runs, files int
	}{
		{false, 2, 2}, {false, 3, 1}, {false, maxFanIn, 1}, {false, maxFanIn + 1, 2}, {false, 3*maxFanIn + 2, 4},
		{true, 4, 4},
	} {
		s := newJoiningSite(t, nil)
		if c.small {
			s.Format = format(s.Layout)
		}
		s.offset++
		putRuns(s.start(), c.runs, "").CommitAt(s.offset)
		s.expect(order(1, "", fmt.Sprint(c.runs-1)))
		table := s.load()
		equal(t, "files listed, stored and in the changelog",
			[]any{len(table.files.all()), s.countFiles("data"),
				s.countFiles(changelogPrefix), table.head.ChangelogRows},
			[]any{c.files, c.files, c.runs, c.runs})
	}
}

func TestATableWithoutAChangelogJoinsNothing(t *testing.T) {
	s := newJoiningSite(t, map[string]string{"changelog-producer": "none"})
	putRuns(s.start(), 4, "").CommitAt(1)
	equal(t, "files", []int{s.countFiles("data"), s.countFiles(changelogPrefix)}, []int{4, 0})
}

func TestJoinedRunsOvertakeARivals(t *testing.T) {
	s := newJoiningSite(t, nil)
	s.commit(order(2, "", ""))
	p := putRuns(s.start(), maxFanIn+3, "last ")
	putRuns(s.Start(t, s.store, 1), 2*maxFanIn, "rival ").CommitAt(1)
	s.offset++
	p.CommitAt(s.offset)
	s.expect(order(1, "", fmt.Sprint("last ", maxFanIn+2)), order(2, "", ""))
}

func TestRunsSweptBeforeTheirJoinAreAConflict(t *testing.T) {
	for _, isNew := range []bool{true, false} {
		s := newJoiningSite(t, nil)
		if !isNew {
			s.commit(order(2, "", ""))
		}
		stalled := putRuns(s.start(), 4, "stalled ")
		putRuns(s.Start(t, s.store, 1), 1, "rival ").CommitAt(1)
		time.Sleep(2 * time.Millisecond)
		s.Maintain(t, s.store, lake.Policy{OrphanAge: time.Nanosecond})
		if err := stalled.TryCommit(s.offset + 1); !errors.Is(err, lake.ErrConflict) {
			t.Errorf("on a table that was new (%t), the commit returned %v", isNew, err)
		}
	}
}

func TestRunsOfTwoSchemasAreJoined(t *testing.T) {
	s, wider := newJoiningSite(t, nil), *laketest.Orders
	wider.LastID++
	size := rows.Field{ID: wider.LastID, Name: "size", Type: rows.Type{Kind: rows.String}}
	wider.Fields = append(slices.Clone(wider.Fields), size)
	p := putRuns(s.start(), maxFanIn+3, "")
	must(t, p.Write(t.Context(), []rows.Batch{laketest.Batch(t, &wider, `{"id":2,"size":"XL"}`)}))
	s.offset++
	p.CommitAt(s.offset)
	s.expect(fmt.Sprintf(`{"id":1,"region":"","note":"%d","size":null}`, maxFanIn+2),
		`{"id":2,"region":null,"note":null,"size":"XL"}`)
}

func TestAFailureAtAnyStepOfAJoinLeavesNoFiles(t *testing.T) {
	broken := errors.New("broken")
	for step := int64(1); ; step++ {
		s := newJoiningSite(t, nil)
		var steps atomic.Int64
		p := s.Start(t, storetest.Intercept(s.store, func(op, key string, call func() error) error {
			if op != "Delete" && strings.Contains(key, "/bucket-0/") && steps.Add(1) == step {
				return errors.Join(call(), broken)
			}
			return call()
		}), 0)
		var err error
		for run := 0; run < maxFanIn+3 && err == nil; run++ {
			err = p.Write(t.Context(), []rows.Batch{laketest.Batch(t, laketest.Orders, order(run, "", ""))})
		}
		if err == nil {
			err = p.TryCommit(1)
		}
		p.Discard()
		if steps.Load() < step {
			must(t, err)
			return
		}
		if err != nil {
			expectError(t, err, "broken")
			equal(t, fmt.Sprint("files after step ", step), s.countFiles(""), 0)
		} else if _, stored := laketest.Rows(t, s.load()); len(stored) != maxFanIn+3 {
			t.Fatalf("after step %d the table has %v", step, stored)
		}
	}
}

func FuzzJoinedRunsMatchAModel(f *testing.F) {
	for seed := range uint64(4) {
		f.Add(seed, seed%2 == 0)
	}
	f.Fuzz(func(t *testing.T, seed uint64, partitioned bool) {
		s, random, model := newJoiningSite(t, eager), rand.New(rand.NewPCG(seed, 0)), map[int]string{}
		if partitioned {
			s.Layout.PartitionBy = byRegion
		}
		p := s.start()
		for s.offset < 5 {
			for run := range 1 + random.IntN(3*maxFanIn) {
				var changes []string
				for range 1 + random.IntN(8) {
					id := random.IntN(60)
					model[id] = order(id, fmt.Sprint("r", random.IntN(2)), fmt.Sprint(s.offset, run))
					changes = append(changes, model[id])
					if random.IntN(4) == 0 {
						delete(model, id)
						changes = append(changes, fmt.Sprintf(`-{"id":%d}`, id))
					}
				}
				p.Put(changes...)
				id, got := random.IntN(60), ""
				key := laketest.Batch(t, laketest.Orders, order(id, "", ""))
				row, found, err := laketest.Lookup(t.Context(), p.Writer, key, laketest.Orders)
				must(t, err)
				if found[0] {
					got = string(rows.AppendJSON(nil, &row, 0))
				}
				equal(t, "the pending row", got, model[id])
			}
			s.offset++
			p.CommitAt(s.offset)
			s.expect(slices.Collect(maps.Values(model))...)
			if slices.ContainsFunc(s.load().files.all(), isChangelogOnly) {
				t.Fatal("a changelog file is listed as data")
			}
		}
	})
}
