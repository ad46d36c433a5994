package paimon

// These are the ways in which a table can look right to its writer and give
// Paimon's readers wrong rows. test/system has those readers themselves.

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"lakefeed/checkpoint"
	"lakefeed/formats/rows"
	"lakefeed/lake/laketest"
)

func TestAFileHasEachKeyOnceAndInOrder(t *testing.T) {
	s := newSite(t, nil)
	s.commit(order(3, "", "old"), order(-1, "", "x"), order(3, "", "new"), order(256, "", "y"))
	equal(t, "records", s.records(s.load().files.all()[0]),
		[]string{order(-1, "", "x"), order(3, "", "new"), order(256, "", "y")})
}

func TestAFileCountsItsDeletes(t *testing.T) {
	s := newSite(t, nil)
	s.commit(order(1, "", ""), `-{"id":2}`, order(3, "", ""), `-{"id":3}`)
	file := s.load().files.all()[0].File
	equal(t, "rows and deletes", []int64{file.Rows, *file.DeleteRows}, []int64{3, 2})
}

func TestBucketsAreJavas(t *testing.T) {
	s, err := parseSchema([]byte(`{"version":3,"fields":[{"id":0,"name":"a","type":"INT"},` +
		`{"id":1,"name":"b","type":"INT"},{"id":2,"name":"c","type":"INT"}]}`))
	must(t, err)
	b := laketest.Batch(t, s.stored, `{"a":5,"b":6,"c":7}`)
	// The numbers are those that Paimon's own tests expect.
	for columns, want := range []int32{96, 27, 40} {
		equal(t, "bucket", s.encoder(&b, []int{0, 1, 2}[:columns+1]).bucket(0, 100), want)
	}
}

func TestSequenceNumbersPassEveryStoredOne(t *testing.T) {
	s := newSite(t, nil)
	s.commit(order(1, "", "first"))
	slow := s.start().Put(order(1, "", "slow")).Put(order(1, "", "slowest"))
	s.Start(t, s.store, 1).Put(order(1, "", "a")).Put(order(1, "", "b")).Put(order(1, "", "c")).CommitAt(1)
	s.offset++
	slow.CommitAt(s.offset)
	s.expect(order(1, "", "slowest"))
	s.commit(order(1, "", "restarted"))
	s.expect(order(1, "", "restarted"))
}

func TestKeysAreOrderedByValueAndBoundsAreWhole(t *testing.T) {
	s := newSite(t, nil)
	long := strings.Repeat("é", 100)
	sorted := []string{
		`{"a":"","b":0.00}`, `{"a":"Z","b":-300.00}`, `{"a":"Z","b":-0.01}`, `{"a":"Z","b":2.56}`,
		`{"a":"Z\u0000","b":-9.00}`, `{"a":"a","b":0.00}`,
		`{"a":"` + long + `a","b":0.00}`, `{"a":"` + long + `b","b":0.00}`,
	}
	reversed := slices.Clone(sorted)
	slices.Reverse(reversed)
	schema := keyedBy(rows.Type{Kind: rows.String}, rows.Type{Kind: rows.Decimal, Precision: 30, Scale: 2})
	s.commitAs(schema, reversed...)
	e := s.load().files.all()[0]
	equal(t, "records", s.records(e), sorted)
	equal(t, "bounds", s.decoded([]int{0, 1}, e.File.MinKey, e.File.MaxKey), []string{sorted[0], sorted[len(sorted)-1]})
}

func TestStatisticsHold(t *testing.T) {
	s := newSite(t, nil)
	s.Layout.PartitionBy = byRegion
	s.commit(order(7, "a", strings.Repeat("b", 99)), order(-2, "a", strings.Repeat("x", 99)), `{"id":3,"region":"a"}`)
	values := s.load().files.all()[0].File.Values
	equal(t, "bounds", s.decoded([]int{0, 1, 2}, values.Min, values.Max),
		[]string{order(-2, "a", strings.Repeat("b", 64)), order(7, "a", strings.Repeat("x", 63)+"y")})
	equal(t, "null notes", *(*values.Nulls)[2], 1)

	p := s.start()
	p.Truncate()
	p.Put(order(1, "z", ""), `{"id":2}`).CommitAt(2)
	table := s.load()
	delta, err := table.readLists(t.Context(), table.head.DeltaList)
	must(t, err)
	partitions := delta[0].Partitions
	equal(t, "partitions, deleted ones included", s.decoded([]int{1}, partitions.Min, partitions.Max),
		[]string{`{"region":"a"}`, `{"region":"z"}`})
	equal(t, "null partitions", *(*partitions.Nulls)[0], 1)
}

func TestADeleteIsExactlyLikeItsAdd(t *testing.T) {
	s := newSite(t, map[string]string{"num-sorted-run.compaction-trigger": "2"})
	s.Layout.PartitionBy = byRegion
	for i := range 4 {
		s.commit(order(i, "east", ""))
	}
	table := s.load()
	entries, err := table.readEntries(t.Context(), table.files.manifests)
	must(t, err)
	added, deleted := map[string]bool{}, 0
	for _, e := range entries {
		kind := e.Kind
		e.Kind = addFile
		identity, err := manifestSchema().Encode(e)
		must(t, err)
		if kind == addFile {
			added[string(identity)] = true
			continue
		}
		deleted++
		if !added[string(identity)] {
			t.Fatalf("no earlier entry adds %+v", e)
		}
	}
	equal(t, "deleted files", deleted, 6)
}

func TestOnlyAFullCompactionDropsDeletes(t *testing.T) {
	s := newSite(t, map[string]string{"num-sorted-run.compaction-trigger": "3"})
	many := func(note string) (orders []string) {
		for id := 2; id < 2000; id++ {
			orders = append(orders, order(id, "", fmt.Sprint(note, id*id)))
		}
		return orders
	}
	shape := func() (runs []string) {
		for _, r := range runsOf(s.load().files.all()) {
			runs = append(runs, fmt.Sprintf("level %d has %d deletes;", r.level(), *r[0].File.DeleteRows))
		}
		return runs
	}
	s.commit(order(1, "", "doomed"))
	s.commit(many("a")...)
	s.commit(order(0, "", ""))
	s.commit(`-{"id":1}`)
	s.commit(`-{"id":0}`)
	equal(t, "runs", shape(), []string{"level 2 has 2 deletes;", "level 3 has 0 deletes;"})
	s.expect(many("a")...)
	s.commit(many("a longer note ")...)
	equal(t, "runs", shape(), []string{"level 3 has 0 deletes;"})
	s.expect(many("a longer note ")...)
}

var keepOne = map[string]string{
	"snapshot.num-retained.min":         "1",
	"snapshot.time-retained":            "0s",
	"snapshot.num-retained.max":         "1",
	"num-sorted-run.compaction-trigger": "3",
}

func TestExpiryKeepsPromotedAndTaggedFiles(t *testing.T) {
	s := newSite(t, keepOne)
	s.commit(order(1, "", ""))
	w := s.start().Writer.(*writer)
	must(t, w.table.refreshFiles(t.Context()))
	file := w.table.files.all()[0]
	promoted := *file
	promoted.File.Level = 3
	next, err := w.newCandidate(&change{
		kind:      compactCommit,
		removed:   []*entry{file},
		additions: additions{data: []*entry{&promoted}},
		progress:  w.table.progress,
	})
	must(t, err)
	must(t, w.table.publishCandidate(t.Context(), next))
	s.commit(order(2, "", ""))
	s.expect(order(1, "", ""), order(2, "", ""))

	tagged := s.load()
	s.put("tag/tag-early", tagged.head.text)
	for id := range 4 {
		s.commit(order(id, "", "later"))
	}
	equal(t, "snapshots", len(s.paths(snapshotPrefix)), 1)
	tagged.files = fileSet{}
	var notes []string
	for b, err := range tagged.Scan(t.Context(), laketest.Orders) {
		must(t, err)
		for row := range b.Len {
			notes = append(notes, string(rows.AppendJSON(nil, &b, row)))
		}
	}
	equal(t, "the tag's rows", notes, []string{order(1, "", ""), order(2, "", "")})
}

func TestOffsetsOutliveTheirSnapshot(t *testing.T) {
	s := newSite(t, nil)
	s.commit(order(1, "", ""))
	s.foreignCommit()
	s.expect(order(1, "", ""))
	s.remove(numberedPath(snapshotPrefix, 1))
	s.expect(order(1, "", ""))
	s.remove(offsetsCopyPath)
	expectError(t, s.load().lost, "no offsets")
}

func TestARenamingWritersOverwriteIsNoticed(t *testing.T) {
	s := newSite(t, nil)
	s.commit(order(1, "", ""))
	path, rivals := s.foreignSnapshot(s.load().head)
	p := s.start().Put(order(2, "", "lost"))
	p.CommitAt(2)
	s.put(path, rivals)
	if err := p.Put(order(3, "", "")).TryCommit(3); !errors.Is(err, checkpoint.ErrFenced) {
		t.Fatalf("got %v, want to be fenced", err)
	}
	// The offsets went with the rows, so the daemon reads them again.
	s.expect(order(1, "", ""))
}
