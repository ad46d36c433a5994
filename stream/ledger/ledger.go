// Package ledger compares the rows that tables have with the changes that should
// have made them. Both go to temporary files by key, so memory holds only a share of the keys.
package ledger

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/zeebo/xxh3"

	"lakefeed/checkpoint"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

const (
	// bytesPerRecord is roughly the memory of a key while its share is settled.
	bytesPerRecord = 600
	maxShares      = 900
	maxDifferences = 100
	// shownRowBytes is how much of a row without a key a message shows.
	shownRowBytes = 120
)

// Ledger serves one goroutine.
type Ledger struct {
	files      []*os.File
	writers    []*bufio.Writer
	tables     []*Table
	partitions []checkpoint.Partition
	balance    Balance
	entry      entry
	scratch    []byte
}

// New sizes the shares for a number of records.
func New(records, memory int64) (*Ledger, error) {
	l := &Ledger{}
	for range min(1+records*bytesPerRecord/memory, maxShares) {
		file, err := os.CreateTemp("", "lakefeed-verify-")
		if err == nil {
			l.files, l.writers = append(l.files, file), append(l.writers, bufio.NewWriterSize(file, 16<<10))
			// The space is freed when the file is closed, also by a kill.
			err = os.Remove(file.Name())
		}
		if err != nil {
			l.Close()
			return nil, err
		}
	}
	return l, nil
}

// Close frees the files.
func (l *Ledger) Close() {
	for _, file := range l.files {
		_ = file.Close()
	}
}

// Differ records a difference.
func (l *Ledger) Differ(format string, args ...any) {
	if l.balance.Differences++; l.balance.Differences <= maxDifferences {
		l.balance.Examples = append(l.balance.Examples, fmt.Sprintf(format, args...))
	}
}

// Table is one table's account.
type Table struct {
	ledger *Ledger
	index  int
	name   string
	schema *rows.Schema
	// partial says that the table may have rows from changes that the ledger is not given.
	partial   bool
	truncated map[int]int64
	// keys gives the key of each source's row, for a table whose key is not its source's.
	keys map[lake.KeyHash]string
	// owners is its inverse.
	owners map[string]lake.KeyHash
	// unlocated says that some delete named a row that the ledger does not know, which may be any.
	unlocated bool
}

// Table opens an account. Its rows must all be Found before any is expected.
func (l *Ledger) Table(name string, schema *rows.Schema, partial bool) *Table {
	t := &Table{ledger: l, index: len(l.tables), name: name, schema: schema, partial: partial, truncated: map[int]int64{}}
	l.tables = append(l.tables, t)
	return t
}

// Change is where a row came from and what it does.
type Change struct {
	Partition checkpoint.Partition
	Offset    int64
	// First marks the row by which its record is counted.
	First, Deletes bool
	// Optional says that the change does nothing to a key without a row.
	Optional bool
	// Unchanged lists the IDs of the columns that keep their value, which Moved says was under another key.
	Unchanged []int
	Moved     bool
	// SourceKey is set where the table's key is not the source's. Unlocated says that the change removes
	// the row with that, and has no other key.
	SourceKey []int
	Unlocated bool
}

// entry is a row as a file holds it.
type entry struct {
	header struct {
		Table, Partition       uint32
		Offset                 int64
		Flags, KeyBytes, Cells uint32
	}
	key []byte
	// cells are hashes. Two values stand for a cell that is unchanged or unknown.
	cells []uint32
}

const (
	unchanged = iota
	unknown
)

const (
	isFound = 1 << iota
	isFirst
	isDelete
	isOptional
)

// Found enters the table's own rows.
func (t *Table) Found(batch *rows.Batch) {
	for row := range batch.Len {
		t.write(batch, row, isFound, Change{})
	}
}

// Expect enters a change. Those of one partition must come in order.
func (t *Table) Expect(batch *rows.Batch, row int, change Change) {
	var flags uint32
	for i, set := range []bool{change.First, change.Deletes, change.Optional} {
		if set {
			flags |= isFirst << i
		}
	}
	t.write(batch, row, flags, change)
}

// Truncated voids a partition's changes before an offset.
func (t *Table) Truncated(p checkpoint.Partition, offset int64) {
	t.truncated[t.ledger.partitionIndex(p)] = offset
}

func (l *Ledger) partitionIndex(p checkpoint.Partition) int {
	for i, known := range slices.Backward(l.partitions) {
		if known == p {
			return i
		}
	}
	l.partitions = append(l.partitions, p)
	return len(l.partitions) - 1
}

func (t *Table) write(batch *rows.Batch, row int, flags uint32, change Change) {
	l, keyed := t.ledger, len(t.schema.Key) > 0
	e := &l.entry
	e.key, e.cells = e.key[:0], e.cells[:0]
	var whole uint64
	for _, f := range t.schema.Fields {
		text, hash := append(l.scratch[:0], "null"...), uint64(0)
		if at := batch.Schema.Index(f.ID); batch.Columns[at].IsValid(row) {
			text = rows.AppendText(text[:0], batch.Schema.Fields[at].Type, batch.Columns[at], row)
			hash = xxh3.Hash(text)
		}
		if slices.Contains(t.schema.Key, f.ID) {
			e.key = fmt.Appendf(e.key, " %s=%q", f.Name, text)
		} else if !keyed && len(e.key) < shownRowBytes {
			e.key = fmt.Appendf(e.key, " %s=%.40q", f.Name, text)
		}
		cell := max(uint32(hash), unknown+1)
		if slices.Contains(change.Unchanged, f.ID) {
			if cell = unchanged; change.Moved {
				cell = unknown
			}
		}
		e.cells, whole, l.scratch = append(e.cells, cell), whole*0x9e3779b97f4a7c15+hash+1, text
	}
	if !keyed {
		e.key, e.cells = fmt.Appendf(e.key, " (%016x)", whole), e.cells[:0]
	}
	if change.SourceKey != nil && !t.locate(batch, row, change) {
		return
	}
	h := &e.header
	h.Table, h.Partition, h.Offset = uint32(t.index), uint32(l.partitionIndex(change.Partition)), change.Offset
	h.Flags, h.KeyBytes, h.Cells = flags, uint32(len(e.key)), uint32(len(e.cells))
	// A bufio.Writer keeps its first error, which Settle reports.
	out := l.writers[xxh3.Hash(e.key)%uint64(len(l.writers))]
	encoded, _ := binary.Append(out.AvailableBuffer(), binary.LittleEndian, h)
	encoded, _ = binary.Append(append(encoded, e.key...), binary.LittleEndian, e.cells)
	_, _ = out.Write(encoded)
}

// locate follows which key each row of the source has, and gives the entry that of an unlocated change.
// It reports false if there is none.
func (t *Table) locate(batch *rows.Batch, row int, change Change) bool {
	e := &t.ledger.entry
	var text []byte
	for _, id := range change.SourceKey {
		text = lake.NewValueAppender(batch.Column(id))(text, row)
	}
	source := xxh3.Hash128(text)
	if t.keys == nil {
		t.keys, t.owners = map[lake.KeyHash]string{}, map[string]lake.KeyHash{}
	}
	if !change.Unlocated {
		t.keys[source], t.owners[string(e.key)] = string(e.key), source
		return true
	}
	key, known := t.keys[source]
	t.unlocated = t.unlocated || !known
	if !known || t.owners[key] != source {
		return false
	}
	delete(t.owners, key)
	e.key = append(e.key[:0], key...)
	for i, f := range t.schema.Fields {
		if slices.Contains(t.schema.Key, f.ID) {
			e.cells[i] = unknown
		}
	}
	return true
}

// read returns io.EOF at the end of the file.
func (e *entry) read(from io.Reader) error {
	if err := binary.Read(from, binary.LittleEndian, &e.header); err != nil {
		return err
	}
	e.key, e.cells = slices.Grow(e.key[:0], int(e.header.KeyBytes))[:e.header.KeyBytes], make([]uint32, e.header.Cells)
	if _, err := io.ReadFull(from, e.key); err != nil {
		return err
	}
	return binary.Read(from, binary.LittleEndian, e.cells)
}
