package ledger

import (
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"lakefeed/checkpoint"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

const (
	// shownRowBytes is about how much of a row without a key a message shows.
	shownRowBytes = 120
	// rowHashFactor is any large odd number. It makes a row's hash depend on the order of its cells.
	rowHashFactor = 0x9e3779b97f4a7c15
)

// Table enters one table's rows and changes.
type Table struct {
	ledger *Ledger
	index  int
	name   string
	schema *rows.Schema
	// hasOtherRows says that the table may have rows from changes that the ledger is not given.
	hasOtherRows bool
	// truncatedAt gives the offset of the last truncate, by the partition's index.
	truncatedAt map[int]int64

	// For a table whose key is not its source's, keys gives the table key of each source key. owners is its inverse.
	keys   map[lake.KeyHash]string
	owners map[string]lake.KeyHash
	// hasUnknownDelete says that some delete named a row that the ledger does not know, which may be any.
	hasUnknownDelete bool

	// entry and text are reused from row to row.
	entry entry
	text  []byte
}

// Table adds a table. All calls of Found must come before the first of Expect.
func (l *Ledger) Table(name string, schema *rows.Schema, hasOtherRows bool) *Table {
	t := &Table{
		ledger: l, index: len(l.tables), name: name, schema: schema, hasOtherRows: hasOtherRows,
		truncatedAt: map[int]int64{}, keys: map[lake.KeyHash]string{}, owners: map[string]lake.KeyHash{},
	}
	l.tables = append(l.tables, t)
	return t
}

// Change is where a row came from and what it does.
type Change struct {
	Partition checkpoint.Partition
	Offset    int64
	// First marks the first row of a record, by which the record is counted.
	First   bool
	Deletes bool
	// Optional says that the change does nothing to a key without a row.
	Optional bool
	// Unchanged lists the IDs of the columns that keep their value. Moved says that those values were stored under
	// another key.
	Unchanged []int
	Moved     bool
	// SourceKey is set where the table's key is not the source's. Unlocated says that the change removes
	// the row with that source key, and does not give the table's.
	SourceKey []int
	Unlocated bool
}

func (c *Change) flags() (flags uint32) {
	if c.First {
		flags |= isFirst
	}
	if c.Deletes {
		flags |= isDelete
	}
	if c.Optional {
		flags |= isOptional
	}
	return flags
}

// Found enters the table's own rows.
func (t *Table) Found(batch *rows.Batch) {
	for row := range batch.Len {
		t.hashRow(batch, row, &Change{})
		t.store(isFound, &Change{})
	}
}

// Expect enters a change. The changes of one partition must come in order.
func (t *Table) Expect(batch *rows.Batch, row int, change Change) {
	t.hashRow(batch, row, &change)
	if change.SourceKey == nil || t.locate(batch, row, &change) {
		t.store(change.flags(), &change)
	}
}

// Truncated voids a partition's changes before an offset.
func (t *Table) Truncated(p checkpoint.Partition, offset int64) {
	t.truncatedAt[t.ledger.partitionIndex(p)] = offset
}

func (t *Table) hasKey() bool { return len(t.schema.Key) > 0 }

func (t *Table) store(flags uint32, change *Change) {
	header := &t.entry.header
	header.Table = uint32(t.index)
	header.Partition = uint32(t.ledger.partitionIndex(change.Partition))
	header.Offset = change.Offset
	header.Flags = flags
	t.ledger.store(&t.entry)
}

// hashRow sets the key and the cells of the table's entry.
func (t *Table) hashRow(batch *rows.Batch, row int, change *Change) {
	e := &t.entry
	e.key, e.cells = e.key[:0], e.cells[:0]
	var rowHash uint64
	for _, field := range t.schema.Fields {
		text, hash := t.hashCell(batch, row, field.ID)
		if slices.Contains(t.schema.Key, field.ID) {
			e.key = fmt.Appendf(e.key, " %s=%q", field.Name, text)
		} else if !t.hasKey() && len(e.key) < shownRowBytes {
			e.key = fmt.Appendf(e.key, " %s=%.40q", field.Name, text)
		}
		rowHash = rowHash*rowHashFactor + hash + 1

		switch {
		case !slices.Contains(change.Unchanged, field.ID):
			e.cells = append(e.cells, max(uint32(hash), lowestHash))
		case change.Moved:
			e.cells = append(e.cells, unknownCell)
		default:
			e.cells = append(e.cells, unchangedCell)
		}
	}
	if !t.hasKey() {
		e.key = fmt.Appendf(e.key, " (%016x)", rowHash)
		e.cells = e.cells[:0]
	}
}

// hashCell returns a value as text, which is valid until the next call, and its hash.
func (t *Table) hashCell(batch *rows.Batch, row, fieldID int) (text []byte, hash uint64) {
	at := batch.Schema.Index(fieldID)
	if batch.Columns[at].IsNull(row) {
		t.text = append(t.text[:0], "null"...)
		return t.text, 0
	}
	t.text = rows.AppendText(t.text[:0], batch.Schema.Fields[at].Type, batch.Columns[at], row)
	return t.text, xxh3.Hash(t.text)
}

// locate follows which table key each row of the source has, and gives the entry of an unlocated change its key.
// It reports false if an unlocated change matches no row.
func (t *Table) locate(batch *rows.Batch, row int, change *Change) bool {
	var encoded []byte
	for _, id := range change.SourceKey {
		encoded = lake.NewValueAppender(batch.Column(id))(encoded, row)
	}
	sourceKey := xxh3.Hash128(encoded)
	e := &t.entry
	if !change.Unlocated {
		key := string(e.key)
		t.keys[sourceKey] = key
		t.owners[key] = sourceKey
		return true
	}

	key, known := t.keys[sourceKey]
	if !known {
		t.hasUnknownDelete = true
	}
	if !known || t.owners[key] != sourceKey {
		return false
	}
	delete(t.owners, key)
	e.key = append(e.key[:0], key...)
	for i, field := range t.schema.Fields {
		if slices.Contains(t.schema.Key, field.ID) {
			e.cells[i] = unknownCell
		}
	}
	return true
}
