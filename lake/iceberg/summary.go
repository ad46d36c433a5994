package iceberg

import (
	"cmp"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// The summary of each snapshot that lakefeed makes has engineName under engineKey.
const (
	engineKey  = "engine-name"
	engineName = "lakefeed"
)

// commitIDKey holds lake.Snapshot's CommitID in a summary.
const commitIDKey = "lakefeed.commit"

// fileTotals adds up files as a snapshot's summary counts them.
type fileTotals struct {
	dataFiles, records                            int64
	deleteFiles, positionDeletes, equalityDeletes int64
	bytes                                         int64
}

func (t *fileTotals) add(f *file) {
	// A deletion vector counts its own length, and not that of the file that it shares.
	t.bytes += cmp.Or(f.length, f.size)
	switch f.content {
	case iceberg.EntryContentData:
		t.dataFiles++
		t.records += f.rows
	case iceberg.EntryContentPosDeletes:
		t.deleteFiles++
		t.positionDeletes += f.rows
	default:
		t.deleteFiles++
		t.equalityDeletes += f.rows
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
	properties := iceberg.Properties{engineKey: engineName}
	if edit.commitID != "" {
		properties[commitIDKey] = edit.commitID
	}
	// Iceberg says "deleted" of data, and "removed" of the rest.
	count := func(what, removedWord string, added, removed int64) {
		if added > 0 {
			properties["added-"+what] = strconv.FormatInt(added, 10)
		}
		if removed > 0 {
			properties[removedWord+"-"+what] = strconv.FormatInt(removed, 10)
		}
		if before, known := summaryCount(parent, "total-"+what); known || parent == nil {
			properties["total-"+what] = strconv.FormatInt(before+added-removed, 10)
		}
	}
	count("data-files", "deleted", added.dataFiles, removed.dataFiles)
	count("records", "deleted", added.records, removed.records)
	count("delete-files", "removed", added.deleteFiles, removed.deleteFiles)
	count("position-deletes", "removed", added.positionDeletes, removed.positionDeletes)
	count("equality-deletes", "removed", added.equalityDeletes, removed.equalityDeletes)
	count("files-size", "removed", added.bytes, removed.bytes)
	return &table.Summary{Operation: operationOf(edit, added), Properties: properties}
}

func operationOf(edit *edit, added fileTotals) table.Operation {
	switch {
	case edit.keepsRows:
		return table.OpReplace
	case added.deleteFiles == 0 && len(edit.removed) == 0:
		return table.OpAppend
	case added.dataFiles == 0:
		return table.OpDelete
	default:
		return table.OpOverwrite
	}
}

// summaryCount returns a figure from the summary of a snapshot, which may be nil, and whether it has one.
func summaryCount(snapshot *table.Snapshot, name string) (int64, bool) {
	if snapshot == nil || snapshot.Summary == nil {
		return 0, false
	}
	count, err := strconv.ParseInt(snapshot.Summary.Properties[name], 10, 64)
	return count, err == nil
}
