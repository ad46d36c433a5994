package hudi

import (
	"time"

	"lakefeed/lake/maintain"
)

const (
	// Logs are due for compaction once they have half as many rows as their base file, within these bounds. The upper
	// bound limits the keys that a merge, here or in a reader, must remember.
	minLogRows = 20_000
	maxLogRows = 1_000_000
	// Logs are also due above one log file for each bytesPerLog of the base file, within these bounds.
	minLogs     = 10
	maxLogs     = 100
	bytesPerLog = 1 << 20
	// Logs are also due once their base file is maxLogAge old, so that read-optimized queries catch up.
	maxLogAge = time.Hour
)

// planRewrites returns every group that the table has after this commit, and whether it gets a new base file. Some
// groups must get one. Among the others, maintain.Choose decides. v is the view of w.parent.
func (w *writer) planRewrites(v *view, now time.Time) map[groupID]bool {
	rewrite := map[groupID]bool{}
	for id := range w.pending.groups {
		// A new group starts with a base file, because hudi-rs can miss a group that has only logs.
		rewrite[id] = w.spec.Type == CopyOnWrite || w.committedSlice(id) == nil
	}

	schemaChanged := v.storedSchema != nil && !w.storedSchema.extends(v.storedSchema)
	staleBefore := w.spec.formatInstant(now.Add(-maxLogAge))
	var candidates []maintain.Candidate[groupID]
	for id, g := range w.groups {
		logs := w.logsAfterCommit(g)
		emptied := w.committedSlice(id) == nil && g.rows() > 0
		rewrite[id] = rewrite[id] || schemaChanged || emptied || logs.overLimit()
		if rewrite[id] {
			continue
		}
		candidates = append(candidates, maintain.Candidate[groupID]{
			ID:      id,
			Urgency: logs.urgency(g.Base),
			Stale:   len(g.Logs) > 0 && (g.Instant < staleBefore || g.Instant <= w.compactUpTo),
			Rows:    g.Base.Rows + logs.rows,
		})
	}

	commit := maintain.Commit{
		Rows:   w.pending.puts + w.pending.deletes,
		Groups: len(w.pending.groups),
		InPass: w.compactUpTo != "",
	}
	for _, id := range maintain.Choose(w.table.maintenance, commit, candidates, groupID.compare) {
		rewrite[id] = true
	}
	return rewrite
}

// logTotals sums up the logs of a slice.
type logTotals struct{ files, rows int64 }

func (w *writer) logsAfterCommit(g *group) logTotals {
	rows, _ := g.logSize()
	logs := logTotals{files: int64(len(g.Logs)), rows: rows}
	if p := w.pending.groups[g.groupID]; p != nil {
		logs.files++
		logs.rows += p.rows
	}
	return logs
}

// urgency is 1 or more for logs that are due for compaction.
func (l logTotals) urgency(base block) float64 {
	allowedRows := min(max(base.Rows/2, minLogRows), maxLogRows)
	allowedFiles := min(max(base.Size/bytesPerLog, minLogs), maxLogs)
	return max(float64(l.rows)/float64(allowedRows), float64(l.files)/float64(allowedFiles+1))
}

// overLimit reports whether logs must be merged at once, even if maintenance is not enabled. The limits exist because
// each commit's record lists all logs, and a merge holds all their keys.
func (l logTotals) overLimit() bool { return l.rows >= 2*maxLogRows || l.files > 2*maxLogs }
