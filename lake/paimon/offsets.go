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

// Offsets are stored twice. A snapshot's properties tie them to its rows, but
// other writers do not carry those on, and may expire the snapshot. So a copy
// follows each commit, and until it is stored a consumer holds expiry back.
const (
	offsetsProperty = "lakefeed.offsets"
	// commitsProperty lists the last commits that moved no offsets, which nothing else could recognise.
	commitsProperty = "lakefeed.commits"
	recentCommits   = 16
	orphansProperty = "lakefeed.orphans-removed-before"

	copyPath       = "lakefeed/offsets"
	consumerPrefix = "consumer/consumer-"
	pinPrefix      = consumerPrefix + "lakefeed-"
	latestHint     = "snapshot/LATEST"
	earliestHint   = "snapshot/EARLIEST"
)

// progress is what lakefeed's last commit recorded, and the content of the copy.
type progress struct {
	Snapshot int64              `json:"snapshot"`
	Offsets  checkpoint.Offsets `json:"offsets"`
	Commits  []string           `json:"commits"`
	// OrphansBefore is a time in milliseconds. Files from before it that no snapshot listed may be gone.
	OrphansBefore int64 `json:"orphansRemovedBefore,omitempty"`
}

type consumer struct {
	NextSnapshot int64 `json:"nextSnapshot"`
}

func (p *progress) shows(move checkpoint.Move) bool {
	return move.LandedIn(p.Offsets) || slices.Contains(p.Commits, move.ID)
}

func (p progress) after(move checkpoint.Move) (_ progress, err error) {
	if len(move.To) == 0 {
		p.Commits = append(slices.Clone(p.Commits[max(0, len(p.Commits)+1-recentCommits):]), move.ID)
	}
	p.Offsets, err = move.Apply(p.Offsets)
	return p, err
}

func (p *progress) properties() (map[string]string, error) {
	text, err := json.Marshal(p.Offsets)
	properties := map[string]string{offsetsProperty: string(text), commitsProperty: strings.Join(p.Commits, " ")}
	if p.OrphansBefore > 0 {
		properties[orphansProperty] = strconv.FormatInt(p.OrphansBefore, 10)
	}
	return properties, err
}

// readProgress searches the history from its head. lost says why it found nothing to trust.
func (t *Table) readProgress(ctx context.Context, history []int64, head *snapshot) (p progress, lost, err error) {
	for s := head; s != nil; {
		if text := s.Properties[offsetsProperty]; text != "" {
			if stray, err := t.isStray(ctx, s, history); err != nil {
				return p, nil, err
			} else if stray {
				history = history[1:]
				break
			}
			p = progress{Snapshot: s.ID, Commits: strings.Fields(s.Properties[commitsProperty])}
			p.OrphansBefore, _ = strconv.ParseInt(s.Properties[orphansProperty], 10, 64) // absent until there are orphans
			err = json.Unmarshal([]byte(text), &p.Offsets)
			return p, nil, err
		}
		if s.ID == history[0] {
			break
		}
		if s, err = t.snapshot(ctx, s.ID-1); err != nil {
			return p, nil, err
		}
	}
	switch err := t.getJSON(ctx, copyPath, &p); {
	case err == nil && head != nil && p.Snapshot < history[0]:
		return p, nil, nil
	case err == nil:
		return progress{}, fmt.Errorf("table %s was rolled back to a snapshot whose offsets are not known", t.name), nil
	case !errors.Is(err, store.ErrNotFound):
		return p, nil, err
	}
	if err := t.files.follow(ctx, t.folder, head); err != nil {
		return p, nil, err
	}
	if slices.ContainsFunc(t.files.all(), func(e *entry) bool { return strings.Contains(e.File.Name, ownMark) }) {
		lost = fmt.Errorf("table %s holds rows that lakefeed wrote, but no offsets: its file %s was removed", t.name, copyPath)
	}
	return p, lost, nil
}

// isStray recognises a frozen writer's snapshot on the number that expired last.
func (t *Table) isStray(ctx context.Context, s *snapshot, history []int64) (bool, error) {
	if s.ID != history[0] || len(history) == 1 {
		return false, nil
	}
	hint, err := t.get(ctx, earliestHint)
	earliest, _ := strconv.ParseInt(string(hint), 10, 64)
	return earliest == s.ID+1, unlessMissing(err)
}

// announce stores the hint and the copy for the head. The store cannot refuse
// older ones, so a writer that finds itself overtaken stores the newer.
func (t *Table) announce(ctx context.Context) error {
	for range maxAttempts {
		head := t.head
		if head == nil {
			return nil
		}
		if t.progress.Offsets != nil {
			text, err := json.Marshal(t.progress)
			if err != nil {
				return err
			}
			if err := t.put(ctx, copyPath, text); err != nil {
				return err
			}
		}
		if err := t.put(ctx, latestHint, strconv.AppendInt(nil, head.ID, 10)); err != nil {
			return err
		}
		if err := t.refreshHead(ctx); err != nil || t.head == head {
			return err
		}
	}
	return errContended
}

// Repair implements lake.Table.
func (t *Table) Repair(ctx context.Context) error {
	if t.head == nil {
		return nil
	}
	return t.wrap(t.mend(ctx))
}

func (t *Table) mend(ctx context.Context) error {
	_, spent, err := t.consumers(ctx)
	if err != nil {
		return err
	}
	hint, err := t.get(ctx, latestHint)
	if unlessMissing(err) != nil || len(spent) == 0 && string(hint) == strconv.FormatInt(t.head.ID, 10) {
		return err
	}
	if err := t.announce(ctx); err != nil {
		return err
	}
	return t.remove(ctx, spent)
}

// consumers returns the oldest snapshot that one needs, and our own pins of
// numbers that are taken, which may go once the head is announced.
func (t *Table) consumers(ctx context.Context) (needed int64, spent []string, err error) {
	paths, err := t.list(ctx, consumerPrefix)
	if err != nil {
		return 0, nil, err
	}
	needed = t.head.ID
	for _, path := range paths {
		var c consumer
		switch err := t.getJSON(ctx, path, &c); {
		case errors.Is(err, store.ErrNotFound):
		case err != nil:
			return 0, nil, err
		case strings.HasPrefix(path, pinPrefix) && c.NextSnapshot <= t.head.ID:
			spent = append(spent, path)
		default:
			needed = min(needed, c.NextSnapshot)
		}
	}
	return needed, spent, nil
}
