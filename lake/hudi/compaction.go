package hudi

import (
	"time"

	"lakefeed/lake/maintain"
)

const (
	// Logs are due for compaction once they have half as many rows as their base file, within these bounds.
	// The upper one limits the keys that a merge, here or in a reader, must remember.
	minLogRows = 20_000
	maxLogRows = 1_000_000
	// They are also due at one file for each bytesPerLog of the base file, within these bounds.
	minLogs     = 10
	maxLogs     = 100
	bytesPerLog = 1 << 20
	// They are also due after maxLogAge, so that read-optimized queries catch up.
	maxLogAge = time.Hour
)

// toRewrite returns every group of the table after this commit, and whether it gets a new base file.
// Some must have one. Among the others, package maintain chooses.
func (w *writer) toRewrite(v *view, now time.Time) map[groupID]bool {
	rewrite := map[groupID]bool{}
	for id := range w.pending.groups {
		// hudi-rs can miss a group that has only logs.
		rewrite[id] = w.spec.Type == CopyOnWrite || w.committed(id) == nil
	}

	schemaChanged := v.storedSchema != nil && !w.storedSchema.extends(v.storedSchema)
	staleBefore := w.spec.formatInstant(now.Add(-maxLogAge))
	var candidates []maintain.Candidate[groupID]
	for id, g := range w.groups {
		logs := w.logsAfterCommit(g)
		emptied := w.committed(id) == nil && g.rows() > 0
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
	rows, _ := g.logged()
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

// overLimit reports whether logs must be merged at once, even if maintenance is not enabled.
// Each commit's record lists them all, and a merge holds all their keys.
func (l logTotals) overLimit() bool { return l.rows >= 2*maxLogRows || l.files > 2*maxLogs }
