package iceberg

import (
	"cmp"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

const engineName = "lakefeed"

// fileTotals adds up files as a snapshot's summary counts them.
type fileTotals struct{ dataFiles, records, deleteFiles, positionDeletes, equalityDeletes, bytes int64 }

func (t *fileTotals) add(f *file) {
	t.bytes += cmp.Or(f.length, f.size)
	switch f.content {
	case iceberg.EntryContentData:
		t.dataFiles, t.records = t.dataFiles+1, t.records+f.rows
	case iceberg.EntryContentPosDeletes:
		t.deleteFiles, t.positionDeletes = t.deleteFiles+1, t.positionDeletes+f.rows
	default:
		t.deleteFiles, t.equalityDeletes = t.deleteFiles+1, t.equalityDeletes+f.rows
	}
}

// summarise counts an edit. Engines plan queries and check conflicts by these figures.
func summarise(edit *edit, parent *table.Snapshot) *table.Summary {
	var added, removed fileTotals
	for _, entry := range edit.added {
		added.add(newFile(entry))
	}
	for _, f := range edit.removed {
		removed.add(f)
	}
	summary := &table.Summary{Operation: table.OpOverwrite, Properties: iceberg.Properties{"engine-name": engineName}}
	if edit.replaces {
		summary.Operation = table.OpReplace
	} else if added.deleteFiles == 0 && len(edit.removed) == 0 {
		summary.Operation = table.OpAppend
	} else if added.dataFiles == 0 {
		summary.Operation = table.OpDelete
	}
	count := func(what, removedWord string, added, removed int64) {
		if added > 0 {
			summary.Properties["added-"+what] = strconv.FormatInt(added, 10)
		}
		if removed > 0 {
			summary.Properties[removedWord+"-"+what] = strconv.FormatInt(removed, 10)
		}
		if before, known := summaryCount(parent, "total-"+what); known || parent == nil {
			summary.Properties["total-"+what] = strconv.FormatInt(before+added-removed, 10)
		}
	}
	count("data-files", "deleted", added.dataFiles, removed.dataFiles)
	count("records", "deleted", added.records, removed.records)
	count("delete-files", "removed", added.deleteFiles, removed.deleteFiles)
	count("position-deletes", "removed", added.positionDeletes, removed.positionDeletes)
	count("equality-deletes", "removed", added.equalityDeletes, removed.equalityDeletes)
	count("files-size", "removed", added.bytes, removed.bytes)
	return summary
}

func summaryCount(snapshot *table.Snapshot, name string) (int64, bool) {
	if snapshot == nil || snapshot.Summary == nil {
		return 0, false
	}
	count, err := strconv.ParseInt(snapshot.Summary.Properties[name], 10, 64)
	return count, err == nil
}
