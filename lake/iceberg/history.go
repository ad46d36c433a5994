package iceberg

import (
	"slices"

	"github.com/apache/iceberg-go/table"
)

// ancestry returns a snapshot, which may be nil, and those before it that the metadata still lists.
func ancestry(metadata table.Metadata, from *table.Snapshot) (line []*table.Snapshot) {
	for s := from; s != nil; s = metadata.SnapshotByID(*s.ParentSnapshotID) {
		// Damaged metadata must not make this a loop.
		if len(line) > 0 && s.SequenceNumber >= line[len(line)-1].SequenceNumber {
			break
		}
		if line = append(line, s); s.ParentSnapshotID == nil {
			break
		}
	}
	return line
}

// descendsFrom reports whether the head is known to follow from a snapshot by
// commits that cannot have brought a deleted row back.
func (t *Table) descendsFrom(id int64) bool {
	for s := t.snapshot(); s != nil; {
		if s.SnapshotID == id {
			return true
		}
		_, droppedDeletes := summaryCount(s, "removed-delete-files")
		if s.ParentSnapshotID == nil || s.Summary == nil ||
			droppedDeletes && s.Summary.Operation != table.OpReplace && s.Summary.Properties["engine-name"] != engineName {
			return false
		}
		parent := t.head.metadata.SnapshotByID(*s.ParentSnapshotID)
		if parent == nil || parent.SequenceNumber >= s.SequenceNumber {
			return *s.ParentSnapshotID == id
		}
		s = parent
	}
	return false
}

// mayHaveExpired reports whether a snapshot with this sequence number could have been in the table and left it.
func mayHaveExpired(head table.Metadata, sequence int64) bool {
	return head != nil && head.LastSequenceNumber() >= sequence &&
		!slices.ContainsFunc(head.Snapshots(), func(s table.Snapshot) bool { return s.SequenceNumber == sequence })
}
