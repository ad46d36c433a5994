package laketest

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"lakefeed/checkpoint"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

func partitionedBy(f Format, column string) Format {
	f.Layout.PartitionBy = []lake.PartitionField{{Column: column, Transform: lake.Identity}}
	return f
}

// Replace writes rows, and clears their partitions of all committed rows.
func (p *Process) Replace(schema *rows.Schema, objects ...string) *Process {
	p.t.Helper()
	batch := Batch(p.t, schema, objects...)
	must(p.t, p.Write(p.t.Context(), []rows.Batch{batch}))
	partitions, _, err := p.PartitionsOf(batch)
	must(p.t, err)
	p.ClearPartitions(partitions)
	return p
}

func clearsPartitions(t *testing.T, f Format) {
	f = partitionedBy(f, "region")
	s := NewStore(t)
	p := f.Start(t, s, 0)
	p.Put(Order(1, "east", "old"), Order(2, "east", "old"), Order(3, "west", "old"), Order(4, "a/b", "old"))
	p.CommitAt(1)
	p.Put(Order(2, "east", "updated"), Order(5, "west", "old")).CommitAt(2)

	// Key 3 moves into the replaced partition, and a rival commits meanwhile.
	p.Replace(Orders, Order(1, "east", "new"), Order(3, "east", "new"))
	f.Start(t, s, 1).Put(Order(6, "west", "rival")).CommitAt(1)
	p.CommitAt(3)
	others := []string{Order(4, "a/b", "old"), Order(5, "west", "old"), Order(6, "west", "rival")}
	f.Expect(t, s, []int64{3, 1}, append(others, Order(1, "east", "new"), Order(3, "east", "new"))...)

	// The same writer goes on, so its index must have followed.
	p.Put(Order(2, "west", "back"), Order(3, "west", "back"), `-{"id":1}`).CommitAt(4)
	f.Expect(t, s, []int64{4, 1}, append(others, Order(2, "west", "back"), Order(3, "west", "back"))...)
}

func clearsPartitionsOfKeyOrLog(t *testing.T, f Format) {
	f = partitionedBy(f, "region")
	byRegion := &rows.Schema{Key: []int{1, 2}, LastID: 3, Fields: slices.Clone(Orders.Fields)}
	byRegion.Fields[1].Required = true
	for _, schema := range []*rows.Schema{byRegion, ordersLog} {
		s := NewStore(t)
		f.Start(t, s, 0).Replace(schema, Order(1, "east", "old"), Order(2, "east", "old")).CommitAt(1)
		f.Start(t, s, 0).Replace(schema, Order(1, "west", "old")).CommitAt(2)
		f.Start(t, s, 0).Replace(schema, Order(1, "east", "new")).CommitAt(3)
		f.Expect(t, s, []int64{3}, Order(1, "east", "new"), Order(1, "west", "old"))

		p := f.Start(t, s, 0)
		west, _, err := p.PartitionsOf(Batch(t, schema, `{"region":"west"}`))
		must(t, err)
		p.ClearPartitions(west)
		p.CommitAt(4)
		f.Expect(t, s, []int64{4}, Order(1, "east", "new"))
	}
}

// PartitionsAreRecognised checks that stored partitions have the names that their rows are given.
// The values are JSON, and each is in a partition of its own.
func PartitionsAreRecognised(t *testing.T, f Format, typ rows.Type, transform lake.Transform, values ...string) {
	t.Helper()
	f.Layout.PartitionBy = []lake.PartitionField{{Column: "at", Transform: transform}}
	schema := &rows.Schema{LastID: 2, Fields: []rows.Field{Orders.Fields[0], {ID: 2, Name: "at", Type: typ}}}
	var objects []string
	for _, value := range values {
		objects = append(objects, fmt.Sprintf(`{"id":1,"at":%s}`, value))
	}
	s := NewStore(t)
	p := f.Start(t, s, 0).Replace(schema, objects...)
	written, _, err := p.PartitionsOf(Batch(t, schema, objects...))
	must(t, err)
	p.CommitAt(1)

	stored, err := f.load(t, s).Partitions(t.Context())
	must(t, err)
	want := lake.NewPartitionSet(written).Sorted()
	if len(want) != len(values) || fmt.Sprint(stored) != fmt.Sprint(want) {
		t.Errorf("%s of %v: the table has the partitions %v, and the rows %v", transform, typ, stored, want)
	}
}

func recognisesPartitions(t *testing.T, f Format) {
	for kind, values := range map[rows.Kind][]string{
		rows.String:  {`"a/b"`, `"null"`, `null`},
		rows.Int:     {`-1`, `20250301`},
		rows.Date:    {`"1969-12-31"`, `"2025-03-01"`},
		rows.Boolean: {`true`, `false`},
	} {
		PartitionsAreRecognised(t, f, rows.Type{Kind: kind}, lake.Identity, values...)
	}
}

// fencedWriterGoesOn is a job that replaces the table, and must then add what a stream has committed.
func fencedWriterGoesOn(t *testing.T, f Format) {
	s := seeded(t, f)
	stream := f.Start(t, s, 0)
	f.Layout.DistinctKeys = true
	job := f.Start(t, atCommitPoint(s, func(call func() error) error {
		stream.Put(updated, `-{"id":3}`).CommitAt(4)
		return call()
	}), 0)
	job.Truncate()
	loaded := Batch(t, Orders, Order(1, "east", "job"), Order(3, "east", "job"), Order(4, "west", "job"))
	loaded.Ops = nil
	must(t, job.Write(t.Context(), []rows.Batch{loaded}))
	if err := job.TryCommit(2); !errors.Is(err, checkpoint.ErrFenced) {
		t.Fatalf("got %v, want to be fenced", err)
	}
	job.seen = stream.seen
	job.Put(updated, `-{"id":3}`).CommitAt(4)
	f.Expect(t, s, []int64{4}, updated, Order(4, "west", "job"))
}

func tellsStreamedCommits(t *testing.T, f Format) {
	s := seeded(t, f)
	f.Start(t, s, 0).Put(updated).CommitAt(3)
	must(t, f.Start(t, s, 0).Put(first).Commit(t.Context(), checkpoint.NewMove(nil, nil)))
	snapshots := f.load(t, s).Describe().Snapshots
	if last := len(snapshots) - 1; !snapshots[last-1].Streamed || snapshots[last].Streamed {
		t.Fatalf("got %+v, want a stream's commit and then a job's", snapshots)
	}
}
