package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"

	"lakefeed/checkpoint"
	"lakefeed/connectors/store"
	"lakefeed/lake"
)

// createdKey marks the tables that lakefeed created.
const createdKey = "lakefeed.created"

// Maintain implements lake.Maintainer. Manifests need no pass: each commit merges them.
func (t *Table) Maintain(ctx context.Context, policy lake.Policy) (done lake.MaintenanceReport, err error) {
	if err := t.refresh(ctx); err != nil || t.head.metadata == nil {
		return done, t.wrap(err)
	}
	properties := t.head.metadata.Properties()
	switch {
	case !policy.Adopt && !properties.GetBool(createdKey, false):
		return done, t.wrap(lake.ErrForeign)
	case t.state.Lost != nil:
		return done, t.state.Lost
	}
	if err := t.Accepts(ctx, lake.Layout{}); err != nil {
		return done, err
	}
	// A compaction that loses must not keep the snapshots from expiring.
	err = t.asConflict(ctx, t.compact(ctx, policy, &done))
	if (err == nil || errors.Is(err, lake.ErrConflict)) && t.head.metadata != nil && properties.GetBool(table.GCEnabledKey, true) {
		failure := t.expire(ctx, policy, &done)
		if failure == nil && policy.OrphanAge > 0 {
			aborted, at := make(chan error, 1), t.place
			go func() { aborted <- done.AbortUploads(ctx, at.store, at.folder, filePrefix, policy) }()
			failure = errors.Join(t.removeOrphans(ctx, policy, &done), <-aborted)
		}
		if failure != nil {
			err = t.asConflict(ctx, failure)
		}
	}
	return done, t.wrap(err)
}

// asConflict explains a missing file by a newer version, whose maintenance may have removed it.
func (t *Table) asConflict(ctx context.Context, err error) error {
	if errors.Is(err, store.ErrNotFound) {
		if newest, unknown := t.catalog.newest(ctx, t.head); unknown != nil {
			return unknown
		} else if newest.url != t.head.url {
			return fmt.Errorf("%w: %w", lake.ErrConflict, err)
		}
	}
	return err
}

// alter publishes a change of the metadata alone. change is called on the
// newest version for each attempt, and reports whether there is anything to publish.
func (t *Table) alter(ctx context.Context, change func(*table.MetadataBuilder) (bool, error)) error {
	t.turn.Lock()
	defer t.turn.Unlock()
	for attempt := range maxAttempts {
		if err := t.refresh(ctx); err != nil {
			return err
		}
		if t.head.metadata == nil {
			break
		}
		builder, err := table.MetadataBuilderFromBase(t.head.metadata, t.head.url)
		if err != nil {
			return err
		}
		if changed, err := change(builder); err != nil || !changed {
			return err
		}
		metadata, err := builder.Build()
		if err != nil {
			return err
		}
		head, err := t.catalog.publish(ctx, t.head, t.place, metadata)
		if err == nil {
			return t.adopt(ctx, head)
		} else if errors.Is(err, errUnproven) {
			break
		} else if !errors.Is(err, ErrTaken) {
			return err
		}
		backOff(attempt)
	}
	return lake.ErrConflict
}

// fence adds a snapshot that changes nothing. A catalog that rebases lets a commit
// pass over new properties, and only a new snapshot makes its writer read them.
func (t *Table) fence(ctx context.Context, builder *table.MetadataBuilder) error {
	if t.state.Lost != nil {
		return t.state.Lost
	}
	head := t.head.metadata
	edit := &edit{snapshotID: newSnapshotID(), schema: head.CurrentSchema(), version: head.Version(), replaces: true, uploads: newUploads()}
	snapshot, err := t.newWriter(lake.Layout{}).writeSnapshot(ctx, edit)
	if err = cmp.Or(edit.uploads.Wait(), err); err != nil {
		return err
	}
	offsets, _ := checkpoint.Move{}.Apply(t.state.Offsets) // a move of no partitions is never fenced
	return addSnapshot(builder, head, snapshot, offsets)
}

// backOff keeps rivals from retrying in step, and colliding again.
func backOff(attempt int) {
	time.Sleep(rand.N(time.Duration(min(attempt+1, 20)) * 10 * time.Millisecond))
}

func (t *Table) deleteKeys(ctx context.Context, keys map[string]bool) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(requestsAtOnce)
	for key := range keys {
		group.Go(func() error { return t.store.Delete(ctx, key) })
	}
	return group.Wait()
}
