package ledger

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
)

// Balance is the result of Settle. Rows counts the tables' rows. Applied counts the records whose change a table
// shows, and Superseded the other records that made a change.
type Balance struct {
	Rows       int64 `json:"rows"`
	Applied    int64 `json:"applied"`
	Superseded int64 `json:"superseded"`
	// Unexplained counts rows whose records Kafka no longer has, or that were backfilled.
	Unexplained int64 `json:"unexplained"`
	Differences int64 `json:"differences"`
	// Examples are the first differences.
	Examples []string `json:"examples"`
}

// keyHistory is all that is known of one key, or of one row's content in a table without a key.
type keyHistory struct {
	table *Table
	key   string
	// found counts the table's rows, and cells are those of the last. expected counts the changes.
	found, expected int
	cells           []uint32
	// last holds each partition's last change. The log does not say which of them came last.
	last []version
}

// version is what one change leaves of a row.
type version struct {
	partition int
	offset    int64
	flags     uint32
	// cells is nil where there should be no row.
	cells []uint32
}

func (v *version) has(flag uint32) bool { return v.flags&flag != 0 }

// Settle compares all that was entered.
func (l *Ledger) Settle(ctx context.Context) (Balance, error) {
	for i, file := range l.files {
		if err := errors.Join(ctx.Err(), l.writers[i].Flush()); err != nil {
			return Balance{}, err
		}
		histories, err := l.readHistories(bufio.NewReader(io.NewSectionReader(file, 0, math.MaxInt64)))
		if err != nil {
			return Balance{}, err
		}
		for _, history := range histories {
			if history.table.hasKey() {
				l.settleKey(history)
			} else {
				l.settleCount(history)
			}
		}
	}
	return l.balance, nil
}

type tableKey struct {
	table *Table
	key   string
}

func (l *Ledger) readHistories(file io.Reader) (map[tableKey]*keyHistory, error) {
	histories := map[tableKey]*keyHistory{}
	var e entry
	for {
		err := e.read(file)
		if errors.Is(err, io.EOF) {
			return histories, nil
		}
		if err != nil {
			return nil, err
		}
		key := tableKey{l.tables[e.header.Table], string(e.key)}
		if histories[key] == nil {
			histories[key] = &keyHistory{table: key.table, key: key.key}
		}
		l.enter(histories[key], &e)
	}
}

// enter adds an entry to its key's history. A record counts as superseded until countApplied moves it to Applied.
func (l *Ledger) enter(h *keyHistory, e *entry) {
	v := version{partition: int(e.header.Partition), offset: e.header.Offset, flags: e.header.Flags, cells: e.cells}
	if v.has(isFound) {
		h.found++
		h.cells = e.cells
		l.balance.Rows++
		return
	}
	if v.has(isFirst) {
		l.balance.Superseded++
	}
	if v.offset < h.table.truncatedAt[v.partition] {
		return
	}
	h.expected++
	if !h.table.hasKey() {
		l.countApplied(v)
	}
	h.follow(v)
}

func (l *Ledger) countApplied(v version) {
	if v.has(isFirst) {
		l.balance.Applied++
		l.balance.Superseded--
	}
}

// follow makes a change the last of its partition, and resolves its unchanged cells in place. A partition's changes
// come together and in order.
func (h *keyHistory) follow(v version) {
	var previous version
	if n := len(h.last) - 1; n >= 0 && h.last[n].partition == v.partition {
		previous = h.last[n]
		h.last = h.last[:n]
	}
	hadRow := previous.cells != nil
	for i, cell := range v.cells {
		if cell == unchangedCell && hadRow {
			v.cells[i] = previous.cells[i]
		} else if cell == unchangedCell {
			v.cells[i] = unknownCell
		}
	}
	if v.has(isDelete) {
		v.cells = nil
	}
	// A change to a row that was certainly there leaves one.
	if hadRow && !previous.has(isOptional) {
		v.flags &^= isOptional
	}
	h.last = append(h.last, v)
}

func (l *Ledger) place(v version) string {
	return fmt.Sprintf("offset %d of %s", v.offset, l.partitions[v.partition])
}

// mayBeTruncated reports whether another partition's truncate may have come after the change.
func (t *Table) mayBeTruncated(v version) bool {
	_, own := t.truncatedAt[v.partition]
	return len(t.truncatedAt) > 1 || (len(t.truncatedAt) == 1 && !own)
}

// settleCount checks that a table without a key has a row as often as the records do.
func (l *Ledger) settleCount(h *keyHistory) {
	t := h.table
	switch {
	case h.found > h.expected && t.hasOtherRows:
		l.balance.Unexplained += int64(h.found - h.expected)
	case h.expected == 0 && h.found > 0:
		l.Differ("table %s has the row%s, which no record explains", t.name, h.key)
	case h.found > h.expected, h.found < h.expected && !t.mayBeTruncated(h.last[0]):
		last := l.place(h.last[len(h.last)-1])
		l.Differ("table %s has the row of %s %d times, not %d:%s", t.name, last, h.found, h.expected, h.key)
	}
}

// settleKey checks that a key's row is what the last change of some partition leaves.
func (l *Ledger) settleKey(h *keyHistory) {
	t := h.table
	switch {
	case h.found > 1:
		l.Differ("table %s has %d rows for the key%s", t.name, h.found, h.key)
		return
	case len(h.last) == 0 && h.found == 1 && t.hasOtherRows:
		l.balance.Unexplained++
		return
	case len(h.last) == 0 && h.found == 1:
		l.Differ("table %s has the key%s, which no record explains", t.name, h.key)
		return
	}
	var problem string
	for _, v := range h.last {
		problem = l.mismatch(h, v)
		if problem == "" {
			l.countApplied(v)
			return
		}
	}
	if problem != "" {
		l.Differ("table %s: the key%s %s", t.name, h.key, problem)
	}
}

// mismatch says how a key's row differs from what a change leaves. It returns "" if it does not.
func (l *Ledger) mismatch(h *keyHistory, v version) string {
	t := h.table
	mayBeAbsent := v.cells == nil || v.has(isOptional) || t.mayBeTruncated(v) || t.hasUnknownDelete
	if h.found == 0 && !mayBeAbsent {
		return "is missing, and was last written by " + l.place(v)
	}
	if h.found == 1 && v.cells == nil {
		return "is still there, and was deleted by " + l.place(v)
	}
	var columns []string
	for i := range min(len(h.cells), len(v.cells)) {
		if v.cells[i] != unknownCell && v.cells[i] != h.cells[i] {
			columns = append(columns, t.schema.Fields[i].Name)
		}
	}
	if len(columns) > 0 {
		return fmt.Sprintf("differs in %s from %s", strings.Join(columns, ", "), l.place(v))
	}
	return ""
}
