// Package laketest is the conformance suite that every table format passes, and helpers for a format's own tests.
//
// A format's tests describe it as a Format, and call Run, RunOnFakeClock, ExpectRoundTrips and Simulate. Start at Run.
// A Process stands for one lakefeed process. A test freezes a Process by running others in the middle of one of
// its store requests.
package laketest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lakefeed/checkpoint"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/local"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// Name is the table that the helpers work on.
var Name = lake.Name{Database: "shop", Table: "orders"}

// Orders is keyed by id.
var Orders = &rows.Schema{Key: []int{1}, LastID: 3, Fields: []rows.Field{
	{ID: 1, Name: "id", Type: rows.Type{Kind: rows.Int}, Required: true},
	{ID: 2, Name: "region", Type: rows.Type{Kind: rows.String}},
	{ID: 3, Name: "note", Type: rows.Type{Kind: rows.String}},
}}

// ordersLog is Orders without its key: an append-only table, or log.
var ordersLog = Orders.Project([]int{1, 2, 3})

// Format is a table format in one of its layouts.
type Format struct {
	Open   func(store.Store) lake.Warehouse
	Layout lake.Layout
}

// NewStore returns an empty store.
func NewStore(t *testing.T) store.Store {
	s, err := local.Open(t.TempDir())
	must(t, err)
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Batch builds rows from JSON objects. An object that starts with "-" is a delete.
func Batch(t *testing.T, schema *rows.Schema, objects ...string) rows.Batch {
	t.Helper()
	batch := rows.Batch{Schema: schema, Len: len(objects), Ops: make([]rows.Op, len(objects))}
	cells := make([]map[string]json.RawMessage, len(objects))
	for i, object := range objects {
		object, deleted := strings.CutPrefix(object, "-")
		if deleted {
			batch.Ops[i] = rows.Delete
		}
		must(t, json.Unmarshal([]byte(object), &cells[i]))
	}
	for _, field := range schema.Fields {
		values := make([]json.RawMessage, len(objects))
		for i := range cells {
			values[i] = cells[i][field.Name]
		}
		text, err := json.Marshal(values)
		must(t, err)
		column, _, err := array.FromJSON(memory.DefaultAllocator, field.Type.Arrow(), strings.NewReader(string(text)))
		must(t, err)
		batch.Columns = append(batch.Columns, column)
	}
	return batch
}

// Order is a row of Orders, as Rows prints it.
func Order(id int, region, note string) string {
	return fmt.Sprintf(`{"id":%d,"region":%q,"note":%q}`, id, region, note)
}

// Process is a writer as one process has it, reading one Kafka partition.
type Process struct {
	t *testing.T
	lake.Writer
	partition checkpoint.Partition
	// seen are the offsets that its next commit builds on.
	seen checkpoint.Offsets
}

// Start opens the table as a new process would.
func (f Format) Start(t *testing.T, s store.Store, partition int32) *Process {
	t.Helper()
	p, err := f.start(t, s, partition)
	must(t, err)
	return p
}

func (f Format) start(t *testing.T, s store.Store, partition int32) (*Process, error) {
	table := f.Open(s).Table(Name)
	state, err := table.Load(t.Context())
	if err == nil {
		err = table.Repair(t.Context())
	}
	if err != nil {
		return nil, err
	}
	writer, err := table.NewWriter(t.Context(), f.Layout)
	if err == nil {
		t.Cleanup(writer.Discard) // it may have work in the background
	}
	return &Process{t: t, Writer: writer, partition: topicPartition(partition), seen: state.Offsets}, err
}

func topicPartition(id int32) checkpoint.Partition {
	return checkpoint.Partition{Topic: "orders", ID: id}
}

// load returns the table as a new process would find it.
func (f Format) load(t *testing.T, s store.Store) lake.Table {
	t.Helper()
	table := f.Open(s).Table(Name)
	_, err := table.Load(t.Context())
	must(t, err)
	return table
}

// Put writes rows of Orders.
func (p *Process) Put(objects ...string) *Process {
	p.t.Helper()
	must(p.t, p.Write(p.t.Context(), []rows.Batch{Batch(p.t, Orders, objects...)}))
	return p
}

// TryCommit commits the pending rows, and moves the offset of the process's partition to next.
func (p *Process) TryCommit(next int64) error {
	move := checkpoint.NewMove(p.seen, map[checkpoint.Partition]checkpoint.Position{p.partition: {Next: next}})
	err := p.Commit(p.t.Context(), move)
	if err == nil {
		p.seen = move.Seen()
	}
	return err
}

// CommitAt is TryCommit that must succeed.
func (p *Process) CommitAt(next int64) {
	p.t.Helper()
	must(p.t, p.TryCommit(next))
}

// Rows returns a table's state, and its rows as sorted JSON.
func Rows(t *testing.T, table lake.Table) (lake.State, []string) {
	t.Helper()
	state, err := table.Load(t.Context())
	must(t, err)
	var all []string
	for batch, err := range table.Scan(t.Context(), state.Schema) {
		must(t, err)
		for row := range batch.Len {
			all = append(all, string(rows.AppendJSON(nil, &batch, row)))
		}
	}
	slices.Sort(all)
	return state, all
}

// Expect checks the table's rows, and the offsets of partitions 0, 1 and so on.
func (f Format) Expect(t *testing.T, s store.Store, offsets []int64, want ...string) {
	t.Helper()
	state, got := Rows(t, f.Open(s).Table(Name))
	must(t, state.Lost)
	want = slices.Sorted(slices.Values(want))
	if !slices.Equal(got, want) {
		t.Fatalf("rows:\n got %v\nwant %v", got, want)
	}
	for id, next := range offsets {
		if got := state.Offsets[topicPartition(int32(id))].Next; got != next {
			t.Fatalf("partition %d is at offset %d, want %d", id, got, next)
		}
	}
}

// Run checks a format against the contract of package lake.
func Run(t *testing.T, f Format) {
	for name, test := range map[string]func(*testing.T, Format){
		"random changes match a model":            randomChanges,
		"a table without a key appends":           appends,
		"the schema evolves":                      evolves,
		"rival schemas conflict":                  rivalSchemas,
		"another partitioning is refused":         otherPartitioning,
		"a frozen writer is fenced":               frozenWriter,
		"two writers take the same number":        sameNumber,
		"a lost reply is recognised":              lostReply,
		"a late commit is not repeated":           lateCommit,
		"a pruned number does not count":          prunedNumber,
		"a crash at any step is all or none":      crashAtEachStep,
		"tables are listed until dropped":         listAndDrop,
		"a failed commit leaves the index intact": failedCommit,
		"a fenced writer can go on":               fencedWriterGoesOn,
		"partitions are cleared":                  clearsPartitions,
		"partitions of a key or log are cleared":  clearsPartitionsOfKeyOrLog,
		"partitions are recognised":               recognisesPartitions,
		"a job's commit is told from a stream's":  tellsStreamedCommits,
		"a job's commit has its id":               recordsCommitID,
		"maintenance keeps the rows":              maintenanceKeepsRows,
		"a stalled writer's files are orphans":    stalledWritersOrphans,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, f)
		})
	}
}
