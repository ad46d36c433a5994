package hudi

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/keys"
)

const (
	// pieceBytes is roughly the memory of a piece.
	pieceBytes = 200
	// mergeBytes is a pending row's share of the memory that a merge will need for its keys.
	mergeBytes = 8
	// idLength is the number of random characters in a record's id.
	idLength = 12
)

// writer implements lake.Writer. Each Write stages a piece for each file group
// that it touches; the commit makes them a log file, or merges them into a base file.
type writer struct {
	table  *Table
	layout lake.Layout
	// parent is the record that the pending changes build on, and groups are its file groups.
	parent *record
	groups map[groupID]*group
	// schema is the one that rows are written in, and storedSchema follows from it.
	schema       *rows.Schema
	storedSchema *storedSchema
	// spec is the parent's. For a new table it is nil until the first rows come.
	spec *spec
	maintenanceState

	pending pending
}

// pending is the work since the last commit.
type pending struct {
	truncate bool
	// cleared holds the paths of the partitions whose committed rows the commit removes.
	cleared map[string]bool

	// id is that of the record to come, and instant its time on the timeline. begin sets both, and the stage.
	id, instant string
	stage       *stage
	groups      map[groupID]*pendingGroup
	// writes counts the Writes, and pieces what they have staged.
	writes, pieces int
	// puts and deletes count the staged rows.
	puts, deletes int64
	// newestGroups holds the highest Bucket of each partition, in a table without a key.
	newestGroups map[string]int
	// keyChanges are applied to the table's index. They are nil until the writer first needs the index.
	keyChanges *keys.Changes
	// offered is set while a record that refers to the stage may land.
	offered bool
}

// pendingGroup is the staged changes to one file group.
type pendingGroup struct {
	fileID string
	pieces []piece
	// rows and size sum up the pieces.
	rows, size int64
}

func (g *pendingGroup) add(p piece) {
	g.pieces = append(g.pieces, p)
	g.rows += p.Rows
	g.size += p.Size
}

// noGroup takes the deletes of keys that the index has in no group. They are staged but never committed, and matter
// only when the rows are staged again after another writer has added such a key.
var noGroup = groupID{Bucket: -1}

// NewWriter implements lake.Table.
func (t *Table) NewWriter(ctx context.Context, layout lake.Layout) (lake.Writer, error) {
	if err := t.Accepts(ctx, layout); err != nil {
		return nil, err
	}
	w := &writer{table: t, layout: layout, schema: t.head.Schema.Schema}
	w.buildOn(t.head)
	return w, nil
}

// buildOn makes a record the parent of the writer's next record.
func (w *writer) buildOn(parent *record) {
	w.parent = parent
	w.groups = parent.groupsByID()
	if parent.exists() {
		w.spec = &parent.Spec
		w.storedSchema = newStoredSchema(w.schema, &parent.Spec)
	}
}

// Write implements lake.Writer.
func (w *writer) Write(ctx context.Context, batches []rows.Batch) error {
	if len(batches) == 0 {
		return nil
	}
	err := w.prepare(ctx, batches[0].Schema)
	if err == nil {
		err = w.write(ctx, batches)
	}
	return w.table.wrap(err)
}

// prepare makes schema the one that rows are written in, and starts a stage on the newest record if there is none.
func (w *writer) prepare(ctx context.Context, schema *rows.Schema) error {
	if err := w.useSchema(schema); err != nil {
		return err
	}
	if w.pending.stage != nil {
		w.pending.stage.ctx = ctx
		return nil
	}
	// If another writer has committed, building on its record from the start saves staging the rows twice.
	if err := w.table.refreshHead(ctx); err != nil {
		return err
	}
	return w.rebase(ctx)
}

// useSchema makes schema the one that rows are written in.
func (w *writer) useSchema(schema *rows.Schema) (err error) {
	if w.schema != nil && !slices.Equal(schema.Key, w.schema.Key) {
		return errors.New("the rows have another key than the table, and a Hudi table's is fixed when it is made; " +
			"write to another table")
	}
	if w.spec == nil {
		w.spec, err = newSpec(w.table.options, w.layout, schema)
		if err != nil {
			return err
		}
	}
	if !schema.Equal(w.schema) {
		if slices.ContainsFunc(w.spec.Partitions, func(f partitionField) bool { return !f.fitsSchema(schema) }) {
			return errors.New("the rows lack a column that it is partitioned by")
		}
		w.storedSchema = newStoredSchema(schema, w.spec)
	}
	w.schema = schema
	return nil
}

// begin chooses the instant of the next commit, and starts an empty stage for it.
func (w *writer) begin(ctx context.Context) {
	id := rand.Text()[:idLength]
	at := w.spec.nextInstant(w.parent, time.Now())
	// Each commit needs a later instant, so quick ones wait rather than run too far ahead of the clock. The duration is
	// negative, and nothing waits, while the lead is below maxLead.
	time.Sleep(min(time.Until(at)-maxLead, w.spec.tick()))
	w.pending = pending{
		truncate: w.pending.truncate,
		cleared:  w.pending.cleared,
		id:       id,
		instant:  w.spec.formatInstant(at),
		stage:    w.table.newStage(ctx, stageName(w.parent.Number+1, id)),
		groups:   map[groupID]*pendingGroup{},
	}
}

// committedSlice returns the stored slice that a group's pending changes are applied to. It is nil if the group is new,
// or if the commit removes its rows.
func (w *writer) committedSlice(id groupID) *group {
	if w.pending.truncate || w.pending.cleared[id.Partition] {
		return nil
	}
	return w.groups[id]
}

// pendingGroup returns a group's pending changes, and starts them if there are none.
func (w *writer) pendingGroup(id groupID) *pendingGroup {
	p := w.pending.groups[id]
	if p == nil {
		// Hudi's bucket index reads the bucket from the first eight characters.
		p = &pendingGroup{fileID: fmt.Sprintf("%08d%s-0", id.Bucket, uuid.NewString()[8:])}
		if g := w.groups[id]; g != nil {
			p.fileID = g.FileID
		}
		w.pending.groups[id] = p
	}
	return p
}

// Shrink implements lake.Writer.
func (w *writer) Shrink(memory int64) error {
	if s := w.pending.stage; s != nil && s.memory() > memory {
		return w.table.wrap(s.release())
	}
	return nil
}

// Usage implements lake.Writer.
func (w *writer) Usage() (usage lake.Usage) {
	p := &w.pending
	if p.stage != nil {
		usage.Open = p.stage.memory()
	}
	for _, g := range p.groups {
		usage.Written += g.size
	}
	usage.Pending = int64(p.pieces) * pieceBytes
	if p.writes > 0 && len(w.schema.Key) > 0 {
		usage.Pending += (p.puts + p.deletes) * mergeBytes
	}
	if p.keyChanges != nil {
		usage.Pending += p.keyChanges.Memory()
	}
	if w.table.index != nil {
		size := w.table.index.Size()
		usage.IndexKeys, usage.IndexBytes = size.Keys, size.Bytes
	}
	return usage
}

// Truncate implements lake.Writer.
func (w *writer) Truncate() {
	w.Discard()
	w.pending.truncate = true
	_ = w.table.closeIndex() // the index is derived from the table, so nothing is lost
}

// Discard implements lake.Writer.
func (w *writer) Discard() {
	w.rollBackKeyChanges()
	if w.pending.stage != nil && !w.pending.offered {
		w.pending.stage.remove()
	}
	w.pending = pending{}
}
