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

// Balance is the outcome. Applied and Superseded count records.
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

// account is all that is known of one key, or of one row's content in a table without a key.
type account struct {
	found, expected int
	cells           []uint32
	// last holds each partition's last change. Kafka does not say which of them came last.
	last []version
}

type version struct {
	partition int
	offset    int64
	flags     uint32
	// cells is nil where there should be no row.
	cells []uint32
}

type accountKey struct {
	table *Table
	key   string
}

// Settle compares all that was entered.
func (l *Ledger) Settle(ctx context.Context) (Balance, error) {
	for i, file := range l.files {
		if err := errors.Join(ctx.Err(), l.writers[i].Flush()); err != nil {
			return Balance{}, err
		}
		accounts, in := map[accountKey]*account{}, bufio.NewReader(io.NewSectionReader(file, 0, math.MaxInt64))
		for e := &l.entry; ; {
			if err := e.read(in); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return Balance{}, err
			}
			key := accountKey{l.tables[e.header.Table], string(e.key)}
			if accounts[key] == nil {
				accounts[key] = &account{}
			}
			l.enter(key.table, accounts[key], e)
		}
		for key, a := range accounts {
			if len(key.table.schema.Key) == 0 {
				l.settleCount(key, a)
			} else {
				l.settleKey(key, a)
			}
		}
	}
	return l.balance, nil
}

func (l *Ledger) enter(t *Table, a *account, e *entry) {
	v := version{int(e.header.Partition), e.header.Offset, e.header.Flags, e.cells}
	if v.flags&isFound != 0 {
		a.found, a.cells = a.found+1, e.cells
		l.balance.Rows++
		return
	}
	if v.flags&isFirst != 0 {
		l.balance.Superseded++
	}
	if v.offset < t.truncated[v.partition] {
		return
	}
	if a.expected++; len(t.schema.Key) == 0 && v.flags&isFirst != 0 {
		l.balance.Applied, l.balance.Superseded = l.balance.Applied+1, l.balance.Superseded-1
	}
	n := len(a.last) - 1
	follows := n >= 0 && a.last[n].partition == v.partition
	for i, cell := range v.cells {
		if cell == unchanged && follows && a.last[n].cells != nil {
			v.cells[i] = a.last[n].cells[i]
		} else if cell == unchanged {
			v.cells[i] = unknown
		}
	}
	if v.flags&isDelete != 0 {
		v.cells = nil
	}
	if follows && a.last[n].cells != nil && a.last[n].flags&isOptional == 0 {
		v.flags &^= isOptional
	}
	if follows {
		a.last = a.last[:n]
	}
	a.last = append(a.last, v)
}

func (l *Ledger) place(v version) string {
	return fmt.Sprintf("offset %d of %s", v.offset, l.partitions[v.partition])
}

// mayBeTruncated reports whether another partition's truncate may have come after the change.
func (t *Table) mayBeTruncated(v version) bool {
	_, own := t.truncated[v.partition]
	return len(t.truncated) > 1 || len(t.truncated) == 1 && !own
}

func (l *Ledger) settleCount(key accountKey, a *account) {
	switch t := key.table; {
	case a.found > a.expected && t.partial:
		l.balance.Unexplained += int64(a.found - a.expected)
	case a.expected == 0 && a.found > 0:
		l.Differ("table %s has the row%s, which no record explains", t.name, key.key)
	case a.found > a.expected, a.found < a.expected && !t.mayBeTruncated(a.last[0]):
		l.Differ("table %s has the row of %s %d times, not %d:%s", t.name, l.place(a.last[len(a.last)-1]), a.found, a.expected, key.key)
	}
}

func (l *Ledger) settleKey(key accountKey, a *account) {
	t := key.table
	switch {
	case a.found > 1:
		l.Differ("table %s has %d rows for the key%s", t.name, a.found, key.key)
		return
	case len(a.last) == 0 && a.found == 1 && t.partial:
		l.balance.Unexplained++
		return
	case len(a.last) == 0 && a.found == 1:
		l.Differ("table %s has the key%s, which no record explains", t.name, key.key)
		return
	}
	var problem string
	for _, v := range a.last {
		switch wrong := t.differingColumns(a.cells, v.cells); {
		case a.found == 0 && v.cells != nil && v.flags&isOptional == 0 && !t.mayBeTruncated(v) && !t.unlocated:
			problem = "is missing, and was last written by " + l.place(v)
		case a.found == 1 && v.cells == nil:
			problem = "is still there, and was deleted by " + l.place(v)
		case wrong != nil:
			problem = fmt.Sprintf("differs in %s from %s", strings.Join(wrong, ", "), l.place(v))
		default:
			if v.flags&isFirst != 0 {
				l.balance.Applied, l.balance.Superseded = l.balance.Applied+1, l.balance.Superseded-1
			}
			return
		}
	}
	if problem != "" {
		l.Differ("table %s: the key%s %s", t.name, key.key, problem)
	}
}

func (t *Table) differingColumns(found, expected []uint32) (names []string) {
	for i := range min(len(found), len(expected)) {
		if expected[i] != unknown && expected[i] != found[i] {
			names = append(names, t.schema.Fields[i].Name)
		}
	}
	return names
}
