package paimon

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"lakefeed/connectors/store"
	"lakefeed/lake/commit"
)

const (
	// The hints name the newest and the oldest snapshot. lakefeed finds those by listing, but other engines read the
	// hints.
	latestHint   = "snapshot/LATEST"
	earliestHint = "snapshot/EARLIEST"

	consumerPrefix = "consumer/consumer-"
	// A pin is a consumer file of lakefeed's own. It keeps any engine from expiring a commit's snapshot until the
	// snapshot's offsets have been copied to offsetsCopyPath.
	pinPrefix = consumerPrefix + "lakefeed-"
)

// consumer is Paimon's record of a streaming reader. Expiry keeps the snapshots from NextSnapshot on.
type consumer struct {
	NextSnapshot int64 `json:"nextSnapshot"`
}

func (f *folder) writePin(ctx context.Context, path string, snapshotID int64) error {
	return f.putJSON(ctx, path, consumer{NextSnapshot: snapshotID})
}

func (f *folder) putJSON(ctx context.Context, path string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return f.put(ctx, path, text)
}

// writeHints stores the LATEST hint and the copy of the offsets. If it then finds a newer snapshot, it makes that the
// head and stores both again.
func (t *Table) writeHints(ctx context.Context) error {
	return commit.UpdateHint(ctx, func() error {
		head := t.head
		if head == nil {
			return nil
		}
		var writes errgroup.Group
		writes.Go(func() error { return t.put(ctx, latestHint, strconv.AppendInt(nil, head.ID, 10)) })
		if t.progress.Offsets != nil {
			writes.Go(func() error { return t.putJSON(ctx, offsetsCopyPath, t.progress) })
		}
		if err := writes.Wait(); err != nil {
			return err
		}
		if err := t.refreshHead(ctx); err != nil || t.head == head {
			return err
		}
		return commit.ErrHeadMoved
	})
}

// Repair implements lake.Table.
func (t *Table) Repair(ctx context.Context) error {
	if t.head == nil {
		return nil
	}
	return t.wrap(t.repairHints(ctx))
}

// repairHints writes the hints that a dead writer left out, and removes its pin.
func (t *Table) repairHints(ctx context.Context) error {
	var hint []byte
	var reading errgroup.Group
	reading.Go(func() (err error) {
		hint, err = t.get(ctx, latestHint)
		return ignoreNotFound(err)
	})
	found, err := t.readConsumers(ctx)
	if err = errors.Join(err, reading.Wait()); err != nil {
		return err
	}
	if len(found.spentPins) == 0 && string(hint) == strconv.FormatInt(t.head.ID, 10) {
		return nil
	}
	if err := t.writeHints(ctx); err != nil {
		return err
	}
	return t.remove(ctx, found.spentPins)
}

// consumers sums up a table's consumers.
type consumers struct {
	// oldestNeeded is the ID of the oldest snapshot that a consumer needs. It is at most the head's ID.
	oldestNeeded int64
	// spentPins holds the paths of the pins for IDs up to the head's. They may be deleted once writeHints has run.
	spentPins []string
}

func (t *Table) readConsumers(ctx context.Context) (consumers, error) {
	paths, err := t.list(ctx, consumerPrefix)
	if err != nil {
		return consumers{}, err
	}
	found := consumers{oldestNeeded: t.head.ID}
	for _, path := range paths {
		var c consumer
		err := t.getJSON(ctx, path, &c)
		switch {
		case errors.Is(err, store.ErrNotFound):
		case err != nil:
			return consumers{}, err
		case strings.HasPrefix(path, pinPrefix) && c.NextSnapshot <= t.head.ID:
			found.spentPins = append(found.spentPins, path)
		default:
			found.oldestNeeded = min(found.oldestNeeded, c.NextSnapshot)
		}
	}
	return found, nil
}
