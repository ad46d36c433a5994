package paimon

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"lakefeed/lake"
)

// summaryProperty holds a commit's added rows, deleted rows and added files, with spaces between them.
const summaryProperty = "lakefeed.summary"

// Describe implements lake.Table.
func (t *Table) Describe() lake.Description {
	out := lake.Description{Format: "paimon", Location: t.store.URL(strings.TrimSuffix(t.root, "/"))}
	if t.latestSchema != nil {
		out.PartitionBy = t.latestSchema.PartitionKeys
	}
	if t.head == nil {
		return out
	}
	// lakefeed's snapshots all repeat the offsets and the commit IDs, so a snapshot's own part shows only as a
	// difference from the one before.
	var lastOffsets, lastCommits string
	for _, s := range append(t.readOlderSnapshots(), t.head) {
		described := s.describe()
		described.Current = s == t.head
		if offsets := s.Properties[offsetsProperty]; offsets != "" {
			described.Streamed = offsets != lastOffsets
			lastOffsets = offsets
		}
		if commits := s.Properties[commitsProperty]; commits != "" && commits != lastCommits {
			described.CommitID = commits[strings.LastIndex(commits, " ")+1:]
			lastCommits = commits
		}
		out.Snapshots = append(out.Snapshots, described)
	}
	return out
}

// readOlderSnapshots returns the snapshots before the head. It leaves out any that cannot be read.
func (t *Table) readOlderSnapshots() []*snapshot {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	ids, _ := t.history(ctx)
	ids = slices.DeleteFunc(ids, func(id int64) bool { return id >= t.head.ID })
	snapshots, _ := t.readSnapshots(ctx, ids)
	return slices.DeleteFunc(snapshots, func(s *snapshot) bool { return s == nil })
}

func (s *snapshot) describe() lake.Snapshot {
	described := lake.Snapshot{
		ID:          strconv.FormatInt(s.ID, 10),
		Time:        time.UnixMilli(s.TimeMillis).UTC(),
		Operation:   strings.ToLower(s.Kind),
		AddedRows:   max(0, s.DeltaRows),
		DeletedRows: max(0, -s.DeltaRows),
	}
	// Another writer's snapshot has no summary, and keeps the figures above.
	_, _ = fmt.Sscan(s.Properties[summaryProperty], &described.AddedRows, &described.DeletedRows, &described.AddedFiles)
	return described
}
