package iceberg

import (
	"slices"

	"github.com/apache/iceberg-go/table"
)

// ancestry returns a snapshot, which may be nil, and those before it that the metadata still lists. It is newest first.
func ancestry(metadata table.Metadata, from *table.Snapshot) (ancestors []*table.Snapshot) {
	for s := from; s != nil; s = parentOf(metadata, s) {
		ancestors = append(ancestors, s)
	}
	return ancestors
}

// parentOf returns nil if a snapshot has no parent, or the parent has expired.
func parentOf(metadata table.Metadata, s *table.Snapshot) *table.Snapshot {
	if s.ParentSnapshotID == nil {
		return nil
	}
	parent := metadata.SnapshotByID(*s.ParentSnapshotID)
	// Damaged metadata must not make a loop of the history.
	if parent == nil || parent.SequenceNumber >= s.SequenceNumber {
		return nil
	}
	return parent
}

// descendsFrom reports whether the head is known to follow from a snapshot by
// commits that cannot have brought a deleted row back.
func (t *Table) descendsFrom(id int64) bool {
	for s := t.snapshot(); s != nil; s = parentOf(t.head.metadata, s) {
		if s.SnapshotID == id {
			return true
		}
		if s.ParentSnapshotID == nil || mayRestoreRows(s) {
			return false
		}
		// The snapshot itself may have expired.
		if *s.ParentSnapshotID == id {
			return true
		}
	}
	return false
}

// mayRestoreRows reports whether a commit may have removed a delete file and kept the rows that it deleted.
// Neither a compaction nor lakefeed does that.
func mayRestoreRows(s *table.Snapshot) bool {
	if s.Summary == nil {
		return true
	}
	_, removedDeletes := summaryCount(s, "removed-delete-files")
	return removedDeletes && s.Summary.Operation != table.OpReplace && s.Summary.Properties[engineKey] != engineName
}

// mayHaveExpired reports whether a snapshot with this sequence number could have been in the table and left it.
func mayHaveExpired(head table.Metadata, sequence int64) bool {
	if head == nil || head.LastSequenceNumber() < sequence {
		return false
	}
	return !slices.ContainsFunc(head.Snapshots(), func(s table.Snapshot) bool { return s.SequenceNumber == sequence })
}
