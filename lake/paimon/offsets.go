package paimon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"lakefeed/checkpoint"
	"lakefeed/connectors/store"
)

// Offsets are stored twice. A snapshot's properties tie them to its rows, but other writers do not copy properties to
// their snapshots, and may expire ours. So each commit is followed by a copy at offsetsCopyPath. Until that is stored,
// a pin (see pinPrefix) keeps the snapshot from expiring.
const (
	offsetsCopyPath = "lakefeed/offsets"

	// These properties hold the fields of a progress.
	offsetsProperty = "lakefeed.offsets"
	commitsProperty = "lakefeed.commits"
	orphansProperty = "lakefeed.orphans-removed-before"

	// maxCommitIDs bounds the length of progress.Commits.
	maxCommitIDs = 16
)

// progress is what lakefeed's last commit recorded in its snapshot. It is also the content of offsetsCopyPath.
type progress struct {
	// Snapshot is the ID of that commit's snapshot.
	Snapshot int64              `json:"snapshot"`
	Offsets  checkpoint.Offsets `json:"offsets"`
	// Commits holds the IDs of the last moves that had no offsets, since nothing else shows that those have landed.
	Commits []string `json:"commits"`
	// OrphansBefore is the fence of maintain.Sweep, in Unix milliseconds.
	OrphansBefore int64 `json:"orphansRemovedBefore,omitempty"`
}

func (p *progress) hasCommit(moveID string) bool { return slices.Contains(p.Commits, moveID) }

// after returns the progress after a move, which leads to these offsets.
func (p progress) after(move checkpoint.Move, offsets checkpoint.Offsets) progress {
	p.Offsets = offsets
	if len(move.To) == 0 {
		dropped := max(0, len(p.Commits)+1-maxCommitIDs)
		p.Commits = append(slices.Clone(p.Commits[dropped:]), move.ID)
	}
	return p
}

func (p *progress) properties() (map[string]string, error) {
	text, err := json.Marshal(p.Offsets)
	properties := map[string]string{offsetsProperty: string(text), commitsProperty: strings.Join(p.Commits, " ")}
	if p.OrphansBefore > 0 {
		properties[orphansProperty] = strconv.FormatInt(p.OrphansBefore, 10)
	}
	return properties, err
}

// progressOf is the inverse of properties.
func progressOf(s *snapshot) (progress, error) {
	p := progress{Snapshot: s.ID, Commits: strings.Fields(s.Properties[commitsProperty])}
	p.OrphansBefore, _ = strconv.ParseInt(s.Properties[orphansProperty], 10, 64) // absent until there are orphans
	err := json.Unmarshal([]byte(s.Properties[offsetsProperty]), &p.Offsets)
	return p, err
}

// readProgress finds the progress that belongs to a head, which may be nil. It looks in the history, and then in the
// copy. lost is as in lake.State: the table could be read, but its offsets are gone or do not match its rows.
func (t *Table) readProgress(ctx context.Context, history []int64, head *snapshot) (p progress, lost, err error) {
	own, err := t.lastOwnSnapshot(ctx, history, head)
	if err != nil {
		return p, nil, err
	}
	if own != nil {
		stray, err := t.isStray(ctx, own, history)
		if err != nil {
			return p, nil, err
		}
		if !stray {
			p, err = progressOf(own)
			return p, nil, err
		}
		history = history[1:]
	}

	err = t.getJSON(ctx, offsetsCopyPath, &p)
	switch {
	case errors.Is(err, store.ErrNotFound):
		lost, err = t.checkNeverWritten(ctx, head)
		return p, lost, err
	case err != nil:
		return p, nil, err
	case head != nil && p.Snapshot < history[0]:
		return p, nil, nil // the copy's snapshot has expired
	}
	// The copy's snapshot is too new to have expired, and yet is not in the history.
	return progress{}, fmt.Errorf("table %s was rolled back to a snapshot whose offsets are not known", t.name), nil
}

// lastOwnSnapshot searches the history backwards for a snapshot with offsets. It returns nil if there is none.
func (t *Table) lastOwnSnapshot(ctx context.Context, history []int64, head *snapshot) (s *snapshot, err error) {
	s = head
	for s != nil && s.Properties[offsetsProperty] == "" {
		if s.ID == history[0] {
			return nil, nil
		}
		s, err = t.snapshot(ctx, s.ID-1)
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

// checkNeverWritten checks a table that has no offsets. If the table has data files of lakefeed's, its offsets are
// lost. The check moves t.files to head.
func (t *Table) checkNeverWritten(ctx context.Context, head *snapshot) (lost, err error) {
	if err := t.files.moveTo(ctx, t.folder, head); err != nil {
		return nil, err
	}
	isOwnFile := func(e *entry) bool { return strings.Contains(e.File.Name, fileNameMarker) }
	if slices.ContainsFunc(t.files.all(), isOwnFile) {
		lost = fmt.Errorf("table %s holds rows that lakefeed wrote, but no offsets: its file %s was removed",
			t.name, offsetsCopyPath)
	}
	return lost, nil
}

// isStray reports whether s is a stray (see folder.history) under the ID that expired last. Such a stray leaves no gap,
// so only the EARLIEST hint shows that it is no part of the history.
func (t *Table) isStray(ctx context.Context, s *snapshot, history []int64) (bool, error) {
	if s.ID != history[0] || len(history) == 1 {
		return false, nil
	}
	hint, err := t.get(ctx, earliestHint)
	earliest, _ := strconv.ParseInt(string(hint), 10, 64) // a missing or damaged hint is 0
	return earliest == s.ID+1, ignoreNotFound(err)
}
