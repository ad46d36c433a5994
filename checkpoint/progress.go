package checkpoint

// This file has the rules by which a running pipeline moves its tables' offsets and its low mark.

import (
	"maps"
	"math"
)

// RolledBack is the offset that a Cover lists for a table that was found behind after reading had begun. Every real
// offset is below it, so the next Resume goes back to the table's stored offset.
const RolledBack = math.MaxInt64

// Positions says how far each of some partitions has been read.
type Positions map[Partition]Position

// IsBehind reports whether a table lacks records below the offset at which the reading of a partition began.
// cover is the partition's Resumption.Cover.
func (t Table) IsBehind(name string, p Partition, began int64, cover Cover) bool {
	stored, hasOffset := t.Offsets[p]
	expected, listed := cover.Tables[name]
	switch {
	case t.Lost != nil:
		return true
	case !hasOffset:
		return listed
	case listed:
		return stored.Next < expected
	default:
		return stored.Next < began
	}
}

// Intake is what a running pipeline has given one table.
type Intake struct {
	// Fed holds the partitions that have had rows for the table.
	Fed map[Partition]bool
	// HaltedAt holds, for a halted table, the first position that it missed in each partition.
	HaltedAt Positions
}

// Clone returns a copy that shares nothing.
func (i Intake) Clone() Intake {
	return Intake{Fed: maps.Clone(i.Fed), HaltedAt: maps.Clone(i.HaltedAt)}
}

// Targets returns the positions that a table commits once it holds its rows of the records below read.
//
// A partition that has never fed the table is left out, so that other writers' commits do not fence this one.
// A partition that is being read again below the table's offset is left out too, so that the offset never goes back.
func (i Intake) Targets(stored Offsets, read Positions) Positions {
	targets := Positions{}
	for p, at := range read {
		if haltedAt, halted := i.HaltedAt[p]; halted {
			at = haltedAt
		}
		entry, hasOffset := stored[p]
		if (hasOffset && at.Next > entry.Next) || (!hasOffset && i.Fed[p]) {
			targets[p] = at
		}
	}
	return targets
}

// LowMark returns the positions to which the low mark may move once every table has committed its rows of the
// records below read. A halted table holds the mark back, so that it can catch up later.
func LowMark(read Positions, tables []Intake) Positions {
	low := maps.Clone(read)
	for _, table := range tables {
		for p, haltedAt := range table.HaltedAt {
			if haltedAt.Next < low[p].Next {
				low[p] = haltedAt
			}
		}
	}
	return low
}

// Covers holds the cover of each partition that a process reads.
type Covers map[Partition]Cover

// Clone returns a copy that shares nothing.
func (c Covers) Clone() Covers {
	clone := make(Covers, len(c))
	for p, cover := range c {
		cover.Tables = maps.Clone(cover.Tables)
		clone[p] = cover
	}
	return clone
}

// Record adds a table's committed offsets to the covers, so that a later start notices if the table has lost them.
func (c Covers) Record(name string, stored Offsets) {
	for p, entry := range stored {
		if cover, read := c[p]; read {
			cover.Tables[name] = entry.Next
		}
	}
}
